"""From scikit-learn's kernel parameters to a pair function, its space, and its rounding error."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp._spread import spread_about
from mlxp_kernels.common.distances import Space, space_around
from mlxp_kernels.common.pair_functions import POLYNOMIAL, PRECOMPUTED, RBF, SIGMOID, PairFunction

_SAMPLE_ROWS = 256  # of a matrix, whose symmetry is checked
_LARGEST_VALUE = 1e150


class Kernel(NamedTuple):
    """A kernel on one table."""

    function: PairFunction
    space: Space
    roughness: float  # the rounding error of a value, in units of the type's epsilon


def make_kernel(
    backend: Backend, X: Any, name: str, gamma: Any, degree: int, coef0: float
) -> Kernel:
    """Since Σβ = 0, moving the origin changes only the intercept of a linear model."""
    if name == "precomputed":
        return Kernel(
            PairFunction(PRECOMPUTED), Space(np.empty(0), 1.0), _largest_entry(backend, X)
        )
    centre = space_around(X, backend.to_numpy).centre
    means, variance, squares = spread_about(backend, X, centre)
    largest = float(squares.max())
    if name == "linear":
        return _checked(Kernel(PairFunction(POLYNOMIAL), Space(centre, 1.0), largest))
    if gamma == "scale":
        variance += float((means - means[0]).var())
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
    gamma = 1 / X.shape[1] if gamma == "auto" else float(gamma)
    if name == "rbf":
        typical = gamma * float(squares.sum()) / len(X)
        return Kernel(PairFunction(RBF), Space(centre, math.sqrt(gamma)), 1 + min(typical, 4))
    space = Space(np.zeros(X.shape[1]), math.sqrt(gamma))
    with np.errstate(over="ignore"):
        dot = gamma * (math.sqrt(largest) + np.hypot.reduce(abs(centre))) ** 2 + abs(coef0)
        kind, roughness = (
            (SIGMOID, 1 + dot) if name == "sigmoid" else (POLYNOMIAL, degree * dot**degree)
        )
    return _checked(Kernel(PairFunction(kind, int(degree), float(coef0)), space, float(roughness)))


def _checked(kernel: Kernel) -> Kernel:
    if not kernel.roughness < _LARGEST_VALUE:
        raise ValueError(
            "The kernel's values are too large. Scale X down, or lower gamma or degree."
        )
    return kernel


def _largest_entry(backend: Backend, K: Any) -> float:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"Precomputed matrix must be a square matrix, but is {K.shape[0]}x{K.shape[1]}."
        )
    step = -(-len(K) // _SAMPLE_ROWS)
    sample = backend.to_numpy(K[::step, ::step])
    largest = max(float(abs(sample).max()), float(abs(K.diagonal()).max()))
    if abs(sample - sample.T).max() > 1e-3 * largest:
        raise ValueError("The kernel matrix of the training rows must be symmetric, and is not.")
    return largest
