"""Find an extra-tree's split: one random cut for each drawn feature, a feature to a lane."""

from typing import Any

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.columns import FIRST_LEVEL, MISSING_RANK, Columns
from mlxp_kernels.common.growth import Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import permuted
from mlxp_kernels.cpu.gather import gather, move_rank
from mlxp_kernels.cpu.left_sums import by_masking
from mlxp_kernels.cpu.scoring import Split, no_leaders, score_cuts, winner
from mlxp_kernels.cpu.simd import LANES, full_like, lane_numbers, largest, load, store, take, widen
from mlxp_kernels.cpu.summary import Node
from mlxp_kernels.cpu.threads import is_set
from mlxp_kernels.cpu.workspace import Workspace

_LOOK_UP_ROWS = 4 * LANES  # up to here, the rows' own levels are in cache and a search's are not


@helper
def best_random_split(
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
    is_sparse, n_features = len(columns.entry_rows) > 0, len(columns.layout)
    entries = space.sparse_entries if is_sparse else space.entries
    best, varied, n_waiting = Split(-np.inf, 0, 0, False, 0.0), False, 0
    order = growth.feature_order(key, columns)
    for draw in range(n_features):
        feature = permuted(order, draw)
        low, high, has_missing = gather(columns, feature, rows, node.n_segments, space)
        if growth.varies(low, high, has_missing):
            threshold, missing_left = growth.random_threshold(columns, feature, low, high, key)
            if is_sparse or len(rows) > _LOOK_UP_ROWS or high - low < LANES:
                cut = growth.cut_at(columns, feature, low, high, threshold)
            else:
                cut = _cut_among_rows(columns, feature, entries.ranks, len(rows), threshold)
            missing_left &= has_missing
            if missing_left:
                move_rank(entries, node.n_segments, columns.layout[feature, MISSING_RANK], -1)
            by_masking(entries, node.n_segments, space, cut, n_waiting)
            waiting = space.lane_splits[n_waiting]
            waiting[0], waiting[1], waiting[2], waiting[3] = feature, cut, missing_left, threshold
            varied, n_waiting = True, n_waiting + 1
        # In a node of two rows every feature ties, so the first will do.
        enough = draw + 1 >= (1 if len(rows) == 2 else rules.max_features)
        is_last = (varied and enough) or draw + 1 == n_features or is_set(stop)
        if n_waiting == LANES or (is_last and n_waiting):
            store(space.cuts, 0, where(lane_numbers() < n_waiting, lane_numbers(), -1))
            merit, _, lane = winner(
                score_cuts(targets, rules, node, space, 1, 0, 0, no_leaders(space))
            )
            if merit > best.merit:
                won = space.lane_splits[lane]
                best = Split(merit, np.int64(won[0]), np.int64(won[1]), won[2] == 1, won[3])
            n_waiting = 0
        if is_last:
            break
    return best


@helper
def _cut_among_rows(
    columns: Columns, feature: Any, ranks: Any, n_rows: int, threshold: float
) -> Any:
    """The highest of the padded `ranks` whose level is at most `threshold`."""
    first, cuts = columns.layout[feature, FIRST_LEVEL], full_like(ranks, -1)
    for i in range(0, n_rows, LANES):
        if len(columns.levels32):
            goes_left = widen(take(columns.levels32[first:], ranks, i)) <= threshold
        else:
            goes_left = take(columns.levels64[first:], ranks, i) <= threshold
        cuts = where(goes_left & (load(ranks, i) > cuts), load(ranks, i), cuts)
    return np.int64(largest(cuts))
