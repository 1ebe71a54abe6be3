"""Decision trees."""

from mlxp.tree._classes import DecisionTreeClassifier, DecisionTreeRegressor
from mlxp.tree._export import export_text

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor", "export_text"]
