"""Which layers run as one, and how a chain of them is stepped through."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mlxp.nn._elementwise import ReLU, Sigmoid, Tanh
from mlxp.nn._graph import Node
from mlxp.nn._layer import Context, Shape
from mlxp.nn._linear import Conv2D, Dense
from mlxp.nn._normalization import BatchNorm
from mlxp.nn._pooling import MaxPool2D, overlaps
from mlxp_kernels.common.formulas.activations import IDENTITY
from mlxp_kernels.common.windows import Window

_ACTIVATIONS: dict[type, int] = {kind: kind.kind for kind in (ReLU, Sigmoid, Tanh)}


class Stage(NamedTuple):
    """A layer, and the work of those after it that it takes on."""

    node: Node
    output_shape: Shape
    activation: int = IDENTITY
    pool: Window | None = None


def fuse(nodes: Sequence[Node]) -> list[Stage]:
    """Only exact types are fused, since a subclass may do anything."""
    stages: list[Stage] = []
    for node in nodes:
        fused = _absorb(stages[-1], node) if stages else None
        stages[len(stages) - bool(fused) :] = [fused or Stage(node, node.output_shape)]
    return stages


def _absorb(stage: Stage, node: Node) -> Stage | None:
    first, layer = type(stage.node.layer), node.layer
    if type(layer) in _ACTIVATIONS and stage.activation == IDENTITY:
        if first in {BatchNorm, Conv2D, Dense} or (stage.node.branches and _is_ours(first)):
            return stage._replace(activation=_ACTIVATIONS[type(layer)])
    elif type(layer) is MaxPool2D and first is Conv2D and stage.pool is None:
        window = layer.window(node.input_shape)
        if not overlaps(window):
            return stage._replace(output_shape=node.output_shape, pool=window)
    return None


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("mlxp.")


class Chain:
    """Stages that run one after another."""

    def __init__(self, contexts: list[Context]) -> None:
        self._stages = [(context, _is_ours(type(context.layer))) for context in contexts]
        self._values: list[Any] = []
        self.learns = any(context.learns for context in contexts)

    def forward(self, x: Any) -> Any:
        """The output for a batch."""
        self._values = [x]
        for context, is_ours in self._stages:
            y = context.layer.forward(x, context)
            x = y if is_ours else _checked(y, (len(x), *context.output_shape), "forward", context)
            self._values.append(x)
        return x

    def backward(self, dy: Any) -> Any:
        """The gradient of the last batch, if anything before the chain needs it."""
        for i, (context, is_ours) in reversed(list(enumerate(self._stages))):
            if not (context.learns or context.needs_input_gradient):
                return None
            x, given = self._values[i], {} if is_ours else dict(context.gradients)
            dy = context.layer.backward(x, self._values[i + 1], dy, context)
            for name, gradient in given.items():  # A layer may assign, and not write in place.
                if context.gradients[name] is not gradient:
                    gradient[...] = _checked(context.gradients[name], gradient.shape, name, context)
                    context.gradients[name] = gradient
            if not is_ours and context.needs_input_gradient:
                dy = _checked(dy, x.shape, "backward", context)
        return dy


def _checked(array: Any, shape: Shape, source: str, context: Context) -> Any:
    """What a user's layer gave, as kernels need it."""
    if (found := getattr(array, "shape", None)) != shape:
        raise ValueError(
            f"In {context.layer!r}, {source} gave shape {found}, where {shape} is due."
        )
    return context.xp.ascontiguousarray(array, context.engine.dtype)
