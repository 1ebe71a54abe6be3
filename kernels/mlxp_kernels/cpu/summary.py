"""Sum up a node's targets, and turn them into the amounts that its search adds."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common import criteria
from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.growth import Rules, Targets, split_floors
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.simd import (
    LANES,
    full_like,
    lane_numbers,
    last_lane,
    load,
    running_sum,
    store,
)
from mlxp_kernels.cpu.workspace import Workspace


class Node(NamedTuple):
    """What the search of a node needs besides the workspace."""

    n_rows: int
    n_segments: int
    weight: Any  # an amount
    least_weight: Any
    least_gain: float


@helper
def summarise(
    targets: Targets, rules: Rules, weights: Any, rows: Any, space: Workspace
) -> tuple[float, float, int]:
    """Return a node's weight, impurity and number of segments, and fill `space.sums`."""
    if len(targets.class_ends):
        return _summarise_classes(targets, rules, weights, rows, space)
    return _summarise_table(targets, rules, weights, rows, space)


@helper
def _summarise_classes(
    targets: Targets, rules: Rules, weights: Any, rows: Any, space: Workspace
) -> tuple[float, float, int]:
    i, n_rows, n_segments, weight = np.uint64(0), np.uint64(len(rows)), 0, 0.0
    while i < n_rows:
        label = targets.labels[rows[i]]
        class_end, class_weight = targets.class_ends[label], 0.0
        while i < n_rows and rows[i] < class_end:
            space.weights[i] = row_weight = weights[rows[i]]
            class_weight += row_weight
            i += np.uint64(1)
        space.classes[n_segments], space.sums[n_segments] = label, class_weight
        space.entries.ends[n_segments] = i
        n_segments += 1
        weight += class_weight
    impurity = 0.0
    for segment in range(n_segments):
        impurity += criteria.class_impurity(rules.criterion, space.sums[segment] / weight)
    return weight, impurity, n_segments


@helper
def _summarise_table(
    targets: Targets, rules: Rules, weights: Any, rows: Any, space: Workspace
) -> tuple[float, float, int]:
    weight, impurity = 0.0, 0.0
    for i in range(len(rows)):
        space.weights[i] = row_weight = weights[rows[i]]
        weight += row_weight
    for k in range(len(targets.values)):
        column, values = targets.values[k], space.values[k]
        # Measured from the first row, a constant target has a variance of exactly 0.
        first, total = column[rows[0]], 0.0
        for i in range(len(rows)):
            values[i] = value = column[rows[i]]
            total += space.weights[i] * (value - first)
        offset = total / weight
        space.sums[k] = first + offset
        if targets.is_regression:
            squares = 0.0
            for i in range(len(rows)):
                squares += space.weights[i] * (values[i] - first - offset) ** 2
            impurity += squares / weight
        else:
            impurity += criteria.class_impurity(rules.criterion, first + offset)
    space.entries.ends[0] = len(rows)
    return weight, impurity, 1


@helper
def open_node(
    targets: Targets,
    rules: Rules,
    rows: Any,
    n_rows: int,
    space: Workspace,
    summary: tuple[float, float, int],
    root_weight: float,
) -> Node:
    """Ready the node that was last summarised for its search: its rows, amounts and totals."""
    for i in range(0, n_rows, LANES):
        store(space.node_rows, i, where(lane_numbers() < n_rows - i, load(rows, i), rows[0]))
    if len(space.tickets):
        for i in range(n_rows):
            space.tickets[rows[i]] = space.tickets[-1] + 1 + i
        space.tickets[-1] += n_rows

    weight, impurity, n_segments = summary
    amounts, n_kinds = space.entries.amounts, len(space.entries.amounts)
    weight_scale = criteria.scale_of_weights(weight, rules.exact)
    target_scale = criteria.scale_of_targets(impurity) if targets.is_regression else 1.0
    amount = amounts.dtype.type
    total_weight = amount(0)
    for kind in range(n_kinds):
        is_target, centre = 0 < kind <= len(targets.values), 0.0
        if is_target and targets.is_regression:
            centre = criteria.centre_of_targets(space.sums[kind - 1], target_scale)
        carry = full_like(amounts, 0)
        for i in range(0, n_rows, LANES):
            inside, weights = lane_numbers() < n_rows - i, load(space.weights, i)
            if is_target:
                deviations = load(space.values[kind - 1], i) - centre
                some = criteria.target_amount(weights, deviations, weight_scale, target_scale)
            else:
                some = criteria.weight_amount(weights, weight_scale if kind == 0 else 0.0)
            store(amounts[kind], i, where(inside, some, 0.0))
            sums = running_sum(load(amounts[kind], i))
            store(space.running, 1 + i, sums + carry)
            carry += last_lane(sums)
        before = amount(0)
        for segment in range(n_segments):
            so_far = space.running[space.entries.ends[segment]]
            space.totals[segment * n_kinds + kind], before = so_far - before, so_far
        if kind == 0:
            total_weight = before
    least_weight, least_gain = split_floors(
        rules, targets, weight, root_weight, weight_scale, target_scale
    )
    return Node(n_rows, n_segments, total_weight, amount(least_weight), least_gain)
