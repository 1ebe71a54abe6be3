"""How scikit-learn's parameters become a network, an optimizer and a rule for stopping."""

import math
import warnings
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if

from mlxp._base import atomic_fit, atomic_partial_fit
from mlxp.nn import Dense, Layer, ReLU, Sequential, Sigmoid, Tanh
from mlxp.nn._initializers import Uniform
from mlxp.nn._model import NetModel
from mlxp.nn._samples import Samples
from mlxp.nn._training import Data, Trainer
from mlxp.optim import SGD, Adam, Optimizer
from mlxp_kernels.common.formulas.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED

_ACTIVATIONS: dict[str, list[type[Layer]]] = {
    "identity": [],
    "logistic": [Sigmoid],
    "tanh": [Tanh],
    "relu": [ReLU],
}
_LINKS = {SOFTMAX: "softmax", LOGISTIC: "logistic", SQUARED: "identity", POISSON: "exp"}
_COUNT = Interval(Integral, 1, None, closed="left")
_NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]
_POSITIVE = [Interval(Real, 0, None, closed="neither")]
_FRACTION = [Interval(Real, 0, 1, closed="left")]
_LEAST_ADAPTIVE_RATE = 1e-6


class Perceptron(NetModel):
    """Dense layers with one activation."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetModel._parameter_constraints,
        "hidden_layer_sizes": ["array-like", _COUNT],
        "activation": [StrOptions(set(_ACTIVATIONS))],
        "solver": [StrOptions({"lbfgs", "sgd", "adam"})],
        "alpha": _NOT_NEGATIVE,
        "batch_size": [StrOptions({"auto"}), _COUNT],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "learning_rate_init": _POSITIVE,
        "power_t": _NOT_NEGATIVE,
        "max_iter": [_COUNT],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "nesterovs_momentum": ["boolean"],
        "validation_fraction": _FRACTION,
        "beta_1": _FRACTION,
        "beta_2": _FRACTION,
        "epsilon": _POSITIVE,
        "n_iter_no_change": [Interval(Real, 1, math.inf, closed="both")],
        "max_fun": [_COUNT],
    }
    n_jobs = None
    loss_curve_: list[float]

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until the loss, or with `early_stopping` the validation score, stops improving."""
        self._train(X, self._check_data(X, y, sample_weight), is_partial=False)
        return self

    @available_if(lambda self: self.solver != "lbfgs")
    @atomic_partial_fit
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch. A classifier's first call must list all `classes`."""
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        self._require_classes(y, classes)
        self._train(X, self._check_data(X, y, sample_weight, classes), is_partial=True)
        return self

    def _new_net(self, samples: Samples) -> tuple[Sequential, np.dtype]:
        if len(samples.shape) != 1:
            raise ValueError(
                f"Found array with dim {1 + len(samples.shape)}. Flatten it, or use mlxp.nn."
            )
        hidden = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if any(size <= 0 for size in hidden):
            raise ValueError(f"hidden_layer_sizes must be > 0, got {hidden}.")
        layers: list[Layer] = []
        for n_in, n_out in pairwise([*samples.shape, *hidden, self._default_width()]):
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / (n_in + n_out))
            layers += [kind() for kind in _ACTIVATIONS[self.activation] if layers]
            layers.append(
                Dense(n_out, kernel_initializer=Uniform(bound), bias_initializer=Uniform(bound))
            )
        self.n_layers_, self.n_outputs_, self.t_ = len(hidden) + 2, self._default_width(), 0
        self.loss_curve_, self._rate_ = [], self.learning_rate_init
        return Sequential(layers), np.dtype(
            np.float32 if np.can_cast(samples.dtype, np.float32) else np.float64
        )

    def _dense_layers(self) -> list[Layer]:
        return [layer for layer in self.net_ if layer.weights]

    def _publish(self) -> None:
        self.coefs_ = [layer.weights["kernel"] for layer in self._dense_layers()]
        self.intercepts_ = [layer.weights["bias"] for layer in self._dense_layers()]
        self._published_ = [*self.coefs_, *self.intercepts_]

    def _current_net(self) -> Sequential:
        """Users of scikit-learn set weights by assigning to `coefs_` and `intercepts_`."""
        arrays = [*vars(self).get("coefs_", []), *vars(self).get("intercepts_", [])]
        if list(map(id, arrays)) != list(map(id, vars(self).get("_published_", []))):
            self.net_.set_weights(
                [w for both in zip(self.coefs_, self.intercepts_, strict=True) for w in both]
            )
            self._publish()
        return self.net_

    def _keep_despite_interrupt(self) -> None:
        self._publish()
        super()._keep_despite_interrupt()

    def _train(self, X: Any, data: Data, is_partial: bool) -> None:
        holds_out = self.early_stopping and self.solver != "lbfgs"
        trainer, held_out = self._start_training(self._select_backend(X), data, holds_out)
        self.out_activation_, self.n_iter_ = _LINKS[self._loss_kind_], 0
        if self.solver == "lbfgs":
            self._minimise(trainer)
        else:
            self._descend(trainer, held_out, is_partial)
        self._publish()

    def _decay(self, trainer: Trainer, batch_size: int) -> float:
        """The penalty is alpha / 2 * |kernels|², over the weight of a batch."""
        return float(self.alpha / (batch_size * trainer.data.weights[trainer.data.rows].mean()))

    def _optimizer(self, decay: float) -> Optimizer:
        if self.solver == "sgd":
            return SGD(
                self._rate_, self.momentum, nesterov=self.nesterovs_momentum, weight_decay=decay
            )
        return Adam(
            self._rate_,
            beta_1=self.beta_1,
            beta_2=self.beta_2,
            epsilon=self.epsilon,
            weight_decay=decay,
        )

    def _descend(self, trainer: Trainer, held_out: Data | None, is_partial: bool) -> None:
        n_rows, runner = len(trainer.data.rows), trainer.runner
        batch_size = int(min(200 if self.batch_size == "auto" else self.batch_size, n_rows))
        schedule = self.learning_rate if self.solver == "sgd" else "constant"
        if not is_partial:
            self.__dict__.pop("optimizer_", None)
        if not is_partial or schedule == "constant":
            self._rate_ = self.learning_rate_init
        decay, kernels = self._decay(trainer, batch_size), runner.values[: runner.n_decayed]
        stepper = self._stepper(trainer, self._optimizer(decay), None)
        self.loss_curve_, best_weights = list(self.loss_curve_), None
        scores: list[float] = []
        self.validation_scores_ = scores if held_out else None
        self.best_validation_score_: float | None = None
        self.best_loss_, n_idle = None if held_out else min(self.loss_curve_, default=math.inf), 0
        best_score = -math.inf if self.best_loss_ is None else -self.best_loss_

        with self._keeping_progress(trainer, stepper):
            while True:
                penalty = decay / 2 * float((kernels * kernels).sum())
                self.loss_ = self._run_epoch(trainer, stepper, batch_size) + penalty
                self.loss_curve_.append(self.loss_)
                self.n_iter_, self.t_, score = self.n_iter_ + 1, self.t_ + n_rows, -self.loss_
                if held_out:
                    self._take_weights(trainer)
                    score = self._evaluate(runner.backend, held_out)[1]
                    scores.append(score)
                if self.verbose:
                    validation = f", validation score = {score:f}" if held_out else ""
                    print(f"Iteration {self.n_iter_}, loss = {self.loss_:.8f}{validation}")
                n_idle = n_idle + 1 if score < best_score + self.tol else 0
                if score > best_score and held_out:
                    self.best_validation_score_, best_weights = score, self.net_.get_weights()
                best_score = max(best_score, score)
                self.best_loss_ = None if held_out else -best_score

                has_stalled = n_idle > self.n_iter_no_change
                if schedule == "invscaling":
                    self._rate_ = self.learning_rate_init / (self.t_ + 1) ** self.power_t
                elif schedule == "adaptive" and has_stalled and self._rate_ > _LEAST_ADAPTIVE_RATE:
                    self._rate_, n_idle, has_stalled = self._rate_ / 5, 0, False
                self.optimizer_.learning_rate = self._rate_
                if has_stalled or is_partial:
                    break
                if self.n_iter_ == self.max_iter:
                    self._warn_unconverged(f"Maximum iterations ({self.max_iter}) reached")
                    break
        if best_weights is not None:
            self.net_.set_weights(best_weights)

    def _minimise(self, trainer: Trainer) -> None:
        runner, n_rows = trainer.runner, len(trainer.data.rows)
        backend, decay = runner.backend, self._decay(trainer, n_rows)

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            runner.values[...] = backend.asarray(weights)
            with trainer.running(self.n_jobs, n_rows):
                loss = trainer.find_gradients(n_rows)
            gradient = backend.to_numpy(runner.changes).astype(float)
            kernels = weights[: runner.n_decayed]
            gradient[: len(kernels)] += decay * kernels
            return loss + decay / 2 * float((kernels * kernels).sum()), gradient

        options = {"maxfun": self.max_fun, "maxiter": self.max_iter, "gtol": self.tol}
        start = backend.to_numpy(runner.values).astype(float)
        result = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
        runner.values[...] = backend.asarray(result.x)
        self.n_iter_ = self._n_epochs_ = result.nit
        self.loss_ = float(result.fun)
        self._refuse_divergence(math.isfinite(self.loss_), f"The loss became {self.loss_}")
        self._take_weights(trainer)
        if result.status:
            self._warn_unconverged(f"lbfgs stopped ({result.message})")

    def _warn_unconverged(self, cause: str) -> None:
        message = f"{cause} and the optimization hasn't converged yet. Raise max_iter, or scale X."
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
