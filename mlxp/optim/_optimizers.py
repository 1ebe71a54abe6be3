"""The optimizers."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval

from mlxp._backend import owner_of, select_backend
from mlxp._blocks import home_of
from mlxp.optim._stepping import WIDTH, State, Stepper
from mlxp_kernels.common.formulas import optimizers as formulas

_FRACTION = [Interval(Real, 0, 1, closed="left")]
_POSITIVE = Interval(Real, 0, None, closed="neither")


class Optimizer(BaseEstimator):
    """The base of the optimizers. A model trains with a clone, so one can serve many models.

    Parameters
    ----------
    learning_rate : float, Schedule or callable
        A callable takes the number of steps so far.
    weight_decay : float
        In a network it applies to kernels, and not to biases or the weights of `BatchNorm`.
    clip_norm : float, optional
        Gradients whose joint Euclidean norm is larger are scaled down to this.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "learning_rate": [Interval(Real, 0, None, closed="left"), callable],
        "weight_decay": [Interval(Real, 0, None, closed="left")],
        "clip_norm": [_POSITIVE, None],
    }
    _n_moments: ClassVar[int]
    weight_decay: float
    state_: State

    def _rule(self, moments: Any, rate: float, t: int, real: Any) -> tuple[Any, ...]:
        """The formula of the t-th step, and its arguments."""
        raise NotImplementedError

    def _decay(self, rate: float) -> tuple[float, float]:
        """The `penalty` and `shrinkage` of a `Step`."""
        return self.weight_decay, 0.0

    def step(self, parameters: Any, gradients: Any) -> None:
        """Update one float array, or a list of them, in place. They may be on any backend."""
        if not isinstance(parameters, list | tuple):
            parameters, gradients = [parameters], [gradients]
        backend = select_backend(array=parameters[0])
        gradients = [backend.asarray(gradient) for gradient in gradients]
        layout = _check_arrays(parameters, gradients)
        if hasattr(self, "state_") and self.state_.layout != layout:
            raise ValueError(
                f"This optimizer has stepped arrays of shapes {self.state_.layout}, not {layout}."
            )

        dtype = np.result_type(np.float32, *(array.dtype for array in parameters))
        ends = np.cumsum([0, *(array.size for array in parameters)]).tolist()
        flat = backend.xp.zeros((2, -(-ends[-1] // WIDTH) * WIDTH), dtype)
        for i, array in enumerate(parameters):
            flat[0, ends[i] : ends[i + 1]] = backend.asarray(array).ravel()
            flat[1, ends[i] : ends[i + 1]] = gradients[i].ravel()
        stepper = Stepper(
            self, backend, backend.kernels.Engine(dtype), flat[0], flat[1], ends[-1], layout, None
        )
        stepper.step()
        if not backend.xp.isfinite(flat).all():
            raise ValueError(
                "This step gives NaN or infinity, so it was not taken. Check the gradients."
            )
        for i, array in enumerate(parameters):
            array[...] = home_of(array).asarray(flat[0, ends[i] : ends[i + 1]].reshape(array.shape))
        stepper.save()


def _check_arrays(parameters: Any, gradients: Any) -> tuple[Any, ...]:
    for array in parameters:
        is_writable = owner_of(array) or (isinstance(array, np.ndarray) and array.flags.writeable)
        if not is_writable or array.dtype.kind != "f":
            raise TypeError("An optimizer updates in place, so it needs writable arrays of floats.")
    shapes, given = (tuple(array.shape for array in arrays) for arrays in (parameters, gradients))
    if shapes != given:
        raise ValueError(f"The parameters have shapes {shapes}, but the gradients have {given}.")
    return shapes


class SGD(Optimizer):
    """v ← momentum * v + g, then w ← w - learning_rate * v. Weight decay is added to g.

    With `nesterov`, the step is along g + momentum * v. See `Optimizer` for the other parameters.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Optimizer._parameter_constraints,
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "nesterov": ["boolean"],
    }
    _n_moments = 1

    def __init__(
        self,
        learning_rate: Any = 0.01,
        momentum: float = 0.0,
        *,
        nesterov: bool = False,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
    ) -> None:
        self.learning_rate, self.momentum, self.nesterov = learning_rate, momentum, nesterov
        self.weight_decay, self.clip_norm = weight_decay, clip_norm

    def _rule(self, moments: Any, rate: float, t: int, real: Any) -> tuple[Any, ...]:
        return formulas.sgd, moments[0], real(rate), real(self.momentum), bool(self.nesterov)


class Adam(Optimizer):
    """w ← w - learning_rate * m̂ / (√v̂ + epsilon) (Kingma and Ba, 2015). Weight decay is added to g.

    m̂ and v̂ are unbiased moving averages of g and g², which keep the shares `beta_1` and `beta_2`
    at each step. See `Optimizer` for the other parameters.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Optimizer._parameter_constraints,
        "beta_1": _FRACTION,
        "beta_2": _FRACTION,
        "epsilon": [_POSITIVE],
    }
    _n_moments = 2

    def __init__(
        self,
        learning_rate: Any = 0.001,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
    ) -> None:
        self.learning_rate, self.beta_1, self.beta_2 = learning_rate, beta_1, beta_2
        self.epsilon, self.weight_decay, self.clip_norm = epsilon, weight_decay, clip_norm

    def _rule(self, moments: Any, rate: float, t: int, real: Any) -> tuple[Any, ...]:
        # The corrections of bias fold into the rate and epsilon.
        root, shares = math.sqrt(1 - self.beta_2**t), (real(1 - self.beta_1), real(1 - self.beta_2))
        return (
            formulas.adam,
            moments,
            real(rate * root / (1 - self.beta_1**t)),
            shares,
            real(self.epsilon * root),
        )


class AdamW(Adam):
    """`Adam` that decays w itself, by learning_rate * weight_decay (Loshchilov and Hutter)."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
        clip_norm: float | None = None,
    ) -> None:
        super().__init__(learning_rate, beta_1=beta_1, beta_2=beta_2, epsilon=epsilon)
        self.weight_decay, self.clip_norm = weight_decay, clip_norm

    def _decay(self, rate: float) -> tuple[float, float]:
        return 0.0, rate * self.weight_decay
