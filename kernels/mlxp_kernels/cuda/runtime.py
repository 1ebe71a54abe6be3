"""The only module that knows numba-cuda and CuPy. Kernels are plain functions until launched."""

import functools
import operator
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from cuda import core
from numba import cuda, from_dtype, typeof, types  # noqa: TID251
from numba.cuda import cgutils, extending, libdevice  # noqa: TID251
from numba.cuda.core import imputils  # noqa: TID251
from numba.cuda.extending import overload  # noqa: TID251

from mlxp_kernels.common import lanes
from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import cached

__all__ = ["BLOCK", "WARP", "Device", "blocks_for", "cuda", "cupy_device", "steps", "uses_float64"]

# numba-cuda registers this alias, which NumPy 2.5 removed, when it first compiles.
vars(np).setdefault("row_stack", np.vstack)

WARP = 32
BLOCK = 256
SCRATCH_BYTES = 8 * 1024 // WARP  # of dynamic shared memory: a number for each warp
_SCALARS = {bool, int, float, *np.sctypeDict.values()}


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
        if (kind := type(value)) in _SCALARS:
            key.append(kind)
            words.append(value)
        elif isinstance(value, tuple):
            key += kind, len(value)
            flatten(value, address_of, words, key)
        else:
            shape = value.shape
            key += value.dtype, len(shape), _layout(value)
            words += 0, 0, value.size, value.itemsize, address_of(value), *shape, *value.strides


def type_of(value: Any) -> Any:
    """The Numba type of a kernel's argument."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([type_of(item) for item in value], type(value))
    if type(value) in _SCALARS:
        return typeof(value)
    return types.Array(from_dtype(value.dtype), value.ndim, _layout(value))


def _layout(array: Any) -> str:
    flags = array.flags
    return "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"


def cupy_device(cupy: Any) -> Device:
    """CuPy's current device. Kernels run on CuPy's current stream, in order with its own."""
    functions: dict[tuple[Any, ...], Any] = {}
    address_of, thread = operator.attrgetter("data.ptr"), threading.local()
    stream_at = functools.lru_cache(core.Stream.from_handle)

    # numba-cuda's own launcher exports each array through DLPack twice, which takes several times
    # as long as this and fails on negative strides.
    def launch(kernel: Any, n_blocks: int, n_threads: int, *arguments: Any) -> None:
        words: list[Any] = []
        key = [kernel]
        flatten(arguments, address_of, words, key)
        if not vars(thread):
            thread.context = cuda.current_context()
        if (function := functions.get(tuple(key))) is None:
            compiled = _dispatcher(kernel).compile(tuple(map(type_of, arguments)))
            function = functions[tuple(key)] = compiled.library.get_cufunc().kernel
        stream = stream_at(cupy.cuda.get_current_stream().ptr)
        core.launch(stream, _configuration(n_blocks, n_threads), function, *words)

    def free_bytes() -> int:
        return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    return Device(cupy, launch, cupy.asnumpy, free_bytes)


@functools.lru_cache
def _configuration(n_blocks: int, n_threads: int) -> Any:
    return core.LaunchConfig(grid=n_blocks, block=n_threads, shmem_size=SCRATCH_BYTES)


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


def steps(start: Any, stop: Any, step: Any) -> range:
    """`range` for a `start` that is not negative and a positive `step`, as a plain C loop.

    Numba's own range divides to find its length, may raise, and leaves every index to be wrapped.
    """
    assert min(start, step - 1) >= 0, "the compiler would drop this loop"  # in emulation
    return range(start, stop, step)


class _Steps(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("steps", types.int64)


@extending.register_model(_Steps)
class _StepsModel(extending.core_models.StructModel):
    def __init__(self, manager: Any, kind: _Steps) -> None:
        fields = (
            ("next", types.EphemeralPointer(types.int64)),
            ("stop", types.int64),
            ("step", types.int64),
        )
        super().__init__(manager, kind, fields)


@extending.type_callable(steps)
def _type_steps(context: Any) -> Any:
    return lambda start, stop, step: _Steps()


@extending.lower_builtin(steps, types.Integer, types.Integer, types.Integer)
def _start_steps(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    loop = context.make_helper(builder, signature.return_type)
    start, loop.stop, loop.step = (
        context.cast(builder, value, kind, types.int64)
        for value, kind in zip(arguments, signature.args, strict=True)
    )
    loop.next = cgutils.alloca_once_value(builder, start)
    return loop._getvalue()


@extending.lower_builtin("iternext", _Steps)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _take_step(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    loop = context.make_helper(builder, signature.args[0], arguments[0])
    at = builder.load(loop.next)
    builder.assume(builder.icmp_signed(">=", at, at.type(0)))
    builder.store(builder.add(at, loop.step, flags=["nsw"]), loop.next)
    result.set_valid(builder.icmp_signed("<", at, loop.stop))
    result.yield_(at)


@overload(product, target="cuda", strict=False)
def _product_of_scalars(a: Any, b: Any) -> Any:
    if a == types.float32:
        return lambda a, b: libdevice.fmul_rn(a, b)
    return lambda a, b: libdevice.dmul_rn(a, b)


def _use_scalar_form(function: Any) -> None:
    overload(function, target="cuda", strict=False)(lambda *arguments: function)


for _function in lanes.read, lanes.write, lanes.filled, lanes.counting_from:
    _use_scalar_form(_function)
