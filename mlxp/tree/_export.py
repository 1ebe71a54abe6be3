"""A tree as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from mlxp.tree._classes import BaseDecisionTree
from mlxp.tree._structure import LEAF


def export_text(
    decision_tree: BaseDecisionTree,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """The rules of a fitted tree, in the format of scikit-learn's function of this name.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        It may be one of a forest's `estimators_`.
    feature_names : sequence of str, optional
        By default, "feature_0" and so on.
    class_names : sequence of str, optional
        In the order of `classes_`, which is the default.
    max_depth : int or None, default=10
        Deeper branches are only mentioned.
    spacing : int, default=3
        The indent of a level.
    decimals : int, default=2
        Of thresholds, values and weights.
    show_weights : bool, default=False
        Whether a classifier's leaves show the weight of each class.
    """
    if not isinstance(decision_tree, BaseDecisionTree):
        raise TypeError(
            f"export_text takes one mlxp decision tree, not a {type(decision_tree).__name__}. "
            "For a forest, pass one of its `estimators_`."
        )
    check_is_fitted(decision_tree)
    if spacing < 1 or decimals < 0 or (max_depth is not None and max_depth < 0):
        raise ValueError("spacing must be at least 1, and decimals and max_depth at least 0.")
    tree = decision_tree.tree_
    features = _names(feature_names, [f"feature_{i}" for i in range(tree.n_features)], "feature")
    classes: list[Any] = []
    if is_classifier(decision_tree):
        classes = [
            _names(class_names, labels, "class") for labels in decision_tree._classes_by_output()
        ]

    def listed(numbers: np.ndarray) -> str:
        return "[" + ", ".join(f"{number:.{decimals}f}" for number in numbers.ravel()) + "]"

    def leaf_text(node: int) -> str:
        value = tree.value[node]
        if not classes:
            return f"value: {listed(value)}"
        labels = ", ".join(
            str(names[shares.argmax()]) for names, shares in zip(classes, value, strict=True)
        )
        weights = f"weights: {listed(value * tree.weighted_n_node_samples[node])} "
        return f"{weights if show_weights else ''}class: {labels}"

    lines: list[str] = []
    depths = tree.preorder.depths

    def write(depth: int, text: str) -> None:
        lines.append(("|" + " " * spacing) * depth + "|" + "-" * spacing + f" {text}\n")

    node = 0
    while node < tree.node_count:
        depth, parent, last = depths[node], tree.preorder.parents[node], node
        if node > 0:
            sign = "<=" if node == parent + 1 else "> "
            write(
                depth - 1,
                f"{features[tree.feature[parent]]} {sign} {tree.threshold[parent]:.{decimals}f}",
            )
        if tree.children_left[node] == LEAF:
            write(depth, leaf_text(node))
        elif max_depth is not None and depth > max_depth:
            while tree.children_right[last] != LEAF:
                last = tree.children_right[last]
            write(depth, f"truncated branch of depth {depths[node : last + 1].max() - depth + 1}")
        node = last + 1
    return "".join(lines)


def _names(given: Sequence[str] | None, default: Any, kind: str) -> list[Any]:
    if given is not None and len(given) != len(default):
        raise ValueError(f"{kind}_names must contain {len(default)} elements, got {len(given)}.")
    return list(default if given is None else given)
