"""Sums down the columns of a block of rows, in float64."""

from typing import Any

import numpy as np

from mlxp_kernels.common.moments import GAPS, HIGH, LOW, N_SUMS, SQUARES, WEIGHT, with_value
from mlxp_kernels.cuda.block import divided, grid_index
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, steps

_THREADS = 2**18  # enough to fill the largest card
_ROWS_PER_THREAD = 16  # at least


def sum_columns(device: Device, X: Any, order: Any, starts: Any, weights: Any, centres: Any) -> Any:
    """As on the CPU. `centres` is on the host."""
    xp = device.xp
    n_slices = max(1, min(len(X) // len(centres) // _ROWS_PER_THREAD, _THREADS // centres.size))
    sums = xp.empty((N_SUMS, n_slices, *centres.shape))
    n_blocks = blocks_for(n_slices * centres.size)
    device.launch(
        _sum_columns, n_blocks, BLOCK, X, order, starts, weights, xp.asarray(centres), sums
    )
    parts = sums[:LOW].sum(axis=1), sums[LOW:HIGH].min(axis=1), sums[HIGH:].max(axis=1)
    return device.to_numpy(xp.concatenate(parts))


def _sum_columns(X: Any, order: Any, starts: Any, weights: Any, centres: Any, sums: Any) -> None:
    """A thread takes one column of one slice of one group, so a warp reads along a row."""
    _, n_slices, n_groups, n_columns = sums.shape
    line, j = divided(grid_index(), n_columns)
    part, group = divided(line, n_groups)
    if part < n_slices:
        own = 0.0, 0.0, 0.0, np.inf, -np.inf
        for at in steps(starts[group] + part, starts[group + 1], n_slices):
            i = order[at]
            if weights[i] > 0:
                own = with_value(own, np.float64(X[i, j]), centres[group, j], weights[i])
        found = sums[:, part, group, j]
        found[WEIGHT], found[GAPS], found[SQUARES], found[LOW], found[HIGH] = own
