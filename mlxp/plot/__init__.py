"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns the axes."""

from mlxp.plot._curves import (
    descent_path,
    importances,
    learning_curve,
    loss_curve,
    regularization_path,
)
from mlxp.plot._images import feature_maps, filters, value_map
from mlxp.plot._predictions import decision_regions, regression_fit
from mlxp.plot._tree import tree

__all__ = [
    "decision_regions",
    "descent_path",
    "feature_maps",
    "filters",
    "importances",
    "learning_curve",
    "loss_curve",
    "regression_fit",
    "regularization_path",
    "tree",
    "value_map",
]
