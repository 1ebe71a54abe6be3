"""A built network on a backend: its weights end to end, and its layers fused into stages."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp.nn._graph import Node, all_nodes, count_products, last_shape
from mlxp.nn._layer import Context, Shape
from mlxp.nn._stages import Chain, fuse
from mlxp_kernels.common.scratch import Scratch

_ALIGNMENT = 16  # values: a vector, and a cache line
# The parts of the flat arrays, in order.
_DECAYED, _OTHER_TRAINED, _STATISTICS, _FIXED = range(4)


class Runner:
    """It serves one thread at a time. What it returns is overwritten by its next call.

    Attributes
    ----------
    values, changes : flat arrays
        The weights; and in the same places their gradients, or the next values of statistics.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        input_shape: Shape,
        dtype: Any,
        backend: Backend,
        *,
        training: bool = False,
        differentiates: bool = False,
        needs_input_gradient: bool = False,
        seed: int = 0,
    ) -> None:
        self.backend, self.engine = backend, backend.kernels.Engine(dtype)
        self.input_shape, self.output_shape = input_shape, last_shape(nodes, input_shape)
        self.n_products, self._nodes = count_products(nodes), list(all_nodes(nodes))
        self.widest = max(
            math.prod(shape) for shape in [input_shape, *(n.output_shape for n in self._nodes)]
        )
        self._training, self._differentiates = training, differentiates
        self.scratch = Scratch(self.engine.zeros)  # for its batches, and their gradients
        self._lay_out()
        keys = np.random.default_rng(seed).integers(2**62, size=len(self._nodes)).tolist()
        self._keys = dict(zip((node.position for node in self._nodes), keys, strict=True))
        self._contexts: list[tuple[Context, int]] = []
        self._chain = self._plan(nodes, needs_input_gradient)

    def _lay_out(self) -> None:
        """Kernels come first, so that weight decay and the optimizer each cover one range."""
        self.places: dict[tuple[str, str], slice] = {}
        ends, end = [], 0
        for part in _DECAYED, _OTHER_TRAINED, _STATISTICS, _FIXED:
            for node in self._nodes:
                for name, array in node.layer.weights.items():
                    if _part_of(node, name, array) == part:
                        self.places[node.position, name] = slice(end, end + array.size)
                        end += -(-array.size // _ALIGNMENT) * _ALIGNMENT
            ends.append(end)
        self.n_decayed, self.n_trained, self._statistics = ends[0], ends[1], slice(ends[1], ends[2])
        host = np.zeros(end, self.engine.dtype)
        for node in self._nodes:
            for name, view in self._views(host, node).items():
                view[...] = node.layer.weights[name]
        self.values = self.engine.zeros(end, host.dtype)
        self.values[...] = self.backend.asarray(host)
        self.changes = self.engine.zeros(end * self._differentiates, host.dtype)
        if self._differentiates:
            self.changes[self._statistics] = self.values[self._statistics]

    def _views(self, flat: Any, node: Node) -> dict[str, Any]:
        return {
            name: flat[self.places[node.position, name]].reshape(array.shape)
            for name, array in node.layer.weights.items()
        }

    def _plan(self, nodes: Sequence[Node], needs_input_gradient: bool) -> Chain:
        contexts = []
        for stage in fuse(nodes):
            node, shapes = stage.node, (stage.node.input_shape, stage.output_shape)
            context = Context(node.layer, shapes, self.backend, self.engine, self._training)
            context.activation, context.pool = stage.activation, stage.pool
            context.weights = self._views(self.values, node)
            if self._differentiates:
                for name, view in self._views(self.changes, node).items():
                    (context.updates if name in node.layer.statistics else context.gradients)[
                        name
                    ] = view
            context.branches = [
                self._plan(branch, needs_input_gradient) for branch in node.branches
            ]
            context.needs_input_gradient = needs_input_gradient
            context.learns = (node.trainable and bool(context.gradients)) or any(
                branch.learns for branch in context.branches
            )
            needs_input_gradient |= context.learns
            contexts.append(context)
            self._contexts.append((context, self._keys[node.position]))
        return Chain(contexts)

    def forward(self, x: Any, step: int = 0) -> Any:
        """The outputs for a batch of the right shape and type. `step` seeds the random layers."""
        if self._training:
            for context, key in self._contexts:
                context.key = key + step
        return self._chain.forward(x)

    def backward(self, gradient: Any) -> Any:
        """Fill `changes` for the last batch, and return its gradient if that was asked for."""
        return self._chain.backward(gradient)

    def accept_statistics(self) -> None:
        """Take the next values that the last `forward` found."""
        if self._statistics.stop > self._statistics.start:
            self.values[self._statistics] = self.changes[self._statistics]

    def gradients(self) -> list[np.ndarray]:
        """On the host, in the order of `get_weights`. Weights that are not trained get zeros."""
        host = np.array(self.backend.to_numpy(self.changes))
        host[self.n_trained :] = 0
        return [view for node in self._nodes for view in self._views(host, node).values()]

    def download(self) -> bool:
        """Give the layers the current weights, unless any is not finite. Tell whether it did."""
        host = np.array(self.backend.to_numpy(self.values))
        is_finite = bool(np.isfinite(host).all())
        for node in self._nodes if is_finite else ():
            node.layer._keep_weights(self._views(host, node))
        for context, _ in self._contexts if is_finite else ():
            context.layer._keep_progress(context)
        return is_finite


def _part_of(node: Node, name: str, array: np.ndarray) -> int:
    if not node.trainable:
        return _FIXED
    if name in node.layer.statistics:
        return _STATISTICS
    return _DECAYED if array.ndim > 1 else _OTHER_TRAINED
