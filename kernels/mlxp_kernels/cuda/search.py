"""Search the large nodes of a level, with a block for each node and drawn feature."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common import growth
from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY
from mlxp_kernels.common.columns import MISSING_RANK, Columns, rank_of
from mlxp_kernels.common.criteria import channel_gain, split_merit
from mlxp_kernels.common.growth import MAX_BINS, NO_RANK, Rules
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import permuted
from mlxp_kernels.cuda.block import (
    block_max,
    block_min,
    block_scan,
    block_sum,
    plus,
    thread_index,
    warp_scan,
)
from mlxp_kernels.cuda.node import best_of_block, better
from mlxp_kernels.cuda.runtime import BLOCK, WARP, cuda, steps, uses_float64
from mlxp_kernels.cuda.workspace import NO_CHOICE, pack_choice, read_task

# The fields of `Level.ranges`. A cut is at FIRST_CUT + (bin << SHIFT), and N_BINS is 0 for a
# constant feature.
DRAW, FIRST_CUT, SHIFT, N_BINS, N_MISSING, MISSING_LEFT = range(6)
RANGE_FIELDS = 6

_WEIGHTS, _COUNTS, _FIRST_TARGET = 0, 1, 2  # the rows of a histogram
_TILE = 12  # targets in a histogram: 14 kB of int32, so shared memory does not limit occupancy
_HISTOGRAM_ROWS = _FIRST_TARGET + _TILE
_MISSING_BIN = MAX_BINS
_HISTOGRAM_BINS = MAX_BINS + 1


class Level(NamedTuple):
    """The large nodes at one depth, across the trees."""

    tasks: Any
    n_channels: Any  # 0 for a leaf
    weights: Any  # (2, nodes): the amount of weight, and the least that a side needs
    least_gains: Any
    ranges: Any  # (nodes, draws, RANGE_FIELDS)
    merits: Any  # (nodes, draws): each draw's best split
    choices: Any


@uses_float64
def gather_ranks(
    columns: Columns, rules: Rules, rows: Any, level: Level, first_draw: int, keys: Any
) -> None:
    """Fill `keys`, (some draws, positions), with ranks, NO_RANK for NaN, and choose the bins.

    An int64 key also holds where its node starts, so one sort of all keys sorts every node.
    """
    node, line = cuda.blockIdx.x // len(keys), cuda.blockIdx.x % len(keys)
    if level.n_channels[node] == 0:
        return
    task, own_draw = read_task(level.tasks, node), first_draw + line
    order, draw = growth.feature_order(task.key, columns), own_draw
    prefix = (line * keys.shape[1] + task.start) << 31 if keys.itemsize == 8 else 0
    while True:
        feature = permuted(order, draw)
        missing, low, high, n_missing = columns.layout[feature, MISSING_RANK], NO_RANK, -1, 0
        for at in steps(task.start + thread_index(), task.end, BLOCK):
            rank = rank_of(columns, feature, rows[at])
            if rank == missing:
                keys[line, at], n_missing = prefix | NO_RANK, n_missing + 1
            else:
                keys[line, at], low, high = prefix | rank, min(low, rank), max(high, rank)
        low, high = block_min(np.int32(low)), block_max(np.int32(high))
        n_missing = block_sum(np.int32(n_missing))
        varies = growth.varies(low, high, n_missing > 0)
        # The last draw goes on past constant features, in case all the others are constant too.
        if varies or own_draw < rules.max_features - 1 or draw == len(columns.layout) - 1:
            break
        draw += 1

    if thread_index() == 0:
        found = level.ranges[node, own_draw]
        found[DRAW], found[N_MISSING], found[N_BINS] = draw, n_missing, 0
        if varies and rules.random_cuts:
            threshold, missing_left = growth.random_threshold(columns, feature, low, high, task.key)
            found[FIRST_CUT] = growth.cut_at(columns, feature, low, high, threshold)
            found[SHIFT], found[N_BINS], found[MISSING_LEFT] = 30, 2, missing_left and n_missing > 0
        elif varies:
            shift = growth.bin_shift(rules, task.end - task.start, high - low)
            found[FIRST_CUT], found[SHIFT] = low + (1 << shift) - 1, shift
            found[N_BINS] = ((high - low) >> shift) + 1


@helper
def _merit(
    rules: Rules, level: Level, node: Any, terms: Any, left_weight: Any, n_left: Any, n_rows: Any
) -> Any:
    weight, least_weight = level.weights[0, node], level.weights[1, node]
    merit = split_merit(
        rules.criterion, terms, left_weight, weight, least_weight, level.least_gains[node]
    )
    if rules.min_samples_leaf > 1 and min(n_left, n_rows - n_left) < rules.min_samples_leaf:
        return level.merits.dtype.type(NEGATIVE_INFINITY)
    return merit


@helper
def _report(level: Level, node: Any, draw: Any, merit: Any, choice: Any) -> None:
    merit, choice = best_of_block(merit, choice)
    if thread_index() == 0:
        level.merits[node, draw], level.choices[node, draw] = merit, choice


def search_bins(
    rules: Rules, segments: Any, amounts: Any, level: Level, first_draw: int, ranks: Any
) -> None:
    """Build histograms in shared memory, a tile of channels at a time; a thread scores a bin."""
    histogram = cuda.shared.array((_HISTOGRAM_ROWS, _HISTOGRAM_BINS), amounts.dtype)
    node, line = cuda.blockIdx.x // len(ranks), cuda.blockIdx.x % len(ranks)
    found = level.ranges[node, first_draw + line]
    if level.n_channels[node] == 0 or found[N_BINS] == 0:
        return
    task, own_bin, score = read_task(level.tasks, node), thread_index(), level.merits.dtype.type
    n_bins, weight = found[N_BINS], level.weights[0, node]
    # Each of these pairs is for NaN going right, then left.
    terms, other_terms = score(0), score(0)
    for first in steps(0, level.n_channels[node], _TILE):
        n_targets = min(_TILE, level.n_channels[node] - first)
        _fill_histogram(
            rules, segments, amounts, task, found, ranks[line], first, n_targets, histogram
        )
        if own_bin < n_bins:
            left_weight = histogram[_WEIGHTS, own_bin]
            for row in steps(_FIRST_TARGET, _FIRST_TARGET + n_targets, 1):
                left, missing = histogram[row, own_bin], histogram[row, _MISSING_BIN]
                total = plus(histogram[row, n_bins - 1], missing)
                terms += channel_gain(rules.criterion, left, total, left_weight, weight)
                if found[N_MISSING]:
                    other_weight = plus(left_weight, histogram[_WEIGHTS, _MISSING_BIN])
                    other_terms += channel_gain(
                        rules.criterion, plus(left, missing), total, other_weight, weight
                    )

    merit, choice = score(NEGATIVE_INFINITY), NO_CHOICE
    if own_bin < (1 if rules.random_cuts else n_bins):
        cut = found[FIRST_CUT] + (own_bin << found[SHIFT])
        left_weight, n_left = histogram[_WEIGHTS, own_bin], histogram[_COUNTS, own_bin]
        for missing_left in steps(0, 2 if found[N_MISSING] else 1, 1):
            if not rules.random_cuts or missing_left == found[MISSING_LEFT]:
                own_merit = _merit(
                    rules, level, node, terms, left_weight, n_left, task.end - task.start
                )
                merit, choice = better(
                    own_merit, pack_choice(found[DRAW], missing_left, cut), merit, choice
                )
            terms, left_weight = other_terms, plus(left_weight, histogram[_WEIGHTS, _MISSING_BIN])
            n_left = plus(n_left, histogram[_COUNTS, _MISSING_BIN])
    _report(level, node, first_draw + line, merit, choice)


@helper
def _fill_histogram(
    rules: Rules,
    segments: Any,
    amounts: Any,
    task: Any,
    found: Any,
    ranks: Any,
    first: Any,
    n_targets: Any,
    histogram: Any,
) -> None:
    """Leave running sums over the bins. The weights and counts are made with the first tile."""
    first_row, end_row = _FIRST_TARGET if first else 0, _FIRST_TARGET + n_targets
    first_cut, shift, n_bins = found[FIRST_CUT], found[SHIFT], found[N_BINS]
    thread, zero = thread_index(), amounts.dtype.type(0)
    cuda.syncthreads()
    for row in steps(first_row, end_row, 1):
        if thread < n_bins:
            histogram[row, thread] = zero
        if thread == 0:
            histogram[row, _MISSING_BIN] = zero
    cuda.syncthreads()
    for at in steps(task.start + thread, task.end, BLOCK):
        rank, weight = ranks[at], amounts[0, at]
        own_bin = _MISSING_BIN if rank == NO_RANK else ((rank - first_cut - 1) >> shift) + 1
        if first == 0:
            cuda.atomic.add(histogram, (_WEIGHTS, own_bin), weight)
            if rules.min_samples_leaf > 1:
                cuda.atomic.add(histogram, (_COUNTS, own_bin), amounts.dtype.type(1))
        if len(amounts) > 1:
            for k in steps(0, n_targets, 1):
                cuda.atomic.add(histogram, (_FIRST_TARGET + k, own_bin), amounts[1 + first + k, at])
        elif first <= segments[at] < first + n_targets:
            cuda.atomic.add(histogram, (_FIRST_TARGET + segments[at] - first, own_bin), weight)
    cuda.syncthreads()
    for row in steps(first_row + thread // WARP, end_row, BLOCK // WARP):
        carry = zero
        for start in steps(0, n_bins, WARP):
            own_bin = start + thread % WARP
            so_far, total = warp_scan(histogram[row, own_bin] if own_bin < n_bins else zero)
            if own_bin < n_bins:
                histogram[row, own_bin] = plus(carry, so_far)
            carry = plus(carry, total)
    cuda.syncthreads()


@uses_float64
def search_sorted(
    rules: Rules,
    segments: Any,
    amounts: Any,
    level: Level,
    first_draw: int,
    keys: Any,
    order: Any,
    left_weights: Any,
    terms: Any,
) -> None:
    """Try every cut, given the `order` that sorts all `keys`; a thread scores a row."""
    node, line = cuda.blockIdx.x // len(keys), cuda.blockIdx.x % len(keys)
    found = level.ranges[node, first_draw + line]
    if level.n_channels[node] == 0 or found[N_BINS] == 0:
        return
    task, weight = read_task(level.tasks, node), level.weights[0, node]
    n_rows, offset = task.end - task.start, line * keys.shape[1]
    sorted_keys = order[offset + task.start : offset + task.end]
    merit, choice = np.float64(-np.inf), NO_CHOICE
    for missing_left in steps(0, 2 if found[N_MISSING] else 1, 1):
        n_in_front = found[N_MISSING] * missing_left  # NaN sorts last; rotate it to the front.
        for channel in range(-1, level.n_channels[node]):  # -1 is the weight
            total, carry = 0.0, 0.0
            for at in steps(task.start + thread_index(), task.end, BLOCK):
                total += _amount(segments, amounts, channel, at)
            total = block_sum(np.float64(total))
            for first in steps(0, n_rows, BLOCK):
                i, own = first + thread_index(), 0.0
                if i < n_rows:
                    own = _amount(
                        segments, amounts, channel, _rotated(sorted_keys, i, n_in_front) - offset
                    )
                so_far, chunk = block_scan(np.float64(own))
                at = task.start + i
                if i < n_rows and channel < 0:
                    left_weights[line, at], terms[line, at] = carry + so_far, 0.0
                elif i < n_rows:
                    terms[line, at] += channel_gain(
                        rules.criterion, carry + so_far, total, left_weights[line, at], weight
                    )
                carry += chunk
        for i in steps(thread_index(), n_rows - 1, BLOCK):
            cut = keys[line, _rotated(sorted_keys, i, n_in_front) - offset] & NO_RANK
            following = keys[line, _rotated(sorted_keys, i + 1, n_in_front) - offset] & NO_RANK
            if cut < following:
                at = task.start + i
                own_merit = _merit(
                    rules, level, node, terms[line, at], left_weights[line, at], i + 1, n_rows
                )
                merit, choice = better(
                    own_merit, pack_choice(found[DRAW], missing_left, cut), merit, choice
                )
    _report(level, node, first_draw + line, merit, choice)


@helper
def _rotated(array: Any, i: Any, n_in_front: Any) -> Any:
    return array[i - n_in_front if i >= n_in_front else len(array) - n_in_front + i]


@helper
def _amount(segments: Any, amounts: Any, channel: Any, at: Any) -> Any:
    if len(amounts) > 1:
        return amounts[1 + channel, at]
    return amounts[0, at] if channel < 0 or segments[at] == channel else np.float64(0)
