"""Minimise ‖Z w - y‖² + penalty ‖w‖² for each target, choosing the shortest w if there are many.

A quick factorisation is used only where its condition allows. Residuals taken from the data then
correct the solution, so the rounding in a Gram matrix does not reach it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize

from mlxp._sums import spectrum
from mlxp._sums.design import MOST_GRAM_COLUMNS, Design
from mlxp._sums.spectrum import FLOAT64
from mlxp.linear_model._conjugate_gradients import is_uneven, solve_iteratively
from mlxp.linear_model._losses import SquaredError

Inverse = Callable[[np.ndarray], np.ndarray]

_LEAST_EIGENVALUE = {4: 3e-5, 8: 1e-11}  # with a unit diagonal, that rounding leaves almost whole
_NEEDS_NO_REFINING = {4: 0.05, 8: 1e-3}  # the same, above which it loses hardly a digit more
_MOST_SPARSE_SIDE = 256  # beyond which iterations take less time than a factorisation
_MOST_UNEVEN_SIDE = 2048  # the same, where unlike scales would slow the iterations
_AS_GOOD = 1e-9  # of the variance of y
_MOST_REFINEMENTS = 10


class Solution(NamedTuple):
    """A factorisation also tells the rank and the singular values of Z."""

    coef: np.ndarray  # (columns, targets)
    rank: int | None = None
    singular_values: Callable[[], np.ndarray] | None = None
    n_iter: int | None = None


def solve_least_squares(
    design: Design,
    penalties: np.ndarray,
    *,
    cutoff: float = 1e-13,
    positive: bool = False,
    tol: float = 1e-6,
    max_iter: int | None = None,
) -> Solution:
    """Singular values of equilibrated columns count as zero below `cutoff` of the largest."""
    error = SquaredError(design.targets[0])
    side = design.shape[0] if design.is_wide else design.shape[1]
    if positive:
        return _solve_non_negative(design, error, penalties, cutoff)
    most = MOST_GRAM_COLUMNS
    if design.rows.is_sparse:
        most = _MOST_UNEVEN_SIDE if is_uneven(design) else _MOST_SPARSE_SIDE
    if side <= most:
        gram = None
        for dtype in spectrum.precisions(design):
            gram = design.row_gram(dtype) if design.is_wide else design.gram(dtype)
            solve = _solve_wide if design.is_wide else _solve_tall
            if solution := solve(design, error, gram, dtype, penalties, cutoff):
                return solution
        if not (design.rows.is_sparse and design.is_wide and design.shape[1] > _MOST_UNEVEN_SIDE):
            gram = None if design.is_wide else gram
            return _solve_singular(design, error, gram, penalties, cutoff)
    coef, n_iter = solve_iteratively(design, error, penalties, tol, max_iter)
    return Solution(coef, n_iter=n_iter)


class _Cholesky(NamedTuple):
    factor: np.ndarray
    scales: np.ndarray
    least: float  # a lower bound on the eigenvalues, with a unit diagonal

    def __call__(self, right: np.ndarray) -> np.ndarray:
        return linalg.lapack.dpotrs(self.factor, right / self.scales)[0] / self.scales


def _cholesky(gram: np.ndarray, dtype: Any, cutoff: float, penalty: float) -> _Cholesky | None:
    """Solving with `gram + penalty`, if that is far enough from singular."""
    diagonal = gram.diagonal() + penalty
    scales = np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, None]
    matrix = gram / scales / scales.T
    np.fill_diagonal(matrix, 1)
    norm = abs(matrix).sum(axis=0).max()
    with spectrum.blas_for(len(matrix)):
        factor, failed = linalg.lapack.dpotrf(matrix.T, overwrite_a=True)
        least = 0.0 if failed else linalg.lapack.dpocon(factor, norm)[0] * norm
    is_sound = least > max(_LEAST_EIGENVALUE[dtype.itemsize], cutoff**2 * norm)
    return _Cholesky(factor, scales, least) if is_sound else None


def _for_each_target(invert: Callable[[float], Any], penalties: np.ndarray) -> Inverse | None:
    """One inverse for each distinct penalty, or None if any is None."""
    inverses = [(penalties == penalty, invert(penalty)) for penalty in set(penalties.tolist())]
    if not all(inverse for _, inverse in inverses):
        return None

    if len(inverses) == 1:
        return inverses[0][1]

    def apply(right: np.ndarray) -> np.ndarray:
        solved = np.empty_like(right)
        for targets, inverse in inverses:
            solved[:, targets] = inverse(right[:, targets])
        return solved

    return apply


def _refine(residual_of: Any, inverse: Inverse, x: np.ndarray, dtype: Any) -> np.ndarray:
    """Correct `x`, which starts at zero, until a further correction would be lost in rounding."""
    first = last = None
    for _ in range(_MOST_REFINEMENTS):
        residual = residual_of(x)
        step = inverse(residual)
        size = np.sqrt(abs((step * residual).sum(axis=0)))  # in the norm of the fitted values
        if last is None:
            x, first, last = step, size, size
            if (
                isinstance(inverse, _Cholesky)
                and inverse.least > _NEEDS_NO_REFINING[dtype.itemsize]
            ):
                break
            continue
        helps = size < last
        x = x + step * helps
        if (~helps | (size * size <= np.finfo(dtype).eps * first * last)).all():
            break
        last = size
    return x


def _refine_coef(design: Design, error: Any, inverse: Inverse, dtype: Any, penalties: Any) -> Any:
    frame = design.frame(dtype)

    def residual_of(w: np.ndarray) -> np.ndarray:
        return -design.pull_back(error, w, 0.0, frame)[1] - penalties * w

    return _refine(residual_of, inverse, np.zeros((design.shape[1], len(penalties))), dtype)


def _singular_values(gram: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(np.linalg.eigvalsh(gram)[::-1], 0))


def _solve_tall(
    design: Design, error: Any, gram: np.ndarray, dtype: Any, penalties: np.ndarray, cutoff: float
) -> Solution | None:
    if not (inverse := _for_each_target(partial(_cholesky, gram, dtype, cutoff), penalties)):
        return None
    coef = _refine_coef(design, error, inverse, dtype, penalties)
    return Solution(coef, int(np.count_nonzero(design.squares)), partial(_singular_values, gram))


def _solve_wide(
    design: Design, error: Any, gram: np.ndarray, dtype: Any, penalties: np.ndarray, cutoff: float
) -> Solution | None:
    """w = Zᵀa, where (Z Zᵀ + penalty) a = y."""
    # Centring makes Z Zᵀ singular along √s. No y lies that way, so any eigenvalue will do there.
    filled = gram + design.roots[:, None] * (
        design.roots * design.centres * gram.trace() / len(gram)
    )
    if not (inverse := _for_each_target(partial(_cholesky, filled, dtype, cutoff), penalties)):
        return None
    y = (design.whole.on_host(design.whole.y).T - error.centre) * design.roots[:, None]

    def residual_of(a: np.ndarray) -> np.ndarray:
        fitted = design.times(design.transposed_times(a, dtype), dtype) if a.any() else 0
        return y - fitted - penalties * a

    coef = design.transposed_times(_refine(residual_of, inverse, 0 * y, dtype), dtype)
    rank = int(np.count_nonzero(design.roots)) - design.centres
    return Solution(coef, rank, partial(_singular_values, gram))


def _solve_singular(
    design: Design, error: Any, gram: Any, penalties: np.ndarray, cutoff: float
) -> Solution:
    """The shortest solution lies in the span of the rows.

    Where columns of unlike scales are nearly dependent, it may move far along a direction that was
    only taken for null. The shortest in equilibrated columns then fits better, and is kept.
    """
    values, vectors = spectrum.equilibrated(design, cutoff, gram)
    rank, shape = len(values), (design.shape[1], len(penalties))
    if not rank:
        return Solution(np.zeros(shape), 0, lambda: np.zeros(min(design.shape)))
    scales, order = spectrum.column_scales(design), np.argsort(-design.squares)
    spanning, frame = (vectors * scales).T, design.frame(FLOAT64)

    def solve_in(basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def invert(penalty: float) -> Inverse:
            table = np.vstack([values[:, None] * (spanning.T @ basis), np.sqrt(penalty) * basis])
            factor = np.linalg.qr(table if penalty else table[:rank], mode="r")
            return lambda right: basis @ linalg.lapack.dpotrs(factor, basis.T @ right)[0]

        inverse: Any = _for_each_target(invert, penalties)
        coef = _refine_coef(design, error, inverse, FLOAT64, penalties)
        losses = design.pull_back(error, coef, 0.0, frame)[0]
        return coef, losses + penalties * (coef * coef).sum(axis=0) / 2

    coef, objective = solve_in((vectors / scales).T)
    if rank < np.count_nonzero(design.squares):
        rows = np.empty_like(spanning)  # Householder's QR keeps small rows if they come last.
        rows[order] = linalg.qr(spanning[order], mode="economic", pivoting=True)[0]
        with np.errstate(all="ignore"):
            shortest, its_objective = solve_in(rows)
        coef = np.where(its_objective <= objective + _AS_GOOD * design.targets[1], shortest, coef)
    root, n_zeros = values[:, None] * spanning.T, min(design.shape) - rank
    return Solution(coef, rank, lambda: np.pad(linalg.svdvals(root), (0, n_zeros)))


def _solve_non_negative(
    design: Design, error: Any, penalties: np.ndarray, cutoff: float
) -> Solution:
    """Lawson and Hanson's method, on a small table that has the same Gram matrix as Z."""
    (values, vectors), scales = (
        spectrum.equilibrated(design, cutoff),
        spectrum.column_scales(design),
    )
    coef = np.zeros((design.shape[1], len(penalties)))
    correlations = -design.pull_back(error, coef, 0.0, design.frame(FLOAT64))[1]
    for k, penalty in enumerate(penalties if len(values) else []):
        table, y = values[:, None] * vectors, vectors @ (correlations[:, k] / scales) / values
        if penalty:
            table, y = np.vstack([table, np.diag(penalty**0.5 / scales)]), np.append(y, 0 * scales)
        coef[:, k] = optimize.nnls(table, y, maxiter=50 * len(scales))[0] / scales
    return Solution(coef)
