"""Principal components."""

from mlxp.decomposition._pca import PCA

__all__ = ["PCA"]
