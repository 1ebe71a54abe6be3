"""Collect one feature's ranks for the rows of a node."""

from typing import Any

import numpy as np

from mlxp_kernels.common import columns as col
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.columns import Columns, lower_bound
from mlxp_kernels.common.growth import NO_RANK
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.simd import (
    LANES,
    full_like,
    lane_numbers,
    largest,
    load,
    smallest,
    store,
    take,
)
from mlxp_kernels.cpu.workspace import Entries, Workspace

_SEARCH_COST = 32  # of finding one row in a sparse column, in entries read by a scan


@helper
def gather(
    columns: Columns, feature: Any, rows: Any, n_segments: int, space: Workspace
) -> tuple[Any, Any, bool]:
    """Fill the entries. Return the range of ranks that are not missing, and whether any is."""
    if len(columns.entry_rows):
        ranks = space.sparse_entries.ranks
        n_entries = _gather_sparse(columns, feature, rows, n_segments, space)
        low, high = _rank_range(ranks, n_entries, NO_RANK)
    else:
        ranks, n_entries = space.entries.ranks, len(rows)
        lows, highs = gather_dense(columns, feature, n_entries, space)
        low, high = np.int64(smallest(lows)), np.int64(largest(highs))
    if high == columns.layout[feature, col.MISSING_RANK]:
        return low, _rank_range(ranks, n_entries, high)[1], True
    return low, high, False


@helper
def move_rank(entries: Entries, n_segments: int, old: Any, new: Any) -> None:
    """Give the entries of one rank another."""
    for i in range(0, entries.ends[n_segments - 1], LANES):
        ranks = load(entries.ranks, i)
        store(entries.ranks, i, where(ranks == old, np.int32(new), ranks))


@helper
def gather_dense(columns: Columns, feature: Any, n_rows: int, space: Workspace) -> tuple[Any, Any]:
    """Fill the entries' ranks from a dense table. Return each lane's lowest and highest."""
    first, width = columns.layout[feature, col.FIRST_RANK], columns.layout[feature, col.WIDTH]
    if width == 1:
        return _gather_column(columns.ranks8[first:], n_rows, space.node_rows, space.entries.ranks)
    if width == 2:
        return _gather_column(columns.ranks16[first:], n_rows, space.node_rows, space.entries.ranks)
    return _gather_column(columns.ranks32[first:], n_rows, space.node_rows, space.entries.ranks)


@helper
def _gather_column(column: Any, n_rows: int, rows: Any, ranks: Any) -> tuple[Any, Any]:
    low, high = full_like(ranks, NO_RANK), full_like(ranks, -1)
    for i in range(0, n_rows, LANES):
        some = take(column, rows, i)
        store(ranks, i, some)
        low, high = where(some < low, some, low), where(some > high, some, high)
    return low, high


@helper
def _gather_sparse(
    columns: Columns, feature: Any, rows: Any, n_segments: int, space: Workspace
) -> int:
    """Fill `space.sparse_entries` with the stored rows, and one entry for each segment's zeros.

    Return the number of entries, or 0 if every row is zero.
    """
    dense, sparse = space.entries, space.sparse_entries
    n_stored = find_stored(columns, feature, rows, space)
    if n_stored == 0:
        return 0
    n_kinds, n_entries, stored, start = len(dense.amounts), 0, 0, 0
    for segment in range(n_segments):
        first, end = n_entries, dense.ends[segment]
        while stored < n_stored and space.spare_rows[stored] < end:
            sparse.ranks[n_entries] = space.bins[stored]
            for kind in range(n_kinds):
                sparse.amounts[kind, n_entries] = dense.amounts[kind, space.spare_rows[stored]]
            n_entries, stored = n_entries + 1, stored + 1
        if n_entries - first < end - start:
            sparse.ranks[n_entries] = columns.layout[feature, col.ZERO_RANK]
            for kind in range(n_kinds):
                sparse.amounts[kind, n_entries] = space.totals[segment * n_kinds + kind]
                for i in range(first, n_entries):
                    sparse.amounts[kind, n_entries] -= sparse.amounts[kind, i]
            n_entries += 1
        sparse.ends[segment], start = n_entries, end
    return n_entries


@helper
def find_stored(columns: Columns, feature: Any, rows: Any, space: Workspace) -> int:
    """List the node's stored rows: positions in `space.spare_rows`, and ranks in `space.bins`."""
    entry = columns.layout[feature, col.FIRST_RANK]
    end, count = entry + columns.layout[feature, col.N_ENTRIES], 0
    if len(rows) * _SEARCH_COST < end - entry:
        for position in range(len(rows)):
            entry = lower_bound(columns.entry_rows, entry, end, rows[position])
            if entry == end:
                break
            space.spare_rows[count], space.bins[count] = position, columns.ranks32[entry]
            count += columns.entry_rows[entry] == rows[position]
    else:
        first_ticket = space.tickets[rows[0]]
        for e in range(np.uint64(entry), np.uint64(end)):
            position = space.tickets[columns.entry_rows[e]] - first_ticket
            if position >= 0:
                space.spare_rows[count], space.bins[count] = position, columns.ranks32[e]
                count += 1
    return count


@helper
def _rank_range(ranks: Any, n_entries: Any, limit: Any) -> tuple[Any, Any]:
    """The lowest rank, and the highest below `limit` (-1 if there is none)."""
    low, high = full_like(ranks, NO_RANK), full_like(ranks, -1)
    for i in range(0, n_entries, LANES):
        some, inside = load(ranks, i), lane_numbers() < n_entries - i
        low = where(inside & (some < low), some, low)
        high = where(inside & (some > high) & (some < limit), some, high)
    return np.int64(smallest(low)), np.int64(largest(high))
