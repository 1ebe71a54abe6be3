"""The only module that knows numba-cuda and CuPy. Kernels are plain functions until launched."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, types  # noqa: TID251
from numba.cuda import libdevice  # noqa: TID251
from numba.cuda.extending import overload  # noqa: TID251

from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import cached

__all__ = ["BLOCK", "WARP", "Device", "blocks_for", "cuda", "cupy_device", "uses_float64"]

# numba-cuda registers this alias, which NumPy 2.5 removed, when it first compiles.
vars(np).setdefault("row_stack", np.vstack)

WARP = 32
BLOCK = 256
SCRATCH_BYTES = 8 * BLOCK // WARP  # of dynamic shared memory: a number for each warp
_configuring = threading.Lock()


class Device(NamedTuple):
    """What the host side of a kernel needs."""

    xp: Any
    launch: Callable[..., None]  # (kernel, blocks, threads, *arguments)
    to_numpy: Callable[[Any], Any]
    free_bytes: Callable[[], int]


def cupy_device(cupy: Any) -> Device:
    """CuPy's current device. Kernels run on CuPy's current stream, in order with its own."""

    def launch(kernel: Any, n_blocks: int, n_threads: int, *arguments: Any) -> None:
        pointer = cupy.cuda.get_current_stream().ptr
        stream = cuda.external_stream(pointer) if pointer else 0
        with _configuring:  # A small grid is no fault of the user's, so do not warn of it.
            warns = cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS
            cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
            try:
                configured = _dispatcher(kernel)[n_blocks, n_threads, stream, SCRATCH_BYTES]
            finally:
                cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = warns
        configured(*arguments)

    def free_bytes() -> int:
        return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    return Device(cupy, launch, cupy.asnumpy, free_bytes)


@functools.cache
def _dispatcher(kernel: Any) -> Any:
    return cached(cuda.jit, kernel)


def uses_float64(kernel: Any) -> Any:
    """Declare float64 arithmetic whatever the arguments. The checks refuse it otherwise."""
    kernel.uses_float64 = True
    return kernel


def blocks_for(n_items: int) -> int:
    """Enough blocks for a thread an item."""
    return -(-n_items // BLOCK)


@overload(product, target="cuda", strict=False)
def _product_of_scalars(a: Any, b: Any) -> Any:
    if a == types.float32:
        return lambda a, b: libdevice.fmul_rn(a, b)
    return lambda a, b: libdevice.dmul_rn(a, b)
