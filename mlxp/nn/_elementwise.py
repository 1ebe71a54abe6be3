"""Activations, and `Flatten`."""

import math
from typing import Any, ClassVar

from mlxp.nn._layer import Context, Layer, Shape
from mlxp_kernels.common.formulas import activations
from mlxp_kernels.common.formulas.activations import IDENTITY, add_and_activate, undo_activation


def activated(x: Any, addend: Any, kind: int, context: Context) -> Any:
    """activation(x + addend), where the addend is empty or shaped as x."""
    y, terms = context.output(x), (x.ravel(), addend.ravel())
    context.engine.for_each(add_and_activate, (1, 1, 1, x.size), *terms, False, kind, y.ravel())
    return y


def gradient_before_activation(kind: int, y: Any, dy: Any, context: Context) -> Any:
    """It also fills in the gradient of the layer's bias, if it learns one."""
    dz = dy if kind == IDENTITY else context.buffer("dz", dy.shape)
    terms = undo_activation, kind, y.ravel(), dy.ravel(), dz.ravel()
    if context.learns and "bias" in context.weights:
        ending, width = (activations.keep_sum, context.gradients["bias"]), y.shape[-1]
        context.engine.sum_channels(y.size // width, width, terms, ending)
    elif kind != IDENTITY:
        context.engine.for_each(terms[0], (1, 1, 1, y.size), *terms[1:])
    return dz


class Activation(Layer):
    """A function of each value that never falls."""

    kind: ClassVar[int]

    def forward(self, x: Any, context: Context) -> Any:
        return activated(x, context.nothing, self.kind, context)

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return gradient_before_activation(self.kind, y, dy, context)


class ReLU(Activation):
    """max(x, 0)."""

    kind = activations.RELU


class Sigmoid(Activation):
    """1 / (1 + exp(-x))."""

    kind = activations.SIGMOID


class Tanh(Activation):
    """tanh(x)."""

    kind = activations.TANH


class Flatten(Layer):
    """Lay each sample out as one row, with the last axis changing fastest."""

    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape),)

    def forward(self, x: Any, context: Context) -> Any:
        return x.reshape(len(x), -1)

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return dy.reshape(x.shape)
