"""Find the best split of a node, trying every cut or every bin of each feature that it draws."""

from typing import Any

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.columns import MISSING_RANK, Columns
from mlxp_kernels.common.growth import MAX_BINS, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import permuted
from mlxp_kernels.cpu import left_sums
from mlxp_kernels.cpu.gather import gather, gather_dense, move_rank
from mlxp_kernels.cpu.scoring import Leaders, Split, no_leaders, score_cuts, winner
from mlxp_kernels.cpu.simd import LANES, any_lane, lane_numbers, load, store
from mlxp_kernels.cpu.summary import Node
from mlxp_kernels.cpu.threads import is_set
from mlxp_kernels.cpu.workspace import Entries, Workspace

_COMPARE_CUTS = 2 * LANES  # up to here, comparing beats a histogram
_COMPARE_ROWS = 96  # up to here, comparing all pairs of rows beats sorting them


@helper
def best_split(
    columns: Columns,
    targets: Targets,
    rules: Rules,
    rows: Any,
    key: Any,
    node: Node,
    space: Workspace,
    stop: Any,
) -> Split:
    """Search the features that the node draws."""
    entries = space.sparse_entries if len(columns.entry_rows) else space.entries
    leaders, varied, order = no_leaders(space), False, growth.feature_order(key, columns)
    is_tiny = len(rows) <= LANES and len(columns.entry_rows) == 0
    # In a node of two rows every feature ties, so the first that varies will do.
    n_draws = 1 if len(rows) == 2 else rules.max_features
    for draw in range(len(columns.layout)):
        if (draw >= n_draws and varied) or is_set(stop):
            break
        feature = permuted(order, draw)
        missing = columns.layout[feature, MISSING_RANK]
        if is_tiny and missing < 0:  # Most nodes. With no branch on the data, features overlap.
            ranks = gather_dense(columns, feature, LANES, space)[0]
            varied |= any_lane((ranks < entries.ranks[0]) | (ranks > entries.ranks[0]))
            store(space.cuts, 0, ranks)
            left_sums.by_comparison(entries, node.n_segments, space, LANES)
            leaders = score_cuts(targets, rules, node, space, LANES, 0, 2 * draw, leaders)
            continue
        low, high, has_missing = gather(columns, feature, rows, node.n_segments, space)
        if not growth.varies(low, high, has_missing):
            continue
        varied, shift = True, growth.bin_shift(rules, node.n_rows, high - low)
        for missing_left in range(1 + has_missing):
            first, last = low, high
            if has_missing:  # Move missing values to a bin of their own, beyond one end.
                moved = low - 1 if missing_left else high + (1 << shift)
                move_rank(entries, node.n_segments, missing, moved)
                missing = moved
                first, last = (low - (1 << shift), high) if missing_left else (low, moved)
            bins, tag = (first, last, shift), 2 * draw + missing_left
            leaders = _search_ranks(targets, rules, node, space, entries, bins, low, tag, leaders)

    merit, tag, cut = winner(leaders)
    feature = permuted(order, tag >> 1)
    missing = columns.layout[feature, MISSING_RANK]  # The last bin may reach past it.
    return Split(merit, feature, cut if missing < 0 else min(cut, missing - 1), tag & 1 == 1, 0.0)


@helper
def _search_ranks(
    targets: Targets,
    rules: Rules,
    node: Node,
    space: Workspace,
    entries: Entries,
    bins: Any,
    low: Any,
    tag: Any,
    leaders: Leaders,
) -> Leaders:
    """Make the left sums in whichever way is cheapest, and score them with `score_cuts`."""
    first, last, shift = bins
    n_segments, ranks = node.n_segments, entries.ranks
    n_entries, n_cuts = np.int64(entries.ends[n_segments - 1]), ((last - first) >> shift) + 1
    unscored = space.sort_keys[0][:0]
    if n_cuts == 2 and n_entries > LANES:
        n_cuts = 1
        store(space.cuts, 0, where(lane_numbers() == 0, np.int32(first + (1 << shift) - 1), -2))
        left_sums.by_masking(entries, n_segments, space, space.cuts[0], 0)
    elif n_cuts <= _COMPARE_CUTS or (shift == 0 and n_entries < min(n_cuts, _COMPARE_ROWS)):
        if shift == 0 and n_entries < n_cuts:
            n_cuts = n_entries
            for i in range(0, n_cuts, LANES):
                store(space.cuts, i, where(lane_numbers() < n_cuts - i, load(ranks, i), ranks[0]))
        else:
            left_sums.bin_edges(space, first, shift, n_cuts)
        left_sums.by_comparison(entries, n_segments, space, n_cuts)
    elif n_cuts <= MAX_BINS + 1:
        left_sums.bin_edges(space, first, shift, n_cuts)
        left_sums.by_histogram(entries, n_segments, space, first, shift, n_cuts)
    else:
        sorted_row = left_sums.sort_entries(entries, n_segments, space, first, last)
        unscored = space.sort_keys[sorted_row][:n_entries]

    while True:
        if len(unscored):
            n_used, n_cuts = left_sums.by_sorted_window(entries, n_segments, space, unscored, first)
            unscored = unscored[n_used:]
        leaders = score_cuts(targets, rules, node, space, n_cuts, low, tag, leaders)
        if len(unscored) == 0:
            return leaders
