"""Linear models. Each is a loss (`_losses`), a penalty (`_penalty`) and a solver."""

from mlxp.linear_model._gradient_descent import GradientDescentClassifier, GradientDescentRegressor
from mlxp.linear_model._lasso import ElasticNet, Lasso
from mlxp.linear_model._logistic import LogisticRegression
from mlxp.linear_model._paths import LassoCV, enet_path, lasso_path
from mlxp.linear_model._regression import LinearRegression, Ridge
from mlxp.linear_model._ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "GradientDescentClassifier",
    "GradientDescentRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "RidgeCV",
    "enet_path",
    "lasso_path",
]
