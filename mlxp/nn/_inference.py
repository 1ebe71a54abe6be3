"""Run a network over samples without training it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp.nn._graph import Node, all_nodes
from mlxp.nn._normalization import Normalization
from mlxp.nn._runner import Runner
from mlxp.nn._samples import Samples

_BATCH_VALUES = 2**22  # in the widest layer
_MOST_ROWS = 4096


def _batches(runner: Runner, samples: Samples, rows: np.ndarray) -> Iterator[Any]:
    n_batches = -(-len(rows) // min(_MOST_ROWS, max(1, _BATCH_VALUES // runner.widest)))
    return (x for x, _ in samples.batches(runner, rows, -(-len(rows) // n_batches)))


def outputs_of(
    runner: Runner,
    samples: Samples,
    n_jobs: int | None,
    home: Backend,
    rows: np.ndarray | None = None,
) -> Any:
    """The outputs for `rows`, or for all samples, as an array of `home`."""
    rows = np.arange(samples.n_rows) if rows is None else rows
    if samples.n_rows == 1:  # A server's usual call, which takes less time than the loop below.
        return home.asarray(runner.forward(samples.only_sample(runner))).copy()
    outputs, done = home.xp.empty((len(rows), *runner.output_shape), runner.engine.dtype), 0
    with runner.engine.running(n_jobs, runner.n_products * len(rows)):
        for x in _batches(runner, samples, rows):
            outputs[done : done + len(x)] = home.asarray(runner.forward(x))
            done += len(x)
    return outputs


def measure_normalizations(
    nodes: Sequence[Node], samples: Samples, rows: np.ndarray, dtype: Any, backend: Backend
) -> None:
    """Give each `Normalization` that awaits data the mean and variance of its input."""
    for node in all_nodes(nodes):
        if not (isinstance(node.layer, Normalization) and node.layer.awaits_data()):
            continue
        index = next((i for i, outer in enumerate(nodes) if outer is node), None)
        if index is None:
            raise ValueError(
                f"Layer {node.position} is inside a branch, so it needs its mean and variance."
            )
        runner = Runner(nodes[:index], samples.shape, dtype, backend)
        width = len(node.layer.weights["mean"])
        origin: Any = None
        count, total, squares = 0, 0.0, 0.0
        for x in _batches(runner, samples, rows):
            values = runner.forward(x).reshape(-1, width).astype(np.float64)
            origin = values[0].copy() if origin is None else origin  # so that nothing cancels
            values -= origin
            count, total = count + len(values), total + values.sum(axis=0)
            squares = squares + (values * values).sum(axis=0)
        node.layer.set_weights(
            [origin + total / count, abs(squares / count - (total / count) ** 2)]
        )
