"""Rows in the coordinates of a `Space`, laid out for either side of the register tile."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.distances import Space, length
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read
from mlxp_kernels.cpu.jit import aligned_zeros, routine
from mlxp_kernels.cpu.products import whole_panels
from mlxp_kernels.cpu.simd import LANES, lane_sum, load, store, widen

BLOCK_BYTES = 160_000  # of panels that every row passes over: they stay in the second-level cache
MOST_PANELS = 32  # in such a block: a tile's rows of results stay in the first level


class Points(NamedTuple):
    """Some rows of X. *Staged* values are padded rows; *packed* ones are panels of sixteen rows."""

    X: Any
    rows: Any
    values: Any
    norms: Any  # squared


def room_for(X: Any, n_points: int, depth: int, dtype: Any) -> Points:
    """Memory for points of `depth` coordinates, in either layout."""
    size, width = padded(n_points), padded(depth)
    memory = aligned_zeros(size * (width + 1), dtype)
    return Points(X, np.zeros(size, np.int64), memory[size:], memory[:size])


@helper
def padded(count: Any) -> Any:
    """The next multiple of `LANES`."""
    return LANES * whole_panels(count)


@helper
def block_panels(depth: int, values: Any) -> int:
    """How many panels make a block. It is a multiple of the widest tile."""
    return max(
        4, min(MOST_PANELS, BLOCK_BYTES // (max(1, depth) * LANES * values.itemsize)) // 4 * 4
    )


@routine
def stage(space: Space, points: Points, count: int) -> None:
    """Fill the staged values and the norms of the first `count` of `points.rows`."""
    depth = len(space.centre)
    for i in range(count):
        row, values = points.X[points.rows[i]], points.values[i * padded(depth) :]
        squares, size = filled(values, 0), length(row) if space.is_angular else 1.0
        for j in range(0, depth, LANES):
            given = widen(read(row, j, depth - j))
            if size != 1 and size != 0:
                given = given / size
            store(values, j, (given - read(space.centre, j, depth - j)) * space.scale)
            squares += load(values, j) * load(values, j)
        points.norms[i] = lane_sum(squares)


@routine
def interleave(staged: Any, count: int, depth: int, packed: Any) -> None:
    """Turn staged values into packed ones."""
    for i in range(count):
        row, lane = staged[i * padded(depth) :], packed[i // LANES * LANES * depth + i % LANES :]
        for j in range(depth):
            lane[np.uint64(j * LANES)] = row[j]


@routine
def pack(space: Space, points: Points, first: int, last: int, scratch: Any) -> None:
    """Fill a range of packed points that starts on a panel. `scratch` holds a panel, staged."""
    depth = len(space.centre)
    for start in range(first, last, LANES):
        count = min(LANES, last - start)
        stage(space, Points(points.X, points.rows[start:], scratch, points.norms[start:]), count)
        interleave(scratch, count, depth, points.values[start * depth :])


@helper
def six(starts: Any, first: int, count: int) -> Any:
    """The tile's tuple of rows, from `starts[first:count]`. Past the end, the last repeats."""
    last = count - 1
    return (
        starts[first],
        starts[min(first + 1, last)],
        starts[min(first + 2, last)],
        starts[min(first + 3, last)],
        starts[min(first + 4, last)],
        starts[min(first + 5, last)],
    )
