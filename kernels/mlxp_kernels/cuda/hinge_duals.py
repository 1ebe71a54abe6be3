"""Linear support vector machines in the dual, a warp to a problem."""

from typing import Any

import numpy as np

from mlxp_kernels.common.hinge_duals import Problems, descent
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rows import entry_of, row_extent
from mlxp_kernels.cuda.block import block_sum, thread_index
from mlxp_kernels.cuda.runtime import WARP, Device, cuda, steps


def descend_duals(device: Device, X: Any, problems: Problems, last_epoch: int, work: float) -> None:
    """As on the CPU."""
    device.launch(_descend, len(problems.coef), WARP, X, problems, last_epoch)


@helper
def _dot(X: Any, i: Any, w: Any) -> Any:
    (first, last), total = row_extent(X, i), 0.0
    for at in steps(first + thread_index(), last, WARP):
        j, value = entry_of(X, i, at)
        total += value * w[j]
    return block_sum(np.float64(total))


@helper
def _add_row(X: Any, i: Any, factor: Any, w: Any) -> None:
    first, last = row_extent(X, i)
    for at in steps(first + thread_index(), last, WARP):
        j, value = entry_of(X, i, at)
        w[j] += factor * value
    cuda.syncthreads()


@helper
def _assign(array: Any, i: Any, value: Any) -> None:
    cuda.syncthreads()
    if thread_index() == 0:
        array[i] = value
    cuda.syncthreads()


_solver = descent(_dot, _add_row, _assign)


def _descend(X: Any, problems: Problems, last_epoch: int) -> None:
    _solver(X, problems, cuda.blockIdx.x, last_epoch)
