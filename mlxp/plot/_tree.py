"""A decision tree as boxes and branches."""

from typing import Any

import numpy as np

from mlxp.plot import _style

_POINTS_PER_LETTER = 0.66  # of the font's size


def tree(
    model: Any,
    *,
    max_depth: int = 3,
    feature_names: Any = None,
    class_names: Any = None,
    ax: Any = None,
) -> Any:
    """Draw a fitted decision tree down to `max_depth`. A row that passes a test goes left."""
    from matplotlib.colors import to_rgb

    model._check_fitted()
    nodes, depths = model.tree_, model.tree_.preorder.depths
    names = _style.column_names(feature_names, model, nodes.n_features)
    classes = getattr(model, "classes_", None) if nodes.n_outputs == 1 else None
    if class_names is not None and (classes is None or len(class_names) != len(classes)):
        raise ValueError("class_names must have a name for each class of a tree with one output.")
    classes = classes if class_names is None else list(class_names)
    shown = np.flatnonzero(depths <= max_depth)
    is_tip = (nodes.children_left < 0) | (depths == max_depth)
    places, ax = (
        dict(zip(tips := shown[is_tip[shown]], np.arange(len(tips), dtype=float), strict=True)),
        _style.axes(ax),
    )
    boxes = []
    for node in shown[::-1]:
        value, face = nodes.value[node], np.ones(3)
        if classes is None:
            verdict = ", ".join(
                f"{own:.4g}"
                for own in (value[:, 0] if value.shape[1] == 1 else value.argmax(axis=1))
            )
        else:
            best = value[0].argmax()
            verdict = f"{classes[best]} ({value[0, best]:.0%})"
            face += 0.45 * value[0, best] ** 2 * (np.array(to_rgb(_style.colour(best))) - 1)
        lines = [
            verdict,
            f"{nodes.n_node_samples[node]:,} rows"
            + " …" * bool(is_tip[node] and nodes.children_left[node] >= 0),
        ]
        if not is_tip[node]:
            children = nodes.children_left[node], nodes.children_right[node]
            places[node] = sum(places[child] for child in children) / 2
            lines[:1] = names[nodes.feature[node]], f"≤ {nodes.threshold[node]:.4g}"
            for child, answer in zip(children, ("yes", "no"), strict=True):
                ends = np.array([[places[node], depths[node]], [places[child], depths[child]]])
                ax.plot(*ends.T, color="0.4", linewidth=0.9)
                if not node:
                    ax.text(
                        *ends.mean(axis=0),
                        answer,
                        size="small",
                        ha="center",
                        va="center",
                        backgroundcolor="white",
                    )
        style = {"boxstyle": "round", "facecolor": face, "edgecolor": "0.3", "linewidth": 0.7}
        boxes.append(
            ax.text(
                places[node],
                depths[node],
                "\n".join(map(_style.literal, lines)),
                ha="center",
                va="center",
                bbox=style,
            )
        )
    n_levels = depths[shown].max() + 1
    width, height = ax.bbox.size * 72 / ax.figure.dpi / [len(tips), n_levels]
    n_letters = max(len(line) for box in boxes for line in box.get_text().splitlines())
    for box in boxes:
        box.set_fontsize(min(10, width / (_POINTS_PER_LETTER * n_letters + 1), height / 6))
    ax.set(
        xlim=(-0.5, len(tips) - 0.5), ylim=(n_levels - 0.5, -0.5), xticks=[], yticks=range(n_levels)
    )
    ax.set_frame_on(False)
    return _style.label_axes(ax, "Rows that pass a test go left", "Depth")
