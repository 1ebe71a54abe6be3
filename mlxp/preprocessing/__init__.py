"""Scalers, and polynomial features."""

from mlxp.preprocessing._polynomial import PolynomialFeatures
from mlxp.preprocessing._scalers import MeanNormalizer, MinMaxScaler, StandardScaler

__all__ = ["MeanNormalizer", "MinMaxScaler", "PolynomialFeatures", "StandardScaler"]
