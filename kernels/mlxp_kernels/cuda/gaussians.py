"""Squared distances in which each centre weighs the columns in its own way."""

from typing import Any

from mlxp_kernels.cuda.block import group_sum
from mlxp_kernels.cuda.points import lanes_for, row_and_lane
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, steps


def scaled_squares(device: Device, X: Any, centres: Any, precisions: Any) -> Any:
    """As on the CPU. A row stays in cache while its lanes visit every centre."""
    squares, n_lanes = device.xp.empty((len(centres), len(X))), lanes_for(X.shape[1])
    n_blocks = blocks_for(len(X) * n_lanes)
    device.launch(_scaled_squares, n_blocks, BLOCK, X, centres, precisions, n_lanes, squares)
    return squares


def _scaled_squares(X: Any, centres: Any, precisions: Any, n_lanes: int, squares: Any) -> None:
    i, lane = row_and_lane(n_lanes)
    for c in steps(0, len(centres), 1):
        total = 0.0
        for j in steps(lane, X.shape[1] if i < len(X) else 0, n_lanes):
            gap = X[i, j] - centres[c, j]
            total += gap * precisions[c, j] * gap
        total = group_sum(total, n_lanes)
        if i < len(X) and lane == 0:
            squares[c, i] = total
