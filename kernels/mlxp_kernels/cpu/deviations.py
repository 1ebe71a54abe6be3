"""Sums of rows about their centres, in float64."""

from typing import Any

import numpy as np

from mlxp_kernels.common.lanes import filled
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.simd import LANES, lane_sum, load, store, widen
from mlxp_kernels.cpu.threads import run

_SUM_PARTS = 16  # at most: it does not depend on the threads, so neither does the rounding


def sum_deviations(X: Any, rows: Any, labels: Any, weights: Any, centres: Any) -> tuple[Any, Any]:
    """For each centre, on the host, the weighted sum of (row - centre) and then of the weights.

    Also each row's squared distance from its centre. `labels` and `weights` go with `rows`.
    """
    X, centres, squares = read_only(X), read_only(centres), np.empty(len(rows))
    work = len(rows) * (5 + X.shape[1] / 3)
    n_parts = max(1, min(_SUM_PARTS, int(work // 400_000), len(rows) // (8 * len(centres))))
    sums = np.zeros((n_parts, len(centres), X.shape[1] + 1))

    def task(part: int) -> None:
        own = slice(part * len(rows) // n_parts, (part + 1) * len(rows) // n_parts)
        _sum_deviations(X, rows[own], labels[own], weights[own], centres, sums[part], squares[own])

    run(task, range(n_parts), None, work)
    return sums.sum(axis=0), squares


@kernel
def _sum_deviations(
    X: Any, rows: Any, labels: Any, weights: Any, centres: Any, sums: Any, squares: Any
) -> None:
    depth = X.shape[1]
    whole = depth // LANES * LANES
    for i in range(len(rows)):
        row, centre, totals, weight = X[rows[i]], centres[labels[i]], sums[labels[i]], weights[i]
        square = 0.0
        if whole:
            lanes = filled(centre, 0)
            for j in range(0, whole, LANES):
                gaps = widen(load(row, j)) - load(centre, j)
                store(totals, j, load(totals, j) + gaps * weight)
                lanes += gaps * gaps
            square = lane_sum(lanes)
        for j in range(np.uint64(whole), np.uint64(depth)):
            gap = row[j] - centre[j]
            totals[j] += gap * weight
            square += gap * gap
        totals[depth] += weight
        squares[i] = square
