"""An optimizer at work on flat arrays of a backend."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp.optim._schedules import Schedule
from mlxp_kernels.common.formulas.activations import keep_sum
from mlxp_kernels.common.formulas.optimizers import Step, keep_clipping, squares

WIDTH = 16  # the flat arrays' length is a multiple of this


class State(NamedTuple):
    """What an optimizer remembers, on the host."""

    n_steps: int
    moments: np.ndarray  # (moments, parameters)
    layout: Hashable  # which parameters those are


class Stepper:
    """It carries on from the optimizer's `state_` if that is about the same parameters."""

    def __init__(
        self,
        optimizer: Any,
        backend: Backend,
        engine: Any,
        weights: Any,
        gradients: Any,
        n_decayed: int,
        layout: Hashable,
        n_steps_to_come: int | None,
    ) -> None:
        optimizer._validate_params()
        self._optimizer = optimizer
        self._backend = backend
        self._engine = engine
        self._layout = layout
        shape, dtype = (optimizer._n_moments, len(weights)), engine.dtype
        self._moments = engine.zeros(math.prod(shape), dtype).reshape(shape)
        self.n_steps, state = 0, getattr(optimizer, "state_", None)
        if state and state.layout == layout and state.moments.shape == shape:
            self.n_steps, self._moments[...] = state.n_steps, backend.asarray(state.moments, dtype)
        self._end = None if n_steps_to_come is None else self.n_steps + n_steps_to_come
        self._arrays = weights, gradients, backend.xp.ones(1, dtype), n_decayed
        self._each_moment, self._squares = tuple(self._moments), engine.zeros(WIDTH, dtype)
        self.rate = math.nan  # of the last step

    def step(self) -> None:
        """Update the weights from the gradients."""
        optimizer, (weights, gradients, clipping, _) = self._optimizer, self._arrays
        self.rate, real = self._next_rate(), self._engine.dtype.type
        if optimizer.clip_norm is not None and len(weights):
            add, most = self._engine.sum_channels, float(optimizer.clip_norm)
            add(len(weights) // WIDTH, WIDTH, (squares, gradients), (keep_sum, self._squares))
            add(WIDTH, 1, (squares, self._squares), (keep_clipping, most, clipping))
        if len(weights):
            step = Step(*self._arrays, *map(real, optimizer._decay(self.rate)))
            formula, *rule = optimizer._rule(self._each_moment, self.rate, self.n_steps + 1, real)
            self._engine.for_each(formula, (1, 1, 1, len(weights)), step, *rule)
        self.n_steps += 1

    def _next_rate(self) -> float:
        rate = self._optimizer.learning_rate
        if callable(rate):
            rate = (
                rate(self.n_steps, self._end) if isinstance(rate, Schedule) else rate(self.n_steps)
            )
        if not 0 <= rate < math.inf:
            raise ValueError(
                f"The learning rate at step {self.n_steps} is {rate}; it must be at least 0."
            )
        return float(rate)

    def save(self) -> None:
        """Give the optimizer its `state_`."""
        moments = np.array(self._backend.to_numpy(self._moments))
        self._optimizer.state_ = State(self.n_steps, moments, self._layout)
