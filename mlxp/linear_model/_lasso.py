"""Least squares with an L1 penalty, alone or mixed with L2."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import StrOptions

from mlxp._base import COUNT, FRACTION, NOT_NEGATIVE
from mlxp._sums.design import Design
from mlxp.linear_model._base import LinearRegressor
from mlxp.linear_model._convergence import warn_unconverged
from mlxp.linear_model._paths import enet_path, lasso_path
from mlxp.linear_model._penalty import Penalty
from mlxp.linear_model._working_sets import ElasticNetSolver


class ElasticNet(LinearRegressor):
    """Minimise ‖y - Xw - b‖² / 2n + alpha (l1_ratio ‖w‖₁ + (1 - l1_ratio) ‖w‖² / 2).

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most sweeps over one working set of columns.
    tol : float, default=1e-4
        Stop once the duality gap is at most this share of the mean square of the centred `y`.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    positive : bool, default=False
        Keep every coefficient at or above zero.
    precompute, copy_X, random_state, selection
        Accepted and unused.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearRegressor._parameter_constraints,
        "alpha": [NOT_NEGATIVE],
        "l1_ratio": [FRACTION],
        "precompute": ["boolean", "array-like"],
        "max_iter": [COUNT],
        "copy_X": ["boolean"],
        "tol": [NOT_NEGATIVE],
        "warm_start": ["boolean"],
        "positive": ["boolean"],
        "random_state": ["random_state"],
        "selection": [StrOptions({"cyclic", "random"})],
    }
    l1_ratio: float
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        design = Design(rows, self.fit_intercept)
        centre, solver = design.targets[0], ElasticNetSolver(design, self.tol, self.max_iter)
        penalty = Penalty.mixed(self.alpha, self.l1_ratio, self.positive)
        earlier = self._earlier_weights(design, len(centre))
        starts = np.zeros((len(centre), rows.shape[1])) if earlier is None else earlier[:-1].T
        fits = [solver.solve(target, penalty, start) for target, start in enumerate(starts)]
        coefs, gaps, n_iters, converged = zip(*fits, strict=True)
        if not all(converged):
            warn_unconverged(type(self).__name__, max(n_iters))
        self._keep_weights(design, np.transpose(coefs), centre)
        self.dual_gap_ = gaps[0] if len(fits) == 1 else np.array(gaps)
        self.n_iter_ = n_iters[0] if len(fits) == 1 else list(n_iters)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        return sparse.csr_matrix(self.coef_)


class Lasso(ElasticNet):
    """Minimise ‖y - Xw - b‖² / 2n + alpha ‖w‖₁. See `ElasticNet` for the rest."""

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())
