"""Distances and kernel values for every pair of two sets of rows, on the register tile."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read, write
from mlxp_kernels.common.pair_functions import (
    DISTANCE,
    PRECOMPUTED,
    RBF,
    Expansion,
    PairFunction,
    is_reliable,
    of_dot,
    radial,
    settle_pair,
)
from mlxp_kernels.cpu.jit import aligned_zeros, kernel, read_only, routine
from mlxp_kernels.cpu.points import (
    MOST_PANELS,
    Points,
    block_panels,
    pack,
    padded,
    room_for,
    six,
    stage,
)
from mlxp_kernels.cpu.products import NS_PER_PRODUCT, line, whole_panels
from mlxp_kernels.cpu.simd import (
    ALL_LANES,
    LANES,
    first_lane,
    first_lanes,
    lane_bits,
    load,
    store,
    widen,
)
from mlxp_kernels.cpu.threads import chunks, run
from mlxp_kernels.cpu.tile import ROWS, Panels, register_tile

CHUNK = 8 * ROWS  # staged rows whose values are made, and then summed, together
_ENDING_PRODUCTS = 24  # what an exponential costs


class Block(NamedTuple):
    """Memory for the values of a `CHUNK` of rows and a block of panels."""

    values: Any
    starts: Any  # of each row's


def new_block(dtype: Any, n_columns: int) -> Block:
    """Rows are a vector further apart than they need be, so that they share no set of the cache."""
    stride = min(MOST_PANELS * LANES, padded(n_columns)) + LANES
    return Block(aligned_zeros(CHUNK * stride, dtype), np.arange(CHUNK) * stride)


def bulk_type(dtype: Any) -> np.dtype:
    """The type to compute in, for input of `dtype`."""
    return np.dtype(dtype)


def nanoseconds(n_pairs: float, depth: int) -> float:
    """What one core takes for this many values."""
    return NS_PER_PRODUCT * n_pairs * (depth + _ENDING_PRODUCTS)


@helper
def _store_dots(state: Any, i: int, panel: int, sums: Any) -> None:
    out, starts, first = state
    store(out, starts[i] + (panel - first) * LANES, sums)


_tile = register_tile(_store_dots)


@routine
def fill(
    function: PairFunction, space: Space, a: Points, picks: Any, b: Points, columns: Any, out: Block
) -> None:
    """Row i of `out` gets the values of staged point `picks[i]` with a range of packed ones.

    The range starts on a panel. The rest of its last panel gets numbers that mean nothing.
    """
    depth, width, count = len(space.centre), padded(len(space.centre)), len(picks)
    first, last = columns[0] // LANES, whole_panels(columns[1])
    panels = Panels(b.values, LANES, depth * LANES)
    for top in range(0, count, ROWS):
        r, state = six(picks, top, count), (out.values, six(out.starts, top, count), first)
        rows = r[0] * width, r[1] * width, r[2] * width, r[3] * width, r[4] * width, r[5] * width
        panel = first if depth else last
        while panel < last:
            panel = _tile(a.values, rows, line(depth, 1), panels, panel, last, state)
        for i in range(top, min(top + ROWS, count)):
            _finish(function, space.scale, a, picks[i], b, columns, out.values[out.starts[i] :])


@helper
def _finish(
    function: PairFunction, scale: float, a: Points, i: int, b: Points, columns: Any, row: Any
) -> None:
    first, count, own = columns[0], columns[1] - columns[0], a.X[a.rows[i]]
    if function.kind == PRECOMPUTED:
        for j in range(count):
            row[j] = own[b.rows[first + j]]
    elif function.kind > RBF:
        for j in range(0, count, LANES):
            store(row, j, of_dot(function, load(row, j) + function.coef0))
    else:
        norm, norms_of_b, kind = a.norms[i], b.norms[first:], function.kind
        for j in range(0, count, LANES):
            norms = load(norms_of_b, j) + norm
            squares = norms - load(row, j) * 2
            if kind == RBF:
                store(row, j, squares)
                reliable = lane_bits(is_reliable(RBF, squares, norms))
            else:
                store(row, j, widen(math.sqrt(squares)) * (1 / scale))
                reliable = lane_bits(is_reliable(DISTANCE, squares, norms))
            if reliable != ALL_LANES:
                doubts = first_lanes(count - j) & ~reliable
                _settle(kind, scale, own, b.X, b.rows[first + j :], doubts, row[j:])
        for j in range(0, count if kind == RBF else 0, LANES):
            store(row, j, radial(load(row, j)))


@routine
def _settle(kind: int, scale: float, own: Any, X: Any, rows: Any, lanes: int, out: Any) -> None:
    while lanes:
        lane, lanes = first_lane(lanes), lanes & (lanes - 1)
        out[lane] = settle_pair(kind, scale, own, X[rows[lane]])


@routine
def add_rows(block: Block, factors: Any, count: int, totals: Any) -> None:
    """totals[:count] += factors @ the rows of `block`, which is summed in float64 by the chunk."""
    for top in range(0, len(factors), CHUNK):
        for j in range(0, count, 2 * LANES):
            low = high = filled(block.values, 0)
            further = j + LANES * (j + LANES < count)
            for i in range(top, min(top + CHUNK, len(factors))):
                low += load(block.values, block.starts[i] + j) * factors[i]
                high += load(block.values, block.starts[i] + further) * factors[i]
            write(totals, j, count - j, read(totals, j, count - j) + low)
            if further > j:
                write(
                    totals, further, count - further, read(totals, further, count - further) + high
                )


def _fixed(space: Space) -> Space:
    """A memory-mapped model's space would otherwise be compiled for afresh."""
    return space._replace(centre=np.array(space.centre))


def _packed(space: Space, X: Any, rows: Any, dtype: Any) -> Points:
    points = room_for(X, len(rows), len(space.centre), dtype)
    points.rows[: len(rows)] = rows
    _pack(space, points, len(rows), np.empty(LANES * padded(len(space.centre)), dtype))
    return points


@kernel
def _pack(space: Space, points: Points, count: int, scratch: Any) -> None:
    pack(space, points, 0, count, scratch)


def pair_matrix(function: PairFunction, space: Space, X: Any, Y: Any, dtype: Any) -> Any:
    """The matrix of `function` between the rows of X and of Y, computed in `dtype`."""
    X, out = read_only(X), np.empty((len(X), len(Y)), dtype)
    b = _packed(space, read_only(Y), np.arange(len(Y)), dtype)
    work = nanoseconds(len(X) * padded(len(Y)), X.shape[1])

    def task(rows: range) -> None:
        a, block = room_for(X, CHUNK, X.shape[1], dtype), new_block(dtype, len(b.rows))
        _pair_matrix(function, space, a, rows.start, rows.stop, b, block, np.arange(CHUNK), out)

    run(task, chunks(len(X), CHUNK, None, work), None, work)
    return out


@kernel
def _pair_matrix(
    function: PairFunction,
    space: Space,
    a: Points,
    first: int,
    last: int,
    b: Points,
    block: Block,
    picks: Any,
    out: Any,
) -> None:
    n_columns, width = out.shape[1], LANES * block_panels(len(space.centre), out)
    for top in range(first, last, CHUNK):
        count = min(CHUNK, last - top)
        for i in range(count):
            a.rows[i] = top + i
        stage(space, a, count)
        for left in range(0, n_columns, width):
            right = min(left + width, n_columns)
            fill(function, space, a, picks[:count], b, (left, right), block)
            for i in range(count):
                for j in range(0, right - left, LANES):
                    values = load(block.values, block.starts[i] + j)
                    write(out[top + i], left + j, right - left - j, values)


def kernel_sums(function: PairFunction, space: Space, X: Any, terms: Expansion, dtype: Any) -> Any:
    """For each row of X, the float64 sums of an `Expansion`."""
    X, space, terms = read_only(X), _fixed(space), Expansion(*map(read_only, terms))
    sums, (n_terms, depth) = np.zeros((terms.outputs.max() + 1, len(X))), terms.rows.shape
    work = nanoseconds(padded(len(X)) * n_terms, depth + len(terms.factors))

    def task(rows: range) -> None:
        a, b = room_for(terms.rows, CHUNK, depth, dtype), _packed(space, X, rows, dtype)
        block, columns = new_block(dtype, len(b.rows)), (rows.start, rows.stop)
        _kernel_sums(function, space, a, terms, b, columns, block, np.arange(CHUNK), sums)

    run(task, chunks(len(X), 4 * LANES, None, work, most=2**20 // depth), None, work)
    return sums.T


@kernel
def _kernel_sums(
    function: PairFunction,
    space: Space,
    a: Points,
    terms: Expansion,
    b: Points,
    columns: Any,
    block: Block,
    picks: Any,
    sums: Any,
) -> None:
    n_columns, width = columns[1] - columns[0], LANES * block_panels(len(space.centre), a.values)
    for group in range(len(terms.outputs)):
        for top in range(terms.starts[group], terms.starts[group + 1], CHUNK):
            count = min(CHUNK, terms.starts[group + 1] - top)
            for i in range(count):
                a.rows[i] = top + i
            stage(space, a, count)
            for left in range(0, n_columns, width):
                right = min(left + width, n_columns)
                fill(function, space, a, picks[:count], b, (left, right), block)
                for i in range(len(terms.factors)):
                    totals = sums[terms.outputs[group, i]][columns[0] + left :]
                    add_rows(block, terms.factors[i][top : top + count], right - left, totals)
