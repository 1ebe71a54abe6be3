"""The last two tests of a possible neighbour: an estimate on vectors, then the exact distance."""

import math
from typing import Any

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.distances import (
    LARGEST,
    ROUNDING,
    Metric,
    bound_limit,
    distance,
    fold_in,
)
from mlxp_kernels.common.heaps import Heaps, offer, reach_of, sort_heap
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read
from mlxp_kernels.cpu.jit import kernel, routine
from mlxp_kernels.cpu.simd import LANES, lane_sum, largest, load


@helper
def across_lanes(fold: int, totals: Any) -> Any:
    """One total from those of `fold_in`."""
    return largest(totals) if fold == LARGEST else lane_sum(totals)


@helper
def estimate(fold: int, a: Any, b: Any) -> Any:
    """Fold the true differences of two rows, in the wider of their types."""
    totals = others = filled(a, 0) + filled(b, 0)
    paired = len(a) // (2 * LANES) * (2 * LANES)
    for j in range(0, paired, 2 * LANES):  # Two sums hide each other's latency.
        totals = fold_in(fold, totals, load(a, j) - load(b, j))
        others = fold_in(fold, others, load(a, j + LANES) - load(b, j + LANES))
    for j in range(paired, len(a), LANES):
        totals = fold_in(fold, totals, read(a, j, len(a) - j) - read(b, j, len(a) - j))
    return across_lanes(
        fold, fold_in(LARGEST, totals, others) if fold == LARGEST else totals + others
    )


@helper
def estimate_limit(metric: Metric, depth: int, reach: float) -> float:
    """The most that true differences can fold to in float32, for a distance within `reach`."""
    limit = bound_limit(metric, 1.0, reach) * (1 + ROUNDING * (depth + 8))
    return limit if limit < 1e38 else math.inf


@helper
def _is_beyond(metric: Metric, a: Any, b: Any, reach: float) -> bool:
    if metric.is_cosine:
        return _is_beyond_in_angle(a, b, reach)
    if estimate(metric.fold, a, b) > estimate_limit(metric, len(a), reach):
        return True
    is_plain = metric.p == 1 or metric.p == 2 or metric.p > 1000
    return not is_plain and 1e-30 < reach < 1e30 and _is_beyond_in_powers(metric.p, a, b, reach)


@routine
def _is_beyond_in_powers(p: float, a: Any, b: Any, reach: float) -> bool:
    totals = filled(a, 0) + filled(b, 0)
    for j in range(0, len(a), LANES):
        ratios = abs(read(a, j, len(a) - j) - read(b, j, len(a) - j)) * (1 / reach)
        powers = math.exp(math.log(where(ratios < 2, ratios, 2)) * p)
        totals += where(ratios > 1e-6, powers, 0)
    return lane_sum(totals) > 1 + ROUNDING * (len(a) + 100 * (p + 1))


@routine
def _is_beyond_in_angle(a: Any, b: Any, reach: float) -> bool:
    depth = len(a)
    totals = a_squares = b_squares = filled(a, 0) + filled(b, 0)
    for j in range(0, depth, LANES):
        x, y = read(a, j, depth - j), read(b, j, depth - j)
        totals, a_squares, b_squares = totals + x * y, a_squares + x * x, b_squares + y * y
    aa, bb = float(lane_sum(a_squares)), float(lane_sum(b_squares))
    cosine = 1 - lane_sum(totals) / (math.sqrt(aa) * math.sqrt(bb))
    is_in_range = min(aa, bb) > 1e-25 and max(aa, bb) < 1e35
    return is_in_range and cosine > reach + 2 * ROUNDING * (depth + 8)


@routine
def consider(metric: Metric, queries: Any, query: int, X: Any, row: int, heaps: Heaps) -> None:
    """Offer a training row to a query."""
    if not _is_beyond(metric, queries[query], X[row], reach_of(heaps, query)):
        offer(heaps, query, distance(metric, queries[query], X[row]), row)


@kernel
def scan(metric: Metric, queries: Any, first: int, last: int, X: Any, heaps: Heaps) -> None:
    """Search with no index, which suits a few queries."""
    for row in range(len(X)):
        for query in range(first, last):
            consider(metric, queries, query, X, row, heaps)
    for query in range(first, last):
        sort_heap(heaps, query)
