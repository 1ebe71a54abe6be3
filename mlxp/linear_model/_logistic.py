"""Logistic regression."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from mlxp._base import FRACTION, NOT_NEGATIVE, POSITIVE, WHOLE
from mlxp._classification import ProbabilisticClassifier
from mlxp._labels import weights_of_classes
from mlxp._sums.design import Design
from mlxp._sums.estimator import class_totals
from mlxp.linear_model._base import LinearClassifier
from mlxp.linear_model._convergence import warn_unconverged
from mlxp.linear_model._losses import LogLoss
from mlxp.linear_model._penalty import Penalty
from mlxp.linear_model._smooth import fit_smooth

_SOLVERS = {
    "auto",
    "newton-cd",
    "newton-cd-gram",
    "lbfgs",
    "liblinear",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
}
_LEAST_PRIOR = 1e-15  # stands for that of a class without weight


class LogisticRegression(ProbabilisticClassifier, LinearClassifier):
    """Minimise Σ cross-entropy + alpha (l1_ratio ‖w‖₁ + (1 - l1_ratio) ‖w‖² / 2).

    More than two classes share a softmax. The intercept has no penalty.

    Parameters
    ----------
    alpha : float, default=1.0
        0 removes the penalty.
    C : float, optional
        1 / alpha. If it is given, `alpha` is ignored.
    l1_ratio : float, default=0.0
    tol : float, default=1e-4
        Stop once no gradient of the mean loss is larger, as if the columns were standardised.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    max_iter : int, default=100
        With an L1 part, ten times as many are allowed.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    dual, intercept_scaling, random_state, solver, verbose
        Accepted and unused. Every penalty is solved by one quasi-Newton method.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="right"), None],
        "alpha": [NOT_NEGATIVE],
        "l1_ratio": [FRACTION],
        "dual": ["boolean"],
        "tol": [NOT_NEGATIVE],
        "intercept_scaling": [POSITIVE],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
        "solver": [StrOptions(_SOLVERS)],
        "max_iter": [WHOLE],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        C: float | None = None,
        l1_ratio: float = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        k, totals = self._keep_classes(rows), class_totals(rows)
        if self.class_weight is not None:
            weights = weights_of_classes(self.class_weight, rows.classes, totals)
            rows, totals = rows.reweighted(weights), totals * weights
        design = Design(rows, self.fit_intercept)
        alpha = self.alpha if self.C is None else 1 / self.C
        penalty = Penalty.mixed(alpha / design.total, self.l1_ratio)
        if (start := self._earlier_weights(design, k)) is None:
            start, logs = (
                np.zeros((rows.shape[1] + 1, k)),
                np.log(totals / design.total + _LEAST_PRIOR),
            )
            start[-1] = (logs if k > 1 else logs[1] - logs[0]) * self.fit_intercept
        w, n_iter, converged = fit_smooth(
            design,
            LogLoss(),
            penalty.sparing_intercept(rows.shape[1]),
            start,
            self.fit_intercept,
            self.tol,
            self.max_iter * (1 if penalty.is_smooth else 10),
        )
        if not converged:
            warn_unconverged(type(self).__name__, n_iter)
        self._keep_weights(design, w[:-1], w[-1])
        if k > 1:
            self.intercept_ -= self.intercept_.mean()
        self.n_iter_ = np.array([n_iter], np.int32)
