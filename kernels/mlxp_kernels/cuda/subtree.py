"""Grow the whole subtree of a small node with one warp, depth-first."""

from typing import Any

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY
from mlxp_kernels.common.columns import MISSING_RANK, Columns, rank_of
from mlxp_kernels.common.criteria import channel_gain, split_merit
from mlxp_kernels.common.growth import NO_RANK, SMALL_NODE, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import permuted
from mlxp_kernels.cuda.block import block_min, plus, thread_index
from mlxp_kernels.cuda.node import best_of_block, better, open_node, split_node
from mlxp_kernels.cuda.runtime import WARP, cuda, steps, uses_float64
from mlxp_kernels.cuda.workspace import (
    NO_CHOICE,
    TASK_FIELDS,
    Task,
    Workspace,
    pack_choice,
    read_task,
    write_task,
)


@uses_float64
def grow_subtrees(
    columns: Columns, targets: Targets, rules: Rules, space: Workspace, tasks: Any, scores: Any
) -> None:
    """One block of one warp for each task. `scores` only gives the type to score in."""
    stack = cuda.shared.array((SMALL_NODE, TASK_FIELDS), np.int64)
    task, n_waiting = read_task(tasks, cuda.blockIdx.x), 0
    while True:
        n_channels, weight, least_weight, least_gain = open_node(targets, rules, space, task)
        cuda.syncthreads()
        merit, choice = scores.dtype.type(NEGATIVE_INFINITY), NO_CHOICE
        if n_channels:
            floors = least_weight, scores.dtype.type(least_gain)
            merit, choice = _search(columns, rules, space, task, n_channels, weight, floors)
        if merit > NEGATIVE_INFINITY:
            task, right = split_node(columns, rules, space, task, choice)
            if thread_index() == 0:
                write_task(stack, n_waiting, right)
            n_waiting += 1
        elif n_waiting:
            n_waiting -= 1
            task = read_task(stack, n_waiting)
        else:
            return
        cuda.syncthreads()


@helper
def _search(
    columns: Columns,
    rules: Rules,
    space: Workspace,
    task: Task,
    n_channels: Any,
    weight: Any,
    floors: Any,
) -> tuple[Any, Any]:
    """A thread tries the cut at one row of one feature, so a tiny node searches many at once."""
    ranks = cuda.shared.array(WARP, np.int32)
    n_rows, n_features = np.int32(task.end - task.start), len(columns.layout)
    n_at_once, line, i = WARP // n_rows, thread_index() // n_rows, thread_index() % n_rows
    order, first_varied = growth.feature_order(task.key, columns), NO_RANK
    merit, choice = type(floors[1])(NEGATIVE_INFINITY), NO_CHOICE
    for first_draw in steps(0, n_features, n_at_once):
        if first_draw >= rules.max_features and first_varied != NO_RANK:
            break
        draw, feature = first_draw + line, 0
        active = line < n_at_once and draw < n_features
        if active:
            feature = permuted(order, draw)
            rank = rank_of(columns, feature, space.rows[task.start + i])
            ranks[thread_index()] = (
                NO_RANK if rank == columns.layout[feature, MISSING_RANK] else rank
            )
        cuda.syncthreads()
        own_ranks = ranks[line * n_rows :]
        varies = active and own_ranks[i] != own_ranks[0]
        first_varied = min(first_varied, block_min(np.int32(draw if varies else NO_RANK)))
        if active and (draw < rules.max_features or draw == first_varied):
            cut, first_side, last_side = _candidate(columns, rules, task, feature, own_ranks, i)
            for missing_left in range(first_side, last_side + 1):
                own_merit = _merit_of_cut(
                    rules, space, task, own_ranks, cut, missing_left, n_channels, weight, floors
                )
                merit, choice = better(
                    own_merit, pack_choice(draw, missing_left, cut), merit, choice
                )
        cuda.syncthreads()
    return best_of_block(merit, choice)


@helper
def _candidate(columns: Columns, rules: Rules, task: Task, feature: Any, ranks: Any, i: Any) -> Any:
    """This thread's cut, and the range of `missing_left` to try it with, which may be empty."""
    low, high, has_missing = NO_RANK, -1, 0
    if rules.random_cuts or columns.layout[feature, MISSING_RANK] >= 0:
        for j in steps(0, task.end - task.start, 1):
            low, high = min(low, ranks[j]), high if ranks[j] == NO_RANK else max(high, ranks[j])
            has_missing |= ranks[j] == NO_RANK
    if not rules.random_cuts:
        return np.int64(ranks[i]), 0, -1 if ranks[i] == NO_RANK else has_missing
    if i > 0 or high < 0:
        return np.int64(0), 0, -1
    threshold, missing_left = growth.random_threshold(columns, feature, low, high, task.key)
    side = has_missing & missing_left
    return growth.cut_at(columns, feature, low, high, threshold), side, side


@helper
def _merit_of_cut(
    rules: Rules,
    space: Workspace,
    task: Task,
    ranks: Any,
    cut: Any,
    missing_left: Any,
    n_channels: Any,
    weight: Any,
    floors: Any,
) -> Any:
    n_rows, is_dense, zero = task.end - task.start, len(space.amounts) > 1, type(weight)(0)
    left_rows, n_left, left_weight = 0, 0, zero  # a bit for each row
    for j in steps(0, n_rows, 1):
        if ranks[j] <= cut or (missing_left and ranks[j] == NO_RANK):
            left_rows, n_left = left_rows | 1 << j, n_left + 1
            left_weight = plus(left_weight, space.amounts[0, task.start + j])
    terms, j = type(floors[1])(0), 0
    if min(n_left, n_rows - n_left) < rules.min_samples_leaf:
        return terms + NEGATIVE_INFINITY
    for channel in steps(0, n_channels, 1):
        kind, j = (1 + channel, 0) if is_dense else (0, j)
        left, total = zero, zero
        while j < n_rows and (is_dense or space.segments[task.start + j] == channel):
            amount = space.amounts[kind, task.start + j]
            left, total = plus(left, amount if left_rows >> j & 1 else zero), plus(total, amount)
            j += 1
        terms += channel_gain(rules.criterion, left, total, left_weight, weight)
    return split_merit(rules.criterion, terms, left_weight, weight, floors[0], floors[1])
