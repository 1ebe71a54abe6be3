"""The tile that a block computes for 128 rows of A and 128 of B, with 8 × 8 sums in each thread.

The rows pass through shared memory sixteen columns at a time. A thread's rows come in runs of
four, so that it can load four at once.
"""

from functools import cache
from typing import Any

import numpy as np

from mlxp_kernels.common.distances import fold_in
from mlxp_kernels.common.jit import helper, named
from mlxp_kernels.cuda.runtime import BLOCK, cuda, steps

SIDE, OWN, THREADS_ACROSS = 128, 8, 16
DOTS = -1  # in place of a fold of differences
_DEPTH = 16
SHARED_SHAPE = (2, _DEPTH, SIDE + 4)  # The spare places spread a column's stores over the banks.


def tiles_for(count: int) -> int:
    """How many cover this many rows."""
    return -(-count // SIDE)


@helper
def _thread() -> int:
    """The mask tells the compiler that no index is negative, so it adds no code to wrap them."""
    return cuda.threadIdx.x & (BLOCK - 1)


@helper
def _place(line: int, i: int) -> int:
    return line * 4 + (i & 3) + (i & 4) * (SIDE // 8)


@helper
def own_row(i: int) -> int:
    """The row of A, within the tile, of this thread's sums [i, :]."""
    return _place(_thread() >> 4, i)


@helper
def own_column(j: int) -> int:
    """The row of B, within the tile, of this thread's sums [:, j]."""
    return _place(_thread() & 15, j)


@helper
def _load(side: Any, first: int, shared: Any) -> None:
    values, rows, start, count = side
    k, column = _thread() & 15, np.uint64(first + (_thread() & 15))
    for turn in range(OWN):
        i, value = (_thread() >> 4) + turn * THREADS_ACROSS, values.dtype.type(0)
        if i < count and first + k < values.shape[1]:
            value = values[np.uint64(rows[np.uint64(start + i)]), column]
        shared[k, i] = value


@cache
def tile_of(fold: int) -> Any:
    """Make `tile(a, b, shared, out)`, which all `BLOCK` threads call to fill their local `out`.

    A side is (values, rows, start, count): the values of `rows[start:][:count]`.
    """

    def tile(a: Any, b: Any, shared: Any, out: Any) -> None:
        # These stay in registers, however the caller indexes `out`.
        sums, own = cuda.local.array((OWN, OWN), out.dtype), cuda.local.array((2, OWN), out.dtype)
        for i in range(OWN):
            for j in range(OWN):
                sums[i, j] = 0
        for first in steps(0, a[0].shape[1], _DEPTH):
            cuda.syncthreads()
            _load(a, first, shared[0])
            _load(b, first, shared[1])
            cuda.syncthreads()
            for k in range(min(_DEPTH, a[0].shape[1] - first)):
                for j in range(OWN):
                    own[0, j] = shared[0, k & 15, own_row(j)]
                    own[1, j] = shared[1, k & 15, own_column(j)]
                for i in range(OWN):
                    for j in range(OWN):
                        if fold == DOTS:
                            sums[i, j] += own[0, i] * own[1, j]
                        else:
                            sums[i, j] = fold_in(fold, sums[i, j], own[0, i] - own[1, j])
        for i in range(OWN):
            for j in range(OWN):
                out[i, j] = sums[i, j]

    return helper(named(tile, str(fold + 1)))
