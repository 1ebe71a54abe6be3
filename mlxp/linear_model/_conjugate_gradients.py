"""Least squares by conjugate gradients, for a table whose Gram matrix would be too large."""

from typing import Any

import numpy as np

from mlxp._sums.design import Design
from mlxp._sums.spectrum import FLOAT64
from mlxp.linear_model._convergence import warn_unconverged
from mlxp_kernels.cpu.threads import serial_blas

_EVEN = 32.0
_ALIKE = 2.0**8  # columns within about this ratio of the typical one are left as they are


def solve_iteratively(
    design: Design, error: Any, penalties: np.ndarray, tol: float, max_iter: int | None
) -> tuple[np.ndarray, int]:
    """Iterate until each target's gradient is `tol` of its first."""
    frame, w = design.frame(FLOAT64), np.zeros((design.shape[1], len(penalties)))
    scales = _coarse_scales(design)[:, None] ** 2
    tol /= _ALIKE if is_uneven(design) else 1
    with serial_blas():
        residual = -design.pull_back(error, w, 0.0, frame)[1]
        direction = residual / scales
        size = _dots(residual, direction)
        goal, most = max(tol, 1e-15) ** 2 * size, max_iter or 20 * min(design.shape) + 100
        for n_iter in range(most):
            if not (moves := size > goal).any():
                return w, n_iter
            product = design.gram_times(direction, frame) + penalties * direction
            length = moves * size / np.where(moves, _dots(direction, product), 1)
            w += length * direction
            residual -= length * product
            scaled = residual / scales
            size, earlier = _dots(residual, scaled), np.where(moves, size, np.inf)
            direction = scaled + size / earlier * direction
    warn_unconverged("Least squares", most)
    return w, most


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", a, b)


def _relative_sizes(design: Design) -> np.ndarray:
    """Each column's range over the typical one."""
    sizes = np.where(design.squares > 0, design.moments.high - design.moments.low, 0)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    return np.where(sizes > 0, sizes / typical, 1)


def is_uneven(design: Design) -> bool:
    """Whether some columns are so large that they hide the gradients of the rest."""
    return bool(_relative_sizes(design).max() > _EVEN)


def _coarse_scales(design: Design) -> np.ndarray:
    """Scaling changes which of many solutions is the shortest, so only odd columns get any."""
    ratios = _relative_sizes(design)
    return np.where((ratios > _ALIKE) | (ratios < 1 / _ALIKE), ratios, 1)
