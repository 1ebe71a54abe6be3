"""Each row's nearest centre. Float32 bounds decide it, unless two centres are too close to call."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.assignment import centre_bound, contest_limit, settle_centre, slack_with
from mlxp_kernels.common.distances import ROUNDING, SQUARES, Space, bound_term
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, write
from mlxp_kernels.cpu.jit import aligned_zeros, kernel, read_only, routine, variant
from mlxp_kernels.cpu.pairwise import CHUNK, nanoseconds
from mlxp_kernels.cpu.points import Points, interleave, pack, padded, room_for, stage
from mlxp_kernels.cpu.products import Rows, line, multiply
from mlxp_kernels.cpu.simd import (
    ALL_LANES,
    LANES,
    first_lane,
    first_lanes,
    lane_bits,
    lane_numbers,
    load,
    smallest,
    store,
)
from mlxp_kernels.cpu.threads import chunks, run
from mlxp_kernels.cpu.tile import Panels
from mlxp_kernels.cpu.verification import estimate

_UP, _DOWN = np.float32(1 + 2 * ROUNDING), np.float32(1 - 2 * ROUNDING)
_LITTLE_WORK = 900  # products for a row: up to here, measuring all rows beats keeping bounds
_BLOCK = 8 * LANES  # rows that are measured side by side


class _Centres(NamedTuple):
    points: Points  # staged
    packed: Any
    terms: Any
    slack: Any
    drifts: Any  # since the last call, if any
    rounded: Any  # to the type of X
    errors: Any  # how far that moved each


class _Bounds(NamedTuple):
    upper: Any  # of each row's distance to its centre
    lower: Any  # of its distance to the other centres whose number is j modulo `width`
    width: int


class Assigner:
    """Finds the exactly nearest centre of each row of X, and the first of several.

    One that `remembers` is for many calls with the same number of centres. It keeps bounds that
    spare most rows while the centres move little (Elkan, 2003; Ding and others, 2015).
    """

    def __init__(self, X: Any, space: Space, remembers: bool) -> None:
        self._X, self._space, self._remembers = read_only(X), space, remembers
        self._labels, self._earlier = np.zeros(len(X), np.int32), np.empty((0, X.shape[1]))
        self._kept: Any = None
        self._share = 1.0  # of the rows, that the last call did not spare

    def assign(self, centres: Any) -> Any:
        """The labels. `centres` is a float64 array on the host."""
        k, depth = centres.shape
        points = room_for(read_only(centres.copy()), len(centres), centres.shape[1], np.float32)
        packed = aligned_zeros(padded(k) * depth, np.float32)
        terms = np.full(padded(k), np.inf, "f4")
        drifts = np.zeros(padded(len(self._earlier)), np.float32)
        with np.errstate(over="ignore"):
            ready = _Centres(
                points,
                packed,
                terms,
                slack_with(centres, self._space),
                drifts,
                centres.astype(self._X.dtype),
                np.empty(k),
            )
        _prepare(self._space, ready, self._earlier)
        labels = (
            self._measure_all(ready)
            if k * (depth + 6) < _LITTLE_WORK
            else self._measure_some(ready)
        )
        if self._remembers:
            self._earlier = centres.copy()
        return labels

    def _measure_all(self, centres: _Centres) -> Any:
        X, (k, depth), is_new = self._X, centres.rounded.shape, self._kept is None
        labels, size = np.empty(len(X), np.int32), padded(len(X))
        if is_new and self._remembers:
            self._kept = aligned_zeros(size * depth, np.float32), aligned_zeros(size, np.float32)

        def task(own: range) -> None:
            room = room_for(X, _BLOCK, depth, np.float32)
            scratch = aligned_zeros(max(k * _BLOCK, LANES * padded(depth)), np.float32)
            kept = self._kept or (room.values[:0], room.norms[:0])
            _measure_all(
                self._space, centres, room, kept, is_new, scratch, own.start, own.stop, labels
            )

        work = len(X) * (0.03 * k * (depth + 6) + is_new * (5 + depth))
        run(task, chunks(len(X), _BLOCK, None, work), None, work)
        return labels

    def _measure_some(self, centres: _Centres) -> Any:
        X, width, depth = self._X, len(centres.terms), self._X.shape[1]
        if self._kept is None:  # A bound for each centre, if those take less room than X.
            n_bounds = (width if width <= depth else LANES) * self._remembers
            lower = aligned_zeros(len(X) * n_bounds, np.float32)
            self._kept = _Bounds(np.zeros(len(X), np.float32), lower, n_bounds)

        def task(own: range) -> int:
            room = room_for(X, CHUNK, depth, np.float32), aligned_zeros(CHUNK * width, np.float32)
            return _measure_some(
                self._space, centres, *room, own.start, own.stop, self._kept, self._labels
            )

        work = len(X) * (4 + self._share * nanoseconds(width + LANES, depth))
        self._share = sum(run(task, chunks(len(X), 1, None, work), None, work)) / len(X)
        return self._labels.copy()


@kernel
def _prepare(space: Space, centres: _Centres, earlier: Any) -> None:
    points, (k, depth) = centres.points, centres.rounded.shape
    for c in range(k):
        points.rows[c] = c
    stage(space, points, k)
    interleave(points.values, k, depth, centres.packed)
    for c in range(k):
        centres.terms[c] = bound_term(SQUARES, centres.slack, points.norms[c])
        centres.errors[c] = math.sqrt(estimate(SQUARES, points.X[c], centres.rounded[c])) * _UP
    for c in range(len(earlier)):
        total = 0.0
        for j in range(depth):
            total += ((points.X[c, j] - earlier[c, j]) * space.scale) ** 2
        centres.drifts[c] = math.sqrt(total) * _UP


@kernel
def _measure_all(
    space: Space,
    centres: _Centres,
    room: Points,
    kept: Any,
    is_new: bool,
    dots: Any,
    first: int,
    last: int,
    labels: Any,
) -> None:
    """With a lane for each row."""
    k, depth = centres.rounded.shape
    for start in range(first, last, _BLOCK):
        count, block = min(_BLOCK, last - start), room
        if len(kept[0]):
            block = Points(room.X, room.rows, kept[0][start * depth :], kept[1][start:])
        if is_new:
            for i in range(count):
                block.rows[i] = start + i
            pack(space, block, 0, count, dots)
        rows = Rows(centres.points.values, line(k, padded(depth)))
        panels = Panels(block.values, LANES, depth * LANES)
        multiply(rows, line(depth, 1), panels, Rows(dots, line(k, _BLOCK)), padded(count), False)
        for i in range(0, count, LANES):
            terms = bound_term(SQUARES, centres.slack, load(block.norms, i))
            least = second = filled(dots, np.inf)
            best = lane_numbers() * 0
            for c in range(k):
                bounds = centre_bound(terms, centres.terms[c], load(dots, c * _BLOCK + i))
                store(dots, c * _BLOCK + i, bounds)
                higher = where(bounds < least, least, bounds)
                second = where(higher < second, higher, second)
                best = where(bounds < least, c, best)
                least = where(bounds < least, bounds, least)
            most = contest_limit(least, centres.slack, load(block.norms, i))
            write(labels, start + i, count - i, best)
            doubts = first_lanes(count - i) & ~lane_bits(second > most)
            while doubts:
                at, doubts = i + first_lane(doubts), doubts & (doubts - 1)
                limit = smallest(where(lane_numbers() == at - i, most, np.inf))
                labels[start + at] = _settle(
                    room.X[start + at], centres.points.X, dots[at::_BLOCK], limit
                )


_settle = routine(variant(settle_centre, "called"))


@kernel
def _measure_some(
    space: Space,
    centres: _Centres,
    points: Points,
    dots: Any,
    first: int,
    last: int,
    bounds: _Bounds,
    labels: Any,
) -> int:
    """With a lane for each centre. Return how many rows were measured against all of them."""
    depth = len(space.centre)
    width = len(centres.terms)
    n_measured = 0
    row = first
    drifts = centres.drifts
    shared_drifts = filled(drifts, 0)
    for c in range(0, len(drifts), LANES):
        shared_drifts = where(load(drifts, c) > shared_drifts, load(drifts, c), shared_drifts)
    while row < last:
        count = 0
        while row < last and count < CHUNK:
            points.rows[count], is_spared = row, len(drifts) > 0
            if is_spared:
                label, lower = np.uint32(labels[row]), bounds.lower[row * bounds.width :]
                upper = bounds.upper[row] = (bounds.upper[row] + drifts[label]) * _UP
                for c in range(0, bounds.width, LANES):
                    store(
                        lower,
                        c,
                        load(lower, c) * _DOWN
                        - (load(drifts, c) if bounds.width == width else shared_drifts),
                    )
                    is_spared &= lane_bits(load(lower, c) > upper) == ALL_LANES
                if not is_spared and bounds.width == width and upper < np.inf:
                    is_spared = _tighten(
                        space.scale, centres, points.X[row], label, bounds.upper[row:], lower
                    )
            row, count = row + 1, count + (not is_spared)
        stage(space, points, count)
        rows = Rows(points.values, line(count, padded(depth)))
        panels = Panels(centres.packed, LANES, depth * LANES)
        multiply(rows, line(depth, 1), panels, Rows(dots, line(count, width)), width, False)
        for i in range(count):
            labels[points.rows[i]] = _choose(
                centres, points, i, dots[i * width : (i + 1) * width], bounds
            )
        n_measured += count
    return n_measured


@routine
def _tighten(scale: float, centres: _Centres, row: Any, label: Any, upper: Any, lower: Any) -> bool:
    """Measure the row's own centre, then each that might be nearer, and tell whether none is."""
    error, n_left = np.float64(centres.slack), len(centres.terms) // 4
    own = estimate(SQUARES, row, centres.rounded[label])
    if not 1e-25 < own < 1e30:
        return False
    upper[0] = (math.sqrt(own) * (1 + error) + centres.errors[label]) * scale
    for first in range(0, len(centres.terms), LANES):
        rivals = lane_bits(load(lower, first) > upper[0]) ^ ALL_LANES
        while rivals:
            c, rivals, n_left = first + first_lane(rivals), rivals & (rivals - 1), n_left - 1
            if n_left < 0 or c >= len(centres.rounded):
                return False
            square = min(estimate(SQUARES, row, centres.rounded[c]), 1e30)
            lower[c] = (math.sqrt(square) * (1 - error) - centres.errors[c]) * scale
            if not lower[c] > upper[0]:
                return False
    return True


@helper
def _choose(centres: _Centres, points: Points, i: int, dots: Any, bounds: _Bounds) -> int:
    row, term = points.rows[i], bound_term(SQUARES, centres.slack, points.norms[i])
    least = second = filled(dots, np.inf)
    best = lane_numbers()
    for c in range(0, len(dots), LANES):
        values = centre_bound(load(centres.terms, c), term, load(dots, c))
        store(dots, c, values)
        second = where(values < least, least, where(values < second, values, second))
        best = where(values < least, lane_numbers() + c, best)
        least = where(values < least, values, least)
    lowest = smallest(least)
    label = smallest(where(least == lowest, best, len(centres.rounded) - 1))
    most = contest_limit(lowest, centres.slack, points.norms[i])
    others = where(best == label, second, least)
    if lane_bits(others > most) != ALL_LANES:
        bounds.upper[row] = np.inf  # so that the row is measured again
        return _settle(points.X[row], centres.points.X, dots[::1], most)
    bounds.upper[row], dots[label] = math.sqrt(most) * _UP, np.inf
    for c in range(0, bounds.width, LANES):
        store(
            bounds.lower,
            row * bounds.width + c,
            math.sqrt(load(dots, c) if bounds.width == len(dots) else others),
        )
    return label
