"""Linear models that show their working."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from mlxp._backend import to_numpy
from mlxp._base import COUNT, FRACTION, NOT_NEGATIVE, atomic_fit, atomic_partial_fit
from mlxp._classification import ProbabilisticClassifier
from mlxp._sums.design import Design
from mlxp._sums.rows import Rows
from mlxp.linear_model._base import LinearClassifier, LinearModel, LinearRegressor
from mlxp.linear_model._convergence import warn_unconverged
from mlxp.linear_model._descent import Descent
from mlxp.linear_model._losses import LogLoss, SquaredError
from mlxp.linear_model._penalty import Penalty
from mlxp.optim import SGD, Optimizer

_PATIENCE = 5  # epochs in a row that must meet `tol`
_SETTLED = 1e-4, 1e-2  # of the loss that one weight could still save: for all rows, and for batches
_MOMENTUM = 0.9


class _GradientDescent(LinearModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearModel._parameter_constraints,
        "optimizer": [Optimizer, None],
        "alpha": [NOT_NEGATIVE],
        "l1_ratio": [FRACTION],
        "batch_size": [COUNT, None],
        "max_iter": [COUNT],
        "tol": [NOT_NEGATIVE, None],
        "gradient_tol": [NOT_NEGATIVE, None],
        "shuffle": ["boolean"],
        "keep_history": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        optimizer: Optimizer | None = None,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        batch_size: int | None = None,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        gradient_tol: float | None = None,
        shuffle: bool = True,
        keep_history: bool = False,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _loss_for(self, design: Design) -> tuple[Any, int]:
        """The loss, and how many scores it takes."""
        raise NotImplementedError

    def _loss_without_columns(self, design: Design) -> float:
        """What `tol` is a share of."""
        raise NotImplementedError

    @atomic_fit
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Descend from `coef_init` and `intercept_init`, which are zero unless given."""
        self._descend(
            self._training_rows(X, y, sample_weight), self.max_iter, coef_init, intercept_init
        )
        return self

    def _descend(
        self, rows: Rows, n_epochs: int | None, coef: Any = None, intercept: Any = None
    ) -> None:
        """Without `n_epochs`, take one more and do not judge convergence."""
        design, (n_rows, width) = Design(rows, centres=False), rows.shape
        loss, k = self._loss_for(design)
        penalty, size = (
            Penalty.mixed(self.alpha / design.total, self.l1_ratio),
            min(self.batch_size or n_rows, n_rows),
        )
        start = self._earlier_weights(design, k)
        start = self._starting_point(width, k, coef, intercept) if start is None else start
        descent = Descent(
            design,
            loss,
            penalty.sparing_intercept(width),
            start,
            self.fit_intercept,
            self._ready_optimizer(design, loss, penalty, size, is_part=not n_epochs),
            n_epochs and n_epochs * -(-n_rows // size),
        )
        if not hasattr(self, "loss_curve_"):
            self._seed_ = check_random_state(self.random_state).randint(2**31)
        curve = list(getattr(self, "loss_curve_", [descent.first_loss]))
        descent.first_loss = curve[0]  # Divergence may take many calls.
        history = [(descent.first_loss, start)] * (not hasattr(self, "loss_history_"))
        with np.errstate(all="ignore"):  # Divergence raises an error of its own.
            for _ in range(n_epochs or 1):
                shuffles = self.shuffle and size < n_rows
                order = (
                    np.random.default_rng([self._seed_, len(curve)]).permutation(n_rows)
                    if shuffles
                    else None
                )
                for _ in descent.epoch(size, order):
                    if self.keep_history:
                        history.append((descent.measure()[0], descent.w.copy()))
                curve.append(descent.measure()[0])
                if not n_epochs or self._has_converged(descent, curve, design, size < n_rows):
                    break
            else:
                if self.tol is not None or self.gradient_tol is not None:
                    warn_unconverged(type(self).__name__, len(curve) - 1)
        descent.stepper.save()
        self._keep_weights(design, descent.w[:-1], descent.w[-1])
        self.loss_curve_, self.loss_, self.n_iter_ = np.array(curve), curve[-1], len(curve) - 1
        if self.keep_history:
            self._extend_history(history)

    def _starting_point(self, width: int, k: int, coef: Any, intercept: Any) -> np.ndarray:
        start = np.zeros((width + 1, k))
        for name, given, place in (
            ("coef_init", coef, start[:-1].T),
            ("intercept_init", intercept, start[-1:]),
        ):
            if given is not None:
                given = np.atleast_2d(to_numpy(given)).astype(float)
                if given.shape != place.shape or not np.isfinite(given).all():
                    raise ValueError(
                        f"{name} must be finite and of shape {place.shape}, but is {given}."
                    )
                place[...] = given
        start[-1] *= self.fit_intercept
        return start

    def _ready_optimizer(
        self, design: Design, loss: Any, penalty: Penalty, size: int, is_part: bool
    ) -> Optimizer:
        """A copy of its own, which has the state of the steps so far."""
        earlier = getattr(self, "optimizer_", None)
        if self.optimizer is not None:
            self.optimizer_ = clone(self.optimizer)
        else:
            # The trace bounds the curvature of all rows, and the largest row that of a batch.
            squares, is_batch = design.squares.sum(), size == design.shape[0] and not is_part
            if not is_batch:
                largest = design.whole.row_squares() * design.whole.shares(design.total)
                squares += float(largest.max()) * design.shape[0] / size
            rate = 1 / (loss.curvature * (squares + 1) + penalty.l2)
            self.optimizer_ = (
                SGD(float(rate), _MOMENTUM, nesterov=True) if is_batch else SGD(float(rate) / 4)
            )
        if earlier is not None:
            self.optimizer_.state_ = earlier.state_
        return self.optimizer_

    def _has_converged(
        self, descent: Descent, curve: list[float], design: Design, is_noisy: bool
    ) -> bool:
        if self.gradient_tol is not None and abs(descent.measure()[1]).max() <= self.gradient_tol:
            return True
        if self.tol is None or len(curve) <= _PATIENCE or curve[-1] > curve[0]:
            return False
        recent = curve[-_PATIENCE:]
        gain = min(curve[:-_PATIENCE]) - min(recent) if is_noisy else np.ptp(recent)
        scale = self._loss_without_columns(design) or descent.loss_at_zero
        # A rate that is far too small for some column also leaves the loss unchanged.
        in_reach = max(_PATIENCE * self.tol, _SETTLED[is_noisy]) * scale
        return bool(gain <= self.tol * scale and descent.gain_in_reach() <= in_reach)

    def _objective_at(self, trials: np.ndarray, X: Any, y: Any) -> np.ndarray:
        """The objective of one output at each of some rows like those of `weight_history_`."""
        draft = self._draft()
        design = Design(draft._training_rows(X, y, None), centres=False)
        loss, frame = draft._loss_for(design)[0], design.frame(design.quick_type)
        penalty = Penalty.mixed(self.alpha / design.total, self.l1_ratio)
        losses = (design.pull_back(loss, w[1:, None], w[0], frame)[0].sum() for w in trials)
        return np.array(
            [
                penalty.add_to(w[1:], own, 0 * w[1:])[0]
                for w, own in zip(trials, losses, strict=True)
            ]
        )

    def _extend_history(self, history: list[tuple[float, np.ndarray]]) -> None:
        weights = np.roll([w.T for _, w in history], 1, axis=2)
        weights = weights[:, 0] if weights.shape[1] == 1 else weights
        self.loss_history_ = np.append(
            getattr(self, "loss_history_", []), [loss for loss, _ in history]
        )
        self.weight_history_ = np.concatenate(
            [getattr(self, "weight_history_", weights[:0]), weights]
        )


class GradientDescentRegressor(_GradientDescent, LinearRegressor):
    """Descend on half the mean squared error, plus a penalty that spares the intercept.

    The penalty is alpha (l1_ratio ‖w‖₁ + (1 - l1_ratio) ‖w‖² / 2) / m, where m is the number of
    rows in the call, or their weight. So without L1, `alpha` is that of `Ridge`.

    Parameters
    ----------
    optimizer : mlxp.optim.Optimizer, optional
        The default is `SGD` at a rate that cannot diverge on the data.
    alpha, l1_ratio : float, default=0.0
    fit_intercept : bool, default=True
    batch_size : int, optional
        The rows in a step: 1 for stochastic descent. The default is all of them.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=1e-8
        Stop once five epochs change the loss by no more than this share of a constant model's,
        and no column's gradient is still large for its scale.
    gradient_tol : float, optional
        Stop once no element of the gradient is larger.
    shuffle : bool, default=True
    keep_history : bool, default=False
        Record every step. Each then costs a pass over all rows.
    random_state : int or RandomState, optional
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    coef_, intercept_, loss_, n_iter_, optimizer_, n_features_in_, feature_names_in_
    loss_curve_ : ndarray of shape (n_iter_ + 1,)
        The loss at the start and after each epoch.
    loss_history_, weight_history_ : ndarray
        With `keep_history`, the same for each step, and the weights with the intercept first.
    """

    def _loss_for(self, design: Design) -> tuple[Any, int]:
        centre, _ = design.targets
        return SquaredError(centre), len(centre)

    def _loss_without_columns(self, design: Design) -> float:
        return float(design.target_moments.variance.sum()) / 2

    @atomic_partial_fit
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one epoch on these rows."""
        self._descend(self._training_rows(X, y, sample_weight, not hasattr(self, "coef_")), None)
        return self


class GradientDescentClassifier(_GradientDescent, ProbabilisticClassifier, LinearClassifier):
    """Descend on the mean cross-entropy. See `GradientDescentRegressor` for the rest."""

    def _loss_for(self, design: Design) -> tuple[Any, int]:
        return LogLoss(), self._keep_classes(design.rows)

    def _loss_without_columns(self, design: Design) -> float:
        return float(np.log(len(self.classes_)))

    @atomic_partial_fit
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one epoch on these rows. The first call must name all `classes`."""
        self._descend(self._further_rows(X, y, classes, sample_weight), None)
        return self
