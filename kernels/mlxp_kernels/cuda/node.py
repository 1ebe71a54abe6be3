"""What a block does to a node before and after the search. The block may be a single warp."""

from typing import Any

import numpy as np

from mlxp_kernels.common import criteria, growth
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.columns import MISSING_RANK, Columns, lower_bound, rank_of
from mlxp_kernels.common.growth import NO_RANK, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import permuted
from mlxp_kernels.cuda.block import block_max, block_min, block_scan, block_sum, thread_index
from mlxp_kernels.cuda.runtime import cuda, steps
from mlxp_kernels.cuda.workspace import NO_CHOICE, Task, Workspace, unpack_choice


@helper
def weigh(space: Workspace, tree: Any, start: Any, end: Any) -> float:
    """The weight of a range of positions."""
    weight = 0.0
    for at in steps(start + thread_index(), end, cuda.blockDim.x):
        weight += space.weights[tree, space.rows[at]]
    return block_sum(np.float64(weight))


@helper
def next_segment(targets: Targets, space: Workspace, start: Any, end: Any) -> tuple[Any, Any]:
    """The class at position `start`, and where its segment ends."""
    label = np.int64(targets.labels[space.rows[start]])
    return label, lower_bound(space.rows, start, end, targets.class_ends[label])


@helper
def mean_offset(
    targets: Targets, space: Workspace, task: Task, k: int, weight: float
) -> tuple[float, float]:
    """A dense target in the node's first row, and how far the mean is from that."""
    first, total = targets.values[k, space.rows[task.start]], 0.0
    for at in steps(task.start + thread_index(), task.end, cuda.blockDim.x):
        row = space.rows[at]
        total += space.weights[task.tree, row] * (targets.values[k, row] - first)
    return first, block_sum(np.float64(total)) / weight


@helper
def open_node(
    targets: Targets, rules: Rules, space: Workspace, task: Task
) -> tuple[Any, Any, Any, float]:
    """Record the node as a leaf and, if it may split, fill in its amounts.

    Return its number of channels (0 if it may not), its amount of weight, and its `split_floors`.
    """
    n_rows, n_dense = task.end - task.start, len(targets.values)
    weight, impurity = weigh(space, task.tree, task.start, task.end), 0.0
    column, value, n_segments = -1, 1.0, 0
    start = task.end if n_dense else task.start
    while start < task.end:
        label, end = next_segment(targets, space, start, task.end)
        share = weigh(space, task.tree, start, end) / weight
        impurity += criteria.class_impurity(rules.criterion, share)
        for at in steps(start + thread_index(), end, cuda.blockDim.x):
            space.segments[at] = n_segments
        column = -1 if n_segments else label
        start, n_segments = end, n_segments + 1
    for k in steps(0, n_dense, 1):
        first, offset = mean_offset(targets, space, task, k, weight)
        column, value = (0 if n_dense == 1 else -1), (first + offset) * targets.unit
        if targets.is_regression:
            squares = 0.0
            for at in steps(task.start + thread_index(), task.end, cuda.blockDim.x):
                row = space.rows[at]
                squares += (
                    space.weights[task.tree, row] * (targets.values[k, row] - first - offset) ** 2
                )
            impurity += block_sum(np.float64(squares)) / weight
        else:
            impurity += criteria.class_impurity(rules.criterion, first + offset)
    if thread_index() == 0:
        growth.record_stats(space.stats, task.slot, targets, n_rows, weight, impurity)
        growth.record_leaf(
            space.nodes, space.numbers, task.slot, column, value, task.start, task.end
        )

    amount, root_weight = space.amounts.dtype.type, space.root_weights[task.tree]
    if not growth.may_split(rules, n_rows, task.depth, weight, root_weight, impurity):
        return np.int64(0), amount(0), amount(0), 0.0
    weight_scale = criteria.scale_of_weights(weight, rules.exact)
    target_scale = criteria.scale_of_targets(impurity) if targets.is_regression else 1.0
    total_weight = _quantise(targets, space, task, weight, weight_scale, target_scale)
    least_weight, least_gain = growth.split_floors(
        rules, targets, weight, root_weight, weight_scale, target_scale
    )
    return np.int64(n_segments + n_dense), amount(total_weight), amount(least_weight), least_gain


@helper
def _quantise(
    targets: Targets,
    space: Workspace,
    task: Task,
    weight: float,
    weight_scale: float,
    target_scale: float,
) -> float:
    total_weight = 0.0
    for at in steps(task.start + thread_index(), task.end, cuda.blockDim.x):
        amount = criteria.weight_amount(space.weights[task.tree, space.rows[at]], weight_scale)
        space.amounts[0, at] = amount
        total_weight += amount
    for k in steps(0, len(targets.values), 1):
        centre = 0.0
        if targets.is_regression:
            first, offset = mean_offset(targets, space, task, k, weight)
            centre = criteria.centre_of_targets(first + offset, target_scale)
        for at in steps(task.start + thread_index(), task.end, cuda.blockDim.x):
            row = space.rows[at]
            space.amounts[1 + k, at] = criteria.target_amount(
                space.weights[task.tree, row],
                targets.values[k, row] - centre,
                weight_scale,
                target_scale,
            )
    return block_sum(np.float64(total_weight))


@helper
def better(merit: Any, choice: Any, rival_merit: Any, rival_choice: Any) -> tuple[Any, Any]:
    """The better of two splits."""
    if merit > rival_merit or (merit == rival_merit and choice < rival_choice):
        return merit, choice
    return rival_merit, rival_choice


@helper
def best_of_block(merit: Any, choice: Any) -> tuple[Any, Any]:
    """The best of the threads' splits."""
    best = block_max(merit)
    return best, block_min(np.int64(where(merit == best, choice, NO_CHOICE)))


@helper
def split_node(
    columns: Columns, rules: Rules, space: Workspace, task: Task, choice: Any
) -> tuple[Task, Task]:
    """Move the left rows to the front, in order; record the split; and return the children."""
    draw, missing_left, cut = unpack_choice(choice)
    feature = permuted(growth.feature_order(task.key, columns), draw)
    missing = columns.layout[feature, MISSING_RANK]
    thread = thread_index()
    n_threads = cuda.blockDim.x
    n_left, n_missing, low, high, below, above = 0, 0, NO_RANK, -1, -1, NO_RANK
    for at in steps(task.start + thread, task.end, n_threads):
        rank = rank_of(columns, feature, space.rows[at])
        goes_left = missing_left if rank == missing else rank <= cut
        space.segments[at] = goes_left  # The search is done with them.
        n_left, n_missing = n_left + goes_left, n_missing + (rank == missing)
        low, high = min(low, rank), high if rank == missing else max(high, rank)
        below, above = (max(below, rank), above) if rank <= cut else (below, min(above, rank))
    n_left, n_missing = block_sum(np.int32(n_left)), block_sum(np.int32(n_missing))

    next_left, next_right = task.start, task.start + n_left
    for first in steps(task.start, task.end, n_threads):
        at = first + thread
        is_left = np.int32(at < task.end and space.segments[at] == 1)
        n_so_far, n_all = block_scan(is_left)
        if at < task.end:
            to = next_left + n_so_far - 1 if is_left else next_right + thread - n_so_far
            space.spare_rows[to] = space.rows[at]
        next_left, next_right = next_left + n_all, next_right + n_threads - n_all
    cuda.syncthreads()
    for at in steps(task.start + thread, task.end, n_threads):
        space.rows[at] = space.spare_rows[at]

    if rules.random_cuts:
        below, above = block_min(np.int32(low)), block_max(np.int32(high))
        threshold = growth.random_threshold(columns, feature, below, above, task.key)[0]
    else:
        below, above = block_max(np.int32(below)), block_min(np.int32(above))
        threshold = growth.threshold_between(columns, feature, below, above)
    middle = task.start + n_left
    if thread == 0:
        nan_goes_left = growth.missing_side(n_missing > 0, missing_left, n_left, task.end - middle)
        growth.record_split(
            space.nodes, space.numbers, task.slot, feature, threshold, nan_goes_left, 2 * middle - 1
        )
    left_key, right_key = growth.child_keys(task.key)
    return (
        Task(task.start, middle, task.depth + 1, 2 * middle - 1, task.tree, left_key),
        Task(middle, task.end, task.depth + 1, 2 * middle, task.tree, right_key),
    )
