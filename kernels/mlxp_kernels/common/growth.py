"""The rules of growing a tree: when a node stops, which cuts it tries, and what it records.

The CPU grows depth-first and CUDA level by level. Every random choice comes from a key that
depends only on the seed and the node's path from the root, so the order makes no difference.

A *cut* is a rank: rows at or below it go left.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import product, where
from mlxp_kernels.common.columns import Columns, level_of
from mlxp_kernels.common.criteria import gain_of_decrease
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.nodes import CHILD, END, IMPURITY, N_ROWS, NUMBER, START, TEST, WEIGHT
from mlxp_kernels.common.rng import permutation, random_bits

MAX_ROWS = 2**29  # keeps sums of amounts, and node indices, inside int32
MAX_BINS = 256  # one for each thread of a CUDA block
SMALL_NODE = 32  # one row for each thread of a warp; such a node is always searched exactly
NO_RANK = 2**31 - 1

# What each counter of a node's key is for.
_LEFT, _RIGHT, _FEATURES, _CUTS = 0, 1, 2, 3


class Targets(NamedTuple):
    """What a tree predicts: classes that the rows are sorted by, or a dense table."""

    labels: Any  # int32: each row's class; empty for a dense table
    class_ends: Any  # int64: the row after each class's last; empty for a dense table
    values: Any  # float64 (columns, rows): outputs, or several outputs' classes one-hot
    unit: float  # what `values` were divided by to keep their squares finite
    n_outputs: int
    is_regression: bool


class Rules(NamedTuple):
    """A tree's hyperparameters, resolved to numbers."""

    criterion: int
    exact: bool  # try every cut, in float64
    random_cuts: bool
    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float


def amount_types(rules: Rules) -> tuple[Any, Any]:
    """The types of amounts and of scores."""
    return (np.float64, np.float64) if rules.exact else (np.int32, np.float32)


@helper
def n_prediction_columns(targets: Targets) -> int:
    """The length of a leaf's prediction."""
    return len(targets.class_ends) + targets.values.shape[0]


@helper
def root_key(seed: Any) -> Any:
    """The key of a tree's root."""
    return random_bits(seed, 0)


@helper
def bootstrap_key(seed: Any) -> Any:
    """The key of a tree's sample of rows."""
    return random_bits(seed, 1)


@helper
def child_keys(key: Any) -> tuple[Any, Any]:
    """The keys of a node's children."""
    return random_bits(key, _LEFT), random_bits(key, _RIGHT)


@helper
def feature_order(key: Any, columns: Columns) -> Any:
    """The order in which a node draws features. The earlier draw wins a tie.

    A node takes `max_features` draws, and more only until one of them is not constant.
    """
    return permutation(random_bits(key, _FEATURES), columns.layout.shape[0])


@helper
def varies(low: Any, high: Any, has_missing: Any) -> bool:
    """Whether a feature is not constant in a node, given the range of its ranks besides NaN's."""
    return low < high or (low == high and has_missing)


@helper
def may_split(
    rules: Rules, n_rows: Any, depth: Any, weight: float, root_weight: float, impurity: float
) -> bool:
    """Whether a node is worth searching."""
    return (
        impurity > 0
        and depth < rules.max_depth
        and n_rows >= rules.min_samples_split
        and weight >= 2 * rules.min_weight_fraction_leaf * root_weight
    )


@helper
def split_floors(
    rules: Rules,
    targets: Targets,
    weight: float,
    root_weight: float,
    weight_scale: float,
    target_scale: float,
) -> tuple[Any, float]:
    """The least amount of weight that a side needs, and the least gain."""
    least_weight = math.ceil(rules.min_weight_fraction_leaf * root_weight * weight_scale)
    decrease = rules.min_impurity_decrease / targets.unit / targets.unit * targets.n_outputs
    least_gain = gain_of_decrease(
        rules.criterion, decrease * root_weight * weight_scale, weight * weight_scale, target_scale
    )
    return max(least_weight, 1), least_gain


@helper
def bin_shift(rules: Rules, n_rows: Any, span: Any) -> int:
    """A forest's node puts 2**shift neighbouring ranks in a bin, starting from its own lowest.

    The bins follow the node's range, so structure narrower than a bin is resolved further down.
    """
    if rules.exact or n_rows <= SMALL_NODE:
        return 0
    n_bins = MAX_BINS if n_rows > 1024 else 64 if n_rows > 128 else 32
    shift = 0
    while span >> shift >= n_bins:
        shift += 1
    return shift


@helper
def random_threshold(columns: Columns, feature: Any, low: Any, high: Any, key: Any) -> Any:
    """An extra-tree's threshold, uniform between two levels, and whether missing values go left."""
    bits = random_bits(key, _CUTS + feature)
    lower, upper = level_of(columns, feature, low), level_of(columns, feature, high)
    u = (bits >> 10) * 2.0**-53
    threshold = product(lower, 1 - u) + product(upper, u)
    missing_left = (low < high) & (bits & 1 == 1)
    return (threshold if lower <= threshold < upper else lower), missing_left


@helper
def cut_at(columns: Columns, feature: Any, low: Any, high: Any, threshold: float) -> Any:
    """The last rank from `low` to `high` whose level is at most `threshold`."""
    cut, step = np.int64(low), np.int64(high - low)
    while step > 0:
        half = (step + 1) >> 1
        cut += half * (level_of(columns, feature, cut + half) <= threshold)
        step -= half
    return cut


@helper
def threshold_between(columns: Columns, feature: Any, below: Any, above: Any) -> float:
    """Halfway between the levels on either side of a cut; infinite if only NaN lies above."""
    lower, upper = level_of(columns, feature, below), level_of(columns, feature, above)
    middle = lower / 2 + upper / 2
    return where((lower <= middle) & ((middle < upper) | (upper == np.inf)), middle, lower)


@helper
def missing_side(saw_missing: Any, missing_left: Any, n_left: Any, n_right: Any) -> Any:
    """Whether NaN goes left. Where training saw none, it follows the majority."""
    return missing_left if saw_missing else n_left > n_right


@helper
def record_stats(
    stats: Any, node: Any, targets: Targets, n_rows: Any, weight: float, impurity: float
) -> None:
    """Store what scikit-learn's layout tells of every node, in the user's units."""
    stats[node, WEIGHT] = weight
    stats[node, IMPURITY] = impurity * targets.unit * targets.unit / targets.n_outputs
    stats[node, N_ROWS] = n_rows


@helper
def record_leaf(
    nodes: Any, numbers: Any, node: Any, column: Any, value: float, start: Any, end: Any
) -> None:
    """Store a leaf. With a negative `column` it is wide, and its table row is filled later."""
    if column >= 0:
        numbers[node, NUMBER] = value
    else:
        nodes[node, START], nodes[node, END] = start, end
    nodes[node, TEST], nodes[node, CHILD] = column, 0


@helper
def record_split(
    nodes: Any,
    numbers: Any,
    node: Any,
    feature: Any,
    threshold: float,
    missing_left: Any,
    child: Any,
) -> None:
    """Store a split."""
    numbers[node, NUMBER] = threshold
    nodes[node, TEST], nodes[node, CHILD] = 2 * feature + (0 if missing_left else 1), child
