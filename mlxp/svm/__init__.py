"""Support vector machines."""

from mlxp.svm._classes import SVC, SVR

__all__ = ["SVC", "SVR"]
