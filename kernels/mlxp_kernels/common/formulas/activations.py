"""Activations, and the sums and biases that are fused with them."""

import math
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import ONE, ZERO, where
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place, read, write

IDENTITY, RELU, SIGMOID, TANH = range(4)

_TWO = np.float32(2)
_SATURATED = np.float32(46)  # e**-46 is 1e-20: smaller slopes would breed slow subnormal numbers


@helper
def activate(kind: int, z: Any) -> Any:
    """The activation of `z`. NaN stays NaN."""
    if kind == IDENTITY:
        return z
    if kind == RELU:
        return where(z < ZERO, ZERO, z)
    z = z * (_TWO if kind == TANH else ONE)
    sigmoid = ONE / (ONE + math.exp(ZERO - where(z < -_SATURATED, -_SATURATED, z)))
    return sigmoid * _TWO - ONE if kind == TANH else sigmoid


@helper
def gradient_before(place: Place, kind: int, outputs: Any, gradients: Any) -> Any:
    """The gradient before an activation, from its outputs and the gradient after it."""
    gradient = read(gradients, place.at, place.span)
    if kind == IDENTITY:
        return gradient
    y = read(outputs, place.at, place.span)
    if kind == RELU:
        return where(y > ZERO, gradient, ZERO)
    return gradient * (ONE - y) * (y if kind == SIGMOID else ONE + y)


@helper
def add_and_activate(place: Place, x: Any, addend: Any, is_bias: bool, kind: int, y: Any) -> None:
    """y = activation(x + addend). The addend is empty, one for each channel, or shaped as x."""
    z = read(x, place.at, place.span)
    if len(addend):
        z = z + read(addend, place.c if is_bias else place.at, place.span)
    write(y, place.at, place.span, activate(kind, z))


@helper
def undo_activation(place: Place, kind: int, y: Any, dy: Any, dz: Any) -> Any:
    """Store the gradient before the activation. Its sum over a channel is the bias's gradient."""
    gradient = gradient_before(place, kind, y, dy)
    if kind != IDENTITY:
        write(dz, place.at, place.span, gradient)
    return gradient, gradient


@helper
def keep_sum(channel: Any, total: float, _: float, totals: Any) -> None:
    """The ending that stores each channel's first sum."""
    totals[channel] = total
