"""Descriptive statistics."""

from mlxp.stats._describe import Description, describe

__all__ = ["Description", "describe"]
