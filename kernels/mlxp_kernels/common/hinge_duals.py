"""Dual coordinate descent for linear support vector machines (Hsieh and others, 2008).

One *problem* tells one class from the rest. The steps are sequential, so a CPU thread or a CUDA
warp takes a whole problem. Every lane of a warp follows all the steps, and they share the work of
a row.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import random_bits

# The fields of a problem's progress. N_ACTIVE is -1 once it has converged. HIGH and LOW are the
# range of the last epoch's projected gradients.
INTERCEPT, N_EPOCHS, N_ACTIVE, HIGH, LOW = range(5)


class Problems(NamedTuple):
    """The first axis of the last six arrays is the problem."""

    labels: Any
    norms: Any  # of each row, squared, with the intercept's column
    intercept_square: float  # the square of the value in that column
    is_squared: bool  # the squared hinge
    tol: float
    seed: int
    classes: Any  # the label that is positive
    costs: Any  # of each row
    alphas: Any
    order: Any  # the rows that have a cost; those that still move come first
    coef: Any
    progress: Any


def descent(dot: Any, add_row: Any, assign: Any) -> Any:
    """The solver, from `dot(X, i, w)`, `add_row(X, i, factor, w)`, `assign(array, i, value)`."""

    @helper
    def swap(order: Any, a: Any, b: Any) -> None:
        first, second = order[a], order[b]
        assign(order, a, second)
        assign(order, b, first)

    @helper
    def descend(X: Any, given: Problems, p: int, last_epoch: int) -> None:
        order, alphas, costs, w = given.order[p], given.alphas[p], given.costs[p], given.coef[p]
        progress = given.progress[p]
        b, high, low = progress[INTERCEPT], progress[HIGH], progress[LOW]
        epoch, n_active = int(progress[N_EPOCHS]), int(progress[N_ACTIVE])
        while n_active >= 0 and epoch < last_epoch:
            key, epoch = random_bits(given.seed, epoch), epoch + 1
            for at in range(1, n_active):
                swap(order, at, (random_bits(key, at) >> 32) * (at + 1) >> 31)
            at, most, least = 0, -np.inf, np.inf
            while at < n_active:
                i = order[at]
                sign, alpha = 1.0 if given.labels[i] == given.classes[p] else -1.0, alphas[i]
                ridge, bound = (0.5 / costs[i], np.inf) if given.is_squared else (0.0, costs[i])
                slope = sign * (dot(X, i, w) + b) - 1 + ridge * alpha
                if (alpha == 0 and slope > high) or (alpha == bound and slope < low):
                    n_active -= 1
                    swap(order, at, n_active)
                    continue
                is_held = (alpha == 0 and slope > 0) or (alpha == bound and slope < 0)
                slope, at = 0.0 if is_held else slope, at + 1
                most, least = max(most, slope), min(least, slope)
                if slope != 0:
                    moved = min(max(alpha - slope / (given.norms[i] + ridge), 0.0), bound)
                    assign(alphas, i, moved)
                    add_row(X, i, sign * (moved - alpha), w)
                    b += sign * (moved - alpha) * given.intercept_square
            high, low = most if most > 0 else np.inf, least if least < 0 else -np.inf
            if max(most, 0.0) - min(least, 0.0) <= given.tol:  # Look again at those set aside.
                n_active, high, low = -1 if n_active == len(order) else len(order), np.inf, -np.inf
        for field, value in enumerate((b, np.float64(epoch), np.float64(n_active), high, low)):
            assign(progress, field, value)

    return descend
