"""The estimators that train any network."""

import copy
import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from mlxp._base import atomic_fit, atomic_partial_fit
from mlxp.nn import _graph
from mlxp.nn._containers import Sequential, check_dtype
from mlxp.nn._elementwise import Flatten, ReLU
from mlxp.nn._layer import Layer
from mlxp.nn._linear import Dense
from mlxp.nn._model import NetModel
from mlxp.nn._samples import Samples
from mlxp.nn._targets import NetClassification, NetRegression
from mlxp.nn._training import Data, Loss
from mlxp.optim import Adam, Optimizer


class _NetEstimator(NetModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetModel._parameter_constraints,
        "net": [Layer, list, None],
        "optimizer": [Optimizer, None],
        "epochs": [Interval(Integral, 0, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "patience": [Interval(Integral, 1, None, closed="left")],
        "callback": [callable, None],
        "dtype": "no_validation",
    }
    history_: dict[str, list[float]]

    @atomic_fit
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, validation_data: Any = None
    ) -> Self:
        """Train a copy of `net` for `epochs`.

        Parameters
        ----------
        X : array, sparse matrix or dataset
            A dataset has a length, and gives a sample for an index. It, or a memory-mapped array,
            is read a few batches at a time.
        y : array, optional
            It may be left out if the dataset gives (sample, target) pairs.
        sample_weight : array, optional
            Multiplies each sample's loss. Only the ratios of the weights matter.
        validation_data : (X, y), (X, y, sample_weight) or a dataset of pairs, optional
            Scored after each epoch.
        """
        self._train(X, self._check_data(X, y, sample_weight), validation_data, is_partial=False)
        return self

    @atomic_partial_fit
    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, classes: Any = None
    ) -> Self:
        """Train for one more epoch. A classifier's first call must list all `classes`."""
        self._require_classes(y, classes)
        self._train(X, self._check_data(X, y, sample_weight, classes), None, is_partial=True)
        return self

    def loss_and_gradients(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> tuple[float, list[np.ndarray]]:
        """The mean loss of one training batch, and its gradients in the order of `get_weights`.

        Nothing is changed, and weight decay is left out.
        """
        self._check_fitted()
        data = self._check_data(X, y, sample_weight)
        nodes = _graph.trace(self.net_, self.input_shape_)
        self._choose_loss(nodes, _graph.last_shape(nodes, self.input_shape_))
        trainer = self._trainer(self._select_backend(X), nodes, data)
        with trainer.running(self.n_jobs, len(data.rows)):
            return trainer.find_gradients(len(data.rows)), trainer.runner.gradients()

    def summary(self) -> str:
        """A table of each layer's output shape and number of weights."""
        self._check_fitted()
        return self.net_.summary(self.input_shape_)

    def _new_net(self, samples: Samples) -> tuple[Sequential, np.dtype]:
        net = copy.deepcopy(
            [Flatten(), Dense(100), ReLU(), Dense()] if self.net is None else self.net
        )
        net = net if isinstance(net, Sequential) else Sequential(net)
        last = [layer for layer in net.walk() if isinstance(layer, Dense)][-1:]
        if last and last[0].units is None:
            last[0].units = self._default_width()
        return net, check_dtype(self.dtype)

    def _loss(self) -> Loss:
        return Loss(self._loss_kind_, self.loss if callable(self.loss) else None)

    def _train(self, X: Any, data: Data, validation_data: Any, is_partial: bool) -> None:
        backend, stops_early = self._select_backend(X), self.early_stopping and not is_partial
        trainer, held_out = self._start_training(
            backend, data, stops_early and validation_data is None
        )
        if validation_data is not None:
            parts = (
                validation_data
                if isinstance(validation_data, tuple | list)
                else (validation_data, None)
            )
            if len(parts) not in (2, 3):
                raise ValueError("validation_data must be (X, y) or (X, y, sample_weight).")
            held_out = self._check_data(*parts)
        n_epochs = 1 if is_partial else self.epochs
        n_batches = -(-len(trainer.data.rows) // self.batch_size)
        stepper = self._stepper(
            trainer, self.optimizer or Adam(), None if is_partial else n_epochs * n_batches
        )
        self.history_ = {
            name: list(values) for name, values in getattr(self, "history_", {"loss": []}).items()
        }
        self.__dict__.pop("best_epoch_", None)
        best_loss, best_weights, n_idle = math.inf, None, 0

        with self._keeping_progress(trainer, stepper):
            for _ in range(n_epochs):
                with self._progress_bar(n_batches) as bar:
                    record = {
                        "loss": self._run_epoch(trainer, stepper, int(self.batch_size), bar.update)
                    }
                    if held_out or self.callback:
                        self._take_weights(trainer)
                    if held_out:
                        record["val_loss"], record["val_score"] = self._evaluate(backend, held_out)
                    bar.set_postfix({name: f"{value:.4f}" for name, value in record.items()})
                self._remember({**record, "learning_rate": stepper.rate})
                if stops_early:
                    n_idle = 0 if record["val_loss"] < best_loss - self.tol else n_idle + 1
                    if record["val_loss"] < best_loss:
                        best_loss, best_weights = record["val_loss"], self.net_.get_weights()
                        self.best_epoch_ = self._n_epochs_
                if self.callback:  # It may save a checkpoint.
                    stepper.save()
                if self._callback_stops(record) or n_idle >= self.patience:
                    break
        if best_weights is not None:
            self.net_.set_weights(best_weights)

    def _progress_bar(self, n_batches: int) -> Any:
        return tqdm(
            total=n_batches,
            desc=f"epoch {self._n_epochs_ + 1}",
            unit="batch",
            disable=not self.verbose,
        )

    def _remember(self, record: dict[str, float]) -> None:
        """Every list has an entry for every epoch."""
        n_earlier = len(self.history_["loss"])
        for name in {**self.history_, **record}:
            self.history_.setdefault(name, [math.nan] * n_earlier).append(
                record.get(name, math.nan)
            )

    def _callback_stops(self, record: dict[str, float]) -> bool:
        if self.callback is None:
            return False
        stamps = [layer._stamp for layer in self.net_.walk()]
        stops = self.callback(self, {"epoch": self._n_epochs_, **record})
        if stamps != [layer._stamp for layer in self.net_.walk()]:
            raise ValueError(
                "A callback must not change `net_`. Do that between calls of `partial_fit`."
            )
        return stops is True or stops is np.True_


class NetClassifier(_NetEstimator, NetClassification):
    """Train a network to classify, with a softmax or sigmoid added to its outputs.

    Parameters
    ----------
    net : Sequential or list of layers, optional
        Weights that it has are the starting point. Its last layer has an output for each class, or
        one for two classes. By default, `Flatten(), Dense(100), ReLU(), Dense()`.
    optimizer : Optimizer, default=Adam()
        It also sets the schedule, weight decay and gradient clipping.
    epochs : int, default=10
        With 0, `fit` only builds `net_`.
    batch_size : int, default=32
    loss : "cross_entropy" or callable, default="cross_entropy"
        `loss(xp, outputs, targets)` returns each row's loss and its gradient. The targets are
        shaped as the outputs, with a 1 for the true class.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.
    shuffle : bool, default=True
        Whether each epoch takes the samples in a new order.
    early_stopping : bool, default=False
        Whether to stop once the validation loss has not fallen by `tol` for `patience` epochs, and
        to restore the weights that had the lowest.
    validation_fraction : float, default=0.1
        The share that early stopping holds out if `fit` gets no `validation_data`.
    patience : int, default=5
    tol : float, default=1e-4
    callback : callable, optional
        `callback(model, record)` follows each epoch, with its number and figures in a dict. It may
        predict with the model, save it, or change `model.optimizer_`. It returns True to stop.
    warm_start : bool, default=False
        Whether `fit` carries on from the last one.
    dtype : float32 or float64, default="float32"
        What the network computes in, whatever the type of `X`.
    verbose : int, default=0
        Whether to show a progress bar for each epoch.
    n_jobs : int, optional
        The number of CPU threads. By default, all that the process may use.
    random_state : int or RandomState, optional
        Seeds the first weights, the order of the samples and the random layers.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    net_, optimizer_
        The trained copies.
    history_ : dict of lists
        Each epoch's "loss" and last "learning_rate"; with validation data, its "val_loss" and
        "val_score" (accuracy or R²).
    best_epoch_ : int
        With `early_stopping`, the epoch whose weights were kept, counted from 1.
    classes_, input_shape_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_NetEstimator._parameter_constraints,
        "loss": [StrOptions({"cross_entropy"}), callable],
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        net: Sequential | list[Layer] | None = None,
        *,
        optimizer: Optimizer | None = None,
        epochs: int = 10,
        batch_size: int = 32,
        loss: str | Callable[..., Any] = "cross_entropy",
        class_weight: Any = None,
        shuffle: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        patience: int = 5,
        tol: float = 1e-4,
        callback: Callable[..., Any] | None = None,
        warm_start: bool = False,
        dtype: Any = "float32",
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def decision_function(self, X: Any) -> Any:
        """The outputs before the softmax or sigmoid. With two classes, the second's log-odds."""
        z = self._outputs(X)
        if self._is_multilabel_ or len(self.classes_) > 2:
            return z
        return z[:, 0] if z.shape[1] == 1 else z[:, 1] - z[:, 0]


class NetRegressor(_NetEstimator, NetRegression):
    """Train a network to predict numbers.

    The parameters and attributes are those of `NetClassifier`, less the ones about classes. `loss`
    is "squared_error" (half of it, summed over the outputs), "poisson" or a callable.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_NetEstimator._parameter_constraints,
        "loss": [StrOptions({"squared_error", "poisson"}), callable],
    }

    def __init__(
        self,
        net: Sequential | list[Layer] | None = None,
        *,
        optimizer: Optimizer | None = None,
        epochs: int = 10,
        batch_size: int = 32,
        loss: str | Callable[..., Any] = "squared_error",
        shuffle: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        patience: int = 5,
        tol: float = 1e-4,
        callback: Callable[..., Any] | None = None,
        warm_start: bool = False,
        dtype: Any = "float32",
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())
