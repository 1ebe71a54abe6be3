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
from mlxp_kernels.cpu.gather import gather, move_rank
from mlxp_kernels.cpu.scoring import Split, best_cut
from mlxp_kernels.cpu.simd import LANES, lane_numbers, load, store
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
    best, varied = Split(-np.inf, 0, 0, False, 0.0), False
    order = growth.feature_order(key, columns)
    for draw in range(len(columns.layout)):
        if (varied and draw >= rules.max_features) or is_set(stop):
            break
        feature = permuted(order, draw)
        low, high, has_missing = gather(columns, feature, rows, node.n_segments, space)
        if not growth.varies(low, high, has_missing):
            continue
        varied, missing = True, columns.layout[feature, MISSING_RANK]
        shift = growth.bin_shift(rules, node.n_rows, high - low)
        for missing_left in range(1 + has_missing):
            first, last = low, high
            if has_missing:  # Move missing values to a bin of their own, beyond one end.
                moved = low - 1 if missing_left else high + (1 << shift)
                move_rank(entries, node.n_segments, missing, moved)
                missing = moved
                first, last = (low - (1 << shift), high) if missing_left else (low, moved)
            bins = first, last, shift
            merit, cut = _search_ranks(targets, rules, node, space, entries, bins, low, best.merit)
            if merit > best.merit:
                best = Split(merit, feature, min(cut, high), missing_left == 1, 0.0)
        if len(rows) == 2 and best.merit > -np.inf:
            break  # Every other feature would tie.
    return best


@helper
def _search_ranks(
    targets: Targets,
    rules: Rules,
    node: Node,
    space: Workspace,
    entries: Entries,
    bins: Any,
    low: Any,
    rival: float,
) -> tuple[float, Any]:
    """Make the left sums in whichever way is cheapest, and score them as `best_cut` does."""
    first, last, shift = bins
    n_segments, ranks = node.n_segments, entries.ranks
    n_entries, n_cuts = np.int64(entries.ends[n_segments - 1]), ((last - first) >> shift) + 1
    unscored = space.sort_keys[0, :0]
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
        unscored = space.sort_keys[sorted_row, :n_entries]

    merit, cut = rival, 0
    while True:
        if len(unscored):
            n_used, n_cuts = left_sums.by_sorted_window(entries, n_segments, space, unscored, first)
            unscored = unscored[n_used:]
        found = best_cut(targets, rules, node, space, n_cuts, low, merit)
        if found[0] > merit:
            merit, cut = found
        if len(unscored) == 0:
            return merit, cut
