"""Grow a batch of trees level by level, with the queue of nodes on the device.

A level takes a handful of launches and one sync, to learn how long its queues are.
"""

from typing import Any

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY
from mlxp_kernels.common.columns import Columns, lower_bound
from mlxp_kernels.common.growth import MAX_BINS, MAX_ROWS, SMALL_NODE, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.nodes import (
    CHILD,
    END,
    N_ROWS,
    START,
    TEST,
    WEIGHT,
    PackedTree,
    split_batch,
)
from mlxp_kernels.cuda import search
from mlxp_kernels.cuda.block import block_max
from mlxp_kernels.cuda.node import (
    best_of_block,
    better,
    mean_offset,
    next_segment,
    open_node,
    split_node,
    weigh,
)
from mlxp_kernels.cuda.runtime import BLOCK, WARP, Device, blocks_for, cuda, steps, uses_float64
from mlxp_kernels.cuda.search import Level
from mlxp_kernels.cuda.subtree import grow_subtrees
from mlxp_kernels.cuda.workspace import (
    NO_CHOICE,
    TASK_FIELDS,
    Task,
    Workspace,
    read_task,
    write_task,
)

_LARGE, _SMALL = 0, 1  # the two queues
_BYTES_PER_POSITION = 260  # two slots, their packed copies and indices, the row's own arrays
_BYTES_PER_SORT_KEY = 64  # the key, its order, two sums, and the scratch memory of the sort
_MAX_KEYS = 2**31


def trees_per_batch(
    device: Device, n_trees: int, n_rows: int, targets: Targets, rules: Rules
) -> int:
    """As many trees as half of the free memory holds, in batches of about one size."""
    per_draw = 4 * search.RANGE_FIELDS + 16
    per_position = (
        _BYTES_PER_POSITION + 8 * len(targets.values) + per_draw * rules.max_features // SMALL_NODE
    )
    if rules.min_samples_split > 2 or rules.max_depth < MAX_ROWS or len(targets.values) > 1:
        per_position += 4 * growth.n_prediction_columns(targets)  # Leaves may be wide.
    most = max(1, min(device.free_bytes() // 2 // per_position, MAX_ROWS) // n_rows)
    return -(-n_trees // -(-n_trees // most))


def grow_trees(
    device: Device, columns: Columns, targets: Targets, rules: Rules, seeds: Any, weights: Any
) -> list[PackedTree]:
    """Grow a tree for each seed and row of `weights`. Rows of weight 0 take no part."""
    xp, (amount, score) = device.xp, growth.amount_types(rules)
    rows = (xp.flatnonzero(weights) % weights.shape[1]).astype(np.int32)
    ends = xp.cumsum(xp.count_nonzero(weights, axis=1))
    nodes = xp.zeros((2 * len(rows), 4), np.int32)
    space = Workspace(
        weights=weights,
        root_weights=weights.sum(axis=1),
        rows=rows,
        spare_rows=xp.empty_like(rows),
        segments=xp.empty_like(rows),
        amounts=xp.empty((1 + len(targets.values), len(rows)), amount),
        nodes=nodes,
        numbers=nodes.view(np.float64),
        stats=xp.zeros((len(nodes), 3)),
    )
    queues, lengths = _make_queues(xp, len(seeds))
    device.launch(_queue_roots, blocks_for(len(seeds)), BLOCK, seeds, ends, queues, lengths)
    keys = _make_keys(device, columns, rules, len(rows))
    while True:
        n_large, n_small = device.to_numpy(lengths).tolist()
        if n_small:
            device.launch(
                grow_subtrees,
                n_small,
                WARP,
                columns,
                targets,
                rules,
                space,
                queues[_SMALL],
                xp.empty(1, score),
            )
        if not n_large:
            break
        level = _search_level(
            device, columns, targets, rules, space, queues[_LARGE, :n_large], keys
        )
        queues, lengths = _make_queues(xp, 2 * n_large)
        device.launch(_split_nodes, n_large, BLOCK, columns, rules, space, level, queues, lengths)
    del keys
    return _pack(device, targets, space, ends)


def _make_queues(xp: Any, capacity: int) -> tuple[Any, Any]:
    return xp.empty((2, capacity, TASK_FIELDS), np.int64), xp.zeros(2, np.int32)


def _make_keys(device: Device, columns: Columns, rules: Rules, n_positions: int) -> Any:
    """Room for the ranks of as many draws as fit: int64 if they must be sorted, else int32."""
    sorts = rules.exact and not rules.random_cuts and columns.most_levels > MAX_BINS
    n_keys = min(device.free_bytes() // 2 // (_BYTES_PER_SORT_KEY if sorts else 4), _MAX_KEYS)
    n_draws = max(1, min(rules.max_features, n_keys // n_positions))
    return device.xp.empty((n_draws, n_positions), np.int64 if sorts else np.int32)


def _search_level(
    device: Device,
    columns: Columns,
    targets: Targets,
    rules: Rules,
    space: Workspace,
    tasks: Any,
    all_keys: Any,
) -> Level:
    xp, n_nodes, (amount, score) = device.xp, len(tasks), growth.amount_types(rules)
    shape = n_nodes, rules.max_features
    level = Level(
        tasks=tasks,
        n_channels=xp.empty(n_nodes, np.int32),
        weights=xp.empty((2, n_nodes), amount),
        least_gains=xp.empty(n_nodes, score),
        ranges=xp.empty((*shape, search.RANGE_FIELDS), np.int32),
        merits=xp.empty(shape, score),
        choices=xp.empty(shape, np.int64),
    )
    device.launch(_open_nodes, n_nodes, BLOCK, targets, rules, space, level)
    for first_draw in range(0, rules.max_features, len(all_keys)):
        keys = all_keys[: rules.max_features - first_draw]
        n_blocks, sorts = n_nodes * len(keys), keys.dtype == np.int64
        if sorts:  # Positions outside this level's nodes sort to where they are.
            keys[...] = xp.arange(keys.size).reshape(keys.shape) << 31
        device.launch(
            search.gather_ranks,
            n_blocks,
            BLOCK,
            columns,
            rules,
            space.rows,
            level,
            first_draw,
            keys,
        )
        arguments = rules, space.segments, space.amounts, level, first_draw, keys
        if sorts:
            order = xp.argsort(keys.ravel())
            device.launch(
                search.search_sorted,
                n_blocks,
                BLOCK,
                *arguments,
                order,
                xp.empty(keys.shape),
                xp.empty(keys.shape),
            )
        else:
            device.launch(search.search_bins, n_blocks, BLOCK, *arguments)
    return level


def _pack(device: Device, targets: Targets, space: Workspace, ends: Any) -> list[PackedTree]:
    """Drop the unused slots, fill in the wide leaves, and bring the trees to the host."""
    xp = device.xp
    slots = xp.flatnonzero(space.stats[:, N_ROWS])
    nodes, stats = space.nodes[slots], space.stats[slots]
    node_ends = xp.searchsorted(slots, 2 * ends - 1)
    wide = xp.flatnonzero(nodes[:, TEST] < 0)
    table_ends = xp.searchsorted(wide, node_ends)
    table = xp.zeros((len(wide), growth.n_prediction_columns(targets)))
    device.launch(_renumber_children, blocks_for(len(slots)), BLOCK, slots, node_ends, nodes)
    if len(wide):
        device.launch(
            _fill_table,
            len(wide),
            WARP,
            targets,
            space,
            wide,
            node_ends,
            table_ends,
            nodes,
            stats,
            table,
        )
    return split_batch(*map(device.to_numpy, (nodes, stats, table, node_ends, table_ends)))


@helper
def _enqueue(queues: Any, lengths: Any, task: Task) -> None:
    queue = _SMALL if task.end - task.start <= SMALL_NODE else _LARGE
    write_task(queues[queue], cuda.atomic.add(lengths, queue, 1), task)


def _queue_roots(seeds: Any, ends: Any, queues: Any, lengths: Any) -> None:
    tree = cuda.grid(1)
    if tree < len(seeds):
        start = ends[tree - 1] if tree else 0
        _enqueue(
            queues,
            lengths,
            Task(start, ends[tree], 0, 2 * start, tree, growth.root_key(seeds[tree])),
        )


@uses_float64
def _open_nodes(targets: Targets, rules: Rules, space: Workspace, level: Level) -> None:
    node = cuda.blockIdx.x
    n_channels, weight, least_weight, least_gain = open_node(
        targets, rules, space, read_task(level.tasks, node)
    )
    if cuda.threadIdx.x == 0:
        level.n_channels[node], level.least_gains[node] = n_channels, least_gain
        level.weights[0, node], level.weights[1, node] = weight, least_weight


@uses_float64
def _split_nodes(
    columns: Columns, rules: Rules, space: Workspace, level: Level, queues: Any, lengths: Any
) -> None:
    node = cuda.blockIdx.x
    if level.n_channels[node] == 0:
        return
    ranges, any_varies = level.ranges[node], 0
    for draw in steps(cuda.threadIdx.x, rules.max_features - 1, BLOCK):
        any_varies |= ranges[draw, search.N_BINS] > 0
    any_varies = block_max(np.int32(any_varies))
    merit, choice = level.merits.dtype.type(NEGATIVE_INFINITY), NO_CHOICE
    for draw in steps(cuda.threadIdx.x, rules.max_features, BLOCK):
        # A draw past `max_features` counts only if every earlier one was constant.
        if ranges[draw, search.N_BINS] and (ranges[draw, search.DRAW] == draw or not any_varies):
            merit, choice = better(
                level.merits[node, draw], level.choices[node, draw], merit, choice
            )
    merit, choice = best_of_block(merit, choice)
    if merit > NEGATIVE_INFINITY:
        left, right = split_node(columns, rules, space, read_task(level.tasks, node), choice)
        if cuda.threadIdx.x == 0:
            _enqueue(queues, lengths, left)
            _enqueue(queues, lengths, right)


@helper
def _tree_and_start(ends: Any, index: Any) -> tuple[Any, Any]:
    tree = lower_bound(ends, 0, len(ends), index + 1)
    return tree, ends[tree - 1] if tree else 0


def _renumber_children(slots: Any, node_ends: Any, nodes: Any) -> None:
    node = cuda.grid(1)
    if node < len(nodes) and nodes[node, CHILD]:
        tree, root = _tree_and_start(node_ends, node)
        nodes[node, CHILD] = lower_bound(slots, root, node_ends[tree], nodes[node, CHILD]) - root


@uses_float64
def _fill_table(
    targets: Targets,
    space: Workspace,
    wide: Any,
    node_ends: Any,
    table_ends: Any,
    nodes: Any,
    stats: Any,
    table: Any,
) -> None:
    row = cuda.blockIdx.x
    leaf = wide[row]
    tree, weight = _tree_and_start(node_ends, leaf)[0], stats[leaf, WEIGHT]
    task = Task(np.int64(nodes[leaf, START]), np.int64(nodes[leaf, END]), 0, 0, tree, 0)
    for k in range(len(targets.values)):
        first, offset = mean_offset(targets, space, task, k, weight)
        if cuda.threadIdx.x == 0:
            table[row, k] = (first + offset) * targets.unit
    start = task.end if len(targets.values) else task.start
    while start < task.end:
        label, end = next_segment(targets, space, start, task.end)
        share, start = weigh(space, tree, start, end) / weight, end
        if cuda.threadIdx.x == 0:
            table[row, label] = share
    if cuda.threadIdx.x == 0:
        nodes[leaf, TEST] = -1 - (row - (table_ends[tree - 1] if tree else 0))
