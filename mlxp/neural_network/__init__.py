"""scikit-learn's multi-layer perceptrons, on the layers of `mlxp.nn`."""

from mlxp.neural_network._classes import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
