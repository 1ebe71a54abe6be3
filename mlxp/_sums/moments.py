"""The weighted means, variances and extremes of columns."""

from typing import Any, NamedTuple

import numpy as np

from mlxp._spread import refuse_overflow
from mlxp._sums.rows import Summable

_BLOCK_VALUES = 2**22  # are read once, so they need not stay in cache
_WORST_CANCELLATION = 1e4  # of a squared offset over a variance; past it a block is summed again


class Moments(NamedTuple):
    """Each is float64 (groups, columns). NaN counts for nothing. Two merge with `+`."""

    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __add__(self, other: Any) -> "Moments":
        """By the rule of Chan, Golub and LeVeque (1979), in which nothing cancels."""
        weight = self.weight + other.weight
        total = np.where(weight > 0, weight, 1)
        own, others = self.weight / total, other.weight / total
        with np.errstate(over="ignore", invalid="ignore"):
            gap = other.mean - self.mean
            mean = np.where(own >= others, self.mean + others * gap, other.mean - own * gap)
            variance = own * self.variance + others * other.variance + (own * gap) * (others * gap)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(weight, mean, variance, low, high)

    def group(self, index: int) -> "Moments":
        """One group's, as (columns,)."""
        return Moments(*(field[index] for field in self))

    def check_variance(self, name: str = "X") -> "Moments":
        """Refuse values whose squares float64 cannot hold."""
        refuse_overflow(self.variance, name)
        with np.errstate(over="ignore"):
            spread = self.high - self.low
        if ((spread > 0) & (spread < 1e-150)).any():
            raise ValueError(f"The squares of the values in {name} underflow float64. Scale it up.")
        return self


def column_moments(rows: Summable, *, n_groups: int = 1, allows_nan: bool = False) -> Moments:
    """Check the values, and take their moments: by class if there are several groups."""
    hints = {"cost": 0.5, "least_rows": max(64 * n_groups, _BLOCK_VALUES // (rows.shape[1] + 8))}
    return rows.total(block_moments, n_groups, allows_nan, **hints)


def block_moments(block: Any, n_groups: int, allows_nan: bool) -> Moments:
    """The moments of one block."""
    unit = 1.0 if block.weights is None else 2.0 ** np.frexp(float(block.weights.max()) / 2)[1]
    weights = None if block.weights is None else block.weights / unit
    sum_columns, mean = block.column_summer(weights, n_groups)
    mean = np.where(np.isfinite(mean), mean, 0)
    for _ in range(3):
        weight, gaps, squares, low, high = sum_columns(mean)
        total = np.where(weight > 0, weight, 1)
        offset, varies = gaps / total, low < high
        mean, variance = mean + offset, squares / total - offset * offset
        if not (varies & ~(offset * offset <= _WORST_CANCELLATION * variance)).any():
            break
    # The sums vouch for the values, unless they passed over some.
    if (
        block.weights is not None
        or not np.isfinite(gaps).all()
        or weight.sum() < len(block) * low.shape[1]
    ):
        block.check(allows_nan)
    mean = np.where(varies, mean, np.where(weight > 0, low, 0))
    return Moments(weight * unit, mean, np.where(varies, np.maximum(variance, 0), 0), low, high)
