"""The two passes of k-means: each row's nearest centre, and sums of rows about their centres."""

from typing import Any

import numpy as np

from mlxp_kernels.common.assignment import centre_bound, contest_limit, settle_centre, slack_with
from mlxp_kernels.common.distances import SQUARES, Space, bound_term
from mlxp_kernels.common.pair_functions import POLYNOMIAL, PairFunction
from mlxp_kernels.cuda.block import group_sum
from mlxp_kernels.cuda.pairwise import fill, rows_at_a_time
from mlxp_kernels.cuda.points import Points, lanes_for, one_group, row_and_lane, stage
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, cuda, steps

_MOST_BLOCKS = 4096  # of a sum: enough to fill the largest card, however uneven the clusters
_ROWS_PER_THREAD = 8  # at least


class Assigner:
    """Finds the exactly nearest centre of each row of X. It measures every row each time."""

    def __init__(self, device: Device, X: Any, space: Space, remembers: bool) -> None:
        self._device, self._space, self._points = device, space, stage(device, space, X, np.float32)

    def assign(self, centres: Any) -> Any:
        """The labels. `centres` is a float64 array on the host."""
        device, xp, n_rows, k = self._device, self._device.xp, len(self._points.X), len(centres)
        staged = stage(device, self._space, xp.asarray(centres), np.float32)
        slack = slack_with(centres, self._space)
        labels, step = xp.empty(n_rows, np.int32), rows_at_a_time(device, k)
        for first in range(0, n_rows, step):
            count = min(step, n_rows - first)
            dots, rows = xp.empty((1, k, count), np.float32), one_group(xp, first, first + count)
            fill(
                device,
                PairFunction(POLYNOMIAL),
                1.0,
                (staged, one_group(xp, 0, k)),
                (self._points, rows),
                dots,
            )
            device.launch(
                _choose,
                blocks_for(count),
                BLOCK,
                self._points,
                first,
                staged,
                slack,
                dots[0],
                labels,
            )
        return labels


def _choose(
    points: Points, first: int, centres: Points, slack: Any, dots: Any, labels: Any
) -> None:
    i = cuda.grid(1)
    if i < dots.shape[1]:
        norm = points.norms[first + i]
        best = 0
        least = np.float32(np.inf)
        second = np.float32(np.inf)
        term = bound_term(SQUARES, slack, norm)
        for c in range(len(dots)):
            bound = dots[c, i] = centre_bound(
                term, bound_term(SQUARES, slack, centres.norms[c]), dots[c, i]
            )
            best = c if bound < least else best
            second = min(second, max(bound, least))
            least = min(least, bound)
        most = contest_limit(least, slack, norm)
        labels[first + i] = (
            best
            if second > most
            else settle_centre(points.X[first + i], centres.X, dots[:, i], most)
        )


def sum_deviations(
    device: Device, X: Any, rows: Any, labels: Any, weights: Any, centres: Any
) -> tuple[Any, Any]:
    """As on the CPU. Rows are sorted by label, since atomic additions would not be repeatable."""
    xp, (k, depth), centres = device.xp, centres.shape, device.xp.asarray(centres)
    order, n_lanes, squares = xp.argsort(labels), lanes_for(depth + 1), xp.empty(len(rows))
    starts = xp.searchsorted(labels[order], xp.arange(k + 1, dtype=np.int32))
    n_tiles = -(-(depth + 1) // n_lanes)
    n_slices = max(
        1, min(len(rows) * n_lanes // (k * BLOCK * _ROWS_PER_THREAD), _MOST_BLOCKS // (k * n_tiles))
    )
    sums, members = xp.empty((n_slices, k, depth + 1)), (X, rows, centres)
    device.launch(
        _sum_clusters, n_slices * k * n_tiles, BLOCK, members, weights, order, starts, n_lanes, sums
    )
    device.launch(
        _square_rows, blocks_for(len(rows) * n_lanes), BLOCK, members, labels, n_lanes, squares
    )
    return device.to_numpy(sums.sum(axis=0)), squares


def _sum_clusters(
    members: Any, weights: Any, order: Any, starts: Any, n_lanes: int, sums: Any
) -> None:
    """A block sums `n_lanes` columns over one slice of one cluster."""
    shared, thread = cuda.shared.array(BLOCK, np.float64), cuda.threadIdx.x
    (X, rows, centres), (n_slices, k, n_columns), n_lines = members, sums.shape, BLOCK // n_lanes
    own_slice, c = cuda.blockIdx.x % n_slices, cuda.blockIdx.x // n_slices % k
    j, total = cuda.blockIdx.x // (n_slices * k) * n_lanes + thread % n_lanes, 0.0
    if j < n_columns:
        for at in steps(
            starts[c] + own_slice * n_lines + thread // n_lanes, starts[c + 1], n_slices * n_lines
        ):
            i = order[at]
            total += weights[i] * (X[rows[i], j] - centres[c, j] if j < n_columns - 1 else 1.0)
    shared[thread] = total
    cuda.syncthreads()
    if thread < n_lanes and j < n_columns:
        for peer in steps(thread + n_lanes, BLOCK, n_lanes):
            total += shared[peer]
        sums[own_slice, c, j] = total


def _square_rows(members: Any, labels: Any, n_lanes: int, squares: Any) -> None:
    (X, rows, centres), (i, lane), total = members, row_and_lane(n_lanes), 0.0
    for j in steps(lane, X.shape[1] if i < len(rows) else 0, n_lanes):
        gap = X[rows[i], j] - centres[labels[i], j]
        total += gap * gap
    total = group_sum(total, n_lanes)
    if i < len(rows) and lane == 0:
        squares[i] = total
