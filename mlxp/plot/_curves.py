"""How training went, and what mattered."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from mlxp._backend import to_numpy
from mlxp.plot import _style

_MOST_NAMED = 12  # lines in a legend


def _losses(source: Any) -> tuple[np.ndarray, int]:
    """The losses, and the number of the first."""
    if isinstance(source, Pipeline):
        return _losses(source[-1])
    if hasattr(source, "history_"):
        return np.array(source.history_["loss"]), 1
    if hasattr(source, "loss_curve_"):
        return np.array(source.loss_curve_), int(len(source.loss_curve_) <= source.n_iter_)
    if hasattr(source, "fit"):
        raise ValueError(f"{type(source).__name__} has no losses to draw. Is it fitted?")
    return to_numpy(source).astype(float), 0


def loss_curve(models: Any, *, log: bool = False, ax: Any = None) -> Any:
    """Draw the losses of a fitted model, or a list of losses, or each in a dict of either."""
    models = _style.named(models)
    curves, ax = [_losses(model) for model in models.values()], _style.axes(ax)
    lines = [
        ax.plot(np.arange(len(own)) + first, own, **_style.line(i))[0]
        for i, (own, first) in enumerate(curves)
    ]
    _style.name_lines(ax, lines, models)
    if held_out := getattr(models.get(None), "history_", {}).get("val_loss"):
        lines += ax.plot(np.arange(len(held_out)) + 1, held_out, **_style.line(1))
        _style.legend(ax, lines, ["training", "validation"])
    ax.locator_params(axis="x", integer=True)
    ax.set_yscale("log" if log else "linear")
    return _style.label_axes(ax, "Epoch", "Loss")


def learning_curve(agents: Any, *, window: int | None = None, ax: Any = None) -> Any:
    """Draw the moving mean of the returns of an agent, or of each in a dict of them.

    For a model's score against its number of rows, use scikit-learn's `LearningCurveDisplay`.
    """
    agents, ax, lines = _style.named(agents), _style.axes(ax), []
    curves = [
        to_numpy(getattr(agent, "returns_", agent)).astype(float) for agent in agents.values()
    ]
    shortest = min(map(len, curves))
    window = max(1, min(window or shortest // 20, shortest))
    for i, returns in enumerate(curves):
        totals = np.append(0, returns.cumsum())
        means = (totals[window:] - totals[:-window]) / window
        lines += ax.plot(np.arange(window, len(totals)), means, **_style.line(i))
    _style.name_lines(ax, lines, agents)
    return _style.label_axes(ax, "Episode", f"Return, mean of {window} episodes")


def descent_path(
    model: Any, X: Any, y: Any, *, weights: tuple[int, int] = (0, 1), ax: Any = None
) -> Any:
    """Draw the steps of gradient descent on the contours of its loss.

    Parameters
    ----------
    model : GradientDescentRegressor or GradientDescentClassifier
        Fitted with `keep_history=True`, on one target or two classes.
    X, y : its training data
    weights : two integers, default=(0, 1)
        Which to draw, where 0 is the intercept. The others stay at their last values.
    """
    history = getattr(model, "weight_history_", None)
    if history is None or history.ndim != 2:
        raise ValueError("This plot needs a model of one output, fitted with keep_history=True.")
    path, names = history[:, weights], _style.column_names(None, model, history.shape[1] - 1)
    reach = 1.25 * abs(path - path[-1]).max(axis=0)
    reach = np.maximum(reach, 0.4 * reach.max()) + (not reach.any())
    across, up = np.linspace(path[-1] - reach, path[-1] + reach, 60).T
    trials = np.tile(history[-1], (len(up), len(across), 1))
    trials[..., weights[0]], trials[..., weights[1]] = np.meshgrid(across, up)
    X, y, ax = to_numpy(X), to_numpy(y), _style.axes(ax)
    losses = np.array([model._objective_at(row, X, y) for row in trials])
    levels = losses.min() + np.ptp(losses) * np.linspace(0.05, 1, 12) ** 3
    contours = ax.contour(across, up, losses, levels, colors="0.6", linewidths=0.7)
    ax.clabel(contours, levels[3::3], fontsize="x-small", fmt="%.4g", colors="0.3")
    handles = ax.plot(*path.T, ".-", color=_style.colour(0), markersize=4, linewidth=1)
    handles += [ax.scatter(*path[i], **_style.dots(1 - i) | {"s": 50}, zorder=3) for i in (0, -1)]
    _style.legend(ax, handles, ["steps", "start", "end"])
    labels = ["Intercept", *(f"Weight of {name}" for name in names)]
    return _style.label_axes(ax, *(labels[j] for j in weights))


def regularization_path(
    alphas: Any, coefs: Any, *, feature_names: Any = None, ax: Any = None
) -> Any:
    """Draw `coefs`, (n_features, n_alphas), as `lasso_path` returns them, and name the largest."""
    alphas, coefs = to_numpy(alphas), to_numpy(coefs)
    if coefs.ndim != 2 or coefs.shape[1:] != alphas.shape:
        raise ValueError(
            f"coefs must have a column for each of {alphas.size} alphas, not shape {coefs.shape}."
        )
    names, order = (
        _style.column_names(feature_names, None, len(coefs)),
        np.argsort(-abs(coefs).max(axis=1)),
    )
    largest, ax = np.sort(order[:_MOST_NAMED]), _style.axes(ax)
    ax.plot(alphas, coefs[order[_MOST_NAMED:]].T, color="0.8", linewidth=0.7)
    lines = [ax.plot(alphas, coefs[j], **_style.line(i))[0] for i, j in enumerate(largest)]
    ax.set_xscale("log")
    _style.legend(ax, lines, [names[j] for j in largest], loc="upper left", bbox_to_anchor=(1, 1))
    return _style.label_axes(ax, "Penalty, alpha", "Coefficient")


def importances(model: Any, *, feature_names: Any = None, top: int = 20, ax: Any = None) -> Any:
    """Draw the `top` greatest of a model's `feature_importances_`, or of an array or series."""
    if feature_names is None and hasattr(model, "iloc"):
        feature_names = model.index
    values = to_numpy(model.feature_importances_ if hasattr(model, "fit") else model)
    names, order = (
        _style.column_names(feature_names, model, len(values)),
        np.argsort(-values, kind="stable")[:top],
    )
    ax = _style.axes(ax)
    ax.barh(range(len(order)), values[order], color=_style.colour(0))
    ax.set_yticks(range(len(order)), [_style.literal(names[j]) for j in order])
    ax.set_ylim(len(order) - 0.4, -0.6)
    return _style.label_axes(ax, "Importance", "Column")
