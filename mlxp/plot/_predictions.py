"""What a model predicts, drawn over its data."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from mlxp._backend import to_numpy
from mlxp.plot import _style

_RESOLUTION = 300
_MARGIN, _HEADROOM = 0.08, 0.22  # of a column's range; the second leaves room for the legend


def _table(X: Any, n_columns: int) -> np.ndarray:
    table = to_numpy(X).astype(float)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or table.shape[1] != n_columns or not len(table):
        raise ValueError(
            f"This plot needs X with {n_columns} columns, but it has shape {table.shape}."
        )
    return table


def _span(values: np.ndarray, below: float, above: float) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    length = high - low or 1.0
    return np.linspace(low - below * length, high + above * length, _RESOLUTION)


def _predict(model: Any, grid: np.ndarray, X: Any) -> np.ndarray:
    """A model that was fitted on a data frame expects one."""
    return to_numpy(
        model.predict(
            type(X)(dict(zip(X.columns, grid.T, strict=True))) if hasattr(X, "columns") else grid
        )
    )


def decision_regions(
    model: Any, X: Any, y: Any = None, *, feature_names: Any = None, ax: Any = None
) -> Any:
    """Shade the plane by a model's label, with the rows on top and any support vectors ringed.

    Parameters
    ----------
    model : a fitted classifier, clusterer or outlier detector, or a pipeline that ends in one
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,), optional
        The rows' labels. The default is the model's own.
    feature_names : two strings, optional
    """
    table = _table(X, 2)
    across, up = _span(table[:, 0], _MARGIN, _MARGIN), _span(table[:, 1], _MARGIN, _HEADROOM)
    predicted = _predict(model, np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2), X)
    y = _predict(model, table, X) if y is None else to_numpy(y).ravel()
    labels, ax, handles = np.union1d(np.unique(predicted), y), _style.axes(ax), []
    if len(labels) > 100:
        raise ValueError(f"There are {len(labels)} labels, which is too many for regions.")
    for i, label in enumerate(labels):
        inside = (predicted == label).reshape(len(up), -1).astype(float)
        if inside.any():
            ax.contourf(across, up, inside, [0.5, 2], colors=[_style.colour(i)], alpha=0.22)
        if 0 < inside.mean() < 1:
            ax.contour(across, up, inside, [0.5], colors="0.25", linewidths=0.6)
        handles.append(ax.scatter(*table[y == label].T, **_style.dots(i), zorder=3))
    names = list(labels)
    if (vectors := _support_vectors(model)) is not None:
        handles.append(
            ax.scatter(*vectors.T, s=90, facecolors="none", edgecolors="black", linewidths=0.8)
        )
        names.append("support vector")
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    _style.legend(
        ax, handles, names, loc="upper center", ncols=5, handletextpad=0.2, columnspacing=1
    )
    return _style.label_axes(ax, *_style.column_names(feature_names, X, 2))


def _support_vectors(model: Any) -> np.ndarray | None:
    """In the plane of the plot, if the steps before the machine can be undone."""
    if not isinstance(model, Pipeline):
        return getattr(model, "support_vectors_", None)
    vectors = getattr(model[-1], "support_vectors_", None)
    if vectors is None or len(model) == 1:
        return vectors
    return (
        np.asarray(model[:-1].inverse_transform(vectors))
        if hasattr(model[:-1], "inverse_transform")
        else None
    )


def regression_fit(models: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw the rows of one column, and the curve of a fitted model or of each in a dict of them."""
    x, models = _table(X, 1)[:, 0], _style.named(models)
    grid, ax = _span(x, 0, 0), _style.axes(ax)
    rows = ax.scatter(x, to_numpy(y).ravel(), color="0.55", s=18)
    lines = [
        ax.plot(grid, _predict(model, grid[:, None], X), **_style.line(i))[0]
        for i, model in enumerate(models.values())
    ]
    _style.legend(
        ax, [rows, *lines], ["data", *("fit" if name is None else name for name in models)]
    )
    name = X.columns[0] if hasattr(X, "columns") else getattr(X, "name", None) or "x"
    return _style.label_axes(ax, name, getattr(y, "name", None) or "y")
