"""Products of a sparse matrix and a dense one, in float64 and on the caller's thread."""

from typing import Any

import numpy as np

from mlxp_kernels.common.lanes import filled, read, write
from mlxp_kernels.common.rows import SparseRows
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.simd import LANES


class SparseMatrix:
    """The dense operands are in C order."""

    def __init__(self, X: SparseRows) -> None:
        self._X = X

    def times(self, dense: Any) -> Any:
        """X @ dense."""
        result = np.empty((self._X.shape[0], dense.shape[1]))
        _gather(self._X, read_only(dense), result)
        return result

    def transposed_times(self, dense: Any) -> Any:
        """X.T @ dense."""
        result = np.zeros((self._X.shape[1], dense.shape[1]))
        _scatter(self._X, dense, result)
        return result


@kernel
def _gather(X: SparseRows, dense: Any, result: Any) -> None:
    k = dense.shape[1]
    for i in range(X.shape[0]):
        first, last = np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])
        if k == 1:
            total, column = 0.0, dense[:, 0]
            for at in range(first, last):
                total += X.values[at] * column[np.uint32(X.features[at])]
            result[i, 0] = total
            continue
        for c in range(0, k, LANES):
            totals = filled(dense, 0)
            for at in range(first, last):
                totals += read(dense, X.features[at] * k + c, k - c) * X.values[at]
            write(result, i * k + c, k - c, totals)


@kernel
def _scatter(X: SparseRows, dense: Any, result: Any) -> None:
    k = dense.shape[1]
    for i in range(X.shape[0]):
        first, last = np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])
        if k == 1:
            factor, column = dense[i, 0], result[:, 0]
            for at in range(first, last):
                column[np.uint32(X.features[at])] += X.values[at] * factor
            continue
        for at in range(first, last):
            value, target, factors = X.values[at], result[np.uint32(X.features[at])], dense[i]
            for c in range(np.uint64(k)):
                target[c] += value * factors[c]


@kernel
def is_canonical(starts: Any, features: Any, n_values: int, shape: tuple[int, int]) -> bool:
    """Whether a CSR matrix's arrays agree, and each row's columns rise within its shape."""
    if len(starts) != shape[0] + 1 or starts[0] != 0 or not starts[-1] == len(features) == n_values:
        return False
    n_falls = 0  # Counting them all at once is several times as fast as a loop for each row.
    for at in range(np.uint64(1), np.uint64(n_values)):
        n_falls += features[at] <= features[at - np.uint64(1)]
    for i in range(shape[0]):
        first, end = starts[i], starts[i + 1]
        if not first <= end <= n_values:
            return False
        if first < end:
            if features[first] < 0 or features[end - 1] >= shape[1]:
                return False
            n_falls -= first > 0 and features[first] <= features[first - 1]
    return n_falls == 0
