"""Check what users pass in, and leave it on the device it came from."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import _check_sample_weight, check_array, column_or_1d, validate_data

from mlxp._backend import load_backend, owner_of, to_numpy
from mlxp_kernels.cpu.sparse_matrix import is_canonical

NAN_REFUSAL = "Input X contains NaN. Fill it in first, for example with SimpleImputer."
_MOST_DENSE_VALUES = 2**29
_MOST_COLUMNS = 2**30  # a tree keeps twice a column's number in int32
_REAL_KINDS = "biuf"
_SCAN_VALUES = 2**19  # a scan's temporary array stays in cache
_DEVICE_SCAN_VALUES = 2**28


def check_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return `X` as a 2-D array or CSR matrix of floats without infinities. NaN is allowed.

    The type is float32 where that holds every value, and float64 otherwise. With `reset` the
    estimator learns the number and names of the columns; without, they must match.
    """
    return _check_floats(estimator, X, reset, allows_nan=True)


def check_queries(estimator: Any, X: Any, *, allows_nan: bool = False) -> Any:
    """Rows to predict. An array keeps its type, so a memory map is converted a block at a time."""
    return _check_floats(estimator, X, False, allows_nan, converts=sparse.issparse(X))


def check_points(estimator: Any, X: Any) -> Any:
    """As `check_features` for a fit, but without NaN, dense, and in C order."""
    table = _check_floats(estimator, X, True, allows_nan=False)
    if not sparse.issparse(table):
        return load_backend(owner_of(X) or "numpy").xp.ascontiguousarray(table)
    if math.prod(table.shape) > _MOST_DENSE_VALUES:
        raise ValueError(
            f"{type(estimator).__name__} makes sparse training data dense, up to "
            f"{_MOST_DENSE_VALUES:,} values, but X has shape {table.shape}. Reduce its columns "
            "first, for example with scikit-learn's TruncatedSVD."
        )
    return table.toarray()


def _check_floats(
    estimator: Any, X: Any, reset: bool, allows_nan: bool, converts: bool = True
) -> Any:
    table = _check_layout(estimator, X, reset, any_rank=False)
    has_floats = table.dtype.kind == "f"
    if converts or table.dtype.itemsize > 8:
        table = table.astype(float_type(table.dtype), copy=False)
    values = table.data[:, None] if sparse.issparse(table) else table
    if has_floats:
        refuse_non_finite(load_backend(owner_of(X) or "numpy").xp, values, allows_nan)
    return table


def float_type(dtype: Any) -> Any:
    """float32 where that holds every value of `dtype`, and float64 otherwise."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def check_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    """As `check_features`, but an array keeps its type and is not read."""
    return _check_layout(estimator, X, reset, any_rank=False)


def refuse_sparse(name: str, X: Any) -> None:
    """Raise for a sparse matrix."""
    if sparse.issparse(X):
        raise TypeError(f"{name} takes no sparse input. Make X dense first, with X.toarray().")


def check_array_of_samples(estimator: Any, X: Any, *, reset: bool) -> Any:
    """As `check_features`, for samples of any shape. Arrays keep their type and are not read."""
    return _check_layout(estimator, X, reset, any_rank=True)


def _check_layout(estimator: Any, X: Any, reset: bool, any_rank: bool) -> Any:
    owner = owner_of(X)
    table = X if owner else _to_host_table(estimator, X, any_rank)
    has_rank = table.ndim == 2 or (any_rank and table.ndim > 2)
    if not has_rank or 0 in table.shape or table.dtype.kind not in _REAL_KINDS:
        # scikit-learn words the refusal, given an array of that shape and type.
        lookalike = np.broadcast_to(np.ones((), table.dtype), table.shape) if owner else table
        check_array(
            lookalike, accept_sparse=True, allow_nd=any_rank, estimator=estimator, input_name="X"
        )
        raise ValueError(f"X has shape {table.shape}, so its samples are empty.")
    if table.shape[1] > _MOST_COLUMNS:
        raise ValueError(f"X has {table.shape[1]:,} columns, and the limit is {_MOST_COLUMNS:,}.")
    if reset and estimator is not None and type(X) is np.ndarray:  # which has no names to learn
        estimator.n_features_in_ = table.shape[1]
        vars(estimator).pop("feature_names_in_", None)
        return table
    # Images have no columns to compare, so their caller checks their shape.
    if estimator is not None and (reset or not (table.ndim > 2 or _plainly_matches(estimator, X))):
        named = X if hasattr(X, "shape") else table
        validate_data(estimator, named, skip_check_array=True, reset=reset)
    return table


def _plainly_matches(estimator: Any, X: Any) -> bool:
    """scikit-learn takes longer to learn that an array has no names than a row takes to predict."""
    is_plain = type(X) is np.ndarray or sparse.issparse(X)
    has_names = not is_plain or hasattr(estimator, "feature_names_in_")
    return not has_names and X.shape[1] == estimator.n_features_in_


def _to_host_table(estimator: Any, X: Any, any_rank: bool) -> Any:
    if type(X) in (np.ndarray, np.memmap) and X.dtype.kind in _REAL_KINDS:
        return np.require(np.asarray(X), None, "A")  # BLAS takes no misaligned array.
    if sparse.issparse(X):
        return _to_canonical_csr(X)
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.float64), np.nan)
    if hasattr(X, "iloc") and X.ndim == 2:
        dtypes = set(X.dtypes.tolist())
        if dtypes and all(isinstance(t, np.dtype) and t.kind in _REAL_KINDS for t in dtypes):
            return X.to_numpy(np.result_type(*dtypes))
        if any(t.kind in "mM" for t in dtypes):  # Conversion would turn NaT into a number.
            _refuse_text_column(X)
        if np.dtype(object) in dtypes:
            X = X.mask(X.isna(), np.nan)  # pandas' own NA does not convert to a float.
    try:
        floats = [np.float64, np.float32]
        return check_array(
            X,
            accept_sparse="csr",
            dtype=floats,
            ensure_all_finite=False,
            allow_nd=any_rank,
            estimator=estimator,
            input_name="X",
        )
    except (TypeError, ValueError):
        _refuse_text_column(X)
        raise


def _to_canonical_csr(X: Any) -> Any:
    if X.ndim != 2:
        return X
    if X.format == "csr" and is_canonical(X.indptr, X.indices, len(X.data), X.shape):
        return X
    X = sparse.csr_array(X)
    X.check_format()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _refuse_text_column(X: Any) -> None:
    """Raise for the first column of text or dates, if there is one."""
    values = np.asarray(X, dtype=object)
    if values.ndim != 2:
        return
    for name, column in zip(getattr(X, "columns", range(values.shape[1])), values.T, strict=True):
        for value in column:
            if hasattr(value, "isoformat"):
                raise ValueError(
                    f"Column {name!r} of X holds dates or times, such as {value!r}. Turn them into "
                    "numbers first, for example seconds since a fixed day."
                ) from None
            try:
                float(value if isinstance(value, str | bytes) else 0)
            except ValueError:
                raise ValueError(
                    f"Column {name!r} of X holds text: could not convert string to float: "
                    f"{str(value)!r}. Encode it first, for example with scikit-learn's "
                    "OneHotEncoder or OrdinalEncoder in a ColumnTransformer."
                ) from None


def refuse_non_finite(xp: Any, table: Any, allows_nan: bool) -> None:
    """Raise for an infinity in a 2-D array of `xp`, and perhaps for NaN."""
    lines = table.T if table.strides[0] < table.strides[1] and table.shape[1] > 1 else table
    step = max(1, (_SCAN_VALUES if xp is np else _DEVICE_SCAN_VALUES) // lines.shape[1])
    for start in range(0, len(lines), step):
        some = lines[start : start + step]
        if not allows_nan and xp.isfinite(some).all():
            continue
        if xp.isinf(some).any():
            raise ValueError(
                "Input X contains infinity or a value too large for float64. Replace it with a "
                f"finite number{', or with NaN to mark it as missing' * allows_nan}."
            )
        if not allows_nan:
            raise ValueError(NAN_REFUSAL)


def check_target(
    estimator: Any, y: Any, n_rows: int, dtype: Any, *, warn_of_column: bool = False
) -> np.ndarray:
    """Return `y` on the host as (rows, outputs)."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(
            f"This {name} estimator requires y to be passed, but the target y is None."
        )
    y = to_numpy(y) if owner_of(y) else y
    y = _as_target(estimator, y, dtype)
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and y has {len(y)}."
        )
    if warn_of_column and y.shape[1:] == (1,):
        column_or_1d(y, warn=True)
    return y.reshape(n_rows, -1)


def _as_target(estimator: Any, y: Any, dtype: Any) -> np.ndarray:
    if type(y) is np.ndarray and y.ndim == 1 and y.size and y.dtype.kind in _REAL_KINDS:
        plain = y if dtype is None else y.astype(dtype, copy=False)
        if dtype is None or np.isfinite(plain).all():
            return plain
    return check_array(
        _with_own_types(y) if dtype is None else y,
        ensure_2d=False,
        dtype=dtype,
        ensure_all_finite=dtype is not None,
        estimator=estimator,
        input_name="y",
    )


def _with_own_types(labels: Any) -> Any:
    """`check_array` would turn nullable integers into floats, and NaN among text into "nan"."""
    if isinstance(labels, list | tuple):
        objects = np.array(labels, dtype=object)
        is_text = {issubclass(kind, str) for kind in set(map(type, objects.flat))}
        return objects if len(is_text) == 2 else labels
    if getattr(labels, "ndim", None) == 1:
        return np.asarray(labels)
    if hasattr(labels, "iloc") and len(set(labels.dtypes)) == 1:
        return np.column_stack([column for _, column in labels.items()])
    return labels


def check_weights(
    sample_weight: Any, n_rows: int, *, may_be_zero: bool = False
) -> np.ndarray | None:
    """Return the weights on the host as float64, or None if there are none."""
    if sample_weight is None:
        return None
    if owner_of(sample_weight):
        sample_weight = to_numpy(sample_weight)
    rows = np.broadcast_to(0.0, n_rows)
    return _check_sample_weight(
        sample_weight,
        rows,
        dtype=np.float64,
        ensure_non_negative=True,
        allow_all_zero_weights=may_be_zero,
    )
