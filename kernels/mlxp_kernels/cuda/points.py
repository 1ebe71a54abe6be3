"""Rows in the coordinates of a `Space`, and lists of them."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.distances import Space, length
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cuda.block import divided, grid_index, group_sum
from mlxp_kernels.cuda.runtime import BLOCK, WARP, Device, blocks_for, steps, uses_float64


class Points(NamedTuple):
    """The rows of X, as given and in a space."""

    X: Any
    values: Any
    norms: Any  # squared


class Groups(NamedTuple):
    """Group g is `rows[starts[g] :][: counts[g]]`."""

    rows: Any
    starts: Any
    counts: Any


def one_group(xp: Any, first: int, last: int) -> Groups:
    """A range of rows."""
    return Groups(xp.arange(first, last), xp.zeros(1, np.int64), xp.full(1, last - first, np.int64))


def lanes_for(n_columns: int) -> int:
    """How many neighbouring threads share a row: a power of two."""
    return min(WARP, 1 << max(n_columns - 1, 0).bit_length())


@helper
def row_and_lane(n_lanes: int) -> tuple[int, int]:
    """This thread's, where each row has `n_lanes`."""
    return divided(grid_index(), n_lanes)


def stage(device: Device, space: Space, X: Any, dtype: Any) -> Points:
    """All rows of X, in `dtype`."""
    xp, depth = device.xp, len(space.centre)
    points = Points(X, xp.empty((len(X), depth), dtype), xp.empty(len(X), dtype))
    n_lanes, space = lanes_for(depth), space._replace(centre=xp.asarray(space.centre))
    device.launch(_stage, blocks_for(len(X) * n_lanes), BLOCK, space, n_lanes, points)
    return points


@uses_float64
def _stage(space: Space, n_lanes: int, points: Points) -> None:
    (row, lane), squares = row_and_lane(n_lanes), points.norms.dtype.type(0)
    if row < len(points.X):
        size = length(points.X[row]) if space.is_angular else 1.0
        for j in steps(lane, len(space.centre), n_lanes):
            given = np.float64(points.X[row, j])
            if size != 1 and size != 0:
                given /= size
            value = points.norms.dtype.type((given - space.centre[j]) * space.scale)
            points.values[row, j], squares = value, squares + value * value
    squares = group_sum(squares, n_lanes)
    if row < len(points.X) and lane == 0:
        points.norms[row] = squares
