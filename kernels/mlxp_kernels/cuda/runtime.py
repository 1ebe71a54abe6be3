"""The only module that knows numba-cuda and CuPy. Kernels are plain functions until launched."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from cuda import core
from numba import cuda, from_dtype, typeof, types  # noqa: TID251
from numba.cuda import libdevice  # noqa: TID251
from numba.cuda.extending import overload  # noqa: TID251

from mlxp_kernels.common import lanes
from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import cached

__all__ = ["BLOCK", "WARP", "Device", "blocks_for", "cuda", "cupy_device", "uses_float64"]

# numba-cuda registers this alias, which NumPy 2.5 removed, when it first compiles.
vars(np).setdefault("row_stack", np.vstack)

WARP = 32
BLOCK = 256
SCRATCH_BYTES = 8 * 1024 // WARP  # of dynamic shared memory: a number for each warp


class Device(NamedTuple):
    """What the host side of a kernel needs."""

    xp: Any
    launch: Callable[..., None]  # (kernel, blocks, threads, *arguments)
    to_numpy: Callable[[Any], Any]
    free_bytes: Callable[[], int]


def flatten(
    values: tuple[Any, ...], address_of: Callable[[Any], int], words: list[Any], key: list[Any]
) -> None:
    """Add a kernel's parameters to `words` as Numba lays them out, and their types to `key`."""
    for value in values:
        if isinstance(value, tuple):
            key += type(value), len(value)
            flatten(value, address_of, words, key)
        elif isinstance(value, int | float | np.generic):
            key.append(type(value))
            words.append(value)
        else:
            key += value.dtype, value.ndim, _layout(value)
            words += 0, 0, value.size, value.itemsize, address_of(value)
            words += value.shape + value.strides


def type_of(value: Any) -> Any:
    """The Numba type of a kernel's argument."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([type_of(item) for item in value], type(value))
    if isinstance(value, int | float | np.generic):
        return typeof(value)
    return types.Array(from_dtype(value.dtype), value.ndim, _layout(value))


def _layout(array: Any) -> str:
    flags = array.flags
    return "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"


def cupy_device(cupy: Any) -> Device:
    """CuPy's current device. Kernels run on CuPy's current stream, in order with its own."""
    libraries: dict[tuple[Any, ...], Any] = {}
    address_of = operator.attrgetter("data.ptr")

    # numba-cuda's own launcher exports each array through DLPack twice, which takes several times
    # as long as this and fails on negative strides.
    def launch(kernel: Any, n_blocks: int, n_threads: int, *arguments: Any) -> None:
        words: list[Any] = []
        key = [kernel]
        flatten(arguments, address_of, words, key)
        if (library := libraries.get(tuple(key))) is None:
            compiled = _dispatcher(kernel).compile(tuple(map(type_of, arguments)))
            library = libraries[tuple(key)] = compiled.library
        function = library.get_cufunc().kernel  # This also makes the context current.
        stream = core.Stream.from_handle(cupy.cuda.get_current_stream().ptr)
        config = core.LaunchConfig(grid=n_blocks, block=n_threads, shmem_size=SCRATCH_BYTES)
        core.launch(stream, config, function, *words)

    def free_bytes() -> int:
        return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    return Device(cupy, launch, cupy.asnumpy, free_bytes)


@functools.cache
def _dispatcher(kernel: Any) -> Any:
    return cached(cuda.jit, kernel, lto=False)  # which is the build that the checks compile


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


def _use_scalar_form(function: Any) -> None:
    overload(function, target="cuda", strict=False)(lambda *arguments: function)


for _function in lanes.read, lanes.write, lanes.filled, lanes.counting_from:
    _use_scalar_form(_function)
