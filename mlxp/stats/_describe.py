"""A summary of each column of a table."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mlxp._backend import Backend, select_backend
from mlxp._sums.moments import column_moments
from mlxp._sums.rows import Rows
from mlxp._validation import check_table, refuse_sparse

_SORTED_VALUES = 2**22  # at a time
_PRINTED_COLUMNS = 8  # side by side


@dataclass(frozen=True, repr=False)
class Description:
    """Each statistic is an array with a value for each column, or a number for one list.

    `variance` and `std` divide by the count, and `sample_variance` by one less. Quartiles
    interpolate between values. `mode` is the least of the commonest values.
    """

    names: tuple[str, ...]
    count: Any
    mean: Any
    variance: Any
    sample_variance: Any
    std: Any
    min: Any
    q1: Any
    median: Any
    q3: Any
    max: Any
    iqr: Any
    mode: Any

    def __repr__(self) -> str:
        labels = ["", *(field.name.replace("_", " ") for field in fields(self)[1:])]
        count, *others = (np.atleast_1d(getattr(self, field.name)) for field in fields(self)[1:])
        columns = [
            [name, f"{count[j]:,}", *(f"{values[j]:.6g}" for values in others)]
            for j, name in enumerate(self.names)
        ]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        labels = [label.ljust(max(map(len, labels))) for label in labels]
        tables = (
            "\n".join(
                map("  ".join, zip(labels, *padded[first : first + _PRINTED_COLUMNS], strict=True))
            )
            for first in range(0, len(padded), _PRINTED_COLUMNS)
        )
        return "\n\n".join(tables)


def describe(X: Any, *, backend: str | None = None) -> Description:
    """Summarise a list of numbers, or each column of a table. NaN is left out.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
    backend : str, optional
        Overrides the selected backend.
    """
    refuse_sparse("describe", X)
    chosen = select_backend(backend, X)
    X = X if hasattr(X, "ndim") else np.asarray(X)
    if 0 in X.shape:
        raise ValueError(f"There is nothing to describe: X is empty, with shape {X.shape}.")
    if is_flat := X.ndim == 1:
        X = (
            X.to_frame("" if X.name is None else X.name)
            if hasattr(X, "to_frame")
            else X.reshape(-1, 1)
        )
    rows = Rows(chosen, check_table(None, X, reset=True))
    moments = column_moments(rows, allows_nan=True).group(0).check_variance()
    count = moments.weight.astype(np.int64)
    mean, variance, low, high = (np.where(count > 0, field, np.nan) for field in moments[1:])
    width = max(1, _SORTED_VALUES // rows.shape[0])
    parts = [slice(first, first + width) for first in range(0, rows.shape[1], width)]
    q1, median, q3, mode = np.hstack(
        [_order_statistics(chosen, rows, own, count[own]) for own in parts]
    )
    sample_variance = variance * count / np.where(count > 1, count - 1, np.nan)
    values = (
        count,
        mean,
        variance,
        sample_variance,
        np.sqrt(variance),
        low,
        q1,
        median,
        q3,
        high,
        q3 - q1,
        mode,
    )
    names = getattr(X, "columns", [""] if is_flat else [f"x{j}" for j in range(len(count))])
    return Description(tuple(map(str, names)), *(own.item() if is_flat else own for own in values))


def _order_statistics(backend: Backend, rows: Rows, own: slice, count: np.ndarray) -> np.ndarray:
    """The quartiles and the mode of some columns. NaN sorts last."""
    xp, last = backend.xp, np.maximum(count - 1, 0)
    ordered = xp.sort(xp.ascontiguousarray(backend.asarray(rows.X[:, own], rows.dtype).T), axis=1)
    n_columns, n_rows = ordered.shape
    flat, firsts = ordered.ravel(), np.arange(n_columns) * n_rows

    def at(positions: np.ndarray) -> np.ndarray:
        return backend.to_numpy(flat[backend.asarray(firsts + positions)]).astype(float)

    places = np.array([[0.25], [0.5], [0.75]]) * last
    below, above = at(np.floor(places).astype(int)), at(np.ceil(places).astype(int))
    is_new = xp.ones(ordered.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts, lengths = xp.flatnonzero(is_new), xp.zeros(ordered.size, np.int64)
    lengths[starts] = xp.diff(starts, append=ordered.size)
    mode = at(backend.to_numpy(lengths.reshape(ordered.shape).argmax(axis=1)))
    return np.vstack([below + (above - below) * (places % 1), mode])
