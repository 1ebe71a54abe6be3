"""Regularisation paths, and choosing a point on one by cross-validation."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import StrOptions, validate_params

from mlxp._base import COUNT, FRACTION, N_JOBS, NOT_NEGATIVE, POSITIVE
from mlxp._sums.design import Design
from mlxp._sums.rows import Rows
from mlxp._sums.spectrum import FLOAT64
from mlxp.linear_model._base import LinearRegressor
from mlxp.linear_model._convergence import warn_unconverged
from mlxp.linear_model._losses import SquaredError
from mlxp.linear_model._penalty import Penalty
from mlxp.linear_model._working_sets import ElasticNetSolver, Fit

_SHARED = {
    "eps": [POSITIVE],
    "alphas": [COUNT, "array-like"],
    "max_iter": [COUNT],
    "tol": [NOT_NEGATIVE],
    "positive": ["boolean"],
}


@validate_params({**_SHARED, "l1_ratio": [FRACTION]}, prefer_skip_nested_validation=True)
def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    max_iter: int = 1000,
    tol: float = 1e-4,
    backend: str | None = None,
) -> tuple[Any, ...]:
    """Fit `ElasticNet` without an intercept at each of some falling penalties.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    alphas : int or array-like, default=100
        A number of them falls in equal ratios, from the least that makes every coefficient zero
        to `eps` of that.
    coef_init : array of shape (n_features,), optional
    return_n_iter : bool, default=False
    l1_ratio, positive, max_iter, tol, backend
        As in `ElasticNet`.
    precompute, Xy, copy_X, verbose
        Accepted and unused.

    Returns
    -------
    alphas, coefs, dual_gaps : ndarray
        `coefs` is (n_features, n_alphas). With `return_n_iter`, a list of the sweeps follows.
    """
    design = Design(LassoCV(backend=backend)._draft()._training_rows(X, y, None), centres=False)
    solver = ElasticNetSolver(design, tol, max_iter, for_path=True)
    grid, width = _grid(solver, design, alphas, eps, l1_ratio, positive), design.shape[1]
    start = np.zeros(width) if coef_init is None else np.asarray(coef_init, float)
    if start.shape != (width,) or not np.isfinite(start).all():
        raise ValueError(f"coef_init must be {width} finite numbers, but has shape {start.shape}.")
    coefs, gaps, n_iters, _ = zip(*_follow(solver, grid, l1_ratio, positive, start), strict=True)
    path = grid, np.transpose(coefs).astype(design.result_type), np.array(gaps)
    return (*path, list(n_iters)) if return_n_iter else path


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`."""
    return enet_path(X, y, l1_ratio=1.0, **options)


def _grid(
    solver: ElasticNetSolver,
    design: Design,
    alphas: Any,
    eps: float,
    l1_ratio: float,
    positive: bool,
) -> np.ndarray:
    if not isinstance(alphas, Integral):
        grid = np.sort(np.ravel(alphas).astype(float))[::-1]
        if not (len(grid) and np.isfinite(grid).all() and grid[-1] >= 0):
            raise ValueError(f"alphas must be finite numbers at or above 0, but is {alphas}.")
        return grid
    if l1_ratio == 0:
        raise ValueError(
            "With l1_ratio=0 no alpha makes the coefficients zero, so list the alphas."
        )
    c, _ = solver.residual(0, np.zeros(design.shape[1]))
    most = (c if positive else abs(c)).max() / l1_ratio
    return np.geomspace(most, most * eps, int(alphas)) if most > 0 else np.full(int(alphas), 1e-15)


def _follow(
    solver: ElasticNetSolver, grid: np.ndarray, l1_ratio: float, positive: bool, start: np.ndarray
) -> list[Fit]:
    fits: list[Fit] = []
    for alpha in grid.tolist():
        penalty = Penalty.mixed(alpha, l1_ratio, positive)
        fits.append(solver.solve(0, penalty, fits[-1].coef if fits else start))
    if not all(fit.converged for fit in fits):
        warn_unconverged("The path", max(fit.n_iter for fit in fits))
    return fits


class LassoCV(LinearRegressor):
    """`Lasso` with the alpha whose path has the least mean squared error across the folds.

    Parameters
    ----------
    eps : float, default=1e-3
    alphas : int or array-like, default=100
        As in `enet_path`.
    cv : int, splitter or iterable, optional
        The default is five folds.
    fit_intercept, max_iter, tol, positive, backend
        As in `ElasticNet`.
    precompute, copy_X, verbose, n_jobs, random_state, selection
        Accepted and unused.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearRegressor._parameter_constraints,
        **_SHARED,
        "precompute": [StrOptions({"auto"}), "boolean", "array-like"],
        "copy_X": ["boolean"],
        "cv": ["cv_object"],
        "verbose": ["verbose"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "selection": [StrOptions({"cyclic", "random"})],
    }
    _takes_many_outputs = False
    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: Any = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Rows) -> None:
        design = Design(rows, self.fit_intercept)
        solver = ElasticNetSolver(design, self.tol, self.max_iter)
        self.alphas_ = _grid(solver, design, self.alphas, self.eps, 1.0, self.positive)
        folds = check_cv(self.cv).split(np.broadcast_to(0.0, rows.shape), rows.y[0])
        if rows.weights is not None:  # A fold without weight has no error to measure.
            folds = [fold for fold in folds if all(rows.weights[own].any() for own in fold)]
        errors = [self._test_path(rows.take(train), rows.take(test)) for train, test in folds]
        if not errors:
            raise ValueError("No fold has rows with weight both to train on and to test on.")
        self.mse_path_ = np.transpose(errors)
        self.alpha_ = float(self.alphas_[self.mse_path_.mean(axis=1).argmin()])
        (fit,) = _follow(
            solver, np.array([self.alpha_]), 1.0, self.positive, np.zeros(rows.shape[1])
        )
        self.dual_gap_, self.n_iter_ = fit.gap, fit.n_iter
        self._keep_weights(design, fit.coef[:, None], design.targets[0])

    def _test_path(self, train: Rows, test: Rows) -> np.ndarray:
        design, held_out = Design(train, self.fit_intercept), Design(test, self.fit_intercept)
        solver = ElasticNetSolver(design, self.tol, self.max_iter, for_path=True)
        fits = _follow(solver, self.alphas_, 1.0, self.positive, np.zeros(train.shape[1]))
        coefs, error = np.transpose([fit.coef for fit in fits]), SquaredError(design.targets[0])
        intercepts = (held_out.centre - design.centre) @ coefs
        return 2 * held_out.pull_back(error, coefs, intercepts, held_out.frame(FLOAT64))[0]
