"""Linear support vector machines in the dual, a thread to a problem."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from mlxp_kernels.common.hinge_duals import Problems, descent
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read, write
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.simd import LANES, lane_sum, widen
from mlxp_kernels.cpu.threads import run


def descend_duals(X: Any, problems: Problems, last_epoch: int, work: float) -> None:
    """Advance each problem to `last_epoch`, or until it converges."""
    X = read_only(X) if isinstance(X, np.ndarray) else X
    run(lambda p: _descend(X, problems, p, last_epoch), range(len(problems.coef)), None, work)


def _dot(X: Any, i: Any, w: Any) -> Any: ...


def _add_row(X: Any, i: Any, factor: Any, w: Any) -> None: ...


@overload(_dot, jit_options={"forceinline": True})
def _dot_of_either(X: Any, i: Any, w: Any) -> Any:
    def dense(X: Any, i: Any, w: Any) -> Any:
        total = filled(w, 0)
        for j in range(0, len(w), LANES):
            total += widen(read(X[i], j, len(w) - j)) * read(w, j, len(w) - j)
        return lane_sum(total)

    def sparse(X: Any, i: Any, w: Any) -> Any:
        total = 0.0
        for at in range(np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])):
            total += X.values[at] * w[np.uint32(X.features[at])]
        return total

    return dense if isinstance(X, types.Array) else sparse


@overload(_add_row, jit_options={"forceinline": True})
def _add_row_of_either(X: Any, i: Any, factor: Any, w: Any) -> Any:
    def dense(X: Any, i: Any, factor: Any, w: Any) -> None:
        for j in range(0, len(w), LANES):
            span = len(w) - j
            write(w, j, span, widen(read(X[i], j, span)) * factor + read(w, j, span))

    def sparse(X: Any, i: Any, factor: Any, w: Any) -> None:
        for at in range(np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])):
            w[np.uint32(X.features[at])] += factor * X.values[at]

    return dense if isinstance(X, types.Array) else sparse


@helper
def _assign(array: Any, i: Any, value: Any) -> None:
    array[i] = value


_solver = descent(_dot, _add_row, _assign)


@kernel
def _descend(X: Any, problems: Problems, p: int, last_epoch: int) -> None:
    _solver(X, problems, p, last_epoch)
