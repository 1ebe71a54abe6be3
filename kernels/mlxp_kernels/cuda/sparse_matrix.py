"""Products of a sparse matrix and a dense one, in float64."""

from functools import cached_property
from typing import Any

import numpy as np

from mlxp_kernels.common.rows import SparseRows
from mlxp_kernels.cuda.block import divided, group_sum
from mlxp_kernels.cuda.points import lanes_for, row_and_lane
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, steps


class SparseMatrix:
    """As on the CPU. It keeps the transpose too, since atomic additions would not be repeatable."""

    def __init__(self, device: Device, X: SparseRows) -> None:
        self._device, self._X = device, X

    def times(self, dense: Any) -> Any:
        """X @ dense."""
        return self._multiply(self._X, dense)

    def transposed_times(self, dense: Any) -> Any:
        """X.T @ dense."""
        return self._multiply(self._transposed, dense)

    @cached_property
    def _transposed(self) -> SparseRows:
        xp, X = self._device.xp, self._X
        order = xp.argsort(X.features, kind="stable")
        starts = xp.searchsorted(X.features[order], xp.arange(X.shape[1] + 1, dtype=np.int32))
        rows = (xp.searchsorted(X.starts, order, side="right") - 1).astype(np.int32)
        return SparseRows(starts, rows, X.values[order], (X.shape[1], X.shape[0]))

    def _multiply(self, X: SparseRows, dense: Any) -> Any:
        result = self._device.xp.empty((X.shape[0], dense.shape[1]))
        n_lanes = lanes_for(len(X.values) // X.shape[0] + 1)
        n_blocks = blocks_for(result.size * n_lanes)
        self._device.launch(_gather, n_blocks, BLOCK, X, dense, n_lanes, result)
        return result


def _gather(X: SparseRows, dense: Any, n_lanes: int, result: Any) -> None:
    """A group of lanes shares the stored values behind one element of the result."""
    element, lane = row_and_lane(n_lanes)
    (i, c), total = divided(element, dense.shape[1]), 0.0
    if i < len(result):
        for at in steps(X.starts[i] + lane, X.starts[i + 1], n_lanes):
            total += X.values[at] * dense[X.features[at], c]
    total = group_sum(total, n_lanes)
    if i < len(result) and lane == 0:
        result[i, c] = total
