"""What a layer is, and what it is given when it runs."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np

from mlxp._backend import Backend, to_numpy
from mlxp_kernels.common.formulas.activations import IDENTITY
from mlxp_kernels.common.scratch import Scratch
from mlxp_kernels.common.windows import Window

Shape = tuple[int, ...]
_SIZES = {"pool_size", "units"}  # first arguments that read best without their names


class Layer:
    """The base of all layers. Shapes leave out the batch.

    A subclass defines `forward` and `backward`. It may define `output_shape` and `declare_weights`.

    Attributes
    ----------
    trainable : bool
        Set it to False to freeze this layer, and those inside it.
    statistics : tuple of str
        The weights that no optimizer changes. `forward` may write their next values to
        `context.updates`.
    """

    trainable = True
    statistics: ClassVar[tuple[str, ...]] = ()
    _weights: dict[str, np.ndarray]
    _stamp: object = None

    def output_shape(self, shape: Shape) -> Shape:
        """The shape that an input of `shape` gives. Raise `ValueError` if it does not fit."""
        return shape

    def declare_weights(self, shape: Shape) -> dict[str, tuple[Shape, Any]]:
        """Each weight's shape and initialiser, by name, for an input of `shape`."""
        return {}

    def forward(self, x: Any, context: "Context") -> Any:
        """The output for a batch. It must not change `x`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward.")

    def backward(self, x: Any, y: Any, dy: Any, context: "Context") -> Any:
        """Fill `context.gradients`, and return the gradient of `x`. It must not change `dy`."""
        raise NotImplementedError(f"{type(self).__name__} must define backward to be trained.")

    def branches(self) -> Sequence[Sequence["Layer"]]:
        """The chains of layers inside this one."""
        return ()

    def walk(self) -> Iterator["Layer"]:
        """This layer and all inside it, in order."""
        yield self
        for branch in self.branches():
            for layer in branch:
                yield from layer.walk()

    @property
    def weights(self) -> Mapping[str, np.ndarray]:
        """This layer's own weights by name, read-only. It has none until it is built."""
        return MappingProxyType(vars(self).get("_weights", {}))

    def get_weights(self) -> list[np.ndarray]:
        """Copies of the weights of this layer and of those inside it, in order."""
        return [array.copy() for layer in self.walk() for array in layer.weights.values()]

    def set_weights(self, arrays: Sequence[Any]) -> None:
        """Replace what `get_weights` returns. If any array does not fit, nothing changes."""
        slots = [(layer, name) for layer in self.walk() for name in layer.weights]
        if len(arrays) != len(slots):
            advice = "" if slots else " A network has none until it is built or fitted."
            raise ValueError(
                f"{type(self).__name__} has {len(slots)} weights, not {len(arrays)}.{advice}"
            )
        replaced: dict[Layer, dict[str, np.ndarray]] = {}
        for (layer, name), array in zip(slots, arrays, strict=True):
            old = layer.weights[name]
            new = replaced.setdefault(layer, {})[name] = np.array(to_numpy(array), old.dtype)
            if new.shape != old.shape:
                raise ValueError(f"The {name} of {layer!r} has shape {old.shape}, not {new.shape}.")
            if not np.isfinite(new).all():
                raise ValueError(f"The new {name} of {layer!r} contains NaN or infinity.")
        for layer, weights in replaced.items():
            layer._keep_weights(weights)

    def _keep_weights(self, weights: dict[str, np.ndarray]) -> None:
        for array in weights.values():  # A write in place would not reach the backend's copy.
            array.flags.writeable = False
        self._weights = weights

    def _keep_progress(self, context: "Context") -> None:
        """Take from a training context whatever else a later fit must carry on from."""

    def __setattr__(self, name: str, value: Any) -> None:
        # A new stamp tells a model that its prepared copy of this layer is out of date.
        self.__dict__["_stamp"] = object()
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self.weights:
            self._keep_weights(dict(self.weights))

    def __repr__(self) -> str:
        shown: list[str] = []
        for name, parameter in inspect.signature(type(self)).parameters.items():
            value = repr(getattr(self, name, parameter.default))
            if value != repr(parameter.default):
                is_plain = parameter.default is parameter.empty or (not shown and name in _SIZES)
                value = re.sub(r"(\.0*\d{4})\d+", r"\1", value)
                shown.append(value if is_plain else f"{name}={value}")
        return f"{type(self).__name__}({', '.join(shown)})"


class Context:
    """One layer's place in a running network. A layer may keep anything in `saved`.

    Attributes
    ----------
    xp : module
        The array namespace of the backend.
    training : bool
        Whether this is a training step.
    weights, gradients, updates : dict of arrays
        The layer's weights on the backend, the arrays for their gradients, and those for the next
        values of its statistics. Write into the last two with `[...] =`.
    saved : dict
        It lasts from `forward` to `backward`, and on to later steps.
    """

    def __init__(
        self,
        layer: Layer,
        shapes: tuple[Shape, Shape],
        backend: Backend,
        engine: Any,
        training: bool,
    ) -> None:
        self.layer, (self.input_shape, self.output_shape) = layer, shapes
        self.xp, self.engine, self.training = backend.xp, engine, training
        self.weights: dict[str, Any] = {}
        self.gradients: dict[str, Any] = {}
        self.updates: dict[str, Any] = {}
        self.saved: dict[str, Any] = {}
        self.branches: list[Any] = []
        self.learns = self.needs_input_gradient = False
        self.key = 0  # of this step's random draws
        # What the layers that were fused into this one do.
        self.activation = IDENTITY
        self.pool: Window | None = None
        self.nothing = engine.zeros(0, engine.dtype)
        self._scratch = Scratch(engine.zeros)

    @property
    def rng(self) -> np.random.Generator:
        """A host generator for this layer and step. `forward` and `backward` get the same draws."""
        return np.random.default_rng(self.key)

    def buffer(self, name: str, shape: Shape, dtype: Any = None) -> Any:
        """An array that is allocated once, of the network's type by default."""
        return self._scratch.array(name, shape, dtype or self.engine.dtype)

    def output(self, x: Any) -> Any:
        """The buffer for the output of a batch."""
        return self.buffer("y", (len(x), *self.output_shape))
