"""Solve the dual problems of `mlxp_kernels.common.smo`, in as much precision as they need.

Kernel values are float32 at first. Where their rounding could hide a gap of `tol`, the residuals
are then found afresh in float64, and the solver carries on in that.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp.svm._kernel import Kernel
from mlxp_kernels.common.smo import BLOCKED, Duals, Rules, is_free

_MARGIN = 0.1  # of tol, which is left to rounding
_FLOAT32, _FLOAT64 = 2.0**-23, 2.0**-52
_MOST_STEPS, _MOST_ROUNDS = 50_000_000, 50_000  # more than any problem takes that will converge


class Settings(NamedTuple):
    """scikit-learn's parameters."""

    epsilon: float
    tol: float
    max_iter: int
    cache_size: float


class Solution(NamedTuple):
    """`beta` goes with the problems' rows; the rest have a value for each problem."""

    beta: np.ndarray
    intercepts: np.ndarray
    n_steps: np.ndarray
    gaps: np.ndarray  # including rounding
    float32_errors: np.ndarray  # of a decision value


def solve(
    backend: Backend, kernel: Kernel, X: Any, problems: tuple[np.ndarray, ...], settings: Settings
) -> Solution:
    """`problems` holds the first five fields of `Duals`, on the host. None is empty."""
    starts, rows, targets, lower, upper = problems
    counts = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1)
    duals = Duals(
        starts, rows, targets, lower, upper, np.zeros(len(rows)), np.zeros(len(rows)), *counts
    )
    finest = 4 * _FLOAT64 * float(np.partition(abs(targets), len(rows) // 2)[len(rows) // 2])
    max_steps = int(min(settings.max_iter, 2**62))
    max_steps = max(_MOST_STEPS, 100 * len(X)) if max_steps < 0 else max_steps
    tol, max_rounds = max(settings.tol * (1 - _MARGIN), finest), _MOST_ROUNDS + len(X)

    # In float64 there is nothing to turn to, so an outlier must not make the solver give up.
    noise = {np.float32: _FLOAT32 * kernel.worst_error, np.float64: _FLOAT64 * kernel.usual_error}

    def advance(some: Duals, dtype: Any) -> None:
        rules = Rules(float(settings.epsilon), tol, noise[dtype], max_steps, max_rounds)
        cache_bytes = settings.cache_size * 2**20
        backend.kernels.solve_duals(
            kernel.function, kernel.space, X, some, rules, dtype, cache_bytes
        )

    is_rough = np.ones(len(starts) - 1, bool)
    if _suits_float32(kernel, targets):
        advance(duals, np.float32)
        is_rough = ~(noise[np.float32] * _norms(duals) < _MARGIN * settings.tol)
        if not np.isfinite(duals.residuals).all():
            duals.beta[:], is_rough[:] = 0, True
    if is_rough.any():
        entries = is_rough.repeat(np.diff(starts))
        own_starts = np.append(0, np.diff(starts)[is_rough].cumsum())
        some = Duals(
            own_starts, *(a[entries] for a in duals[1:7]), *(a[is_rough] for a in duals[7:])
        )
        advance(some, np.float64)
        duals.beta[entries], duals.residuals[entries] = some.beta, some.residuals
        duals.n_steps[is_rough], duals.gaps[is_rough] = some.n_steps, some.gaps

    norms = _norms(duals)
    gaps = np.maximum(duals.gaps, norms * noise[np.float64])
    intercepts = _intercepts(duals, settings.epsilon)
    return Solution(duals.beta, intercepts, duals.n_steps, gaps, norms * noise[np.float32])


def _suits_float32(kernel: Kernel, targets: np.ndarray) -> bool:
    """With rougher values it would get nowhere, and at other magnitudes leave its range."""
    return 1e-15 < kernel.worst_error < 1e4 and 1e-6 < float(abs(targets).max()) < 1e9


def _norms(duals: Duals) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.sqrt(np.add.reduceat(duals.beta * duals.beta, duals.starts[:-1]))


def _intercepts(duals: Duals, epsilon: float) -> np.ndarray:
    """Any free variable gives it. With none, it lies between the gains and the losses."""
    beta, starts = duals.beta, duals.starts[:-1]
    gains = duals.residuals + np.where(beta < 0, epsilon, -epsilon)
    losses = duals.residuals + np.where(beta > 0, -epsilon, epsilon)
    can_rise, can_fall = beta < duals.upper, beta > duals.lower
    best = np.maximum.reduceat(np.where(can_rise, gains, -BLOCKED), starts)
    least = np.minimum.reduceat(np.where(can_fall, losses, BLOCKED), starts)
    free = is_free(beta, duals.lower, duals.upper)
    n_free = np.add.reduceat(free, starts)
    means = np.add.reduceat(gains * free, starts) / np.maximum(n_free, 1)
    return np.where(n_free > 0, means, (best + least) / 2)
