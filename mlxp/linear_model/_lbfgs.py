"""Limited-memory BFGS (Liu and Nocedal, 1989), for convex objectives with a `Penalty`."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from mlxp.linear_model._penalty import Penalty

_MEMORY = 10
_MOST_TRIALS = 30  # of one line search
_DECREASE = 1e-4  # of what the slope promises, that a step must gain


class Point(NamedTuple):
    """Weights, with the objective there."""

    w: np.ndarray
    value: float
    gradient: np.ndarray  # of the smooth part
    steepest: np.ndarray


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    penalty: Penalty,
    w: np.ndarray,
    precondition: Callable[[np.ndarray], np.ndarray],
    is_done: Callable[[Point], bool],
    max_iter: int,
) -> tuple[Point, int]:
    """Descend from `w`. `precondition` applies a guess at the inverse of the Hessian."""

    def point_at(w: np.ndarray) -> Point:
        value, gradient = penalty.add_to(w, *loss(w))
        return Point(w, value, gradient, penalty.steepest(w, gradient))

    here, scale = point_at(w), 1.0
    pairs: deque[Any] = deque(maxlen=_MEMORY)
    for n_iter in range(max_iter):
        if is_done(here):
            return here, n_iter
        direction = _newton_step(here.steepest, pairs, precondition, scale)
        there = _search_line(point_at, penalty, here, direction)
        if there is None and not pairs:
            return here, n_iter
        if there is None:
            pairs.clear()
            continue
        s, y = there.w - here.w, there.gradient - here.gradient
        if not penalty.is_smooth:
            y *= s != 0  # Only the curvature among the weights that move will matter.
        if (curvature := np.vdot(s, y)) > 0:
            pairs.append((s.ravel(), y.ravel(), curvature))
            scale = curvature / np.vdot(y, precondition(y))
        here = there
    return here, max_iter


def _newton_step(gradient: np.ndarray, pairs: Any, precondition: Any, scale: float) -> np.ndarray:
    """The two-loop recursion."""
    q, factors = -gradient.ravel(), []
    for s, y, curvature in reversed(pairs):
        factors.append(ddot(s, q) / curvature)
        daxpy(y, q, a=-factors[-1])
    q = precondition(q.reshape(gradient.shape)).ravel() * scale
    for s, y, curvature in pairs:
        daxpy(s, q, a=factors.pop() - ddot(y, q) / curvature)
    return q.reshape(gradient.shape)


def _search_line(point_at: Any, penalty: Penalty, here: Point, direction: np.ndarray) -> Any:
    """A lower point along `direction`, or None."""
    length = 1.0
    for _ in range(_MOST_TRIALS):
        w = penalty.confine(here.w + length * direction, here.w, here.steepest)
        step = w - here.w
        if (slope := np.vdot(here.steepest, step)) < 0:
            there = point_at(w)
            rise = there.value - here.value
            # Near the least, rounding hides a fall in value but not a slope that still falls.
            if rise <= _DECREASE * slope or (
                np.isfinite(rise) and penalty.is_smooth and np.vdot(there.gradient, step) <= 0
            ):
                return there
            length *= min(max(slope / (slope - rise) / 2, 0.05), 0.5) if np.isfinite(rise) else 0.05
        else:
            length /= 2
    return None
