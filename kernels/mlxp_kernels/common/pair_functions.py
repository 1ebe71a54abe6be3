"""Functions of two rows, from their dot product and squared norms in a `Space`.

The space's scale is the root of a kernel's gamma. Values are scalars or CPU vectors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import ONE, ZERO, where
from mlxp_kernels.common.distances import euclidean
from mlxp_kernels.common.formulas.activations import TANH, activate
from mlxp_kernels.common.jit import helper

# The first two depend on the distance alone. PRECOMPUTED reads X[i, j], in a space of no columns.
DISTANCE, RBF, POLYNOMIAL, SIGMOID, PRECOMPUTED = range(5)

_CANCELLATION = np.float32(1 / 64)  # a squared distance that is less of its norms has lost 6 bits
_UNDERFLOW = np.float32(1e-25)
_HARMLESS_NORMS = np.float32(8)
_VANISHING = np.float32(60)  # e**-60 is 1e-26: smaller values would breed slow subnormal numbers


class PairFunction(NamedTuple):
    """One of the kinds above. The default polynomial is the dot product."""

    kind: int
    degree: int = 1
    coef0: float = 0.0


class Expansion(NamedTuple):
    """Sums of kernel values. Row t of group g has `factors[i, t]` in sum `outputs[g, i]`."""

    rows: Any
    starts: Any  # of each group's rows, and then their end
    factors: Any
    outputs: Any


def combine(xp: Any, values: Any, terms: Expansion) -> Any:
    """The sums of an expansion, from a matrix with a column for each of its rows."""
    sums = xp.zeros((len(values), terms.outputs.max() + 1))
    for outputs, start, end in zip(terms.outputs, terms.starts, terms.starts[1:], strict=False):
        sums[:, outputs] += values[:, start:end] @ terms.factors[:, start:end].T
    return sums


@helper
def radial(square: Any) -> Any:
    """RBF, from the squared distance in the space."""
    return where(square < _VANISHING, math.exp(ZERO - square), ZERO)


@helper
def is_reliable(kind: int, square: Any, norms: Any) -> Any:
    """Whether a squared distance that was found as `norms` less twice the dot is good enough."""
    if kind == DISTANCE:
        return square > norms * _CANCELLATION + _UNDERFLOW
    return (square > norms * _CANCELLATION) | (norms < _HARMLESS_NORMS)


@helper
def settle_pair(kind: int, scale: float, a: Any, b: Any) -> float:
    """By true differences: DISTANCE, in the units of X, or else the argument of `radial`."""
    found = euclidean(a, b)
    return found if kind == DISTANCE else (found * scale) * (found * scale)


@helper
def of_dot(function: PairFunction, shifted: Any) -> Any:
    """POLYNOMIAL or SIGMOID, from the dot product plus coef0."""
    if function.kind == SIGMOID:
        return activate(TANH, shifted)
    result, exponent = shifted * ZERO + ONE, function.degree
    while exponent:
        if exponent & 1:
            result = result * shifted
        shifted, exponent = shifted * shifted, exponent >> 1
    return result
