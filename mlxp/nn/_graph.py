"""Follow a shape through a network: check each layer against its input, and make its weights."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlxp.nn._initializers import initialize
from mlxp.nn._layer import Layer, Shape

_MOST_CHANNELS = 4  # in a photograph


class Node(NamedTuple):
    """One use of a layer."""

    layer: Layer
    position: str  # "3", or "3.0.1" for layer 1 of branch 0 of layer 3
    input_shape: Shape
    output_shape: Shape
    declared: dict[str, tuple[Shape, Any]]
    trainable: bool
    branches: list[list["Node"]]


class Group(Layer):
    """A layer that only holds a chain of others."""


def trace(net: Layer, shape: Shape) -> list[Node]:
    """The chain of nodes for an input of `shape`. Groups give way to their layers."""
    _refuse_channels_first(net, shape)
    nodes = _trace(net.branches()[0], shape, "", net.trainable)
    weighted = [node.layer for node in all_nodes(nodes) if node.declared]
    if len(set(map(id, weighted))) < len(weighted):
        twice = next(layer for layer in weighted if sum(other is layer for other in weighted) > 1)
        raise ValueError(f"One {twice!r} is in the network twice. Make a new layer for each use.")
    return nodes


def _trace(layers: Sequence[Layer], shape: Shape, prefix: str, trainable: bool) -> list[Node]:
    nodes: list[Node] = []
    for index, layer in enumerate(layers):
        position, learns = f"{prefix}{index}", trainable and layer.trainable
        if isinstance(layer, Group):
            nodes += _trace(layer.branches()[0], shape, f"{position}.", learns)
        else:
            branches = [
                _trace(branch, shape, f"{position}.{i}.", learns)
                for i, branch in enumerate(layer.branches())
            ]
            with _blaming(layer, position, shape):
                ends = [last_shape(branch, shape) for branch in branches] or [shape]
                output = tuple(map(int, layer.output_shape(*ends)))
                declared = {
                    name: (tuple(map(int, np.atleast_1d(size))), initializer)
                    for name, (size, initializer) in layer.declare_weights(shape).items()
                }
                _check_weights(layer, declared)
            nodes.append(Node(layer, position, shape, output, declared, learns, branches))
        shape = last_shape(nodes, shape)
    return nodes


def last_shape(nodes: Sequence[Node], input_shape: Shape) -> Shape:
    """What a chain gives. An empty one gives its input."""
    return nodes[-1].output_shape if nodes else input_shape


def all_nodes(nodes: Sequence[Node]) -> Iterator[Node]:
    """A chain's nodes and those of their branches, in the order of `Layer.walk`."""
    for node in nodes:
        yield node
        for branch in node.branches:
            yield from all_nodes(branch)


@contextlib.contextmanager
def _blaming(layer: Layer, position: str, shape: Shape) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"Layer {position}, {layer!r}, cannot take an input of shape {shape}: {error}."
        ) from error


def _check_weights(layer: Layer, declared: dict[str, tuple[Shape, Any]]) -> None:
    held = {name: array.shape for name, array in layer.weights.items()}
    needed = {name: shape for name, (shape, _) in declared.items()}
    if held and held != needed:
        raise ValueError(f"that needs weights of shapes {needed}, and it has {held}")


def _refuse_channels_first(net: Layer, shape: Shape) -> None:
    if len(shape) == 3 and shape[0] <= _MOST_CHANNELS < min(shape[1:]):
        sizes = (
            getattr(layer, "kernel_size", getattr(layer, "pool_size", None)) for layer in net.walk()
        )
        first = next((size for size in sizes if size is not None), 1)
        if np.ravel(first)[0] != 1:  # A window one pixel high suits a strip of many channels.
            raise ValueError(
                f"Samples of shape {shape} look like channels-first images, but channels go "
                f"last: {(*shape[1:], shape[0])}. Convert them with `np.moveaxis(X, 1, -1)`."
            )


def build(nodes: Sequence[Node], dtype: Any, rng: np.random.Generator) -> None:
    """Give weights of `dtype` to every layer. Those that a layer already has keep their values."""
    for node in all_nodes(nodes):
        with _blaming(node.layer, node.position, node.input_shape):
            weights = node.layer.weights or {
                name: initialize(initializer, shape, rng)
                for name, (shape, initializer) in node.declared.items()
            }
        node.layer._keep_weights(
            {name: np.asarray(w, dtype, order="C") for name, w in weights.items()}
        )


def count_products(nodes: Sequence[Node]) -> int:
    """About how many multiplications' worth of work one sample's forward pass is."""
    total, per_value = 0, 10
    for node in all_nodes(nodes):
        kernels = sum(math.prod(shape) for shape, _ in node.declared.values() if len(shape) > 1)
        total += kernels * math.prod(node.output_shape[:-1]) + per_value * math.prod(
            node.output_shape
        )
    return total


def summarise(nodes: Sequence[Node], input_shape: Shape) -> str:
    """A table of each layer's output shape and number of weights."""
    rows = [("", "layer", "output", "weights"), ("", "input", str(input_shape), "")]
    total = 0
    trained = 0
    for node in all_nodes(nodes):
        sizes = {name: math.prod(shape) for name, (shape, _) in node.declared.items()}
        total += (count := sum(sizes.values()))
        trained += node.trainable * (count - sum(sizes[name] for name in node.layer.statistics))
        name = type(node.layer).__name__ if node.branches else repr(node.layer)
        rows.append((node.position, name, str(node.output_shape), f"{count:,}" if count else ""))
    a, b, c, d = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{row[0]:{a}}  {row[1]:{b}}  {row[2]:{c}}  {row[3]:>{d}}".rstrip() for row in rows]
    return "\n".join([*lines, f"{total:,} weights, {trained:,} of them trainable"])
