"""Operations that all threads of a block call together. Their order of addition is fixed.

Warps meet in the dynamic shared memory that every launch is given. A static array would not do:
numba-cuda fails to link one that a kernel reaches through two different helpers.
"""

from typing import Any

import numpy as np

from mlxp_kernels.common.jit import helper
from mlxp_kernels.cuda.runtime import BLOCK, WARP, cuda, steps

_ALL_LANES = 0xFFFFFFFF


@helper
def thread_index() -> Any:
    """Within the block. The mask tells the compiler that it needs no code for negative numbers."""
    return cuda.threadIdx.x & 1023


@helper
def grid_index() -> Any:
    """Within a grid of blocks of `BLOCK` threads."""
    return np.int64(np.uint32(cuda.blockIdx.x)) * BLOCK + thread_index()


@helper
def divided(dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """`divmod` of numbers that are not negative, in half the instructions."""
    quotient = np.int64(np.uint64(dividend) // np.uint64(divisor))
    return quotient, dividend - quotient * divisor


def _warp_reduction(combine: Any) -> Any:
    @helper
    def reduce(value: Any) -> Any:
        for distance in (16, 8, 4, 2, 1):
            value = combine(value, cuda.shfl_xor_sync(_ALL_LANES, value, distance))
        return value

    return reduce


def _reduction(combine: Any) -> Any:
    over_warp = _warp_reduction(combine)

    @helper
    def reduce(value: Any) -> Any:
        value = over_warp(value)
        if cuda.blockDim.x > WARP:
            of_warps = cuda.shared.array(0, type(value), 8)
            _share_last_lanes(of_warps, value)
            value = of_warps[0]
            for warp in steps(1, cuda.blockDim.x // WARP, 1):
                value = combine(value, of_warps[warp])
        return value

    return reduce


@helper
def _share_last_lanes(of_warps: Any, value: Any) -> None:
    cuda.syncthreads()  # The call before this one may still be reading.
    if thread_index() % WARP == WARP - 1:
        of_warps[thread_index() // WARP] = value
    cuda.syncthreads()


@helper
def plus(a: Any, b: Any) -> Any:
    """`a + b` in the type of `a`, where Numba would widen int32 to int64."""
    return type(a)(a + b)


@helper
def _lesser(a: Any, b: Any) -> Any:
    return a if a < b else b


@helper
def _greater(a: Any, b: Any) -> Any:
    return a if a > b else b


# Each gives its result to every thread.
block_sum = _reduction(plus)
block_min = _reduction(_lesser)
block_max = _reduction(_greater)
warp_max = _warp_reduction(_greater)


@helper
def group_sum(value: Any, n_lanes: int) -> Any:
    """The sum over each run of `n_lanes` lanes, which is a power of two."""
    for distance in (16, 8, 4, 2, 1):
        if distance < n_lanes:
            value += cuda.shfl_xor_sync(_ALL_LANES, value, distance)
    return value


@helper
def warp_scan(value: Any) -> tuple[Any, Any]:
    """The sum of `value` over this lane and those before it, and over the whole warp."""
    for distance in (1, 2, 4, 8, 16):
        earlier = cuda.shfl_up_sync(_ALL_LANES, value, distance)
        if thread_index() % WARP >= distance:
            value = plus(value, earlier)
    return value, cuda.shfl_sync(_ALL_LANES, value, WARP - 1)


@helper
def block_scan(value: Any) -> tuple[Any, Any]:
    """The sum of `value` over this thread and those before it, and over the whole block."""
    value, total = warp_scan(value)
    if cuda.blockDim.x > WARP:
        of_warps, total = cuda.shared.array(0, type(value), 8), type(value)(0)
        _share_last_lanes(of_warps, value)
        for warp in steps(0, cuda.blockDim.x // WARP, 1):
            if warp == thread_index() // WARP:
                value = plus(value, total)
            total = plus(total, of_warps[warp])
    return value, total
