"""What a distance is, exactly, and the cheap bounds that spare most pairs from computing it.

Bulk arithmetic is done in the coordinates of a `Space`, often in float32. It only rules pairs out,
with a margin for its own rounding. Whatever it cannot rule out is settled by `distance`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY, product, where
from mlxp_kernels.common.jit import helper

# How a bound folds the differences of two rows into one number.
SQUARES, ABSOLUTES, LARGEST = range(3)

ROUNDING = 2.0**-23  # twice float32's
_LEAST_SUM, _MOST_SUM = 1e-140, 1e140  # even a product of two such sums is a normal number
_MOST_NORM = np.float32(1e30)
_UNDERFLOW = 1e-30
_NEARLY_PARALLEL = 1e-4
_SAMPLE_ROWS = 63
_LONG_ROW = 64
_PRIME = 2654435761  # above any number of blocks


class Metric(NamedTuple):
    """The Minkowski distance of order `p`, or the cosine distance."""

    p: float = 2.0
    is_cosine: bool = False
    fold: int = SQUARES
    stretch: float = 1.0  # the distance that `fold` measures is at most this times the true one


class Space(NamedTuple):
    """The coordinates (x - centre) * scale. If it is angular, x is first given a length of 1."""

    centre: Any
    scale: float
    is_angular: bool = False


def space_around(X: Any, to_numpy: Any, is_angular: bool = False) -> Space:
    """A space in which typical rows are about 1 from the centre. Outliers do not move it."""
    sample = to_numpy(X[:: -(-len(X) // _SAMPLE_ROWS)]).astype(np.float64)
    with np.errstate(all="ignore"):
        if is_angular:
            sample = np.nan_to_num(sample / np.hypot.reduce(sample, axis=1, initial=0)[:, None])
        centre = np.sort(sample, axis=0)[len(sample) // 2].copy()
        sizes = np.sort(abs(sample - centre).max(axis=1))
    sizes = sizes[sizes > 0]
    exponent = math.frexp(sizes[len(sizes) // 2])[1] if len(sizes) else 0
    return Space(centre, 2.0 ** -max(exponent, -1000), is_angular)


def minkowski(p: float, n_columns: int) -> Metric:
    """The metric of order `p`, bounded through whichever of orders 1, 2 and ∞ is closest."""
    fold, order = (ABSOLUTES, 1) if p < 4 / 3 else (SQUARES, 2) if p < 4 else (LARGEST, math.inf)
    return Metric(float(p), False, fold, float(n_columns ** max(0, 1 / order - 1 / p)))


def slack_for(fold: int, n_columns: int) -> np.float32:
    """The most relative error of a float32 sum over the columns, for `bound_term`."""
    growth = (
        1 if fold == LARGEST else (n_columns + 8) * (n_columns**0.5 if fold == ABSOLUTES else 1)
    )
    return np.float32(ROUNDING * growth)


@helper
def fold_in(fold: int, totals: Any, gaps: Any) -> Any:
    """Add differences to the totals of a bound."""
    if fold == SQUARES:
        return totals + gaps * gaps
    return totals + abs(gaps) if fold == ABSOLUTES else where(abs(gaps) > totals, abs(gaps), totals)


@helper
def scattered(turn: int, count: int) -> int:
    """An order for blocks of rows. In their own, sorted rows would each be nearer than the last."""
    return turn * _PRIME % count


@helper
def bound_term(fold: int, slack: Any, squared_norm: Any) -> Any:
    """A row's part of a lower bound.

    The bound is two rows' terms, less twice their dot product or plus their folded differences.
    A row too large for float32 rules nothing out.
    """
    if fold == SQUARES:
        term = squared_norm - squared_norm * slack
    else:
        term = math.sqrt(squared_norm) * -slack
    return where(squared_norm < _MOST_NORM, term, NEGATIVE_INFINITY)


@helper
def bound_limit(metric: Metric, scale: float, reach: float) -> float:
    """The most that a bound can be for a pair whose distance is at most `reach`."""
    if metric.is_cosine:
        reach = math.sqrt(2 * reach) + 1e-12
    reach *= metric.stretch * scale * (1 + 4 * ROUNDING)
    return (reach * reach if metric.fold == SQUARES else reach) + _UNDERFLOW


@helper
def distance(metric: Metric, a: Any, b: Any) -> float:
    """By true differences in float64, summed in a fixed order, so the same on any processor."""
    if metric.is_cosine:
        return _cosine_distance(a, b)
    p, unit = metric.p, 1.0
    total = _sum_powers(p, a, b, unit)
    if not _LEAST_SUM < total < _MOST_SUM:
        unit = _sum_powers(math.inf, a, b, unit)
        total = _sum_powers(p, a, b, unit) if 0 < unit < math.inf else 1.0
    if p == 2:
        return unit * math.sqrt(total)
    return unit * (total if p == 1 or p == math.inf else total ** (1 / p))


@helper
def _square(a: Any, b: Any, j: int) -> float:
    gap = np.float64(a[np.uint64(j)]) - np.float64(b[np.uint64(j)])
    return product(gap, gap)


@helper
def _sum_powers(p: float, a: Any, b: Any, unit: float) -> float:
    total = 0.0
    if p == 2 and unit == 1:
        # In a long row, four sums hide each other's latency.
        second, third, fourth, bulk = 0.0, 0.0, 0.0, len(a) // _LONG_ROW * _LONG_ROW
        for j in range(0, bulk, 4):
            total, second = total + _square(a, b, j), second + _square(a, b, j + 1)
            third, fourth = third + _square(a, b, j + 2), fourth + _square(a, b, j + 3)
        total = (total + second) + (third + fourth)
        for j in range(bulk, len(a)):
            total += _square(a, b, j)
        return total
    for j in range(len(a)):
        gap = abs(np.float64(a[j]) - np.float64(b[j])) / unit
        total = max(total, gap) if p == math.inf else total + (gap if p == 1 else gap**p)
    return total


@helper
def length(a: Any) -> float:
    """The Euclidean length of a row, of any magnitude."""
    unit, total = 0.0, 0.0
    for j in range(len(a)):
        unit = max(unit, abs(np.float64(a[j])))
    for j in range(len(a) if unit else 0):
        total += product(a[j] / np.float64(unit), a[j] / np.float64(unit))
    return unit * math.sqrt(total)


@helper
def _cosine_distance(a: Any, b: Any) -> float:
    aa, ab, bb = 0.0, 0.0, 0.0
    for j in range(len(a)):
        x, y = np.float64(a[j]), np.float64(b[j])
        aa, ab, bb = aa + product(x, x), ab + product(x, y), bb + product(y, y)
    if _LEAST_SUM < aa < _MOST_SUM and _LEAST_SUM < bb < _MOST_SUM:
        result = 1 - ab / math.sqrt(aa * bb)
        if result > _NEARLY_PARALLEL:
            return min(result, 2.0)
    a_length, b_length, total = length(a), length(b), 0.0
    if a_length == 0 or b_length == 0:
        return 0.0 if a_length == b_length else 1.0
    for j in range(len(a)):
        gap = np.float64(a[j]) / a_length - np.float64(b[j]) / b_length
        total += product(gap, gap)
    return total / 2


@helper
def euclidean(a: Any, b: Any) -> float:
    """`distance` of order 2."""
    return distance(Metric(2.0, False, SQUARES, 1.0), a, b)
