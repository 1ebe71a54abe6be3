"""Least squares, plain and with an L2 penalty."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from mlxp._base import COUNT, N_JOBS, NOT_NEGATIVE
from mlxp._sums.design import Design
from mlxp.linear_model._base import LinearRegressor
from mlxp.linear_model._least_squares import solve_least_squares

_SOLVERS = {"auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"}


class LinearRegression(LinearRegressor):
    """Minimise ‖y - Xw - b‖². Where many w do, it gives the shortest.

    Parameters
    ----------
    fit_intercept : bool, default=True
    tol : float, default=1e-6
        With every column scaled to one length, singular values below this share of the largest
        count as zero. For large sparse tables it is the tolerance of the iterations.
    positive : bool, default=False
        Keep every coefficient at or above zero.
    copy_X, n_jobs
        Accepted and unused. `X` is never changed.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
    rank_, singular_
        Of the centred table, unless it was solved by iteration or with `positive`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearRegressor._parameter_constraints,
        "copy_X": ["boolean"],
        "tol": [NOT_NEGATIVE],
        "n_jobs": N_JOBS,
        "positive": ["boolean"],
    }
    _keeps_column = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        design = Design(rows, self.fit_intercept)
        centre, _ = design.targets
        solution = solve_least_squares(
            design, 0 * centre, cutoff=max(self.tol, 1e-14), positive=self.positive, tol=self.tol
        )
        self._keep_weights(design, solution.coef, centre)
        if solution.singular_values:
            self.rank_ = solution.rank
            self.singular_ = (solution.singular_values() * design.total**0.5).astype(
                self.coef_.dtype
            )


class Ridge(LinearRegressor):
    """Minimise ‖y - Xw - b‖² + alpha ‖w‖².

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1.0
    fit_intercept : bool, default=True
    max_iter : int, optional
    tol : float, default=1e-4
        With `max_iter`, it ends the iterations that large sparse tables are solved by.
    positive : bool, default=False
        Keep every coefficient at or above zero.
    copy_X, solver, random_state
        Accepted and unused. The solver is chosen from the table's shape and condition.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    coef_, intercept_, n_iter_, solver_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearRegressor._parameter_constraints,
        "alpha": [NOT_NEGATIVE, "array-like"],
        "copy_X": ["boolean"],
        "max_iter": [COUNT, None],
        "tol": [NOT_NEGATIVE],
        "solver": [StrOptions(_SOLVERS)],
        "positive": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        design, alphas = Design(rows, self.fit_intercept), np.ravel(self.alpha).astype(float)
        centre, _ = design.targets
        if len(alphas) not in (1, len(centre)) or not (np.isfinite(alphas) & (alphas >= 0)).all():
            raise ValueError(
                f"alpha must be one number at or above 0, or one for each of the {len(centre)} "
                f"targets, but is {self.alpha}."
            )
        solution = solve_least_squares(
            design,
            np.resize(alphas, len(centre)) / design.total,
            positive=self.positive,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        self._keep_weights(design, solution.coef, centre)
        iterated = solution.n_iter is not None
        self.n_iter_ = np.full(len(centre), solution.n_iter) if iterated else None
        self.solver_ = "sparse_cg" if iterated else "cholesky"
