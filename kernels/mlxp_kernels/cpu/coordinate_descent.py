"""The elastic net on a Gram matrix. It is small and sequential, so every backend runs it here.

With G = XᵀX, the correlations c = Xᵀ(y - Xw) and the squares r = ‖y - Xw‖², it minimises
r / 2 + l1 ‖w‖₁ + l2 ‖w‖² / 2 (Friedman, Hastie and Tibshirani, 2010).
"""

from typing import Any

import numpy as np

from mlxp_kernels.cpu.jit import kernel


@kernel
def duality_gap(w: Any, c: Any, r: float, l1: float, l2: float, positive: bool) -> float:
    """The lesser of two bounds on how far the objective is above its least."""
    c_w = w_1 = w_2 = steepest = excess = 0.0
    for j in range(len(w)):
        c_w, w_1, w_2 = c_w + c[j] * w[j], w_1 + abs(w[j]), w_2 + w[j] * w[j]
        slope = c[j] - l2 * w[j]
        steepest = max(steepest, slope if positive else abs(slope))
        excess += max((c[j] if positive else abs(c[j])) - l1, 0.0) ** 2
    # The residual, shrunk until it is feasible for the lasso that has the l2 term as extra rows.
    shrink = l1 / steepest if steepest > l1 else 1.0
    gap = (r + l2 * w_2) * (1 - shrink) ** 2 / 2 + l1 * w_1 - shrink * (c_w - l2 * w_2)
    if l2 > 0:  # The residual as it is.
        gap = min(gap, l1 * w_1 + l2 * w_2 / 2 + excess / (2 * l2) - c_w)
    return gap


@kernel
def sweep(
    G: Any, w: Any, c: Any, r: float, penalty: Any, tol: float, most: int
) -> tuple[float, float, int]:
    """Update `w` and `c` until the gap is at most `tol`. Return `r`, the gap and the sweeps."""
    l1, l2, positive = penalty
    for n_sweeps in range(1, most + 1):
        for j in range(len(w)):
            target, row = c[j] + G[j, j] * w[j], G[j]
            size = max((target if positive else abs(target)) - l1, 0.0)
            step = (np.copysign(size / (G[j, j] + l2), target) if size and G[j, j] else 0.0) - w[j]
            if step:
                r += step * (step * G[j, j] - 2 * c[j])
                w[j] += step
                for k in range(np.uint64(len(w))):
                    c[k] -= step * row[k]
        gap = duality_gap(w, c, r, l1, l2, positive)
        if gap <= tol:
            return r, gap, n_sweeps
    return r, gap, most
