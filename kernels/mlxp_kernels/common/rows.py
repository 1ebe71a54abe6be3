"""Rows to predict: a dense 2-D array, or `SparseRows`."""

from typing import Any, NamedTuple

from numba import types
from numba.extending import overload

from mlxp_kernels.common.columns import lower_bound


class SparseRows(NamedTuple):
    """A CSR matrix with sorted indices, on a backend."""

    starts: Any  # int64 (rows + 1,)
    features: Any  # int32
    values: Any
    shape: tuple[int, int]


def value_at(X: Any, row: Any, feature: Any) -> Any:
    """`X[row, feature]` of either kind."""
    return (_sparse_value if isinstance(X, SparseRows) else _dense_value)(X, row, feature)


def _dense_value(X: Any, row: Any, feature: Any) -> Any:
    return X[row, feature]


def _sparse_value(X: Any, row: Any, feature: Any) -> Any:
    end = X.starts[row + 1]
    at = lower_bound(X.features, X.starts[row], end, feature)
    return X.values[at] if at < end and X.features[at] == feature else X.values.dtype.type(0)


@overload(value_at, strict=False)
def _value_at(X: Any, row: Any, feature: Any) -> Any:
    return _sparse_value if isinstance(X, types.BaseTuple) else _dense_value
