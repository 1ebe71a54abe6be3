"""Sums down the columns of a block of rows, in float64 and on the caller's thread."""

from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read
from mlxp_kernels.common.moments import GAPS, HIGH, LOW, N_SUMS, SQUARES, WEIGHT, with_value
from mlxp_kernels.common.rows import SparseRows
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.simd import LANES, any_lane, load, store, widen

_TILE = 12  # rows that share a load of the sums; more would outnumber the prefetcher's streams


def sum_columns(X: Any, order: Any, starts: Any, weights: Any, centres: Any) -> Any:
    """The sums of `common.moments`, (sums, groups, columns), on the host.

    Group g is the rows `order[starts[g] : starts[g + 1]]`. Rows of weight 0 take no part.
    """
    sums = _no_sums(len(centres), X.shape[1] + LANES)
    _sum_columns(read_only(X), order, starts, weights, centres, sums)
    return sums[..., : X.shape[1]]


def sum_stored(X: SparseRows, weights: Any, centres: Any) -> tuple[Any, Any]:
    """`sum_columns` of one group's stored values, and the weight of each column's other rows."""
    sums, stored = _no_sums(1, X.shape[1])[:, 0].T.copy(), np.zeros(X.shape[1])
    total = _sum_stored(X, weights, centres[0], sums, stored)
    return sums.T[:, None], total - stored


def _no_sums(n_groups: int, n_columns: int) -> Any:
    sums = np.zeros((N_SUMS, n_groups, n_columns))
    sums[LOW], sums[HIGH] = np.inf, -np.inf
    return sums


@kernel
def _sum_columns(X: Any, order: Any, starts: Any, weights: Any, centres: Any, sums: Any) -> None:
    n_columns, pitch = X.shape[1], sums.shape[1] * sums.shape[2]
    for group in range(len(centres)):
        for first in range(starts[group], starts[group + 1], _TILE):
            rows = order[first : min(first + _TILE, starts[group + 1])]
            for j in range(0, n_columns, LANES):
                at, span = group * sums.shape[2] + j, n_columns - j
                centre = read(centres[group], j, span)
                tile = _sums_without_nan(X, rows, j, span, centre, weights, sums)
                if any_lane(tile[GAPS] != tile[GAPS]):
                    tile = _sums_with_nan(X, rows, j, span, centre, weights, sums)
                _add_tile(sums, at, pitch, tile)


@helper
def _sums_without_nan(
    X: Any, rows: Any, j: int, span: int, centre: Any, weights: Any, like: Any
) -> Any:
    """`with_value` in half the instructions, and few enough registers."""
    total, gaps, squares = 0.0, filled(like, 0), filled(like, 0)
    low, high = filled(X, np.inf), filled(X, -np.inf)
    for i in rows:
        weight = weights[np.uint64(i)]
        if weight > 0:
            x = read(X, i * X.shape[1] + j, span)
            gap = widen(x) - centre
            total, gaps, squares = total + weight, gaps + gap * weight, squares + gap * weight * gap
            low, high = where(x < low, x, low), where(x > high, x, high)
    return filled(like, total), gaps, squares, widen(low), widen(high)


@helper
def _sums_with_nan(
    X: Any, rows: Any, j: int, span: int, centre: Any, weights: Any, like: Any
) -> Any:
    zero = filled(like, 0)
    sums = zero, zero, zero, zero + np.inf, zero - np.inf
    for i in rows:
        if weights[i] > 0:
            sums = with_value(
                sums, widen(read(X, i * X.shape[1] + j, span)), centre, zero + weights[i]
            )
    return sums


@helper
def _add_tile(sums: Any, at: int, pitch: int, tile: Any) -> None:
    for kind in WEIGHT, GAPS, SQUARES:
        store(sums, at + kind * pitch, load(sums, at + kind * pitch) + tile[kind])
    low, high = load(sums, at + LOW * pitch), load(sums, at + HIGH * pitch)
    store(sums, at + LOW * pitch, where(tile[LOW] < low, tile[LOW], low))
    store(sums, at + HIGH * pitch, where(tile[HIGH] > high, tile[HIGH], high))


@kernel
def _sum_stored(X: SparseRows, weights: Any, centre: Any, sums: Any, stored: Any) -> float:
    total = 0.0  # A full column adds the same weights in the same order, so it ends equal to this.
    for i in range(X.shape[0]):
        if weights[i] > 0:
            total += weights[i]
            for at in range(np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])):
                j = np.uint32(X.features[at])
                own = sums[j]
                own[WEIGHT], own[GAPS], own[SQUARES], own[LOW], own[HIGH] = with_value(
                    own, np.float64(X.values[at]), centre[j], weights[i]
                )
                stored[j] += weights[i]
    return total
