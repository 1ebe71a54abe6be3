"""The neighbours found so far: a heap for each query, with the farthest on top.

Of two at one distance, the later training row counts as farther.
"""

from typing import Any, NamedTuple

from mlxp_kernels.common.jit import helper

NOBODY = 2**62


class Heaps(NamedTuple):
    """A place starts with the distance to search within, and the row `NOBODY`."""

    starts: Any  # of each query's places, of which it has at least one; then their end
    distances: Any
    rows: Any
    only_counts: bool  # if so a query has one place, whose row counts up from 0


def new_heaps(xp: Any, starts: Any, reaches: Any, only_counts: bool = False) -> Heaps:
    """Empty heaps, from host arrays: their starts, and the reach of each."""
    distances = xp.asarray(reaches.repeat(starts[1:] - starts[:-1]))
    rows = xp.full(len(distances), 0 if only_counts else NOBODY, "int64")
    return Heaps(xp.asarray(starts), distances, rows, only_counts)


@helper
def reach_of(heaps: Heaps, query: int) -> float:
    """No row farther than this can enter."""
    return heaps.distances[heaps.starts[query]]


@helper
def offer(heaps: Heaps, query: int, distance: float, row: int) -> None:
    """Put a row in place of the farthest, if it is nearer."""
    start = heaps.starts[query]
    if heaps.only_counts:
        heaps.rows[start] += distance <= heaps.distances[start]
    elif _precedes(distance, row, heaps.distances[start], heaps.rows[start]):
        _sink(heaps, start, heaps.starts[query + 1], distance, row)


@helper
def sort_heap(heaps: Heaps, query: int) -> None:
    """Put the nearest first. It is no longer a heap."""
    start = heaps.starts[query]
    for last in range(heaps.starts[query + 1] - 1, start, -1):
        distance, row = heaps.distances[last], heaps.rows[last]
        heaps.distances[last], heaps.rows[last] = heaps.distances[start], heaps.rows[start]
        _sink(heaps, start, last, distance, row)


@helper
def _precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper
def _sink(heaps: Heaps, start: int, end: int, distance: float, row: int) -> None:
    distances, rows, at = heaps.distances, heaps.rows, start
    while 2 * at - start + 1 < end:
        child = 2 * at - start + 1
        other = min(child + 1, end - 1)
        child += _precedes(distances[child], rows[child], distances[other], rows[other])
        if not _precedes(distance, row, distances[child], rows[child]):
            break
        distances[at], rows[at], at = distances[child], rows[child], child
    distances[at], rows[at] = distance, row
