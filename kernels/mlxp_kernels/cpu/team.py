"""Threads that stay awake, for loops of kernels that each last only microseconds.

Waking a sleeping thread costs more than such a kernel does. So a team's helpers wait inside a
compiled loop, each watching its own cache line. A job is cut into parts, one for each member. The
caller takes any part that its owner has not begun, so a busy machine delays nothing.
"""

import contextlib
import platform
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.jit import aligned_zeros, inlined, kernel, variant

# A team is an array with a row for each member. The caller's row describes the job.
_STATE, _FUNCTION, _ARGUMENTS, _N_PARTS, _N_JOBS, _FAILED = range(6)
_IDLE, _READY, _RUNNING, _DISMISSED = range(4)
ALL_PARTS = np.intp(-1)  # Numba would compile a kernel of its own for a plain constant.
_ROW = 16  # two cache lines, which processors fetch together
_HAS_PAUSE = platform.machine().lower() in {"x86_64", "amd64"}
_PATIENCE = 30_000 if _HAS_PAUSE else 1_000_000  # spins before a nap: about half a millisecond
_NAP_SECONDS = 0.0005
_WORTH_A_PART = 3000.0  # nanoseconds

ALONE = np.zeros((1, _ROW), np.int64)


@contextlib.contextmanager
def assemble(size: int) -> Iterator[Any]:
    """A team of this thread and `size - 1` helpers, for the length of a `with` block."""
    team, dismissed = aligned_zeros(size * _ROW, np.int64).reshape(size, _ROW), threading.Event()

    def serve(member: int) -> None:
        while not dismissed.is_set():
            _serve(team, member)
            n_jobs = team[0, _N_JOBS]
            while n_jobs == team[0, _N_JOBS] and not dismissed.wait(_NAP_SECONDS):
                pass

    try:
        for member in range(1, size):
            threading.Thread(target=serve, args=[member], daemon=True).start()
        yield team
    finally:
        dismissed.set()
        team[:, _STATE] = _DISMISSED


def count_parts(team: Any, nanoseconds: float, most: int) -> int:
    """Into how many parts to cut a job that would take one core this long."""
    return max(1, min(len(team), int(nanoseconds / _WORTH_A_PART), most))


@helper
def share(part: int, n_parts: int, count: int) -> tuple[int, int]:
    """One part's range of `count` items."""
    return part * count // n_parts, (part + 1) * count // n_parts


def team_kernel(job: Any) -> Any:
    """Make `run(team, n_parts, arguments)` from the function `job(part, n_parts, arguments)`."""
    return partial(team_routine(job), int(ALL_PARTS))


def team_routine(job: Any) -> Any:
    """A `team_kernel` for other kernels to call, with `ALL_PARTS` as a first argument."""
    return kernel(variant(_run, job.__qualname__, _job=inlined(job)), inlines=False)


_job: Any = None


def _run(part: int, team: Any, n_parts: int, arguments: Any) -> None:
    """One function both leads and works, since Numba compiles a callee again for each caller."""
    if part != ALL_PARTS:
        _job(part, n_parts, arguments)
    elif _lead(team, n_parts, _post(team, arguments)):
        raise RuntimeError("A kernel failed.")  # Only bounds checking can make one.


@intrinsic
def _post(typing: Any, team: Any, arguments: Any) -> Any:
    """The addresses of a function that calls this kernel for a part, and of what that needs."""
    needed, own_types = types.Tuple([team, arguments]), [types.intp, team, types.intp, arguments]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = cgutils.alloca_once_value(builder, context.make_tuple(builder, needed, args))
        entry = ir.Function(builder.module, _entry_type(context), "run_part")
        convention = context.call_conv
        entry.linkage, inner = "internal", ir.IRBuilder(entry.append_basic_block())
        part, n_parts, address = convention.get_arguments(entry)
        team, arguments = cgutils.unpack_tuple(
            inner, inner.load(inner.inttoptr(address, packed.type))
        )
        values = [part, team, n_parts, arguments]
        builder.function.attributes.add("noinline")
        inner.ret(
            convention.call_function(inner, builder.function, types.none, own_types, values)[0].code
        )
        addresses = [builder.ptrtoint(value, address.type) for value in (entry, packed)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.intp, 2)(team, arguments), emit


@helper
def _lead(team: Any, n_parts: int, job: tuple[int, int]) -> bool:
    function, arguments = job
    if n_parts == 1:
        return _call(function, 0, 1, arguments)
    team[0, _FUNCTION], team[0, _ARGUMENTS], team[0, _N_PARTS] = function, arguments, n_parts
    team[0, _N_JOBS] += 1
    for member in range(1, n_parts):
        _swap(team[member], _IDLE, _READY)
    failed = _call(function, 0, n_parts, arguments)
    for member in range(1, n_parts):
        if _swap(team[member], _READY, _IDLE):
            failed |= _call(function, member, n_parts, arguments)
    for member in range(1, n_parts):
        while _watch(team[member]) != _IDLE:
            pass
        failed |= team[member, _FAILED] != 0
    return failed


@kernel
def _serve(team: Any, member: int) -> None:
    own, n_spins = team[member], 0
    while n_spins < _PATIENCE:
        state, n_spins = _watch(own), n_spins + 1
        if state == _DISMISSED:
            return
        if state == _READY and _swap(own, _READY, _RUNNING):
            own[_FAILED] = _call(team[0, _FUNCTION], member, team[0, _N_PARTS], team[0, _ARGUMENTS])
            _swap(own, _RUNNING, _IDLE)
            n_spins = 0


def _entry_type(context: Any) -> Any:
    return context.call_conv.get_function_type(types.none, [types.intp] * 3)


@intrinsic
def _call(typing: Any, function: Any, part: Any, n_parts: Any, arguments: Any) -> Any:
    """Run a part, and tell whether it raised."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry = builder.inttoptr(args[0], _entry_type(context).as_pointer())
        status, _ = context.call_conv.call_function(
            builder, entry, types.none, [types.intp] * 3, args[1:]
        )
        return status.is_error

    return types.boolean(*[types.intp] * 4), emit


@intrinsic
def _swap(typing: Any, row: Any, old: Any, new: Any) -> Any:
    """Atomically change a member's state if it is `old`, and tell whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        state = context.make_array(row)(context, builder, args[0]).data
        return builder.extract_value(builder.cmpxchg(state, *args[1:], "acq_rel", "acquire"), 1)

    return types.boolean(row, types.int64, types.int64), emit


@intrinsic
def _watch(typing: Any, row: Any) -> Any:
    """A member's state, read afresh after a hint that this is a waiting loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _HAS_PAUSE:
            prototype, name = ir.FunctionType(ir.VoidType(), []), "llvm.x86.sse2.pause"
            builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), [])
        return builder.load_atomic(
            context.make_array(row)(context, builder, args[0]).data, "acquire", 8
        )

    return types.int64(row), emit
