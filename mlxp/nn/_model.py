"""What estimators with a network share: their input, the frame of training, and prediction."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from mlxp._backend import Backend
from mlxp._base import N_JOBS, Estimator
from mlxp._blocks import home_of
from mlxp._validation import check_weights
from mlxp.nn import _graph
from mlxp.nn._containers import Sequential
from mlxp.nn._inference import measure_normalizations, outputs_of
from mlxp.nn._runner import Runner
from mlxp.nn._samples import Samples, labels_in
from mlxp.nn._training import Data, Loss, Objective, Trainer
from mlxp.optim._optimizers import Optimizer
from mlxp.optim._stepping import Stepper

_WEIGHTS, _SPLIT, _ORDER = range(3)  # what each stream of the seed is for


class NetModel(Estimator):
    """An estimator whose fitted state is a network, `net_`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "shuffle": ["boolean"],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    net_: Sequential
    optimizer_: Optimizer
    _loss_kind_: int
    _n_epochs_: int

    # What the kinds of target supply.

    def _encode_target(self, y: Any, n_rows: int, classes: Any, reset: bool) -> np.ndarray:
        """Class codes as (rows,), or anything else as (rows, outputs)."""
        raise NotImplementedError

    def _default_width(self) -> int:
        raise NotImplementedError

    def _choose_loss(self, nodes: list[_graph.Node], shape: tuple[int, ...]) -> int:
        """The kind of loss for an output of `shape`. Raise if that does not fit the targets."""
        raise NotImplementedError

    def _score_outputs(self, z: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        raise NotImplementedError

    def _require_classes(self, y: Any, classes: Any) -> None:
        """Check the arguments of `partial_fit`."""

    def _class_weights(self, targets: np.ndarray, weights: np.ndarray) -> Any:
        return 1.0

    # What the kinds of estimator supply.

    def _new_net(self, samples: Samples) -> tuple[Sequential, np.dtype]:
        """A network of its own to train, and the type to train it in."""
        raise NotImplementedError

    def _loss(self) -> Loss:
        return Loss(self._loss_kind_)

    def _current_net(self) -> Sequential:
        return self.net_

    def _check_data(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Data:
        reset = not hasattr(self, "net_")
        samples = self._check_samples(X, reset)
        targets = self._encode_target(
            labels_in(X) if y is None else y, samples.n_rows, classes, reset
        )
        weights = check_weights(sample_weight, samples.n_rows)
        weights = np.ones(samples.n_rows) if weights is None else weights
        return Data(samples, targets, weights, np.flatnonzero(weights))

    def _check_samples(self, X: Any, reset: bool) -> Samples:
        samples = Samples(self, X, reset=reset)
        if reset:
            self.input_shape_ = samples.shape
        elif samples.shape != self.input_shape_:
            raise ValueError(
                f"X has samples of shape {samples.shape}, but {type(self).__name__} was fitted on "
                f"shape {self.input_shape_}."
            )
        return samples

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed_, *stream])

    def _start_training(
        self, backend: Backend, data: Data, holds_out: bool
    ) -> tuple[Trainer, Data | None]:
        """Make `net_` the draft's own. Return its trainer, and the data held out if any is."""
        if hasattr(self, "net_"):
            self.net_ = copy.deepcopy(self._current_net())
        else:
            self._seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
            (self.net_, self._dtype_), self._n_epochs_ = self._new_net(data.samples), 0
        nodes = _graph.trace(self.net_, self.input_shape_)
        self._loss_kind_ = self._choose_loss(nodes, _graph.last_shape(nodes, self.input_shape_))
        _graph.build(nodes, self._dtype_, self._rng(_WEIGHTS))
        data, held_out = self._split(data) if holds_out else (data, None)
        measure_normalizations(nodes, data.samples, data.rows, self._dtype_, backend)
        return self._trainer(backend, nodes, data), held_out

    def _trainer(self, backend: Backend, nodes: list[_graph.Node], data: Data) -> Trainer:
        return Trainer(
            nodes, self._for_loss(data), self._loss(), self._dtype_, backend, self._seed_
        )

    def _for_loss(self, data: Data) -> Data:
        """`data` with the weights of its classes."""
        weights = data.weights * self._class_weights(data.targets, data.weights)
        rows = data.rows[weights[data.rows] > 0]
        if not len(rows):
            raise ValueError("The sample and class weights are all zero.")
        return data._replace(weights=weights, rows=rows)

    def _split(self, data: Data) -> tuple[Data, Data]:
        n_held = max(2, math.ceil(self.validation_fraction * len(data.rows)))
        if n_held >= len(data.rows):
            raise ValueError(
                f"{len(data.rows)} samples are too few to hold {n_held} out for early stopping."
            )
        strata = None
        if data.targets.ndim == 1:
            counts = np.unique(data.targets[data.rows], return_counts=True)[1]
            if counts.min() > 1 and len(counts) <= min(n_held, len(data.rows) - n_held):
                strata = data.targets[data.rows]
        seed = self._rng(_SPLIT).integers(2**31)
        kept, held = train_test_split(
            data.rows, test_size=n_held, stratify=strata, random_state=seed
        )
        return data._replace(rows=np.sort(kept)), data._replace(rows=np.sort(held))

    def _stepper(self, trainer: Trainer, optimizer: Optimizer, n_steps: int | None) -> Stepper:
        """Make `optimizer_` a clone of `optimizer` that carries on from the earlier one."""
        earlier, self.optimizer_ = getattr(self, "optimizer_", None), clone(optimizer)
        if type(earlier) is type(optimizer) and hasattr(earlier, "state_"):
            self.optimizer_.state_ = earlier.state_
        return trainer.stepper(self.optimizer_, n_steps)

    def _run_epoch(
        self,
        trainer: Trainer,
        stepper: Stepper,
        batch_size: int,
        report: Callable[[], object] = lambda: None,
    ) -> float:
        rows = trainer.data.rows
        order = self._rng(_ORDER, self._n_epochs_).permutation(rows) if self.shuffle else rows
        loss = trainer.run_epoch(stepper, order, batch_size, self.n_jobs, report)
        self._n_epochs_ += 1
        self._refuse_divergence(math.isfinite(loss), f"The loss became {loss}")
        return loss

    def _take_weights(self, trainer: Trainer) -> None:
        self._refuse_divergence(trainer.runner.download(), "The weights became NaN or infinite")

    def _refuse_divergence(self, is_finite: bool, what: str) -> None:
        if not is_finite:
            raise ValueError(
                f"{what} in epoch {self._n_epochs_}. Lower the learning rate, scale the inputs and "
                "targets, or clip the gradients."
            )

    @contextlib.contextmanager
    def _keeping_progress(self, trainer: Trainer, stepper: Stepper) -> Iterator[None]:
        """Take the trained state at the end. After Ctrl-C, take that of the last whole step."""
        try:
            yield
        except KeyboardInterrupt:
            if trainer.n_steps_taken and trainer.runner.download():
                stepper.save()
                self._keep_despite_interrupt()
            raise
        self._take_weights(trainer)
        stepper.save()

    @contextlib.contextmanager
    def _runner(self, backend: Backend) -> Iterator[Runner]:
        """Borrow a runner of `net_`. Each concurrent caller gets its own."""
        net = self._current_net()
        idle: list[Runner] = self._cache.get(backend, [layer._stamp for layer in net.walk()], list)
        try:
            runner = idle.pop()
        except IndexError:
            nodes = _graph.trace(net, self.input_shape_)
            self._choose_loss(nodes, _graph.last_shape(nodes, self.input_shape_))
            runner = Runner(nodes, self.input_shape_, self._dtype_, backend)
        yield runner
        idle.append(runner)

    def _outputs(self, X: Any) -> Any:
        """The last layer's outputs, on the device that `X` is on."""
        self._check_fitted()
        samples, home = self._check_samples(X, reset=False), home_of(X)
        with self._runner(self._select_backend(X)) as runner:
            z = outputs_of(runner, samples, self.n_jobs, home)
        if not home.xp.isfinite(z).all():
            raise ValueError(
                f"The network's outputs overflow {z.dtype}. Is X scaled as it was in `fit`?"
            )
        return z

    def _evaluate(self, backend: Backend, data: Data) -> tuple[float, float]:
        """The loss and the score of `net_` as it predicts."""
        with self._runner(backend) as runner:
            z = outputs_of(runner, data.samples, self.n_jobs, backend, data.rows)
            own = Data(
                data.samples, data.targets[data.rows], data.weights[data.rows], np.arange(len(z))
            )
            objective = Objective(runner, self._loss(), self._for_loss(own))
            objective.gradient(z, backend.asarray(own.rows))
            loss = objective.mean()
        self._refuse_divergence(math.isfinite(loss), f"The validation loss became {loss}")
        return loss, self._score_outputs(backend.to_numpy(z), own.targets, own.weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
