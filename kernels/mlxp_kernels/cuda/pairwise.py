"""Distances and kernel values for every pair of two groups of rows: stored, or summed at once."""

import math
from typing import Any

import numpy as np

from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.pair_functions import (
    DISTANCE,
    PRECOMPUTED,
    RBF,
    Expansion,
    PairFunction,
    combine,
    is_reliable,
    of_dot,
    radial,
    settle_pair,
)
from mlxp_kernels.cuda.points import Groups, Points, one_group, stage
from mlxp_kernels.cuda.runtime import BLOCK, Device, cuda, steps, uses_float64
from mlxp_kernels.cuda.tile import (
    DOTS,
    OWN,
    SHARED_SHAPE,
    SIDE,
    THREADS_ACROSS,
    own_column,
    own_row,
    tile_of,
    tiles_for,
)

_MOST_VALUES = 2**26  # in a matrix that is only a step on the way
_tile = tile_of(DOTS)


def bulk_type(device: Device, dtype: Any) -> np.dtype:
    """The type to compute in. Most cards are 32 to 64 times slower in float64."""
    return np.dtype(np.float32)


def rows_at_a_time(device: Device, n_columns: int) -> int:
    """Of such a matrix."""
    return max(
        SIDE, min(_MOST_VALUES, device.free_bytes() // 64) // max(1, n_columns) // SIDE * SIDE
    )


def fill(device: Device, function: PairFunction, scale: float, a: Any, b: Any, out: Any) -> None:
    """`out[g]` gets the values for group g. `a` and `b` are each (`Points`, `Groups`)."""
    n_blocks = len(out) * tiles_for(out.shape[1]) * tiles_for(out.shape[2])
    device.launch(_fill, n_blocks, BLOCK, function, scale, *a, *b, out)


def add_sums(
    device: Device,
    function: PairFunction,
    scale: float,
    points: Points,
    terms: Any,
    b: Groups,
    most: int,
    totals: Any,
) -> None:
    """`totals`, which go with `b.rows`, gain each group's weighted values with its `terms`.

    Those are `Groups`, and the factors that go with their rows. `most` is the largest group of `b`.
    """
    n_tiles = tiles_for(most)
    device.launch(
        _add_sums,
        len(b.counts) * n_tiles,
        BLOCK,
        function,
        scale,
        points,
        *terms,
        b,
        n_tiles,
        totals,
    )


@helper
def _value(
    function: PairFunction, scale: float, a: Points, i: int, b: Points, j: int, dot: Any
) -> Any:
    real = a.norms.dtype.type
    if function.kind == PRECOMPUTED:
        return real(a.X[i, j])
    if function.kind > RBF:
        return of_dot(function, dot + real(function.coef0))
    norms = a.norms[i] + b.norms[j]
    value = norms - dot - dot
    if not is_reliable(function.kind, value, norms):
        value = real(settle_pair(function.kind, scale, a.X[i], b.X[j]))
    elif function.kind == DISTANCE:
        value = real(math.sqrt(value) / scale)
    return radial(value) if function.kind == RBF else value


@uses_float64
def _fill(
    function: PairFunction,
    scale: float,
    a: Points,
    a_groups: Groups,
    b: Points,
    b_groups: Groups,
    out: Any,
) -> None:
    shared = cuda.shared.array(SHARED_SHAPE, out.dtype, 16)
    dots = cuda.local.array((OWN, OWN), out.dtype)
    n_down, n_across = (out.shape[1] + SIDE - 1) // SIDE, (out.shape[2] + SIDE - 1) // SIDE
    g, top = cuda.blockIdx.x // (n_down * n_across), cuda.blockIdx.x // n_across % n_down * SIDE
    left = cuda.blockIdx.x % n_across * SIDE
    a_start, a_count = a_groups.starts[g] + top, a_groups.counts[g] - top
    b_start, b_count = b_groups.starts[g] + left, b_groups.counts[g] - left
    if a_count <= 0 or b_count <= 0:
        return
    _tile(
        (a.values, a_groups.rows, a_start, a_count),
        (b.values, b_groups.rows, b_start, b_count),
        shared,
        dots,
    )
    for at in range(OWN * OWN):
        i, j = own_row(at // OWN), own_column(at % OWN)
        if i < a_count and j < b_count:
            row, column = a_groups.rows[a_start + i], b_groups.rows[b_start + j]
            out[g, top + i, left + j] = _value(
                function, scale, a, row, b, column, dots[at // OWN, at % OWN]
            )


@uses_float64
def _add_sums(
    function: PairFunction,
    scale: float,
    points: Points,
    a: Groups,
    factors: Any,
    b: Groups,
    n_tiles: int,
    totals: Any,
) -> None:
    """A block owns a tile's worth of totals, so the order of their additions is fixed."""
    shared = cuda.shared.array(SHARED_SHAPE, factors.dtype, 16)
    dots = cuda.local.array((OWN, OWN), factors.dtype)
    g, left, thread = cuda.blockIdx.x // n_tiles, cuda.blockIdx.x % n_tiles * SIDE, cuda.threadIdx.x
    b_start, b_count, total = b.starts[g] + left, b.counts[g] - left, 0.0
    for top in steps(0, a.counts[g] if b_count > 0 else 0, SIDE):
        a_start, a_count = a.starts[g] + top, a.counts[g] - top
        _tile(
            (points.values, a.rows, a_start, a_count),
            (points.values, b.rows, b_start, b_count),
            shared,
            dots,
        )
        cuda.syncthreads()
        for j in range(OWN):
            part = factors.dtype.type(0)
            for i in range(OWN if own_column(j) < b_count else 0):
                if own_row(i) < a_count:
                    at, column = a_start + own_row(i), b.rows[b_start + own_column(j)]
                    part += factors[at] * _value(
                        function, scale, points, a.rows[at], points, column, dots[i, j]
                    )
            shared[0, thread // THREADS_ACROSS, own_column(j)] = part
        cuda.syncthreads()
        for line in range(THREADS_ACROSS if thread < SIDE else 0):
            total += shared[0, line, thread]
    if thread < min(SIDE, b_count):
        totals[b_start + thread] += total


def pair_matrix(
    device: Device, function: PairFunction, space: Space, X: Any, Y: Any, dtype: Any
) -> Any:
    """The matrix of `function` between the rows of X and of Y, computed in `dtype`."""
    out = device.xp.empty((1, len(X), len(Y)), dtype)
    a, b = ((stage(device, space, Z, dtype), one_group(device.xp, 0, len(Z))) for Z in (X, Y))
    fill(device, function, space.scale, a, b, out)
    return out[0]


def kernel_sums(
    device: Device, function: PairFunction, space: Space, X: Any, terms: Expansion, dtype: Any
) -> Any:
    """For each row of X, the float64 sums of an expansion."""
    xp, step = device.xp, rows_at_a_time(device, len(terms.rows))
    terms = Expansion(
        terms.rows,
        device.to_numpy(terms.starts),
        terms.factors.astype(dtype),
        device.to_numpy(terms.outputs),
    )
    if not len(terms.rows):
        return xp.zeros((len(X), terms.outputs.max() + 1))
    blocks = (
        pair_matrix(device, function, space, X[start : start + step], terms.rows, dtype)
        for start in range(0, len(X), step)
    )
    return xp.concatenate([combine(xp, values, terms) for values in blocks])
