"""Divide a node's rows by its split."""

from typing import Any

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.columns import MISSING_RANK, ZERO_RANK, Columns
from mlxp_kernels.common.growth import NO_RANK
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.gather import find_stored, gather_dense
from mlxp_kernels.cpu.scoring import Split
from mlxp_kernels.cpu.simd import (
    LANES,
    full_like,
    lane_numbers,
    largest,
    load,
    smallest,
    store,
    store_chosen,
)
from mlxp_kernels.cpu.workspace import Workspace


@helper
def partition(
    columns: Columns, all_rows: Any, start: int, end: int, split: Split, space: Workspace
) -> tuple[Any, Any, Any, bool]:
    """Move the left rows to the front, in order.

    Return their count, the ranks on either side of the cut, and whether NaN goes left.
    """
    feature, cut, ranks, rows = split.feature, split.cut, space.entries.ranks, all_rows[start:end]
    if len(columns.entry_rows):
        for i in range(len(rows)):
            ranks[i] = columns.layout[feature, ZERO_RANK]
        for stored in range(find_stored(columns, feature, rows, space)):
            ranks[space.spare_rows[stored]] = space.bins[stored]
    else:
        gather_dense(columns, feature, len(rows), space)

    below, above, top = full_like(ranks, -1), full_like(ranks, NO_RANK), full_like(ranks, -1)
    for i in range(0, len(rows), LANES):
        some = where(lane_numbers() < len(rows) - i, load(ranks, i), ranks[0])
        below = where((some <= cut) & (some > below), some, below)
        above = where((some > cut) & (some < above), some, above)
        top = where(some > top, some, top)
    missing = columns.layout[feature, MISSING_RANK]
    if split.missing_left:
        for i in range(len(rows)):
            ranks[i] = 0 if ranks[i] == missing else ranks[i]

    n_left, n_right, left, right = 0, 0, space.node_rows, space.spare_rows
    for i in range(0, len(rows), LANES):
        some, inside = load(space.node_rows, i), lane_numbers() < len(rows) - i
        n_left = store_chosen(left, n_left, some, inside & (load(ranks, i) <= cut))
        n_right = store_chosen(right, n_right, some, inside & (load(ranks, i) > cut))
    _copy(left, n_left, all_rows, start)
    _copy(right, n_right, all_rows, start + n_left)

    missing_left = growth.missing_side(largest(top) == missing, split.missing_left, n_left, n_right)
    return n_left, largest(below), smallest(above), missing_left


@helper
def _copy(source: Any, count: int, target: Any, start: int) -> None:
    for i in range(0, count, LANES):
        kept = load(target, start + i)
        store(target, start + i, where(lane_numbers() < count - i, load(source, i), kept))
