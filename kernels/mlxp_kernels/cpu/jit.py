"""The decorator for CPU kernels."""

from typing import Any, cast

import numba
from numba.extending import overload

from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import Function, cached


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL.

    A kernel cannot allocate, which spares it and its inlined helpers all reference counting.
    """
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """A `kernel` that may make arrays and lists."""
    return _compile(function)


def _compile(function: Function, **options: bool) -> Function:
    return cast(Function, cached(numba.njit, function, nogil=True, error_model="numpy", **options))


def read_only(array: Any) -> Any:
    """A read-only view, so that writable and memory-mapped input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view


@overload(product, target="cpu", strict=False)
def _product_of_scalars(a: Any, b: Any) -> Any:
    return (lambda a, b: a * b) if isinstance(a, numba.types.Float) else None
