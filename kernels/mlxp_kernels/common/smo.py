"""The dual of a support vector machine, and one step of sequential minimal optimisation.

    minimise  ½ βᵀKβ - yᵀβ + ε‖β‖₁   subject to  Σβ = 0  and  lower ≤ β ≤ upper

A classifier has y = ±1, ε = 0 and one bound at 0; a regressor has bounds ±C. With the residuals
r = y - Kβ, raising βᵢ gains at the rate rᵢ + `rise`, and lowering βⱼ loses at rⱼ + `fall`.
The *gap* is the best gain less the least loss; the KKT conditions hold where it is not positive.
Pairs are chosen by second-order gain (Fan, Chen and Lin, 2005).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import ONE, ZERO, where
from mlxp_kernels.common.jit import helper

BLOCKED = 1e300  # finite, so that it can be `tagged`
_LEAST_CURVATURE = np.float32(1e-12)  # in place of one that is not positive, as duplicate rows have
_MOST_GAIN = np.float32(3e38)  # finite too
_ROUND_GAIN = 0.1  # a working set is left once its gap is this much of the whole problem's
_ROUND_STEPS = 16  # or after this many for each of its variables
_BISECTIONS = 20


class Duals(NamedTuple):
    """Problems laid end to end. A solver carries on from `beta`, and fills the last four."""

    starts: Any
    rows: Any  # of X
    targets: Any
    lower: Any
    upper: Any
    beta: Any
    residuals: Any
    n_steps: Any  # for each problem
    gaps: Any


class Rules(NamedTuple):
    """What the problems share."""

    epsilon: float
    tol: float
    noise: float  # the rounding error of a residual, over the Euclidean norm of β
    max_steps: int
    max_rounds: int


@helper
def rise(beta: Any, upper: Any, epsilon: float) -> Any:
    """What is added to a residual to give the gain of raising its variable."""
    return where(beta < upper, where(beta < 0, epsilon, -epsilon), -BLOCKED)


@helper
def fall(beta: Any, lower: Any, epsilon: float) -> Any:
    """What is added to a residual to give the loss of lowering its variable."""
    return where(beta > lower, where(beta > 0, -epsilon, epsilon), BLOCKED)


@helper
def is_free(beta: Any, lower: Any, upper: Any) -> Any:
    """Whether a variable is neither on a bound nor on the kink."""
    return (lower < beta) & (beta < upper) & (beta != 0)


@helper
def curvature(diagonal_i: Any, diagonal_j: Any, between: Any) -> Any:
    """Of the objective, as βᵢ rises and βⱼ falls."""
    value = diagonal_j + diagonal_i - between - between
    return where(value > ZERO, value, _LEAST_CURVATURE)


@helper
def pair_gain(gap: Any, curve: Any) -> Any:
    """Twice what a pair's step would gain if no bound stopped it, or -1 if it would not."""
    gain = gap * gap / curve
    return where(gap > ZERO, where(gain < _MOST_GAIN, gain, _MOST_GAIN), -ONE)


@helper
def pair_step(
    gap: float, curve: float, rising: float, upper: float, falling: float, lower: float
) -> tuple[float, float, float]:
    """The step, and the two new values. It stops exactly on a bound, or on the kink at 0."""
    ceiling, floor = 0.0 if rising < 0 else upper, 0.0 if falling > 0 else lower
    step = min(gap / curve, ceiling - rising, falling - floor)
    return (
        step,
        ceiling if step == ceiling - rising else min(rising + step, ceiling),
        floor if step == falling - floor else max(falling - step, floor),
    )


@helper
def round_goal(
    rules: Rules, gap: float, squares: float, n_steps: int, size: int, is_whole: bool
) -> tuple[float, int]:
    """The gap at which to leave a working set, and the most steps in it: 0 once all is done.

    `squares` is the sum of β², and `size` the most variables in a working set.
    """
    tol = max(rules.tol, rules.noise * math.sqrt(squares))
    if not tol <= gap < BLOCKED / 2:
        return tol, 0
    goal = tol if is_whole else max(tol, _ROUND_GAIN * gap)
    return goal, max(0, min(_ROUND_STEPS * size, rules.max_steps - n_steps))


def cutoff_search(count_from: Any) -> Any:
    """Make `cutoffs(scores, quota)` from the helper `count_from(scores, least)`.

    Scores are at most 1, and the positive ones are candidates. To fill the quota with the best,
    take those from the first cutoff, and then those from the second.
    """

    def cutoffs(scores: Any, quota: int) -> tuple[float, float]:
        high, low = 1.0, 1e-30
        if count_from(scores, low) <= quota:
            return low, low
        for _ in range(_BISECTIONS):
            middle = (high + low) / 2
            count = count_from(scores, middle)
            high, low = (high, middle) if count > quota else (middle, low)
            if 0 <= 8 * (quota - count) <= quota:
                break
        return high, low

    return helper(cutoffs)
