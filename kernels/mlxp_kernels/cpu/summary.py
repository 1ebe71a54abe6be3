"""Sum up a node's targets, and turn them into the amounts that its search adds."""

from typing import Any, NamedTuple

from mlxp_kernels.common import criteria
from mlxp_kernels.common.growth import Rules, Targets, split_floors
from mlxp_kernels.common.jit import helper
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
    i, label, n_segments, weight = 0, 0, 0, 0.0
    while i < len(rows):
        while targets.class_ends[label] <= rows[i]:
            label += 1
        class_end, class_weight = targets.class_ends[label], 0.0
        while i < len(rows) and rows[i] < class_end:
            space.weights[i] = row_weight = weights[rows[i]]
            class_weight += row_weight
            i += 1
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
def quantise(
    targets: Targets,
    rules: Rules,
    rows: Any,
    space: Workspace,
    summary: tuple[float, float, int],
    root_weight: float,
) -> Node:
    """Fill the amounts and their totals, for the node that was last summarised."""
    weight, impurity, n_segments = summary
    amounts, n_kinds = space.entries.amounts, len(space.entries.amounts)
    weight_scale = criteria.scale_of_weights(weight, rules.exact)
    target_scale = criteria.scale_of_targets(impurity) if targets.is_regression else 1.0
    for i in range(len(rows)):
        amounts[0, i] = criteria.weight_amount(space.weights[i], weight_scale)
    for k in range(len(targets.values)):
        centre = criteria.centre_of_targets(space.sums[k], target_scale) * targets.is_regression
        for i in range(len(rows)):
            amounts[1 + k, i] = criteria.target_amount(
                space.weights[i], space.values[k, i] - centre, weight_scale, target_scale
            )
    if rules.min_samples_leaf > 1:
        for i in range(len(rows)):
            amounts[n_kinds - 1, i] = 1

    amount = amounts.dtype.type
    start, total_weight = 0, amount(0)
    for segment in range(n_segments):
        end = space.entries.ends[segment]
        for kind in range(n_kinds):
            total = amount(0)
            for value in amounts[kind, start:end]:
                total = amount(total + value)
            space.totals[segment * n_kinds + kind] = total
        start, total_weight = end, amount(total_weight + space.totals[segment * n_kinds])
    least_weight, least_gain = split_floors(
        rules, targets, weight, root_weight, weight_scale, target_scale
    )
    return Node(len(rows), n_segments, total_weight, amount(least_weight), least_gain)
