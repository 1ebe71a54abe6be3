"""Choosing a row's nearest centre from lower bounds of its squared distances."""

import math
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import ONE, ZERO, where
from mlxp_kernels.common.distances import SQUARES, Space, euclidean, slack_for
from mlxp_kernels.common.jit import helper

_UNDERFLOW, _OVERFLOW, _INFINITY = np.float32(1e-30), np.float32(1e29), np.float32(np.inf)
_FOUR, _EIGHT = np.float32(4), np.float32(8)


def slack_with(centres: Any, space: Space) -> np.float32:
    """`slack_for` these centres, or infinity if one overflows float32: then no bound counts."""
    with np.errstate(over="ignore"):
        fits = abs(centres - space.centre).max() * space.scale < 1e10
    return slack_for(SQUARES, centres.shape[1]) if fits else _INFINITY


@helper
def centre_bound(terms: Any, other_term: Any, dots: Any) -> Any:
    """From a row's and a centre's `bound_term`. It is 0 where float32 has overflowed."""
    bounds = terms + (other_term - _UNDERFLOW) - dots - dots
    return where(bounds > ZERO, bounds, ZERO)


@helper
def contest_limit(least: Any, slack: Any, squared_norm: Any) -> Any:
    """An upper bound of a row's least squared distance, from its least `centre_bound`.

    That falls short by twice the slack of the two squared norms at most. The centre's is at most
    twice the row's plus twice the squared distance.
    """
    squared_norm = where(squared_norm < _OVERFLOW, squared_norm, _INFINITY)
    most = (least + _EIGHT * slack * squared_norm + _FOUR * _UNDERFLOW) * (ONE + _EIGHT * slack)
    return where(most < _OVERFLOW, most, _INFINITY)


@helper
def settle_centre(row: Any, centres: Any, bounds: Any, most: Any) -> int:
    """The first of the nearest centres, of those whose bound is within `most`."""
    best, least = 0, math.inf
    for c in range(len(centres)):
        if not bounds[c] > most:
            found = euclidean(row, centres[c])
            if found < least:
                best, least = c, found
    return best
