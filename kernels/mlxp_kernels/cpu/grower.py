"""Grow trees depth-first, one after another, so that a subtree's rows stay in cache."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.columns import Columns
from mlxp_kernels.common.growth import Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.nodes import CHILD, END, NUMBER, START, TEST, PackedTree, split_batch
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.partition import partition
from mlxp_kernels.cpu.random_search import best_random_split
from mlxp_kernels.cpu.search import best_split
from mlxp_kernels.cpu.simd import LANES
from mlxp_kernels.cpu.summary import open_node, summarise
from mlxp_kernels.cpu.threads import is_set, stop_flag
from mlxp_kernels.cpu.workspace import Workspace, make_workspace

_BATCH_VALUES = 2**18  # rows times drawn features: milliseconds of work for one call from Python
_NODE_ENDS, _TABLE_ENDS = 0, 1


class _Batch(NamedTuple):
    """Trees end to end."""

    rows: Any  # each node owns a range of them, and keeps them in ascending order
    nodes: Any
    numbers: Any
    stats: Any
    ends: Any  # (2, 1 + trees): where each tree's nodes, and its rows of the table, end


def trees_per_batch(n_trees: int, n_rows: int, targets: Targets, rules: Rules) -> int:
    """How many trees to give one call of `grow_trees`."""
    return max(1, _BATCH_VALUES // (n_rows * (rules.max_features + 2)))


def grow_trees(
    columns: Columns, targets: Targets, rules: Rules, seeds: Any, weights: Any
) -> list[PackedTree]:
    """Grow a tree for each seed and row of `weights`. Rows of weight 0 take no part."""
    n_trees, n_rows = weights.shape
    space = make_workspace(columns, targets, rules, n_rows)
    most_nodes = n_trees * min(2 * n_rows, 2 << min(rules.max_depth, 30))
    nodes, stats = np.empty((most_nodes, 4), np.int32), np.empty((most_nodes, 3))
    rows, ends = np.empty(weights.size + LANES, np.uint32), np.zeros((2, 1 + n_trees), np.int64)
    batch, stop = _Batch(rows, nodes, nodes.view(np.float64), stats, ends), stop_flag()
    # Numba drops a branch on None, so each kind of tree compiles only its own search.
    random = rules.random_cuts or None
    _grow_batch(columns, targets, rules, random, seeds, weights, space, batch, stop)
    if stop[0]:
        return []
    n_nodes, n_wide = ends[:, -1]
    table = np.zeros((n_wide, growth.n_prediction_columns(targets)))
    _fill_table(targets, rules, weights, space, batch, table)
    return split_batch(nodes[:n_nodes].copy(), stats[:n_nodes].copy(), table, *ends[:, 1:])


@kernel
def _grow_batch(
    columns: Columns,
    targets: Targets,
    rules: Rules,
    random: bool | None,
    seeds: Any,
    weights: Any,
    space: Workspace,
    batch: _Batch,
    stop: Any,
) -> None:
    for tree in range(len(seeds)):
        root, start = batch.ends[_NODE_ENDS, tree], tree * weights.shape[1]
        end = start
        for row in range(weights.shape[1]):
            batch.rows[np.uint64(end)] = row
            end += weights[tree, row] > 0
        _push(space.stack, 0, 0, start, end, 0, growth.root_key(seeds[tree]))
        own = _Batch(
            batch.rows, batch.nodes[root:], batch.numbers[root:], batch.stats[root:], batch.ends
        )
        n_nodes, n_wide = _grow_tree(
            columns, targets, rules, random, weights[tree], space, own, stop
        )
        if is_set(stop):
            return
        if random is None:
            _place_thresholds(columns, own.nodes[:n_nodes], own.numbers)
        batch.ends[_NODE_ENDS, tree + 1] = root + n_nodes
        batch.ends[_TABLE_ENDS, tree + 1] = batch.ends[_TABLE_ENDS, tree] + n_wide


@helper
def _grow_tree(
    columns: Columns,
    targets: Targets,
    rules: Rules,
    random: bool | None,
    weights: Any,
    space: Workspace,
    tree: _Batch,
    stop: Any,
) -> tuple[int, int]:
    """Grow the root that is on the stack. Return the numbers of nodes and of wide leaves."""
    stack, n_open, n_nodes, n_wide, root_weight = space.stack, 1, 1, 0, 0.0
    while n_open and not is_set(stop):
        n_open -= 1
        index, start, end = stack[n_open, 0], stack[n_open, 1], stack[n_open, 2]
        depth, key = stack[n_open, 3], stack[n_open, 4]
        rows = tree.rows[start:end]
        summary = summarise(targets, rules, weights, rows, space)
        weight, impurity, n_segments = summary
        root_weight = weight if index == 0 else root_weight
        growth.record_stats(tree.stats, index, targets, len(rows), weight, impurity)

        if growth.may_split(rules, len(rows), depth, weight, root_weight, impurity):
            node = open_node(
                targets, rules, tree.rows[start:], len(rows), space, summary, root_weight
            )
            if random is not None:
                split = best_random_split(columns, targets, rules, rows, key, node, space, stop)
            else:
                split = best_split(columns, targets, rules, rows, key, node, space, stop)
            if split.merit > -np.inf:
                n_left, below, above, missing_left = partition(
                    columns, tree.rows, start, end, split, space
                )
                growth.record_split(
                    tree.nodes,
                    tree.numbers,
                    index,
                    split.feature,
                    split.threshold,
                    missing_left,
                    n_nodes,
                )
                if random is None:
                    tree.nodes[index, START], tree.nodes[index, END] = below, above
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
        growth.record_leaf(tree.nodes, tree.numbers, index, column, value, start, end)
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


@kernel
def _fill_table(
    targets: Targets, rules: Rules, weights: Any, space: Workspace, batch: _Batch, table: Any
) -> None:
    for tree in range(len(weights) if len(table) else 0):
        for leaf in batch.nodes[batch.ends[_NODE_ENDS, tree] : batch.ends[_NODE_ENDS, tree + 1]]:
            if leaf[TEST] < 0:
                rows = batch.rows[leaf[START] : leaf[END]]
                weight, _, n_segments = summarise(targets, rules, weights[tree], rows, space)
                prediction = table[batch.ends[_TABLE_ENDS, tree] - 1 - leaf[TEST]]
                for k in range(len(targets.values)):
                    prediction[k] = space.sums[k] * targets.unit
                for segment in range(n_segments if len(targets.class_ends) else 0):
                    prediction[space.classes[segment]] = space.sums[segment] / weight
