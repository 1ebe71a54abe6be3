"""Check a layer's gradients against central differences."""

import copy
from typing import Any

import numpy as np

from mlxp._backend import select_backend
from mlxp.nn import _graph
from mlxp.nn._containers import Sequential
from mlxp.nn._layer import Layer, Shape
from mlxp.nn._runner import Runner

_STEP = 1e-6
_N_ROWS, _N_PROBES = 3, 16


def check_gradients(
    layer: Layer, input_shape: Shape, *, tolerance: float = 1e-6, random_state: Any = 0
) -> float:
    """Compare `backward` with central differences, in float64, on the selected backend.

    It tries a sample of the entries of the input and of each weight, on a copy of `layer` in
    training.

    Parameters
    ----------
    layer : Layer
        It may be a whole network.
    input_shape : tuple of int
        Of one sample.
    tolerance : float, default=1e-6
        Of the error, which is relative where a gradient exceeds 1.

    Returns
    -------
    float
        The largest error. One beyond `tolerance` raises `AssertionError`, naming the array.
    """
    rng, backend, shape = np.random.default_rng(random_state), select_backend(), tuple(input_shape)
    nodes = _graph.trace(Sequential([copy.deepcopy(layer)]), shape)
    _graph.build(nodes, np.float64, rng)
    runner = Runner(
        nodes,
        shape,
        np.float64,
        backend,
        training=True,
        differentiates=True,
        needs_input_gradient=True,
    )
    # First weights, such as zeros and ones, can hide a mistake.
    runner.values[: runner.n_trained] += backend.asarray(rng.normal(0, 0.1, runner.n_trained))
    x = backend.asarray(rng.normal(size=(_N_ROWS, *shape)))
    dy = backend.asarray(rng.normal(size=runner.forward(x).shape))
    arrays = {"the input": (x.ravel(), runner.backward(dy).ravel().copy())}
    for (position, name), place in runner.places.items():
        if place.start < runner.n_trained:
            arrays[f"{name!r} of layer {position}"] = runner.values[place], runner.changes[place]

    def slope(values: Any, i: int) -> float:
        middle, sides = float(values[i]), []
        for step in _STEP, -_STEP:
            values[i] = middle + step
            sides.append(runner.forward(x).copy())
        values[i] = middle
        return float(((sides[0] - sides[1]) * dy).sum()) / (2 * _STEP)

    worst = 0.0
    for name, (values, gradients) in arrays.items():
        for i in rng.permutation(len(values))[:_N_PROBES].tolist():
            expected, found = slope(values, i), float(gradients[i])
            error = abs(found - expected) / max(1, abs(expected))
            if not error <= tolerance:
                raise AssertionError(
                    f"The gradient of {name} is {found:.9g} at flat index {i}, but central "
                    f"differences give {expected:.9g}."
                )
            worst = max(worst, error)
    return worst
