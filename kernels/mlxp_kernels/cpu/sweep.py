"""Neighbours by sweeping the register tile over the sketches of all training rows.

The tile gives a lower bound, and compares it with each query's reach while it is in registers.
Rows within reach wait to be checked, since most fall out of reach once nearer ones turn up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.distances import ABSOLUTES, LARGEST, SQUARES, Metric, Space, scattered
from mlxp_kernels.common.heaps import Heaps, reach_of, sort_heap
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled
from mlxp_kernels.cpu.jit import kernel, routine, variant
from mlxp_kernels.cpu.points import MOST_PANELS, block_panels, padded
from mlxp_kernels.cpu.products import line, whole_panels
from mlxp_kernels.cpu.simd import (
    ALL_LANES,
    LANES,
    full_like,
    lane_bits,
    lane_numbers,
    load,
    prefetch,
    smallest,
    store,
    store_chosen,
)
from mlxp_kernels.cpu.sketches import (
    Room,
    Sketcher,
    make_room,
    make_sketcher,
    pack_sketches,
    sketch,
    sketch_limit,
)
from mlxp_kernels.cpu.threads import chunks, is_set, run, stop_flag
from mlxp_kernels.cpu.tile import (
    ROWS,
    Panels,
    add_gap,
    add_paired_products,
    keep_widest_gap,
    register_tile,
)
from mlxp_kernels.cpu.verification import consider

_MOST_WAITING = 512  # between blocks
_MOST_QUERIES = 480  # that share a pass over the training rows


class _Hits(NamedTuple):
    """The vectors of one block that hold a bound within reach."""

    bounds: Any
    places: Any  # their number, and then the row and the panel of each


class _Waiting(NamedTuple):
    """For each query, the rows that are within reach and not yet checked."""

    bounds: Any
    rows: Any
    counts: Any


class Sweep:
    """The packed sketches of X. `basis` is None, or has the directions to sketch along."""

    def __init__(
        self, X: Any, metric: Metric, space: Space, basis: Any, n_jobs: int | None
    ) -> None:
        self._X, self._metric, self._sketcher = X, metric, make_sketcher(space, metric.fold, basis)
        self._packed = pack_sketches(self._sketcher, X, n_jobs)

    def search(self, queries: Any, heaps: Heaps, n_jobs: int | None) -> None:
        """Fill and sort the heaps."""
        sweep, size = _SWEEPS[self._metric.fold], ROWS * MOST_PANELS

        def task(own: range) -> None:
            hits = _Hits(np.empty(size * LANES, np.float32), np.zeros(1 + 2 * size, np.int64))
            room = make_room(self._sketcher, queries, len(own))
            rows = np.zeros((len(own) + ROWS, 2), "f4")
            shape = len(own), _MOST_WAITING + (MOST_PANELS + 1) * LANES
            waiting = _Waiting(
                np.empty(shape, np.float32), np.empty(shape, np.int32), np.zeros(len(own), np.int64)
            )
            job = own.start, len(own), heaps, waiting, stop_flag()
            sweep(self._metric, self._sketcher, (self._X, self._packed), room, rows, hits, job)

        work = len(queries) * (1000 + nanoseconds(self._metric, len(self._X), self._sketcher.depth))
        run(task, chunks(len(queries), ROWS, n_jobs, work / 8, most=_MOST_QUERIES), n_jobs, work)


def nanoseconds(metric: Metric, n_rows: int, depth: int) -> float:
    """What one core takes to bound a query's distances."""
    return n_rows * (0.08 + depth * (0.012 if metric.fold == SQUARES else 0.04))


@helper
def _note_hits(state: Any, i: int, panel: int, bounds: Any) -> None:
    _, rows, hits = state
    if lane_bits(bounds > rows[i, 0]) != ALL_LANES:  # NaN, from overflow, is a hit.
        count = hits.places[0]
        store(hits.bounds, count * LANES, bounds)
        hits.places[0] = count + 1
        hits.places[np.uint64(2 * count + 1)], hits.places[np.uint64(2 * count + 2)] = i, panel


@helper
def _end_dots(state: Any, i: int, panel: int, sums: Any) -> None:
    packed, rows, at = state[0], state[1], panel * LANES
    dots = full_like(rows, sums) * load(packed.scales, at)
    _note_hits(state, i, panel, dots * rows[i, 1] + load(packed.terms, at))


@helper
def _end_gaps(state: Any, i: int, panel: int, sums: Any) -> None:
    _note_hits(state, i, panel, sums + load(state[0].terms, panel * LANES))


_tile: Any = None


def _sweep(
    metric: Metric, sketcher: Sketcher, index: Any, room: Room, rows: Any, hits: _Hits, job: Any
) -> None:
    """`rows` holds each query's limit, and the factor of its dot products."""
    (X, packed), (first, count, heaps, waiting, stop) = index, job
    depth, width = sketcher.n_words, padded(sketcher.n_words)
    sketch(sketcher, room, first, count)
    for i in range(len(rows)):
        rows[i, 0] = -math.inf
        if i < count:
            rows[i, 0] = sketch_limit(metric, sketcher, room, i, reach_of(heaps, first + i))
            rows[i, 1] = -2 * room.staged.scales[i]

    panels, n_panels = Panels(packed.words, LANES, depth * LANES), whole_panels(len(X))
    size = block_panels(depth, packed.words)
    n_blocks = (n_panels + size - 1) // size
    for turn in range(n_blocks):
        start = scattered(turn, n_blocks) * size
        for top in range(0, 0 if is_set(stop) else count, ROWS):
            at, last = top * width, (count - 1) * width
            starts = (
                at,
                min(at + width, last),
                min(at + 2 * width, last),
                min(at + 3 * width, last),
                min(at + 4 * width, last),
                min(at + 5 * width, last),
            )
            panel, end, state = start, min(start + size, n_panels), (packed, rows[top:], hits)
            while panel < end:
                panel = _tile(room.staged.words, starts, line(depth, 1), panels, panel, end, state)
            for hit in range(hits.places[0]):
                i = top + hits.places[2 * hit + 1]
                if i < count:
                    _add(
                        waiting,
                        i,
                        load(hits.bounds, hit * LANES),
                        rows[i, 0],
                        hits.places[2 * hit + 2] * LANES,
                        len(X),
                    )
            hits.places[0] = 0
            # A reach is renewed each time the rows that have been swept double.
            most = 0 if turn == n_blocks - 1 else _MOST_WAITING
            for i in range(top, min(top + ROWS, count)):
                if waiting.counts[i] > most or turn & (turn + 1) == 0:
                    rows[i, 0] = _check(metric, sketcher, room, X, heaps, first, i, waiting, most)
    for query in range(first, first + count):
        sort_heap(heaps, query)


@helper
def _add(waiting: _Waiting, i: int, bounds: Any, limit: Any, first_row: int, n_rows: int) -> None:
    bounds = where(bounds > -math.inf, bounds, -math.inf)
    chosen = (bounds <= limit) & (lane_numbers() < n_rows - first_row)
    store_chosen(waiting.rows[i], waiting.counts[i], lane_numbers() + first_row, chosen)
    waiting.counts[i] = store_chosen(waiting.bounds[i], waiting.counts[i], bounds, chosen)


@routine
def _check(
    metric: Metric,
    sketcher: Sketcher,
    room: Room,
    X: Any,
    heaps: Heaps,
    first: int,
    i: int,
    waiting: _Waiting,
    most: int,
) -> Any:
    """Check a query's likeliest rows, then others till half of `most` wait. Return its limit."""
    bounds, rows, count, query = waiting.bounds[i], waiting.rows[i], waiting.counts[i], first + i
    limit = np.float32(sketch_limit(metric, sketcher, room, i, reach_of(heaps, query)))
    n_likely = (heaps.starts[query + 1] - heaps.starts[query]) * (2 if len(sketcher.basis) else 1)
    store(bounds, count, np.nan)  # NaN marks a place that holds no row.
    while count:
        at = _least_of(bounds, count) if n_likely > 0 else count - 1
        if n_likely <= 0 and count > 1:
            prefetch(X[rows[count - 2]])
        if bounds[at] <= limit:
            consider(metric, room.points.X, query, X, rows[at], heaps)
            limit = np.float32(sketch_limit(metric, sketcher, room, i, reach_of(heaps, query)))
        elif n_likely > 0:
            n_likely = 1
        count, n_likely = count - 1, n_likely - 1
        bounds[at], rows[at] = bounds[count], rows[count]
        bounds[count] = np.nan
        if n_likely == 0:
            count = _drop_beyond(bounds, rows, count, limit)
        if n_likely <= 0 and 2 * count <= most:
            break
    waiting.counts[i] = count
    return limit


@helper
def _least_of(bounds: Any, count: int) -> int:
    least, places = filled(bounds, math.inf), lane_numbers() * 0
    for at in range(0, count, LANES):
        values = load(bounds, at)
        least, places = (
            where(values < least, values, least),
            where(values < least, lane_numbers() + at, places),
        )
    return smallest(where(least == smallest(least), places, count))


@helper
def _drop_beyond(bounds: Any, rows: Any, count: int, limit: Any) -> int:
    n_kept = 0
    for at in range(0, count, LANES):
        values = load(bounds, at)
        store_chosen(rows, n_kept, load(rows, at), values <= limit)
        n_kept = store_chosen(bounds, n_kept, values, values <= limit)
    return n_kept


_SWEEPS = {
    fold: kernel(variant(_sweep, str(fold), _tile=register_tile(ending, step=step)), inlines=False)
    for fold, step, ending in [
        (SQUARES, add_paired_products, _end_dots),
        (ABSOLUTES, add_gap, _end_gaps),
        (LARGEST, keep_widest_gap, _end_gaps),
    ]
}
