"""Neighbours by sweeping the tile over all training rows.

A block takes a tile's worth of queries. All threads mark the pairs whose bound is within reach, and
then one thread for each query checks those exactly and keeps its heap. With few queries, several
blocks each take a slice of the rows and a copy of the heaps.
"""

from functools import cache
from typing import Any

import numpy as np

from mlxp_kernels.common.distances import (
    SQUARES,
    Metric,
    bound_limit,
    bound_term,
    distance,
    scattered,
    slack_for,
    space_around,
)
from mlxp_kernels.common.heaps import Heaps, offer, reach_of, sort_heap
from mlxp_kernels.common.jit import named
from mlxp_kernels.cuda.points import stage
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, cuda, steps, uses_float64
from mlxp_kernels.cuda.tile import (
    DOTS,
    OWN,
    SHARED_SHAPE,
    SIDE,
    own_column,
    own_row,
    tile_of,
    tiles_for,
)

_ENOUGH_BLOCKS, _MOST_SLICES = 528, 132  # four and one for each multiprocessor of a large card
_SLICE_TILES = 8  # at least
_MOST_PLACES = 2**22  # in the copies of the heaps
_MOST_QUERIES = 2048 * SIDE
_MOST_PRODUCTS, _MOST_POWERS = 2**36, 2**29  # in a launch
_BITS = 16  # in a word of marks
_WORDS = SIDE // _BITS


class NeighbourIndex:
    """The training rows. A device has one way to search them, so it ignores the hints."""

    def __init__(
        self, device: Device, X: Any, metric: Metric, algorithm: str, n_jobs: int | None
    ) -> None:
        self._device, self._metric = device, metric
        self._space = space_around(X, device.to_numpy, metric.is_cosine)
        self._points = stage(device, self._space, X, np.float32)
        self._numbers = device.xp.arange(len(X))

    def search(self, queries: Any, heaps: Heaps, n_jobs: int | None) -> None:
        """Fill the heaps with the nearest rows within their reach, nearest first."""
        device, xp, X, metric = self._device, self._device.xp, self._points.X, self._metric
        n_slices = min(
            _ENOUGH_BLOCKS // tiles_for(len(queries)),
            _MOST_SLICES,
            tiles_for(len(X)) // _SLICE_TILES,
            _MOST_PLACES // len(heaps.rows),
        )
        copies = heaps.distances[None], heaps.rows[None]
        if n_slices > 1:
            copies = xp.tile(copies[0], (n_slices, 1)), xp.tile(copies[1], (n_slices, 1))
        sides = (
            stage(device, self._space, queries, np.float32),
            xp.arange(len(queries)),
            self._points,
            self._numbers,
        )
        rule = metric, self._space.scale, slack_for(metric.fold, X.shape[1])
        # A card that drives a display ends any launch that takes about two seconds.
        most_products = _MOST_PRODUCTS if metric.p in {1, 2, np.inf} else _MOST_POWERS
        for first in range(0, len(queries), _MOST_QUERIES):
            n_blocks = tiles_for(min(_MOST_QUERIES, len(queries) - first)) * len(copies[0])
            n_turns = len(copies[0]) * max(
                1, most_products // (n_blocks * SIDE * SIDE * X.shape[1])
            )
            for turn in range(0, tiles_for(len(X)), n_turns):
                part = first, turn, min(turn + n_turns, tiles_for(len(X)))
                device.launch(
                    _sweep_kernel(metric.fold), n_blocks, BLOCK, rule, part, sides, heaps, *copies
                )
        device.launch(_finish, blocks_for(len(queries)), BLOCK, heaps, *copies)


@cache
def _sweep_kernel(fold: int) -> Any:
    tile = tile_of(DOTS if fold == SQUARES else fold)
    factor = np.float32(-2 if fold == SQUARES else 1)

    def sweep(rule: Any, part: Any, sides: Any, whole: Heaps, distances: Any, rows: Any) -> None:
        shared = cuda.shared.array(SHARED_SHAPE, np.float32, 16)
        sums = cuda.local.array((OWN, OWN), np.float32)
        marks = cuda.shared.array((_WORDS, SIDE), np.int32)
        limits = cuda.shared.array(SIDE, np.float32)
        (metric, scale, slack), (a, a_numbers, b, b_numbers) = rule, sides
        first, first_turn, last_turn = part
        own_slice, top = cuda.blockIdx.x % len(rows), first + cuda.blockIdx.x // len(rows) * SIDE
        heaps = Heaps(whole.starts, distances[own_slice], rows[own_slice], whole.only_counts)
        thread = cuda.threadIdx.x
        query, n_tiles, term = top + thread, (len(b.X) + SIDE - 1) // SIDE, np.float32(0)
        is_owner = thread < SIDE and query < len(a.X)
        if thread < SIDE:
            limits[thread] = -np.inf
        if is_owner:
            term = bound_term(fold, slack, a.norms[query])
            limits[thread] = bound_limit(metric, scale, reach_of(heaps, query)) - term
            for word in range(_WORDS):
                marks[word, thread] = 0

        for turn in steps(first_turn + own_slice, last_turn, len(rows)):
            left = scattered(turn, n_tiles) * SIDE
            n_queries, n_rows = len(a.X) - top, len(b.X) - left
            tile(
                (a.values, a_numbers, top, n_queries),
                (b.values, b_numbers, left, n_rows),
                shared,
                sums,
            )
            passing = 0  # Gathering bits first keeps the unrolled part short, and saves registers.
            for j in range(OWN):
                other = bound_term(
                    fold, slack, b.norms[np.uint64(left + min(own_column(j), n_rows - 1))]
                )
                for i in range(OWN):
                    if not sums[i, j] * factor + other > limits[own_row(i)]:
                        passing |= 1 << (i * OWN + j)
            for at in range(OWN * OWN if passing else 0):
                i, j = own_row(at // OWN), own_column(at % OWN)
                if passing >> at & 1 and i < n_queries and j < n_rows:
                    cuda.atomic.add(marks, (j // _BITS, i), 1 << j % _BITS)
            cuda.syncthreads()
            for word in range(_WORDS if is_owner else 0):
                bits = marks[word, thread]
                if bits:
                    for lane in range(_BITS):
                        if bits >> lane & 1:
                            row = left + word * _BITS + lane
                            offer(heaps, query, distance(metric, a.X[query], b.X[row]), row)
                    marks[word, thread] = 0
                    limits[thread] = bound_limit(metric, scale, reach_of(heaps, query)) - term

    return uses_float64(named(sweep, str(fold)))


def _finish(heaps: Heaps, distances: Any, rows: Any) -> None:
    query = cuda.grid(1)
    if query < len(heaps.starts) - 1:
        for copy in range(len(rows) if len(rows) > 1 else 0):
            for at in range(heaps.starts[query], heaps.starts[query + 1]):
                if heaps.only_counts:
                    heaps.rows[at] += rows[copy, at]
                else:
                    offer(heaps, query, distances[copy, at], rows[copy, at])
        sort_heap(heaps, query)
