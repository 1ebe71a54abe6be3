"""The decorator for CPU kernels."""

import contextlib
import zlib
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import overload

from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import Function

# Numba's cache watches only a kernel's own file, so its name carries a digest of all of them.
_SOURCES = sorted(Path(__file__).parent.parent.glob("*/*.py"))
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES if path.parent.name != "cuda"))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL.

    A kernel cannot allocate, which spares it and its inlined helpers all reference counting.
    """
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """A `kernel` that may make arrays and lists."""
    return _compile(function)


def _compile(function: Function, **options: bool) -> Function:
    function.__qualname__ += f"_{_DIGEST:08x}"
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def read_only(array: Any) -> Any:
    """A read-only view, so that writable and memory-mapped input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view


@overload(product, target="cpu", strict=False)
def _product_of_scalars(a: Any, b: Any) -> Any:
    return (lambda a, b: a * b) if isinstance(a, numba.types.Float) else None
