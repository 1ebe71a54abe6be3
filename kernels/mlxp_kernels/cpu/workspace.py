"""The scratch memory of one thread that grows trees.

A node's rows stay in ascending order, so its classes lie in runs, or *segments*; dense targets
make one segment. Each row has a few *kinds* of amount: its weight, one for each dense target, and
a 1 if rows must be counted. A channel is one kind summed over one segment.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.columns import Columns
from mlxp_kernels.common.growth import MAX_BINS, Rules, Targets, amount_types
from mlxp_kernels.cpu.simd import LANES

# The most cuts that are scored at once: the bins, and one on either side for missing values.
MAX_CUTS = MAX_BINS + LANES
RADIX_BITS = 11


class Entries(NamedTuple):
    """What a search reads: one feature's rank and the amounts, for each row of a node."""

    ranks: Any  # int32 (rows,)
    amounts: Any  # (kinds, rows)
    ends: Any  # uint32 (segments,)


class Workspace(NamedTuple):
    """Arrays that vectors touch are padded by `LANES`."""

    stack: Any  # the nodes that wait to be grown
    node_rows: Any  # the current node's, padded with its first
    spare_rows: Any
    weights: Any  # of the current node's rows
    values: Any  # (dense targets, rows) of the current node
    sums: Any  # the weight of each segment, or the mean of each dense target
    classes: Any  # of each segment
    entries: Entries
    running: Any  # sums of one kind of amount
    totals: Any  # of each channel
    cuts: Any
    left: Any  # (channels, MAX_CUTS), flat: the sum to the left of each cut
    bins: Any
    scores: Any  # empty: it gives the type to score in
    lane_splits: Any  # (LANES, 4): the random splits that wait to be scored
    # For exact searches of columns with many levels.
    sort_keys: Any
    digit_counts: Any
    segment_of: Any
    carried: Any
    # For sparse tables.
    tickets: Any  # Rows are numbered on from node to node; the last element is the last number.
    sparse_entries: Entries


def make_workspace(columns: Columns, targets: Targets, rules: Rules, n_rows: int) -> Workspace:
    """Room for a tree of up to `n_rows` rows."""
    amount, score = amount_types(rules)
    n_dense, n_segments = len(targets.values), max(1, len(targets.class_ends))
    n_kinds = 1 + n_dense + (rules.min_samples_leaf > 1)
    n_channels = n_segments * n_kinds
    padded = n_rows + n_segments + LANES
    sorts, sparse = rules.exact and columns.most_levels > MAX_BINS, len(columns.entry_rows) > 0

    def entries(length: int) -> Entries:
        ranks, amounts = np.empty(length, np.int32), np.empty((n_kinds, length), amount)
        return Entries(ranks, amounts, np.empty(n_segments, np.uint32))

    return Workspace(
        stack=np.empty((min(n_rows, rules.max_depth) + 1, 5), np.int64),
        node_rows=np.empty(padded, np.uint32),
        spare_rows=np.empty(padded, np.uint32),
        weights=np.zeros(padded),
        values=np.zeros((n_dense, padded)),
        sums=np.empty(max(n_segments, n_dense)),
        classes=np.empty(n_segments, np.int64),
        entries=entries(padded),
        running=np.zeros(1 + padded, amount),
        totals=np.empty(n_channels, amount),
        cuts=np.empty(MAX_CUTS + LANES, np.int32),
        left=np.zeros(n_channels * MAX_CUTS, amount),
        bins=np.empty(padded, np.int32),
        scores=np.empty(0, score),
        lane_splits=np.empty((LANES, 4)),
        sort_keys=np.empty((2, padded * sorts), np.uint64),
        digit_counts=np.empty(sorts << RADIX_BITS, np.uint32),
        segment_of=np.empty(padded * sorts, np.uint32),
        carried=np.empty(n_channels, amount),
        tickets=np.zeros((n_rows + 1) * sparse, np.int64),
        sparse_entries=entries(padded * sparse),
    )
