"""From scikit-learn's kernel parameters to a pair function, its space, and its rounding error."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp._spread import spread_about
from mlxp_kernels.common.distances import Space, space_around
from mlxp_kernels.common.pair_functions import POLYNOMIAL, PRECOMPUTED, RBF, SIGMOID, PairFunction

_SAMPLE_ROWS = 64
_LARGEST_VALUE = 1e150


class Kernel(NamedTuple):
    """A kernel on one table."""

    function: PairFunction
    space: Space
    # The rounding error of a value, in units of the type's epsilon.
    worst_error: float
    usual_error: float


def make_kernel(
    backend: Backend, X: Any, name: str, gamma: Any, degree: int, coef0: float
) -> Kernel:
    """`X` is on the backend."""
    if name == "precomputed":
        _check_matrix(X)
        sizes = _worst_and_usual(backend, abs(X.diagonal()))
        return _checked(PairFunction(PRECOMPUTED), Space(np.empty(0), 1.0), sizes)
    centre = space_around(X, backend.to_numpy).centre
    means, variance, squares = spread_about(backend, X, centre)
    sizes = _worst_and_usual(backend, squares)
    if name == "linear":  # Since Σβ = 0, moving the origin changes only the intercept.
        return _checked(PairFunction(POLYNOMIAL), Space(centre, 1.0), sizes)
    if gamma == "scale":
        variance += float((means - means[0]).var())
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
    gamma = 1 / X.shape[1] if gamma == "auto" else float(gamma)
    with np.errstate(over="ignore"):
        if name == "rbf":  # Pairs that would have more error are settled by true differences.
            errors = 1 + np.minimum(gamma * sizes[[1, 1]], 4)
            return _checked(PairFunction(RBF), Space(centre, math.sqrt(gamma)), errors)
        dots = gamma * (np.sqrt(sizes) + np.hypot.reduce(abs(centre))) ** 2 + abs(coef0)
        errors = 1 + dots if name == "sigmoid" else degree * dots**degree
    function = PairFunction(SIGMOID if name == "sigmoid" else POLYNOMIAL, int(degree), float(coef0))
    return _checked(function, Space(np.zeros(X.shape[1]), math.sqrt(gamma)), errors)


def _worst_and_usual(backend: Backend, sizes: Any) -> np.ndarray:
    sample = np.sort(backend.to_numpy(sizes[:: -(-len(sizes) // _SAMPLE_ROWS)]))
    return np.array([float(sizes.max()), sample[(len(sample) - 1) // 2]])


def _checked(function: PairFunction, space: Space, errors: np.ndarray) -> Kernel:
    if not errors[0] < _LARGEST_VALUE:
        raise ValueError("The kernel's values are too large. Scale X, or lower gamma or degree.")
    return Kernel(function, space, *errors.tolist())


def _check_matrix(K: Any) -> None:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"Precomputed matrix must be a square matrix, but is {K.shape[0]}x{K.shape[1]}."
        )
    some = slice(None, None, -(-len(K) // _SAMPLE_ROWS))
    if abs(K[some] - K[:, some].T).max() > 1e-3 * abs(K[some]).max():
        raise ValueError("The kernel matrix of the training rows must be symmetric, and is not.")
