"""Neighbours by sweeping the register tile over the sketches of all training rows.

The tile gives a lower bound, and compares it with each query's reach while it is in registers.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.distances import ABSOLUTES, LARGEST, SQUARES, Metric, Space, scattered
from mlxp_kernels.common.heaps import Heaps, reach_of, sort_heap
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.jit import kernel, variant
from mlxp_kernels.cpu.points import MOST_PANELS, block_panels, padded
from mlxp_kernels.cpu.products import line, whole_panels
from mlxp_kernels.cpu.simd import (
    ALL_LANES,
    LANES,
    first_lane,
    first_lanes,
    full_like,
    lane_bits,
    load,
    store,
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

_MOST_QUERIES = 480  # that share a pass over the training rows


class _Hits(NamedTuple):
    """The vectors of one block that hold a bound within reach."""

    bounds: Any
    places: Any  # their number, and then the row and the panel of each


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
            job = own.start, len(own), heaps, stop_flag()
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
    (X, packed), (first, count, heaps, stop) = index, job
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
                i, column = top + hits.places[2 * hit + 1], hits.places[2 * hit + 2] * LANES
                bounds = load(hits.bounds, hit * LANES)
                lanes = first_lanes((len(X) - column) * (i < count)) & ~lane_bits(
                    bounds > rows[i, 0]
                )
                while lanes:
                    consider(metric, room.points.X, first + i, X, column + first_lane(lanes), heaps)
                    rows[i, 0] = sketch_limit(metric, sketcher, room, i, reach_of(heaps, first + i))
                    lanes &= (lanes - 1) & ~lane_bits(bounds > rows[i, 0])
            hits.places[0] = 0
    for query in range(first, first + count):
        sort_heap(heaps, query)


_SWEEPS = {
    fold: kernel(variant(_sweep, str(fold), _tile=register_tile(ending, step=step)), inlines=False)
    for fold, step, ending in [
        (SQUARES, add_paired_products, _end_dots),
        (ABSOLUTES, add_gap, _end_gaps),
        (LARGEST, keep_widest_gap, _end_gaps),
    ]
}
