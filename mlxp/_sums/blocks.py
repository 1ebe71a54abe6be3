"""Some rows of a table on a backend, dense or sparse, with their targets and weights.

Results with a value for each row are (outputs, rows), so that elementwise work runs along memory.
Results that are sums over the rows come back to the host, as float64.
"""

import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from mlxp._backend import Backend, load_backend
from mlxp._blocks import sparse_rows
from mlxp._validation import refuse_non_finite
from mlxp_kernels.common.moments import GAPS, HIGH, LOW, N_SUMS, SQUARES, WEIGHT
from mlxp_kernels.cpu.moments import sum_stored

_SHORT_ROW = 32
_STAGED_VALUES = 2**22  # of a wide table at a time


class Block:
    """What both kinds share. `y` is (outputs, rows) of floats, or (rows,) of class codes."""

    def __init__(self, backend: Backend, X: Any, y: Any, weights: Any) -> None:
        self.backend, self.xp, self.X, self.y, self.weights = backend, backend.xp, X, y, weights

    def __len__(self) -> int:
        return self.X.shape[0]

    def on_host(self, sums: Any) -> np.ndarray:
        """Sums of this block, ready to be added to another's."""
        return self.backend.to_numpy(sums).astype(np.float64, copy=False)

    def shares(self, total: float) -> Any:
        """Each row's share of a `total` weight, or one number if all are alike."""
        return 1 / total if self.weights is None else self.weights / total


class DenseBlock(Block):
    """`X` is an array of floats on the backend."""

    @property
    def values(self) -> Any:
        """All that are stored."""
        return self.X

    def check(self, allows_nan: bool) -> None:
        """Refuse infinities, and perhaps NaN."""
        refuse_non_finite(self.xp, self.X, allows_nan)

    def less(self, shift: np.ndarray | None, dtype: Any) -> "DenseBlock":
        """The same rows in `dtype`, less a `shift` that `dtype` holds exactly."""
        if shift is None and dtype == self.X.dtype:
            return self
        X = self.X.astype(dtype) if shift is None else self.X - self.backend.asarray(shift, dtype)
        return DenseBlock(self.backend, X.astype(dtype, copy=False), self.y, self.weights)

    def project(self, coef: np.ndarray) -> Any:
        """X @ coef."""
        return self.X @ self.backend.asarray(coef, self.X.dtype)

    def times(self, coef: np.ndarray) -> Any:
        """(X @ coef).T in C order."""
        if len(coef) > 16 * coef.shape[1]:  # BLAS gains more by this order than the copy costs.
            return self.xp.ascontiguousarray(self.project(coef).T)
        return self.backend.asarray(coef, self.X.dtype).T @ self.X.T

    def transposed_times(self, values: Any) -> np.ndarray:
        """X.T @ values.T."""
        return self.on_host(self.X.T @ values.astype(self.X.dtype, copy=False).T)

    def above(self, threshold: float) -> "DenseBlock":
        """1 where a value is above `threshold`, and 0 elsewhere."""
        X = (threshold < self.X).astype(self.X.dtype)
        return DenseBlock(self.backend, X, self.y, self.weights)

    def _take(self, columns: np.ndarray) -> Any:
        if self.X.flags.c_contiguous:
            return self.X.take(self.backend.asarray(columns), axis=1)
        return self.X.T[self.backend.asarray(columns)].T

    def _staged(self, shift: np.ndarray, dtype: Any, total: float, columns: Any) -> Any:
        X = self.X[:, columns] if isinstance(columns, slice) else self._take(columns)
        if self.weights is None and not shift.any():
            return X.astype(np.result_type(X.dtype, dtype), copy=False)
        staged = X - self.backend.asarray(shift[columns], dtype)
        if self.weights is not None:
            staged *= self.xp.sqrt(self.weights / total).astype(staged.dtype)[:, None]
        return staged

    def gram(
        self, shift: np.ndarray, dtype: Any, total: float, columns: Any, n_known: int
    ) -> np.ndarray:
        """Zᵀ Z[:, n_known:], where Z is some columns less `shift`, with rows scaled by √share."""
        Z = self._staged(shift, dtype, total, columns)
        gram = self.on_host(Z.T @ (Z[:, n_known:] if n_known else Z))
        return gram if self.weights is not None else np.divide(gram, total, out=gram)

    def row_gram(self, shift: np.ndarray, dtype: Any, total: float) -> np.ndarray:
        """Z Zᵀ, for the Z of `gram`."""
        gram, width = self.xp.zeros((len(self), len(self))), max(256, _STAGED_VALUES // len(self))
        for first in range(0, self.X.shape[1], width):
            Z = self._staged(shift, dtype, total, slice(first, first + width))
            gram += Z @ Z.T
        return self.on_host(gram if self.weights is not None else gram / total)

    def class_sums(self, n_classes: int) -> np.ndarray:
        """The weighted sum of each class's rows, (classes, columns)."""
        members = self.y == self.xp.arange(n_classes)[:, None]
        return self.transposed_times(members if self.weights is None else members * self.weights).T

    def row_squares(self) -> Any:
        """Each row's squared length."""
        origin = self.xp.zeros((1, self.X.shape[1]))
        return self.backend.kernels.scaled_squares(self.for_kernels(), origin, origin + 1)[0]

    def for_kernels(self) -> Any:
        """The rows as kernels take them."""
        return self.xp.ascontiguousarray(self.X)

    def column_summer(self, weights: Any, n_groups: int) -> tuple[Any, np.ndarray]:
        """A function from centres to the sums of `common.moments`, and a row of each group."""
        xp, X = self.xp, self.for_kernels()
        if n_groups == 1:
            return partial(self._sum_all, X, weights), self.on_host(X[:1])
        codes = self.y.astype(np.min_scalar_type(n_groups))  # Narrow codes sort by radix.
        order = xp.argsort(codes, kind="stable")
        starts = xp.searchsorted(codes[order], xp.arange(n_groups + 1).astype(codes.dtype))
        members = self.on_host(X[order[xp.minimum(starts[:-1], len(X) - 1)]])
        weights = xp.ones(len(X)) if weights is None else weights
        return partial(self.backend.kernels.sum_columns, X, order, starts, weights), members

    def _sum_all(self, X: Any, weights: Any, centre: np.ndarray) -> np.ndarray:
        xp, (n_rows, width) = self.xp, X.shape
        if weights is None and width < _SHORT_ROW and n_rows > _SHORT_ROW**2:
            # Short rows waste most lanes, so several are laid side by side.
            whole = (n_rows - 1) // _SHORT_ROW * _SHORT_ROW
            wide = self._sum_all(
                X[:whole].reshape(-1, _SHORT_ROW * width), None, np.tile(centre, _SHORT_ROW)
            )
            parts = np.hstack(
                [wide.reshape(N_SUMS, -1, width), self._sum_all(X[whole:], None, centre)]
            )
            return np.vstack(
                [parts[:LOW].sum(axis=1), parts[LOW].min(axis=0), parts[HIGH].max(axis=0)]
            )[:, None]
        starts = self.backend.asarray([0, n_rows], np.int64)
        weights = xp.ones(n_rows) if weights is None else weights
        return self.backend.kernels.sum_columns(X, xp.arange(n_rows), starts, weights, centre)


class SparseBlock(Block):
    """`X` is a CSR matrix of float64 on the host, with a copy on the backend for products.

    Sums that take one pass over the stored values are made on the host, as that takes less time
    than to send them.
    """

    @cached_property
    def _matrix(self) -> Any:
        return self.backend.kernels.SparseMatrix(self.for_kernels())

    def check(self, allows_nan: bool) -> None:
        """Refuse infinities, and perhaps NaN."""
        refuse_non_finite(np, self.X.data[:, None], allows_nan)

    def less(self, shift: None, dtype: Any) -> "SparseBlock":
        """Products are in float64 already, which leaves digits enough to centre afterwards."""
        return self

    def project(self, coef: np.ndarray) -> Any:
        """As for a dense block."""
        if len(coef) != self.X.shape[1]:
            raise ValueError(f"The model has {len(coef)} columns, but X has {self.X.shape[1]}.")
        return self._matrix.times(self.xp.ascontiguousarray(self.backend.asarray(coef, np.float64)))

    def times(self, coef: np.ndarray) -> Any:
        """As for a dense block."""
        return self.xp.ascontiguousarray(self.project(coef).T)

    def transposed_times(self, values: Any) -> np.ndarray:
        """As for a dense block."""
        values = self.xp.ascontiguousarray(values.T, np.float64)
        return self.on_host(self._matrix.transposed_times(values))

    @property
    def values(self) -> Any:
        """As for a dense block."""
        return self.X.data

    def above(self, threshold: float) -> "SparseBlock":
        """As for a dense block. `threshold` is not negative."""
        X = copy.copy(self.X)
        X.data = (X.data > threshold).astype(float)
        return SparseBlock(self.backend, X, self.y, self.weights)

    def _host_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.on_host(self.weights)

    def _staged(self, shift: np.ndarray, total: float, columns: Any) -> Any:
        Z, roots = self.X[:, columns], np.sqrt(self._host_weights() / total)
        values = (Z.data - shift[columns][Z.indices]) * roots.repeat(np.diff(Z.indptr))
        return sparse.csr_array((values, Z.indices, Z.indptr), Z.shape)

    def gram(
        self, shift: np.ndarray, dtype: Any, total: float, columns: Any, n_known: int
    ) -> np.ndarray:
        """As for a dense block. Only columns without zeros may have a shift."""
        Z = self._staged(shift, total, columns)
        return (Z.T @ Z[:, n_known:]).toarray()

    def row_gram(self, shift: np.ndarray, dtype: Any, total: float) -> np.ndarray:
        """As for a dense block."""
        Z = self._staged(shift, total, slice(None))
        return (Z @ Z.T).toarray()

    def class_sums(self, n_classes: int) -> np.ndarray:
        """As for a dense block."""
        codes, n_columns = self.backend.to_numpy(self.y), self.X.shape[1]
        lengths, values = np.diff(self.X.indptr), self.X.data
        values = values if self.weights is None else values * self._host_weights().repeat(lengths)
        cells = (codes.astype(np.int64) * n_columns).repeat(lengths) + self.X.indices
        return np.bincount(cells, values, n_classes * n_columns).reshape(n_classes, n_columns)

    def row_squares(self) -> Any:
        """As for a dense block."""
        return self.backend.asarray(self.X.power(2) @ np.ones(self.X.shape[1]))

    def for_kernels(self) -> Any:
        """As for a dense block."""
        return sparse_rows(self.backend, self.X, slice(0, len(self)))

    def column_summer(self, weights: Any, n_groups: int) -> tuple[Any, np.ndarray]:
        """As for a dense block, with one group."""
        X = sparse_rows(load_backend("numpy"), self.X, slice(0, len(self)))
        weights = np.ones(len(self)) if weights is None else self.on_host(weights)

        def sum_columns(centres: np.ndarray) -> np.ndarray:
            sums, of_zeros = sum_stored(X, weights, centres)
            sums[WEIGHT] += of_zeros
            sums[GAPS] -= of_zeros * centres
            sums[SQUARES] += of_zeros * centres * centres
            np.minimum(sums[LOW], 0, out=sums[LOW], where=of_zeros > 0)
            np.maximum(sums[HIGH], 0, out=sums[HIGH], where=of_zeros > 0)
            return sums

        return sum_columns, np.zeros((1, self.X.shape[1]))
