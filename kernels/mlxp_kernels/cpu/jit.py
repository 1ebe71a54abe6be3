"""The decorators for CPU kernels, and the arrays that suit them."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import cached, named

_LINE = 64


def kernel[Function: Callable[..., Any]](function: Function, *, inlines: bool = True) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL.

    A kernel cannot allocate, which spares it and its inlined helpers all reference counting.
    """
    return _compile(function, _nrt=False, forceinline=inlines)


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` that may make arrays and lists."""
    return _compile(function)


def _compile[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    return cast(Function, cached(numba.njit, function, error_model="numpy", **options))


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A large `helper`, which is called and not copied into each caller."""
    register_jitable(forceinline=False, _nrt=False, error_model="numpy")(function)
    return function


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A `helper` that is compiled only as part of its caller. It suits one that calls routines.

    Numba optimises all that a function calls once more for that function.
    """
    return cast(Function, numba.njit(inline="always")(function))


def variant(template: Any, name: str, **names: Any) -> Any:
    """A copy of a function in which some global names have other values.

    A closure would not do for a kernel: it changes Numba's key for the cache in every process.
    """
    return named(FunctionType(template.__code__, {**template.__globals__, **names}), name)


def aligned_zeros(size: int, dtype: Any) -> Any:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(size * np.dtype(dtype).itemsize + _LINE, np.uint8)
    return memory[-memory.ctypes.data % _LINE :][: len(memory) - _LINE].view(dtype)


def read_only(array: Any) -> Any:
    """A read-only view, so that writable and memory-mapped input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view


@overload(product, target="cpu", strict=False)
def _product_of_scalars(a: Any, b: Any) -> Any:
    return (lambda a, b: a * b) if isinstance(a, numba.types.Float) else None
