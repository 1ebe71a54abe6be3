"""Rows of a table: a dense 2-D array, or `SparseRows`."""

import functools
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


def _of_either(dense: Any, sparse: Any) -> Any:
    """A function of either kind of rows, which works in kernels and in plain Python."""

    def choose(X: Any, row: Any, *others: Any) -> Any:
        return (sparse if isinstance(X, SparseRows) else dense)(X, row, *others)

    @functools.wraps(dense)
    def choose_by_type(X: Any, *others: Any) -> Any:
        return sparse if isinstance(X, types.BaseTuple) else dense

    overload(choose, strict=False)(choose_by_type)
    return choose


def _sparse_value(X: Any, row: Any, feature: Any) -> Any:
    end = X.starts[row + 1]
    at = lower_bound(X.features, X.starts[row], end, feature)
    return X.values[at] if at < end and X.features[at] == feature else X.values.dtype.type(0)


value_at = _of_either(lambda X, row, feature: X[row, feature], _sparse_value)
# A row's entries are numbered across its extent. Each is a column and a value.
row_extent = _of_either(
    lambda X, row: (0, X.shape[1]), lambda X, row: (X.starts[row], X.starts[row + 1])
)
entry_of = _of_either(
    lambda X, row, at: (at, X[row, at]), lambda X, row, at: (X.features[at], X.values[at])
)
