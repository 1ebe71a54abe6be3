"""Fit a classifier with a smooth loss, in coordinates where the table's scales do not matter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from mlxp._sums.design import Design
from mlxp._sums.rows import Rows
from mlxp._sums.spectrum import FLOAT64, of_gram
from mlxp.linear_model._lbfgs import Point, minimise
from mlxp.linear_model._penalty import Penalty
from mlxp_kernels.cpu.threads import serial_blas

_FLOAT32_TOL = 1e-5  # the least that float32 gradients can be relied on to reach
_TYPICAL = 0.1  # curvature of a fitted loss, as a share of its most
_MOST_SPANNED = 1000  # rows, up to which their Gram matrix costs less than the passes it saves
_WHITENED_COLUMNS = 300, 1200  # up to which a Gram matrix costs a few passes: one output, several


def fit_smooth(
    design: Design,
    loss: Any,
    penalty: Penalty,
    start: np.ndarray,
    has_intercept: bool,
    tol: float,
    max_iter: int,
) -> tuple[np.ndarray, int, bool]:
    """Weights with the intercept as a last row, the iterations taken, and whether they sufficed.

    It stops when no gradient exceeds `tol`, as if the columns were standardised.
    """
    if not start[:-1].any() and penalty.is_smooth and (span := _span_of_rows(design)):
        reduced, duals = span
        own = np.r_[: reduced.shape[1], -1]  # One penalty serves all the coefficients.
        penalty = Penalty(0.0, penalty.l2[own])
        w, n_iter, converged = fit_smooth(
            reduced, loss, penalty, start[own], has_intercept, tol, max_iter
        )
        return (
            np.vstack([design.transposed_times(duals @ w[:-1], FLOAT64), w[-1]]),
            n_iter,
            converged,
        )
    frame = design.frame(design.quick_type if tol >= _FLOAT32_TOL else FLOAT64)
    curvature = _TYPICAL * loss.curvature
    diagonal = np.append(design.squares, 1)[:, None] + penalty.l2 / curvature
    diagonal[diagonal == 0] = 1
    limits = tol * np.sqrt(diagonal)

    def mean_loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient, slopes = design.pull_back(loss, w[:-1], w[-1], frame)
        return float(losses.sum()), np.concatenate([gradient, [slopes * has_intercept]])

    def is_done(point: Point) -> bool:
        return bool((abs(point.steepest) <= limits).all())

    whitens = design.shape[1] <= _WHITENED_COLUMNS[start.shape[1] > 1]
    with serial_blas():  # Its idle threads would spin beside those of the passes.
        if whitens and penalty.is_smooth and not design.rows.is_sparse and not design.is_wide:
            precondition = _whitening(design, diagonal, has_intercept, loss.curvature)
        else:
            precondition = (1 / (loss.curvature * diagonal)).__mul__
        point, n_iter = minimise(mean_loss, penalty, start, precondition, is_done, max_iter)
    return point.w, n_iter, is_done(point)


def _span_of_rows(design: Design) -> tuple[Design, np.ndarray] | None:
    """A wide table in the basis Zᵀ @ duals, which is orthonormal, and those duals.

    Under an L2 penalty the solution lies in that span.
    """
    (n_rows, width), rows = design.shape, design.rows
    if not (design.is_wide and 3 * n_rows < width and n_rows <= _MOST_SPANNED) or rows.is_sparse:
        return None
    values, left = of_gram(design.row_gram(FLOAT64), n_rows - design.centres)
    if not (len(values) and values[-1] > 1e-4 * values[0] and design.roots.all()):
        return None
    whole, table = design.whole, left.T * values / design.roots[:, None]
    return Design(
        Rows(whole.backend, table, whole.y, whole.weights), design.centres
    ), left.T / values


def _whitening(
    design: Design, diagonal: np.ndarray, has_intercept: bool, curvature: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Multiplying by the inverse of the second moments, which have this `diagonal`."""
    moments, scales = np.empty((len(diagonal), len(diagonal))), np.sqrt(diagonal)
    moments[:-1, :-1] = design.gram(design.quick_type)
    moments[-1, :-1] = moments[:-1, -1] = (design.moments.mean - design.centre) * has_intercept
    moments /= scales * scales.T
    np.fill_diagonal(
        moments, 1 + (1e-10 if design.quick_type == FLOAT64 else 1e-5 * len(scales) ** 0.5)
    )
    factor = linalg.cho_factor(moments, overwrite_a=True, check_finite=False)
    inverse = linalg.cho_solve(factor, np.eye(len(scales)), check_finite=False)
    return (inverse / (curvature * scales * scales.T)).__matmul__
