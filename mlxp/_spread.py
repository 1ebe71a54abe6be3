"""How far the rows of a table lie from a point, without cancellation."""

from typing import Any

import numpy as np

from mlxp._backend import Backend


def spread_about(backend: Backend, X: Any, point: np.ndarray) -> tuple[np.ndarray, float, Any]:
    """The columns' means, their mean variance, and each row's squared distance from `point`.

    The point should lie among the rows.
    """
    xp, (n_rows, n_columns) = backend.xp, X.shape
    everyone = xp.arange(n_rows), xp.zeros(n_rows, np.int32), xp.ones(n_rows)
    sums, squares = backend.kernels.sum_deviations(X, *everyone, point[None])
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = sums[0, :-1] / n_rows
        variance = (float(squares.sum()) / n_rows - float((offsets * offsets).sum())) / n_columns
    refuse_overflow(variance)
    return point + offsets, max(variance, 0), squares


def refuse_overflow(squares: Any, name: str = "X") -> None:
    """Raise unless sums of squares are finite."""
    if not np.isfinite(squares).all():
        raise ValueError(
            f"The squares of the values in {name} overflow float64. Scale {name} down."
        )
