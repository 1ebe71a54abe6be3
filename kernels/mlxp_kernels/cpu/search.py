"""Find the best split of a node."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY, where
from mlxp_kernels.common.columns import MISSING_RANK, Columns
from mlxp_kernels.common.criteria import channel_gain, split_merit
from mlxp_kernels.common.growth import MAX_BINS, NO_RANK, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import permuted
from mlxp_kernels.cpu import left_sums
from mlxp_kernels.cpu.gather import gather_dense, gather_sparse, rank_range
from mlxp_kernels.cpu.simd import (
    LANES,
    any_lane,
    full_like,
    lane_numbers,
    largest,
    load,
    smallest,
    store,
)
from mlxp_kernels.cpu.summary import Node
from mlxp_kernels.cpu.threads import is_set
from mlxp_kernels.cpu.workspace import MAX_CUTS, Entries, Workspace

_COMPARE_CUTS = 2 * LANES  # up to here, comparing beats a histogram
_COMPARE_ROWS = 96  # up to here, comparing all pairs of rows beats sorting them


class Split(NamedTuple):
    """A way to divide a node. A merit of -inf means that there is none."""

    merit: float
    feature: int
    cut: int
    missing_left: bool
    threshold: float  # of a random cut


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
    is_sparse = len(columns.entry_rows) > 0
    entries = space.sparse_entries if is_sparse else space.entries
    if is_sparse:
        for i in range(len(rows)):
            space.position_of[rows[i]] = i
    best, varied = Split(-np.inf, 0, 0, False, 0.0), False
    order = growth.feature_order(key, columns)
    for draw in range(len(columns.layout)):
        if (varied and draw >= rules.max_features) or is_set(stop):
            break
        feature = permuted(order, draw)
        if is_sparse:
            n_entries = gather_sparse(columns, feature, rows, node.n_segments, space)
            low, high = rank_range(entries.ranks, n_entries, NO_RANK)
        else:
            lows, highs = gather_dense(columns, feature, len(rows), space)
            low, high = np.int64(smallest(lows)), np.int64(largest(highs))
        if low >= high:
            continue
        varied = True
        best = _search_feature(
            columns, targets, rules, key, node, space, entries, feature, low, high, best
        )
        if len(rows) == 2 and best.merit > -np.inf:
            break  # Every other feature would tie.
    return best


@helper
def _search_feature(
    columns: Columns,
    targets: Targets,
    rules: Rules,
    key: Any,
    node: Node,
    space: Workspace,
    entries: Entries,
    feature: Any,
    low: Any,
    high: Any,
    best: Split,
) -> Split:
    """Return the better of `best` and this feature's best split."""
    n_segments, ranks = node.n_segments, entries.ranks
    n_entries = np.int64(entries.ends[n_segments - 1])
    missing = columns.layout[feature, MISSING_RANK]
    has_missing = high == missing
    if has_missing:
        high = rank_range(ranks, n_entries, missing)[1]
    shift = growth.bin_shift(rules, node.n_rows, high - low)
    sides, threshold = range(1 + has_missing), 0.0
    if rules.random_cuts:
        threshold, missing_left = growth.random_threshold(columns, feature, low, high, key)
        side = np.int64(has_missing & missing_left)
        sides = range(side, side + 1)

    for missing_left in sides:
        first, last = low, high
        if has_missing:  # Move missing values to a bin of their own, beyond one end.
            moved = low - 1 if missing_left else high + (1 << shift)
            for i in range(0, n_entries, LANES):
                store(ranks, i, where(load(ranks, i) == missing, np.int32(moved), load(ranks, i)))
            missing = moved
            first, last = (low - (1 << shift), high) if missing_left else (low, moved)
        n_bins = ((last - first) >> shift) + 1
        keys = space.sort_keys[0, :0]
        compare = True
        if rules.random_cuts:
            store(space.cuts, 0, growth.cut_at(columns, feature, low, high, threshold))
            n_cuts = 1
        elif shift == 0 and n_entries <= _COMPARE_ROWS and n_entries < n_bins:
            n_cuts = n_entries
            for i in range(0, n_cuts, LANES):
                store(space.cuts, i, where(lane_numbers() < n_cuts - i, load(ranks, i), ranks[0]))
        elif n_bins <= MAX_BINS + 1:
            n_cuts, compare = n_bins, n_bins <= _COMPARE_CUTS
            left_sums.bin_edges(space, first, shift, n_cuts)
        else:
            sorted_row = left_sums.sort_entries(entries, n_segments, space, first, last)
            keys = space.sort_keys[sorted_row, :n_entries]
            n_cuts, compare = 0, False

        while True:
            if len(keys):
                n_used, n_cuts = left_sums.by_sorted_window(entries, n_segments, space, keys, first)
                keys = keys[n_used:]
            elif compare:
                left_sums.by_comparison(entries, n_segments, space, n_cuts)
            else:
                left_sums.by_histogram(entries, n_segments, space, first, shift, n_cuts)
            merit, cut = _best_cut(targets, rules, node, space, n_cuts, low, best.merit)
            if merit > best.merit:
                best = Split(merit, feature, min(cut, high), missing_left == 1, threshold)
            if len(keys) == 0:
                break
    return best


@helper
def _best_cut(
    targets: Targets,
    rules: Rules,
    node: Node,
    space: Workspace,
    n_cuts: Any,
    low: Any,
    rival: float,
) -> tuple[float, Any]:
    """Score `space.left`. Return the best merit, if it beats `rival`, and its lowest cut."""
    n_kinds, left = len(space.entries.amounts), space.left
    n_channels, n_dense = node.n_segments * n_kinds, len(targets.values)
    # The targets are the weights of the segments, or else the kinds after the weight.
    first, count, step = (1, n_dense, 1) if n_dense else (0, node.n_segments, n_kinds)
    weight = full_like(left, node.weight)
    best_merits, best_cuts = full_like(space.scores, -np.inf), load(space.cuts, 0)
    for c in range(0, n_cuts, LANES):
        left_weight = load(left, c)
        for segment in range(1, node.n_segments):
            left_weight += load(left, segment * n_kinds * MAX_CUTS + c)
        terms = full_like(space.scores, 0)
        for k in range(count):
            channel = first + k * step
            total = full_like(left, space.totals[channel])
            terms += channel_gain(
                rules.criterion, load(left, channel * MAX_CUTS + c), total, left_weight, weight
            )
        merits = split_merit(
            rules.criterion, terms, left_weight, weight, node.least_weight, node.least_gain
        )
        cuts = load(space.cuts, c)
        merits = where(cuts >= low, merits, NEGATIVE_INFINITY)
        if rules.min_samples_leaf > 1:
            n_left = full_like(left, 0)
            for channel in range(n_kinds - 1, n_channels, n_kinds):
                n_left += load(left, channel * MAX_CUTS + c)
            least = rules.min_samples_leaf
            enough = (n_left >= least) & (n_left <= node.n_rows - least)
            merits = where(enough, merits, NEGATIVE_INFINITY)
        best_cuts = where((merits == best_merits) & (cuts < best_cuts), cuts, best_cuts)
        best_cuts = where(merits > best_merits, cuts, best_cuts)
        best_merits = where(merits > best_merits, merits, best_merits)
    if not any_lane(best_merits > rival):
        return -np.inf, 0
    merit = largest(best_merits)
    return np.float64(merit), np.int64(smallest(where(best_merits == merit, best_cuts, NO_RANK)))
