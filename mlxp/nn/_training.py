"""Gradient steps over epochs of mini-batches."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp.nn._graph import Node
from mlxp.nn._runner import Runner
from mlxp.nn._samples import Samples
from mlxp.optim._optimizers import Optimizer
from mlxp.optim._stepping import Stepper
from mlxp_kernels.common.formulas.losses import SOFTMAX, separate_losses, softmax_loss

_PASSES = 3  # forward, and two gradients
_WORTH_THREADS = 1_000_000  # products in a step


class Data(NamedTuple):
    """Checked samples and targets."""

    samples: Samples
    targets: np.ndarray  # class codes, or (samples, outputs)
    weights: np.ndarray
    rows: np.ndarray  # those that are used; all have weight


class Loss(NamedTuple):
    """One of the built-in kinds, or the user's function in its place."""

    kind: int
    function: Callable[..., Any] | None = None


class Objective:
    """A loss over some data on a runner's backend. The weights are scaled to a mean of 1."""

    def __init__(self, runner: Runner, loss: Loss, data: Data) -> None:
        self._runner, self._loss, self._n_rows = runner, loss, len(data.rows)
        backend, dtype = runner.backend, runner.engine.dtype
        weights = data.weights / data.weights.max()
        self._targets = backend.asarray(
            np.ascontiguousarray(data.targets, np.int32 if loss.kind == SOFTMAX else dtype)
        )
        self._weights = backend.asarray(weights / weights[data.rows].mean(), dtype)
        self._losses = backend.xp.zeros(len(weights))

    def gradient(self, z: Any, rows: Any) -> Any:
        """The gradient of the batch's mean loss at the outputs `z`. Each row's loss is kept."""
        dz, share = self._runner.scratch.array("dz", z.shape, z.dtype), z.dtype.type(1 / len(z))
        if self._loss.function:
            return self._apply_function(z, rows, dz, share)
        truth, kind = (self._targets.ravel(), self._weights), self._loss.kind
        arguments = z.ravel(), z.shape[1], rows, truth, share, self._losses, dz.ravel()
        formula, extra = (softmax_loss, ()) if kind == SOFTMAX else (separate_losses, (kind,))
        self._runner.engine.for_each(formula, (len(z), 1, 1, 1), *arguments, *extra)
        return dz

    def _apply_function(self, z: Any, rows: Any, dz: Any, share: Any) -> Any:
        assert self._loss.function is not None
        xp, targets, weights = self._runner.backend.xp, self._targets[rows], self._weights[rows]
        if self._loss.kind == SOFTMAX:
            targets = (targets[:, None] == xp.arange(z.shape[1])).astype(z.dtype)
        result = self._loss.function(xp, z, targets)
        shapes = (
            [getattr(part, "shape", None) for part in result] if isinstance(result, tuple) else None
        )
        if shapes != [(len(z),), z.shape]:
            raise ValueError(
                f"A loss must return each row's loss and its gradient, of shapes {(len(z),)} and "
                f"{z.shape}, but gave {shapes or type(result).__name__}."
            )
        self._losses[rows], dz[...] = result[0] * weights, result[1] * (weights * share)[:, None]
        return dz

    def mean(self) -> float:
        """The mean of the rows' latest losses."""
        with np.errstate(all="ignore"):
            return float(self._losses.sum()) / self._n_rows


class Trainer:
    """A network, its data and its optimizer, on a backend."""

    def __init__(
        self, nodes: Sequence[Node], data: Data, loss: Loss, dtype: Any, backend: Backend, seed: int
    ) -> None:
        shape = data.samples.shape
        self.runner = Runner(
            nodes, shape, dtype, backend, training=True, differentiates=True, seed=seed
        )
        self.data, self.objective = data, Objective(self.runner, loss, data)
        self.n_steps_taken = 0

    def find_gradients(self, batch_size: int) -> float:
        """Fill the runner's gradients for the last batch, and return the mean loss of all."""
        for x, rows in self.data.samples.batches(self.runner, self.data.rows, batch_size):
            self.runner.backward(self.objective.gradient(self.runner.forward(x), rows))
        return self.objective.mean()

    def stepper(self, optimizer: Optimizer, n_steps: int | None) -> Stepper:
        """What updates this network. `n_steps` is the length of the training to come, if known."""
        runner, trained = self.runner, slice(self.runner.n_trained)
        layout = tuple(
            key for key, place in runner.places.items() if place.start < runner.n_trained
        )
        arrays = runner.values[trained], runner.changes[trained]
        return Stepper(
            optimizer, runner.backend, runner.engine, *arrays, runner.n_decayed, layout, n_steps
        )

    def running(self, n_jobs: int | None, batch_size: int) -> Any:
        """The context that keeps threads awake for a pass over the data."""
        per_row = _PASSES * self.runner.n_products
        is_worth_it = per_row * min(batch_size, len(self.data.rows)) > _WORTH_THREADS
        return self.runner.engine.running(n_jobs, per_row * len(self.data.rows) * is_worth_it)

    def run_epoch(
        self,
        stepper: Stepper,
        order: np.ndarray,
        batch_size: int,
        n_jobs: int | None,
        report: Callable[[], object],
    ) -> float:
        """Take a step for each batch of `order`, and return the mean loss."""
        runner = self.runner
        with self.running(n_jobs, batch_size):
            for x, rows in self.data.samples.batches(runner, order, batch_size):
                runner.backward(self.objective.gradient(runner.forward(x, stepper.n_steps), rows))
                stepper.step()
                runner.accept_statistics()
                self.n_steps_taken += 1
                report()
        return self.objective.mean()
