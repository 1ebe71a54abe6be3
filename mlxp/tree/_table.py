"""Put training data in the form that the tree kernels read."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mlxp._backend import Backend
from mlxp_kernels.common import columns as col
from mlxp_kernels.common.columns import Columns, make_columns
from mlxp_kernels.common.growth import MAX_ROWS, Targets

_DENSE_SHARE = 1 / 8  # of stored values, above which a sparse matrix is faster made dense


class TrainingTable(NamedTuple):
    """Features and targets on a backend."""

    columns: Columns
    targets: Targets
    rows: Any  # the row of X that each of its rows came from
    n_classes: np.ndarray  # of each output; 1 in regression


def training_table(
    backend: Backend,
    X: Any,
    y: np.ndarray,
    n_classes: np.ndarray | None,
    weights: np.ndarray | None,
    n_jobs: int | None,
) -> TrainingTable:
    """Rank the rows that have weight. `y` is (outputs, rows), of class codes given `n_classes`."""
    if X.shape[0] > MAX_ROWS:
        raise ValueError(f"Trees take at most {MAX_ROWS:,} rows, but X has {X.shape[0]:,}.")
    rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    y = y if len(rows) == X.shape[0] else y[:, rows]
    class_ends, values, unit = np.empty(0, np.int64), np.empty((0, len(rows))), 1.0
    if n_classes is None:
        unit = float(np.ldexp(1.0, np.frexp(np.abs(y).max())[1] - 1))
        values = np.ascontiguousarray(y / unit)
    elif len(n_classes) == 1:
        narrow_codes = y[0].astype(np.min_scalar_type(n_classes[0]))  # NumPy radix-sorts these.
        rows = rows[np.argsort(narrow_codes, kind="stable")]
        class_ends = np.cumsum(np.bincount(y[0], minlength=n_classes[0]))
    else:
        values = np.zeros((n_classes.sum(), len(rows)))
        values[y + (np.cumsum(n_classes) - n_classes)[:, None], np.arange(len(rows))] = 1
    labels = np.repeat(np.arange(len(class_ends), dtype=np.int32), np.diff(class_ends, prepend=0))
    labels, class_ends, values = map(backend.asarray, (labels, class_ends, values))
    targets = Targets(labels, class_ends, values, unit, len(y), n_classes is None)

    device_rows = backend.asarray(rows)
    if sparse.issparse(X) and X.nnz < _DENSE_SHARE * X.shape[0] * X.shape[1]:
        columns = rank_sparse(backend, X[rows].tocsc())
    else:
        dense = backend.asarray(X.toarray() if sparse.issparse(X) else X)
        columns = backend.kernels.rank_columns(dense, device_rows, n_jobs)
    n_classes = np.ones(len(y), np.intp) if n_classes is None else n_classes
    return TrainingTable(columns, targets, device_rows, n_classes)


def rank_sparse(backend: Backend, X: Any) -> Columns:
    """Rank the stored values of a CSC matrix with sorted indices, and each column's zero."""
    n_rows, n_features = X.shape
    n_entries = np.diff(X.indptr)
    with_zeros = np.flatnonzero(n_entries < n_rows)
    values = np.append(
        np.where(np.isnan(X.data), np.inf, X.data), np.zeros(len(with_zeros), X.dtype)
    )
    features = np.append(np.repeat(np.arange(n_features), n_entries), with_zeros)
    distinct, codes = np.unique(values, return_inverse=True)
    pairs, level_index = np.unique(features * len(distinct) + codes, return_inverse=True)
    levels = distinct[pairs % len(distinct)]
    first_level = np.searchsorted(pairs, np.arange(n_features + 1) * len(distinct))
    ranks = level_index - first_level[features]

    layout = np.zeros((n_features, col.N_FIELDS), np.int64)
    layout[:, col.FIRST_RANK], layout[:, col.N_ENTRIES] = X.indptr[:-1], n_entries
    layout[:, col.FIRST_LEVEL], layout[:, col.N_LEVELS] = first_level[:-1], np.diff(first_level)
    has_missing = levels[first_level[1:] - 1] == np.inf
    layout[:, col.MISSING_RANK] = np.where(has_missing, layout[:, col.N_LEVELS] - 1, -1)
    layout[with_zeros, col.ZERO_RANK] = ranks[X.nnz :]
    # One more entry, which no column owns, marks even an all-zero table as sparse.
    entry_rows = np.append(X.indices, 0).astype(np.uint32)
    arrays = layout, ranks.astype(np.uint32), levels, entry_rows
    return make_columns(backend.xp, *map(backend.asarray, arrays))
