"""Squared distances in which each centre weighs the columns in its own way."""

from typing import Any

import numpy as np

from mlxp_kernels.common.lanes import filled, read
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.simd import LANES, lane_sum, widen


def scaled_squares(X: Any, centres: Any, precisions: Any) -> Any:
    """Σⱼ precisions[c, j] (X[i, j] - centres[c, j])², as float64 (centres, rows)."""
    squares = np.empty((len(centres), len(X)))
    _scaled_squares(read_only(X), read_only(centres), read_only(precisions), squares)
    return squares


@kernel
def _scaled_squares(X: Any, centres: Any, precisions: Any, squares: Any) -> None:
    depth = X.shape[1]
    for i in range(len(X)):
        for c in range(len(centres)):
            total = filled(squares, 0)
            for j in range(0, depth, LANES):
                gap = widen(read(X[i], j, depth - j)) - read(centres[c], j, depth - j)
                total += gap * read(precisions[c], j, depth - j) * gap
            squares[c, i] = lane_sum(total)
