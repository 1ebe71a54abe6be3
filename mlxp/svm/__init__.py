"""Support vector machines."""

from mlxp.svm._classes import SVC, SVR
from mlxp.svm._linear import LinearSVC

__all__ = ["SVC", "SVR", "LinearSVC"]
