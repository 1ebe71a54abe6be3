"""Layers made of layers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from mlxp._backend import select_backend, to_numpy
from mlxp._blocks import home_of
from mlxp.nn import _graph
from mlxp.nn._elementwise import activated, gradient_before_activation
from mlxp.nn._inference import outputs_of
from mlxp.nn._layer import Context, Layer, Shape
from mlxp.nn._runner import Runner
from mlxp.nn._samples import Samples
from mlxp_kernels.common.formulas.activations import IDENTITY, add_and_activate


def _as_layers(layers: Layer | Iterable[Layer]) -> list[Layer]:
    layers = [layers] if isinstance(layers, Layer) else list(layers)
    for layer in layers:
        if not isinstance(layer, Layer):
            advice = f" Call it: {layer.__name__}()." if isinstance(layer, type) else ""
            raise TypeError(f"{layer!r} is not an mlxp.nn layer.{advice}")
    return layers


class Sequential(_graph.Group):
    """Layers that run one after another.

    It indexes as a list does. A slice shares its layers, so `net[:3](X)` is the third one's output.
    """

    _dtype = np.dtype(np.float32)  # for a network without weights

    def __init__(self, layers: Iterable[Layer]) -> None:
        self.layers = _as_layers(layers)

    def branches(self) -> Sequence[Sequence[Layer]]:
        return [self.layers]

    def build(
        self, input_shape: Shape, *, dtype: Any = np.float32, random_state: Any = None
    ) -> Self:
        """Make the weights that are missing, for samples of this shape. `fit` does so by itself."""
        nodes = _graph.trace(self, tuple(input_shape))
        self._dtype = check_dtype(dtype)
        _graph.build(nodes, self._dtype, np.random.default_rng(random_state))
        return self

    def summary(self, input_shape: Shape) -> str:
        """A table of each layer's output shape and number of weights."""
        return _graph.summarise(_graph.trace(self, tuple(input_shape)), tuple(input_shape))

    def __call__(self, X: Any) -> Any:
        """The outputs in prediction, on the selected backend."""
        samples, runner = self._start(X)
        return outputs_of(runner, samples, None, home_of(X))

    def gradients(self, X: Any, output_gradient: Any) -> tuple[Any, list[np.ndarray]]:
        """The gradients of `sum(self(X) * output_gradient)`: of `X`, and of each weight."""
        samples, runner = self._start(X, differentiates=True, needs_input_gradient=True)
        x = samples.whole_batch(runner)
        y, dy = runner.forward(x), np.ascontiguousarray(to_numpy(output_gradient), x.dtype)
        if dy.shape != y.shape:
            raise ValueError(f"The output has shape {y.shape}, but its gradient has {dy.shape}.")
        dx = runner.backward(runner.backend.asarray(dy))
        return home_of(X).asarray(dx.copy()), runner.gradients()

    def _start(self, X: Any, **options: Any) -> tuple[Samples, Runner]:
        samples = Samples(None, X)
        nodes = _graph.trace(self, samples.shape)
        if any(node.declared and not node.layer.weights for node in _graph.all_nodes(nodes)):
            raise ValueError(
                "This network has no weights yet. Call its `build`, or use a fitted model's `net_`."
            )
        dtypes = [array.dtype for layer in self.walk() for array in layer.weights.values()]
        dtype = np.result_type(*dtypes or [self._dtype])
        return samples, Runner(nodes, samples.shape, dtype, select_backend(array=X), **options)

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.layers)

    def __getitem__(self, index: Any) -> Any:
        return Sequential(self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __repr__(self) -> str:
        return f"Sequential({self.layers})"


class Residual(Layer):
    """layers(x) + shortcut(x) (He et al., 2016).

    Parameters
    ----------
    layers : layer or list of layers
    shortcut : layer or list of layers, optional
        Needed where `layers` changes the shape. By default, x itself.
    """

    def __init__(
        self, layers: Layer | Iterable[Layer], shortcut: Layer | Iterable[Layer] | None = None
    ) -> None:
        self.layers, self.shortcut = _as_layers(layers), _as_layers(shortcut or [])

    def branches(self) -> Sequence[Sequence[Layer]]:
        return [self.layers, self.shortcut]

    def output_shape(self, shape: Shape, *others: Shape) -> Shape:
        if others != (shape,):
            raise ValueError(
                f"its layers give {shape} and its shortcut {others[0]}; pass a `shortcut` that "
                "matches, such as a 1 × 1 Conv2D"
            )
        return shape

    def forward(self, x: Any, context: Context) -> Any:
        main, shortcut = (branch.forward(x) for branch in context.branches)
        return activated(main, shortcut, context.activation, context)

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        dz, dx = gradient_before_activation(context.activation, y, dy, context), None
        main, shortcut = (branch.backward(dz) for branch in context.branches)
        if context.needs_input_gradient:
            dx, terms = context.buffer("dx", x.shape), (main.ravel(), shortcut.ravel())
            context.engine.for_each(
                add_and_activate, (1, 1, 1, x.size), *terms, False, IDENTITY, dx.ravel()
            )
        return dx

    def __repr__(self) -> str:
        return f"Residual({self.layers}" + (
            f", shortcut={self.shortcut})" if self.shortcut else ")"
        )


def check_dtype(dtype: Any) -> np.dtype:
    """The type that a network computes in."""
    if dtype is None or np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}.")
    return np.dtype(dtype)
