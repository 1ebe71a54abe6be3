"""Sketches: the short forms of rows on which the register tile bounds their distances.

A sketch is the row in float32, or for Euclidean bounds in int16 with a scale of its own. Where
a few directions hold most of the variance, it has only the coordinates along those and the length
of the rest. That never makes two rows farther apart.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.distances import SQUARES, Metric, Space, bound_limit, bound_term, slack_for
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled
from mlxp_kernels.cpu.jit import aligned_zeros, kernel, routine, variant
from mlxp_kernels.cpu.points import Points, interleave, padded, room_for, stage
from mlxp_kernels.cpu.products import NS_PER_PRODUCT, Rows, line, multiply
from mlxp_kernels.cpu.simd import LANES, full_like, lane_sum, load, store
from mlxp_kernels.cpu.threads import chunks, run, serial_blas
from mlxp_kernels.cpu.tile import Panels

_CHUNK = 48  # rows that are sketched at a time
_RADIUS = 32_000  # of a sketch in int16: it fits, and the dot product of two fits in int32
_DEPTHS = 8, 12, 16, 24, 32, 48, 64, 96, 128, 192  # that are tried
SAMPLE_ROWS, _TRIAL_QUERIES = 1024, 48
# In float32 products: a coordinate of a sketch; a pair that is checked, and each of its columns.
_DEPTH_COST, _CHECK_COST, _COLUMN_COST = 0.6, 1500, 12


class Sketcher(NamedTuple):
    """How rows are sketched."""

    space: Space
    fold: int
    slack: Any
    depth: int
    basis: Any  # packed directions, or none
    n_words: int  # of 32 bits
    grain: float  # rounding to int16 moves a sketch by at most this much of its length


class Sketches(NamedTuple):
    """Staged or packed. A bound is two `terms`, plus the tile's sum times the two `scales`."""

    words: Any
    terms: Any
    scales: Any


class Room(NamedTuple):
    """Memory for sketching."""

    points: Points  # which are left with the squared norms
    reals: Any
    shorts: Any  # the words of `staged`
    staged: Sketches


def make_sketcher(space: Space, fold: int, basis: Any) -> Sketcher:
    """`basis` is None, or has orthonormal columns."""
    depth, packed = len(space.centre), np.empty(0, np.float32)
    slack = slack_for(fold, depth)
    if basis is not None:  # Each coordinate then has the error of a whole sum.
        depth = basis.shape[1] + 1
        slack = np.float32(slack * 2 * depth**0.5)
        panels = np.zeros((len(basis), padded(depth)), "f4")
        panels[:, : depth - 1] = basis
        packed = panels.reshape(len(basis), -1, LANES).swapaxes(0, 1).ravel()
    if fold != SQUARES:
        return Sketcher(space, fold, slack, depth, packed, depth, 0.0)
    return Sketcher(space, fold, slack, depth, packed, (depth + 1) // 2, 0.6 * depth**0.5 / _RADIUS)


def make_room(sketcher: Sketcher, X: Any, count: int) -> Room:
    """For `count` rows of X."""
    points = room_for(X, count, X.shape[1], np.float32)
    size, reals = len(points.rows), points.values
    if len(sketcher.basis):
        reals = aligned_zeros(size * padded(sketcher.depth), np.float32)
    words = np.zeros(size * padded(sketcher.n_words), np.int32) if sketcher.grain else reals
    return Room(
        points, reals, words.view(np.int16), Sketches(words, *np.ones((2, size), np.float32))
    )


def pack_sketches(sketcher: Sketcher, X: Any, n_jobs: int | None) -> Sketches:
    """Those of all rows."""
    size = padded(len(X))
    words = aligned_zeros(size * sketcher.n_words, np.int32 if sketcher.grain else np.float32)
    packed = Sketches(words, np.full(size, np.inf, np.float32), np.zeros(size, np.float32))

    def task(rows: range) -> None:
        _pack(sketcher, make_room(sketcher, X, _CHUNK), rows.start, rows.stop, packed)

    work = NS_PER_PRODUCT * X.size * (40 + bool(len(sketcher.basis)) * sketcher.depth)
    run(task, chunks(len(X), _CHUNK, n_jobs, work), n_jobs, work)
    return packed


@kernel
def _pack(sketcher: Sketcher, room: Room, first: int, last: int, packed: Sketches) -> None:
    for start in range(first, last, _CHUNK):
        count = min(_CHUNK, last - start)
        sketch(sketcher, room, start, count)
        interleave(
            room.staged.words, count, sketcher.n_words, packed.words[start * sketcher.n_words :]
        )
        for i in range(count):
            packed.terms[start + i] = room.staged.terms[i]
            packed.scales[start + i] = room.staged.scales[i]


@routine
def sketch(sketcher: Sketcher, room: Room, first: int, count: int) -> None:
    """Stage the sketches of a range of rows."""
    points, n_columns, width = room.points, len(sketcher.space.centre), padded(sketcher.depth)
    for i in range(count):
        points.rows[i] = first + i
    stage(sketcher.space, points, count)
    if len(sketcher.basis):
        rows = Rows(points.values, line(count, padded(n_columns)))
        basis = Panels(sketcher.basis, LANES, n_columns * LANES)
        multiply(
            rows, line(n_columns, 1), basis, Rows(room.reals, line(count, width)), width, False
        )
    for i in range(count):
        values, norm = room.reals[i * width : (i + 1) * width], points.norms[i]
        term = bound_term(sketcher.fold, sketcher.slack, norm)
        if len(sketcher.basis):  # A bound stays one if the length of the rest is overstated.
            rest = norm * (1 + sketcher.slack) - _sum_squares(values)
            values[sketcher.depth - 1] = math.sqrt(max(rest, 0))
        if sketcher.grain and term > -math.inf:
            shorts = room.shorts[2 * i * padded(sketcher.n_words) :]
            room.staged.scales[i] = scale = (
                math.sqrt(norm * (1 + 3 * sketcher.slack) + 1e-34) / _RADIUS
            )
            squares = _round_to(values, 1 / scale, shorts) * scale * scale
            term = squares - norm * sketcher.slack * (8 if len(sketcher.basis) else 1)
        room.staged.terms[i] = term


@helper
def _sum_squares(values: Any) -> float:
    squares = filled(values, 0)
    for j in range(0, len(values), LANES):
        squares += load(values, j) * load(values, j)
    return lane_sum(squares)


@helper
def _round_to(values: Any, factor: float, shorts: Any) -> float:
    """Return the sum of the squares of the whole numbers."""
    squares = filled(values, 0)
    for j in range(0, len(values), LANES):
        scaled = load(values, j) * factor
        store(shorts, j, scaled + where(scaled > 0, filled(values, 0.5), -0.5))
        whole = full_like(values, load(shorts, j))
        squares += whole * whole
    return lane_sum(squares)


@helper
def sketch_limit(metric: Metric, sketcher: Sketcher, room: Room, i: int, reach: float) -> float:
    """The most that a bound can be, less staged sketch i's term, for a row within `reach` of it."""
    limit = bound_limit(metric, sketcher.space.scale, reach)
    if sketcher.grain:  # Such a row is no longer than the sketch and the reach together.
        root = math.sqrt(limit)
        root += 2 * sketcher.grain * (root + 2 * math.sqrt(room.points.norms[i]))
        limit = root * root
    return limit - room.staged.terms[i]


def best_basis(X: Any, space: Space, metric: Metric, k: int, n_queries: int) -> Any:
    """The directions that make a search cheapest on a sample, or None if whole rows do."""
    (n_rows, depth), points = X.shape, room_for(X, 2 * SAMPLE_ROWS, X.shape[1], np.float32)
    points.rows[:] = np.random.default_rng(0).choice(n_rows, len(points.rows), replace=False)
    _stage(space, points, len(points.rows))
    sample = points.values.reshape(len(points.rows), -1)[:, :depth]
    sample[~(points.norms < 1e4 * depth)] = 0  # An outlier would take up a direction, or overflow.
    sizes = [size for size in _DEPTHS if size < 0.8 * depth]
    trial = sample[SAMPLE_ROWS:]
    n = _TRIAL_QUERIES

    with serial_blas():  # Its threads would go on spinning beside the search.
        basis = _principal_directions(sample[:SAMPLE_ROWS], sizes[-1])
        along, norms = trial @ np.float32(basis), (trial * trial).sum(axis=1)
        both = norms[:n, None] + norms[n:]
        # A reach is about that of this rank, on average over a search.
        rank = k * math.log(n_rows / k + 1) * len(trial) / n_rows
        whole_rank = min(int(rank), len(trial) - n - 1)
        reaches = np.partition(both - 2 * trial[:n] @ trial[n:].T, whole_rank)[:, [whole_rank]]

        def cost(size: int) -> float:
            kept = along[:, : size - 1]
            rest = np.sqrt(np.maximum(norms - (kept * kept).sum(axis=1), 0))
            bounds = both * 0.998 - 2 * (kept[:n] @ kept[n:].T + np.outer(rest[:n], rest[n:]))
            passing = float(np.mean(bounds <= reaches * metric.stretch**2))
            extra = max(0, passing * rank / (whole_rank + 1) - rank / len(trial))
            return size * (_DEPTH_COST + depth / n_queries) + extra * (
                _CHECK_COST + _COLUMN_COST * depth
            )

        least, size = min((cost(size), size) for size in sizes)
    return basis[:, : size - 1] if least < 0.85 * _DEPTH_COST * depth else None


_stage = kernel(variant(stage, "alone"))


def _principal_directions(rows: Any, count: int) -> Any:
    """A step of subspace iteration from some of the rows, then a rotation to order by variance."""
    count = rows.shape[1] if rows.shape[1] < 2 * count else count
    basis = np.linalg.qr((rows.T @ (rows @ rows[:count].T)).astype(np.float64))[0]
    along = (rows @ basis.astype(np.float32)).astype(np.float64)
    return basis @ np.linalg.eigh(along.T @ along)[1][:, ::-1]
