"""How good a split is.

A split is scored from sums over its two sides: their weights, and for each *channel* (a class or
an output) the weighted sum of the target. The sums are of fixed-point *amounts*, scaled afresh in
each node. They are exact in any order, so equal partitions tie exactly, and atomic additions on a
GPU give the same tree on every run.

A forest holds amounts in int32 and scores in float32. A single tree uses float64 for both.
"""

import math
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import (
    NEGATIVE_INFINITY,
    ZERO,
    difference,
    power_of_two_below,
    product,
    real,
    rounded_product,
    where,
)
from mlxp_kernels.common.jit import helper

# Gini impurity is the variance of one-hot targets, so it shares squared error's formulas.
VARIANCE, ENTROPY, GAIN_RATIO = 0, 1, 2

_SHRINK = np.float32(2.0**-30)  # keeps fourth powers of amounts inside float32
_LOG_OF_TWO = math.log(2)


@helper
def scale_of_weights(weight: float, exact: bool) -> float:
    """What turns a node's weights into amounts, whose sum then just fits their type."""
    capacity = 2.0**51 if exact else 2.0**30
    return power_of_two_below(min(capacity / weight, 2.0**1000))


@helper
def scale_of_targets(variance: float) -> float:
    """What makes the amounts of centred targets sum, in size, to about the weights' at most."""
    return power_of_two_below(1 / math.sqrt(variance))


@helper
def centre_of_targets(mean: float, target_scale: float) -> float:
    """A round number near the mean. Whole targets stay exact when it is subtracted."""
    grid = target_scale * 16
    return rounded_product(mean, grid) / grid if abs(mean * grid) < 2.0**51 else mean


@helper
def weight_amount(weight: float, weight_scale: float) -> float:
    """At least 1, so that a side has weight exactly when it has rows."""
    amount = rounded_product(weight, weight_scale)
    return where(amount > 1.0, amount, 1.0)


@helper
def target_amount(weight: float, deviation: float, weight_scale: float, target_scale: float) -> Any:
    """A row's weighted distance from the centre."""
    return rounded_product(weight * weight_scale, deviation * target_scale)


@helper
def class_impurity(criterion: int, share: float) -> float:
    """One class's part of a node's impurity. Entropy is in bits."""
    if criterion == VARIANCE:
        return product(share, 1 - share)
    return -share * math.log(share) / _LOG_OF_TWO if share > 0 else 0.0


@helper
def gain_of_decrease(criterion: int, decrease: float, weight: float, target_scale: float) -> float:
    """A fall in the weighted impurity of a node, in the units of `split_merit`'s gain.

    `decrease` and `weight` are both already multiplied by the node's scale of weights.
    """
    if decrease <= 0:
        return -np.inf  # Rounding can take a gain of nothing below zero.
    decrease *= 1 - 1e-12
    if criterion == VARIANCE:
        return decrease * target_scale * target_scale * weight
    return decrease * _LOG_OF_TWO


@helper
def _x_log_y(x: Any, y: Any) -> Any:
    return where(x > ZERO, product(x, math.log(y)), ZERO)


@helper
def channel_gain(criterion: int, left: Any, total: Any, left_weight: Any, weight: Any) -> Any:
    """One channel's term in the sum that `split_merit` takes."""
    s_l, s_r = real(left), real(difference(total, left))
    w_l, w_r = real(left_weight), real(difference(weight, left_weight))
    if criterion == VARIANCE:
        # The gap between the two sides' means. Unlike s_l²/w_l + s_r²/w_r, it does not cancel.
        gap = product(s_l, w_r * _SHRINK) - product(s_r, w_l * _SHRINK)
        return product(gap, gap)
    odds = real(weight) / real(total)
    return _x_log_y(s_l, s_l * odds / w_l) + _x_log_y(s_r, s_r * odds / w_r)


@helper
def split_merit(
    criterion: int, terms: Any, left_weight: Any, weight: Any, least_weight: Any, least_gain: Any
) -> Any:
    """The score of a split from its summed `channel_gain`s, or -inf if it is not allowed."""
    right_weight = difference(weight, left_weight)
    w_l, w_r = real(left_weight), real(right_weight)
    gain = terms / ((w_l * _SHRINK) * (w_r * _SHRINK)) if criterion == VARIANCE else terms
    allowed = (left_weight >= least_weight) & (right_weight >= least_weight) & (gain >= least_gain)
    if criterion == GAIN_RATIO:
        gain = gain / (_x_log_y(w_l, real(weight) / w_l) + _x_log_y(w_r, real(weight) / w_r))
        allowed = allowed & (gain < -NEGATIVE_INFINITY)
    return where(allowed, gain, NEGATIVE_INFINITY)
