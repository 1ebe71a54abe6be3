"""Turn a dense table into `Columns`: sort each column, and number the runs of equal values."""

from typing import Any

import numpy as np

from mlxp_kernels.common import columns as col
from mlxp_kernels.common.columns import Columns, lay_out, make_columns
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cuda.block import block_scan, block_sum
from mlxp_kernels.cuda.runtime import BLOCK, WARP, Device, cuda, steps

_BYTES_PER_VALUE = 64  # a copy, its order, and the scratch memory of the sort
_TILE = WARP
_TILE_PITCH = _TILE + 1  # so that a column of the tile lies in every bank
_INFINITY = np.float32(np.inf)


def rank_columns(device: Device, X: Any, rows: Any, n_jobs: int | None) -> Columns:
    """Rank `X[rows]`, of float32 or float64 in any memory order."""
    xp, n_rows = device.xp, len(rows)
    width = max(1, device.free_bytes() // 2 // (_BYTES_PER_VALUE * n_rows))
    parts = [_rank_block(device, X, rows, first, width) for first in range(0, X.shape[1], width)]
    counts, ranks, levels = zip(*parts, strict=True)
    n_levels, has_missing = np.concatenate(counts, axis=1)
    layout = lay_out(n_levels, has_missing, n_rows, np.zeros(2, np.int64))
    return make_columns(xp, xp.asarray(layout), xp.concatenate(ranks), xp.concatenate(levels))


def _rank_block(device: Device, X: Any, rows: Any, first: int, width: int) -> tuple[Any, Any, Any]:
    xp, n_rows, width = device.xp, len(rows), min(width, X.shape[1] - first)
    values = xp.empty((width, n_rows), X.dtype)
    n_tiles = -(-n_rows // _TILE) * -(-width // _TILE)
    device.launch(_copy_columns, n_tiles, BLOCK, X, rows, first, values)
    order = xp.argsort(values, axis=1)
    counts = xp.empty((2, width), np.int64)
    device.launch(_count_levels, width, BLOCK, values, order, counts)

    counts, claimed = device.to_numpy(counts), np.zeros(2, np.int64)
    layout = xp.asarray(lay_out(counts[0], counts[1], n_rows, claimed))
    ranks, levels = xp.zeros(int(claimed[0]), np.uint32), xp.empty(int(claimed[1]), X.dtype)
    views = ranks.view(np.uint8), ranks.view(np.uint16), ranks
    device.launch(_write_ranks, width, BLOCK, values, order, layout, *views, levels)
    return counts, ranks, levels


def _copy_columns(X: Any, rows: Any, first: int, values: Any) -> None:
    """Transpose through shared memory, so that a warp reads along X and writes along `values`."""
    tile = cuda.shared.array((_TILE, _TILE_PITCH), values.dtype)
    width, n_rows = values.shape
    tiles_across = (width + _TILE - 1) // _TILE
    top, left = cuda.blockIdx.x // tiles_across * _TILE, cuda.blockIdx.x % tiles_across * _TILE
    lane, warp = cuda.threadIdx.x % WARP, cuda.threadIdx.x // WARP
    for i in steps(warp, _TILE, BLOCK // WARP):
        if top + i < n_rows and left + lane < width:
            value = X[rows[top + i], first + left + lane]
            tile[i, lane] = value if value == value else _INFINITY
    cuda.syncthreads()
    for j in steps(warp, _TILE, BLOCK // WARP):
        if top + lane < n_rows and left + j < width:
            values[left + j, top + lane] = tile[lane, j]


@helper
def _starts_level(values: Any, order: Any, j: Any, i: Any) -> Any:
    """1 if the i-th smallest value of column j is new."""
    if i >= values.shape[1]:
        return np.int32(0)
    return np.int32(i == 0 or values[j, order[j, i]] != values[j, order[j, i - 1]])


def _count_levels(values: Any, order: Any, counts: Any) -> None:
    j, n_rows, count = cuda.blockIdx.x, values.shape[1], 0
    for i in steps(cuda.threadIdx.x, n_rows, BLOCK):
        count += _starts_level(values, order, j, i)
    count = block_sum(np.int64(count))
    if cuda.threadIdx.x == 0:
        counts[0, j], counts[1, j] = count, values[j, order[j, n_rows - 1]] == _INFINITY


def _write_ranks(
    values: Any, order: Any, layout: Any, ranks8: Any, ranks16: Any, ranks32: Any, levels: Any
) -> None:
    j, n_rows, n_seen = cuda.blockIdx.x, values.shape[1], 0
    for start in steps(0, n_rows, BLOCK):
        i = start + cuda.threadIdx.x
        is_new = _starts_level(values, order, j, i)
        n_so_far, n_new = block_scan(is_new)
        if i < n_rows:
            rank, at = n_seen + n_so_far - 1, layout[j, col.FIRST_RANK] + order[j, i]
            if layout[j, col.WIDTH] == 1:
                ranks8[at] = rank
            elif layout[j, col.WIDTH] == 2:
                ranks16[at] = rank
            else:
                ranks32[at] = rank
            if is_new:
                levels[layout[j, col.FIRST_LEVEL] + rank] = values[j, order[j, i]]
        n_seen += n_new
