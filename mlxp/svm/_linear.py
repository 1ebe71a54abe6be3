"""The linear support vector classifier."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from mlxp._base import POSITIVE, WHOLE
from mlxp._labels import weights_of_classes
from mlxp._sums.design import Design
from mlxp._sums.estimator import class_totals
from mlxp.linear_model._base import LinearClassifier
from mlxp.linear_model._convergence import warn_unconverged
from mlxp.linear_model._losses import SquaredHinge
from mlxp.linear_model._penalty import Penalty
from mlxp.linear_model._smooth import fit_smooth
from mlxp_kernels.common.hinge_duals import INTERCEPT, N_ACTIVE, N_EPOCHS, Problems

_EASY_DUAL = 8.0  # C times a row's squared length, up to which the dual is well conditioned
_STRETCH = 2e8  # nanoseconds between chances to hear Ctrl-C
_MOST_STEPS = 2**18  # of one problem at a time, which a display's watchdog lets a GPU finish
_LEAST_COST = 1e-300


class LinearSVC(LinearClassifier):
    """Minimise C Σ loss + the penalty, for each class against the rest.

    As in scikit-learn, the intercept is the weight of a column of `intercept_scaling`, so it is
    penalised too.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
    loss : "squared_hinge" or "hinge", default="squared_hinge"
        The hinge takes only the L2 penalty.
    tol : float, default=1e-4
    C : float, default=1.0
    multi_class : "ovr"
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
    class_weight : dict or "balanced", optional
    random_state : int or RandomState, optional
        Orders the steps in the dual.
    max_iter : int, default=1000
    dual, verbose
        Accepted and unused. The hinge, and easy problems that are sparse or wide, use the dual.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "dual": ["boolean", StrOptions({"auto"})],
        "tol": [POSITIVE],
        "C": [POSITIVE],
        "multi_class": [StrOptions({"ovr"})],
        "intercept_scaling": [POSITIVE],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "max_iter": [WHOLE],
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: Any = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        if self.penalty == "l1" and self.loss == "hinge":
            raise ValueError("penalty='l1' needs loss='squared_hinge'.")
        k = self._keep_classes(rows)
        classes, own_weights = np.arange(len(rows.classes))[-k:], np.ones(k)
        if self.class_weight is not None:
            weights = weights_of_classes(self.class_weight, rows.classes, class_totals(rows))
            rows, own_weights = (
                (rows, weights) if k > 1 else (rows.reweighted(weights), own_weights)
            )
        design = Design(rows, centres=False)
        solve = self._solve_dual if self._prefers_dual(design) else self._solve_primal
        w, self.n_iter_, converged = solve(design, classes, own_weights)
        if not converged:
            warn_unconverged(type(self).__name__, self.n_iter_)
        self._keep_weights(design, w[:-1], w[-1])

    def _prefers_dual(self, design: Design) -> bool:
        if self.loss == "hinge" or self.penalty == "l1":
            return self.loss == "hinge"
        square = design.squares.sum() + self.fit_intercept * self.intercept_scaling**2
        is_easy = self.C * design.total / design.shape[0] * square <= _EASY_DUAL
        return design.is_wide or (design.rows.is_sparse and is_easy and design.shape[1] > 256)

    def _solve_primal(self, design: Design, classes: np.ndarray, own_weights: np.ndarray) -> Any:
        l1, l2, _ = Penalty.mixed(1 / self.C / design.total, self.penalty == "l1")
        units = np.append(np.ones(design.shape[1]), 1 / self.intercept_scaling)[:, None]
        return fit_smooth(
            design,
            SquaredHinge(classes, own_weights),
            Penalty(l1 * units, l2 * units**2),
            np.zeros((len(units), len(classes))),
            self.fit_intercept,
            self.tol,
            self.max_iter,
        )

    def _solve_dual(self, design: Design, classes: np.ndarray, own_weights: np.ndarray) -> Any:
        block, (n_rows, width), k = design.whole, design.shape, len(classes)
        xp, put = block.xp, block.backend.asarray
        costs = xp.where(block.y == put(classes)[:, None], put(own_weights)[:, None], 1.0)
        square = float(self.fit_intercept * self.intercept_scaling**2)
        problems = Problems(
            labels=block.y,
            norms=block.row_squares() + square,
            intercept_square=square,
            is_squared=self.loss == "squared_hinge",
            tol=float(self.tol),
            seed=int(check_random_state(self.random_state).randint(2**31)),
            classes=put(classes),
            costs=xp.maximum(costs * block.shares(1 / self.C), _LEAST_COST),
            alphas=xp.zeros((k, n_rows)),
            order=xp.tile(xp.arange(n_rows), (k, 1)),
            coef=xp.zeros((k, width)),
            progress=put(np.tile([0, 0, n_rows, np.inf, -np.inf], (k, 1))),
        )
        X, work = block.for_kernels(), k * (30 * n_rows + block.X.size)
        stretch, progress = (
            max(1, min(int(_STRETCH / work), _MOST_STEPS // n_rows)),
            block.on_host(problems.progress),
        )
        for epoch in range(0, self.max_iter, stretch):
            last = int(min(epoch + stretch, self.max_iter))
            block.backend.kernels.descend_duals(X, problems, last, work * min(last - epoch, 20))
            if ((progress := block.on_host(problems.progress))[:, N_ACTIVE] < 0).all():
                break
        w = np.vstack([block.on_host(problems.coef).T, progress[:, INTERCEPT]])
        return w, int(progress[:, N_EPOCHS].max()), (progress[:, N_ACTIVE] < 0).all()
