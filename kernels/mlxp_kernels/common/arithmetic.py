"""Operations that mean the same on a scalar and, lane by lane, on a CPU vector.

A formula written with these and the usual operators compiles for a CUDA thread and for sixteen
CPU lanes alike. Its constants must be float32: a Python literal would promote it to float64.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from mlxp_kernels.common.jit import helper

ZERO, ONE = np.float32(0), np.float32(1)
NEGATIVE_INFINITY = np.float32(-np.inf)
TAG_BITS = 2**11 - 1
_EXPONENT_BITS = 0x7FF << 52
_NO_FRACTION = 1.5 * 2.0**52  # float64s this large are whole


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose without a branch."""
    return if_true if condition else if_false


def real(amount: Any) -> Any:
    """The float of the same width: int32 becomes float32, and float64 stays as it is."""
    return np.float32(amount) if isinstance(amount, np.int32) else amount


def difference(a: Any, b: Any) -> Any:
    """`a - b` in the type of `b`, where Numba would widen int32 to int64."""
    return type(b)(a - b)


def product(a: Any, b: Any) -> Any:
    """`a * b`, never fused with an addition, so that it rounds alike on every processor."""
    return a * b


def tagged(value: Any, index: Any) -> Any:
    """A finite float64 with `index` in its last bits, so that a maximum tells where it was."""
    return np.int64(np.float64(value).view(np.int64) & ~TAG_BITS | index).view(np.float64)


@overload(tagged, strict=False)
def _tagged_scalar(value: Any, index: Any) -> Any:
    return tagged if isinstance(value, types.Float) else None


@helper
def tag_of(value: float) -> Any:
    """The index in a `tagged` number."""
    return np.float64(value).view(np.int64) & TAG_BITS


@overload(where, strict=False)
def _where_of_scalars(condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, types.Boolean):
        return lambda condition, if_true, if_false: if_true if condition else if_false
    return None


@overload(real, strict=False)
def _real_of_scalar(amount: Any) -> Any:
    if amount == types.int32:
        return lambda amount: np.float32(amount)
    return (lambda amount: amount) if amount == types.float64 else None


@overload(difference, strict=False)
def _difference_of_scalars(a: Any, b: Any) -> Any:
    return (lambda a, b: type(b)(a - b)) if isinstance(b, types.Number) else None


@helper
def rounded_product(a: float, b: float) -> float:
    """`a * b` to the nearest whole number, up to 2**51 in size. CUDA kernels lack `np.rint`."""
    return (product(a, b) + _NO_FRACTION) - _NO_FRACTION


@helper
def power_of_two_below(x: float) -> float:
    """The largest power of two that is at most `x`. Scaling by it is exact."""
    bits = np.float64(x).view(np.int64)
    return np.int64(bits & _EXPONENT_BITS).view(np.float64)
