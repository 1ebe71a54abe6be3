"""Stream the rows of a table through a backend, so that their number is not limited by it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from mlxp._backend import Backend, load_backend, owner_of
from mlxp._validation import float_type
from mlxp_kernels.common.rows import SparseRows

_BLOCK_VALUES = 2**25  # in or out; 256 MB of float64 fits any card


def row_blocks(backend: Backend, X: Any, n_results: int) -> Iterator[tuple[slice, Any]]:
    """Yield ranges of rows of `X` on the backend: arrays, or `SparseRows` of a CSR matrix.

    `n_results` is how many values the caller makes for a row.
    """
    n_rows, is_sparse = X.shape[0], sparse.issparse(X)
    width = np.diff(X.indptr).max() if is_sparse else X.shape[1]
    size = max(1, _BLOCK_VALUES // int(max(width, n_results)))
    for start in range(0, n_rows, size):
        rows = slice(start, min(start + size, n_rows))
        yield (
            rows,
            sparse_rows(backend, X, rows)
            if is_sparse
            else backend.asarray(X[rows], float_type(X.dtype)),
        )


def dense_blocks(backend: Backend, X: Any, n_results: int) -> Iterator[tuple[slice, Any]]:
    """As `row_blocks`, but each is an array in C order."""
    size = max(1, _BLOCK_VALUES // max(X.shape[1], n_results))
    for start in range(0, X.shape[0], size):
        rows = slice(start, min(start + size, X.shape[0]))
        block = X[rows].toarray() if sparse.issparse(X) else X[rows]
        yield rows, backend.xp.ascontiguousarray(backend.asarray(block, float_type(X.dtype)))


def sparse_rows(backend: Backend, X: Any, rows: slice) -> SparseRows:
    """A range of the rows of a CSR matrix, on the backend."""
    starts = X.indptr[rows.start : rows.stop + 1]
    stored = slice(starts[0], starts[-1])
    return SparseRows(
        backend.asarray(starts - starts[0], np.int64),
        backend.asarray(X.indices[stored], np.int32),
        backend.asarray(X.data[stored]),
        (len(starts) - 1, int(X.shape[1])),
    )


def map_rows(
    backend: Backend,
    X: Any,
    n_results: int,
    function: Callable[[Any], Any],
    blocks: Any = row_blocks,
) -> Any:
    """Apply `function` to blocks of rows, and join its results on the device that `X` is on."""
    home = home_of(X)
    for rows, block in blocks(backend, X, n_results):
        part = home.asarray(function(block))
        if len(part) == X.shape[0]:
            return part
        if not rows.start:
            results = home.xp.empty((X.shape[0], *part.shape[1:]), part.dtype)
        results[rows] = part
    return results


def home_of(X: Any) -> Backend:
    """The backend whose arrays a caller who passed `X` gets back."""
    return load_backend(owner_of(X) or "numpy")
