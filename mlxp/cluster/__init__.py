"""Clustering."""

from mlxp.cluster._classes import KMeans

__all__ = ["KMeans"]
