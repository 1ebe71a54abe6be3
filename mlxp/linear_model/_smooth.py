"""Fit a classifier with a smooth loss, in coordinates where the table's scales do not matter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from mlxp._sums.design import Design
from mlxp._sums.spectrum import FLOAT64
from mlxp.linear_model._lbfgs import Point, minimise
from mlxp.linear_model._penalty import Penalty
from mlxp_kernels.cpu.threads import serial_blas

_FLOAT32_TOL = 1e-5  # the least that float32 gradients can be relied on to reach
_TYPICAL = 0.1  # curvature of a fitted loss, as a share of its most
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
