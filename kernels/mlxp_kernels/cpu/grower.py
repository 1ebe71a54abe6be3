"""Grow trees depth-first, one at a time, so that a subtree's rows stay in cache."""

from typing import Any

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.columns import MISSING_RANK, ZERO_RANK, Columns
from mlxp_kernels.common.growth import NO_RANK, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.nodes import CHILD, END, NUMBER, START, TEST, PackedTree
from mlxp_kernels.cpu.gather import find_stored, gather_dense
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.search import Split, best_split
from mlxp_kernels.cpu.simd import LANES, full_like, lane_numbers, largest, load, smallest, store
from mlxp_kernels.cpu.summary import quantise, summarise
from mlxp_kernels.cpu.threads import is_set, stop_flag
from mlxp_kernels.cpu.workspace import Workspace, make_workspace

_BATCH_ROWS = 2**16  # enough to repay a workspace; few enough for the weights to stay in cache


def trees_per_batch(n_trees: int, n_rows: int, targets: Targets, rules: Rules) -> int:
    """How many trees to give one call of `grow_trees`."""
    return max(1, min(_BATCH_ROWS // n_rows, n_trees // 16))


def grow_trees(
    columns: Columns, targets: Targets, rules: Rules, seeds: Any, weights: Any
) -> list[PackedTree]:
    """Grow a tree for each seed and row of `weights`. Rows of weight 0 take no part."""
    n_rows = weights.shape[1]
    space = make_workspace(columns, targets, rules, n_rows)
    most_nodes = min(2 * n_rows, 2 << min(rules.max_depth, 30))
    nodes, stats = np.empty((most_nodes, 4), np.int32), np.empty((most_nodes, 3))
    stack = np.empty((min(n_rows, rules.max_depth) + 1, 5), np.int64)
    numbers, stop, trees = nodes.view(np.float64), stop_flag(), []
    for seed, tree_weights in zip(seeds, weights, strict=True):
        n_nodes, n_wide = _grow(
            columns, targets, rules, seed, tree_weights, space, stack, nodes, numbers, stats, stop
        )
        if stop[0]:
            break
        table = np.zeros((n_wide, growth.n_prediction_columns(targets)))
        _fill_table(targets, rules, tree_weights, space, nodes[:n_nodes], table)
        trees.append(PackedTree(nodes[:n_nodes].copy(), stats[:n_nodes].copy(), table))
    return trees


@kernel
def _grow(
    columns: Columns,
    targets: Targets,
    rules: Rules,
    seed: int,
    weights: Any,
    space: Workspace,
    stack: Any,
    nodes: Any,
    numbers: Any,
    stats: Any,
    stop: Any,
) -> tuple[int, int]:
    """Return the numbers of nodes and of wide leaves."""
    n_rows = 0
    for row in range(len(weights)):
        space.rows[np.uint64(n_rows)] = row
        n_rows += weights[row] > 0
    _push(stack, 0, 0, 0, n_rows, 0, growth.root_key(seed))
    n_open, n_nodes, n_wide, root_weight = 1, 1, 0, 0.0
    while n_open and not is_set(stop):
        n_open -= 1
        index, start, end = stack[n_open, 0], stack[n_open, 1], stack[n_open, 2]
        depth, key = stack[n_open, 3], stack[n_open, 4]
        rows = space.rows[start:end]
        summary = summarise(targets, rules, weights, rows, space)
        weight, impurity, n_segments = summary
        root_weight = weight if index == 0 else root_weight
        growth.record_stats(stats, index, targets, len(rows), weight, impurity)

        if growth.may_split(rules, len(rows), depth, weight, root_weight, impurity):
            for i in range(0, len(rows), LANES):
                some = load(space.rows, start + i)
                store(space.node_rows, i, where(lane_numbers() < len(rows) - i, some, rows[0]))
            node = quantise(targets, rules, rows, space, summary, root_weight)
            split = best_split(columns, targets, rules, rows, key, node, space, stop)
            if split.merit > -np.inf:
                n_left, below, above, missing_left = _partition(columns, rows, split, space)
                growth.record_split(
                    nodes, numbers, index, split.feature, split.threshold, missing_left, n_nodes
                )
                if not rules.random_cuts:
                    nodes[index, START], nodes[index, END] = below, above
                left_key, right_key = growth.child_keys(key)
                _push(stack, n_open, n_nodes + 1, start + n_left, end, depth + 1, right_key)
                _push(stack, n_open + 1, n_nodes, start, start + n_left, depth + 1, left_key)
                n_open, n_nodes = n_open + 2, n_nodes + 2
                continue

        if len(targets.class_ends) and n_segments == 1:
            column, value = space.classes[0], 1.0
        elif len(targets.values) == 1:
            column, value = 0, space.sums[0] * targets.unit
        else:
            n_wide += 1
            column, value = -n_wide, 0.0
        growth.record_leaf(nodes, numbers, index, column, value, start, end)
    if not (rules.random_cuts or is_set(stop)):
        _place_thresholds(columns, nodes[:n_nodes], numbers)
    return n_nodes, n_wide


@helper
def _place_thresholds(columns: Columns, nodes: Any, numbers: Any) -> None:
    """Replace each split's two ranks. Done in one pass, the look-ups' cache misses overlap."""
    for node in range(len(nodes)):
        is_split = nodes[node, CHILD] != 0
        feature = (nodes[node, TEST] >> 1) * is_split
        below, above = nodes[node, START] * is_split, nodes[node, END] * is_split
        threshold = growth.threshold_between(columns, feature, below, above)
        if is_split:
            numbers[node, NUMBER] = threshold


@helper
def _push(stack: Any, at: int, index: int, start: int, end: int, depth: int, key: int) -> None:
    stack[at, 0], stack[at, 1], stack[at, 2] = index, start, end
    stack[at, 3], stack[at, 4] = depth, key


@helper
def _partition(
    columns: Columns, rows: Any, split: Split, space: Workspace
) -> tuple[int, int, int, bool]:
    """Move the left rows to the front, in order.

    Return their count, the ranks on either side of the cut, and whether NaN goes left.
    """
    feature, cut, ranks = split.feature, split.cut, space.entries.ranks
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

    n_left, spare = np.uint64(0), space.spare_rows
    for i in range(len(rows)):
        rows[n_left] = spare[np.uint64(i) - n_left] = rows[i]
        n_left += np.uint64(ranks[i] <= cut)
    right = rows[n_left:]
    for i in range(len(right)):
        right[i] = spare[i]

    missing_left = growth.missing_side(
        largest(top) == missing, split.missing_left, n_left, len(right)
    )
    return np.int64(n_left), largest(below), smallest(above), missing_left


@kernel
def _fill_table(
    targets: Targets, rules: Rules, weights: Any, space: Workspace, nodes: Any, table: Any
) -> None:
    for leaf in range(len(nodes) if len(table) else 0):
        if nodes[leaf, TEST] < 0:
            rows = space.rows[nodes[leaf, START] : nodes[leaf, END]]
            weight, _, n_segments = summarise(targets, rules, weights, rows, space)
            prediction = table[-1 - nodes[leaf, TEST]]
            for k in range(len(targets.values)):
                prediction[k] = space.sums[k] * targets.unit
            for segment in range(n_segments if len(targets.class_ends) else 0):
                prediction[space.classes[segment]] = space.sums[segment] / weight
