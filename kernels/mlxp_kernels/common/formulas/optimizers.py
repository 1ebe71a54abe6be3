"""One step of an optimizer, on all parameters laid end to end."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import ONE, ZERO, where
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place, counting_from, read, write

_TINY = np.float32(1e-30)


class Step(NamedTuple):
    """What all optimizers share."""

    weights: Any
    gradients: Any
    clipping: Any  # one number that scales every gradient
    n_decayed: int  # the weights that decay come first
    penalty: Any  # times a weight is added to its gradient
    shrinkage: Any  # times a weight is taken from it


@helper
def _weight_and_gradient(place: Place, step: Step) -> tuple[Any, Any]:
    w, g = read(step.weights, place.at, place.span), read(step.gradients, place.at, place.span)
    decaying = where(counting_from(place.at) < step.n_decayed, w, ZERO)
    return w - decaying * step.shrinkage, g * step.clipping[0] + decaying * step.penalty


@helper
def _keep(place: Place, moments: Any, moment: Any) -> None:
    """A dead unit's moments decay into subnormal numbers, which are slow, so cut them short."""
    write(moments, place.at, place.span, where(abs(moment) < _TINY, ZERO, moment))


@helper
def sgd(
    place: Place, step: Step, velocities: Any, rate: Any, momentum: Any, nesterov: bool
) -> None:
    """v ← momentum * v + g, and w ← w - rate * v."""
    w, g = _weight_and_gradient(place, step)
    v = read(velocities, place.at, place.span) * momentum + g
    _keep(place, velocities, v)
    write(step.weights, place.at, place.span, w - (v * momentum + g if nesterov else v) * rate)


@helper
def adam(place: Place, step: Step, moments: Any, rate: Any, shares: Any, epsilon: Any) -> None:
    """w ← w - rate * m / (√v + epsilon). `shares` is 1 - beta for each moment."""
    w, g = _weight_and_gradient(place, step)
    m, v = read(moments[0], place.at, place.span), read(moments[1], place.at, place.span)
    m, v = m + (g - m) * shares[0], v + (g * g - v) * shares[1]
    _keep(place, moments[0], m)
    _keep(place, moments[1], v)
    # Once v overflows, the weight would silently stop. inf * 0 makes it NaN, which is reported.
    write(step.weights, place.at, place.span, w - m * rate / (math.sqrt(v) + epsilon) + v * ZERO)


@helper
def squares(place: Place, x: Any) -> Any:
    """The terms of a squared norm, and of a plain sum."""
    value = read(x, place.at, place.span)
    return value * value, value


@helper
def keep_clipping(_: Any, __: float, total: float, most: Any, clipping: Any) -> None:
    """The ending that turns a sum of squares into the factor that limits the norm."""
    clipping[0] = ONE if total <= most * most else most / math.sqrt(total)
