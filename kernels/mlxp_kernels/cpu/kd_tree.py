"""Neighbours in few dimensions, from a k-d tree whose leaves are scanned sixteen rows at a time."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.distances import Metric, distance, fold_in
from mlxp_kernels.common.heaps import Heaps, offer, reach_of, sort_heap
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read, write
from mlxp_kernels.common.rng import random_bits
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.simd import (
    LANES,
    first_lane,
    first_lanes,
    lane_bits,
    lane_numbers,
    largest,
    load,
    smallest,
    store_chosen,
)
from mlxp_kernels.cpu.threads import chunks, count_threads, run
from mlxp_kernels.cpu.verification import across_lanes, estimate_limit

MOST_COLUMNS = 2 * LANES
_START, _END, _CHILD, _COLUMN = range(4)  # A leaf's child is 0. The second follows the first.
_LEAF_ROWS = 4 * LANES  # at most
_LEAST_ROWS = 8  # in a leaf, which bounds the number of nodes
_UNEVEN_DEPTH = 48  # deeper nodes are cut in half whatever their values
_STACK = _UNEVEN_DEPTH + 40
_NS_PER_VALUE = 5.0  # to build
_NS_PER_NODE, _NS_PER_VECTOR = 40.0, 1.5  # to search


class _Tree(NamedTuple):
    columns: Any  # X transposed, with its rows in the order of the leaves
    rows: Any
    nodes: Any
    boxes: Any  # for each node, the least and then the greatest value in each column


class KDTree:
    """It keeps X in its own type, so nothing cancels."""

    def __init__(self, X: Any, metric: Metric, n_jobs: int | None) -> None:
        (n_rows, depth), work = X.shape, _NS_PER_VALUE * X.size
        n_threads = count_threads(n_jobs, work)
        most_nodes = 2 * (n_rows // _LEAST_ROWS) + 1
        tree = self._tree = _Tree(
            np.zeros((depth, n_rows + LANES), X.dtype),
            np.arange(n_rows + LANES, dtype=np.int32),
            np.zeros((2 * most_nodes, 4), np.int32),
            np.empty((2 * most_nodes, 2, depth), X.dtype),
        )
        self._metric = metric
        _plant(X, tree)

        def grow(node: int, n_nodes: int, most_rows: int) -> int:
            size = tree.nodes[node, _END] - tree.nodes[node, _START] + LANES
            scratch = np.empty((2, size), X.dtype), np.empty((2, size), np.int32)
            return _grow(tree, node, n_nodes, most_rows, *scratch, np.empty((_STACK, 2), np.int64))

        # The top is grown here. Each of its leaves then gets a thread, and its own range of nodes.
        n_top = grow(0, 1, max(_LEAF_ROWS, n_rows * 2 // (3 * n_threads) if n_threads > 1 else 0))
        if n_threads > 1:
            tops = np.flatnonzero(tree.nodes[:n_top, _CHILD] == 0).tolist()
            offsets = n_top + 2 * (tree.nodes[:n_top, _START].astype(int) // _LEAST_ROWS)
            run(lambda node: grow(node, offsets[node], _LEAF_ROWS), tops, n_jobs, work)

    def search(self, queries: Any, heaps: Heaps, n_jobs: int | None) -> float:
        """Fill and sort the heaps. Return about how many nanoseconds a query took."""

        def task(own: range) -> float:
            stack = np.empty(_STACK, np.int64), np.empty(_STACK)
            return _search(self._tree, self._metric, queries, own.start, own.stop, heaps, *stack)

        work = 400.0 * queries.size
        return sum(run(task, chunks(len(queries), 1, n_jobs, work, most=2048), n_jobs, work)) / len(
            queries
        )


@kernel
def _plant(X: Any, tree: _Tree) -> None:
    for first in range(0, len(X), 256):
        for j in range(X.shape[1]):
            for i in range(first, min(first + 256, len(X))):
                tree.columns[j, np.uint64(i)] = X[np.uint64(i), j]
    tree.nodes[0, _END] = len(X)
    _measure(tree, 0)


@helper
def _measure(tree: _Tree, node: int) -> None:
    start, end = tree.nodes[node, _START], tree.nodes[node, _END]
    for j in range(len(tree.columns)):
        column = tree.columns[j]
        last = max(start, end - LANES)
        low = high = where(
            lane_numbers() < end - last, read(column, last, end - last), column[last]
        )
        for i in range(start, last, LANES):
            values = load(column, i)
            low, high = where(values < low, values, low), where(values > high, values, high)
        tree.boxes[node, 0, j], tree.boxes[node, 1, j] = smallest(low), largest(high)


@kernel
def _grow(
    tree: _Tree, root: int, n_nodes: int, most_rows: int, reals: Any, ints: Any, stack: Any
) -> int:
    stack[0, 0], stack[0, 1], height = root, 0, 1
    while height:
        height -= 1
        node, level = stack[height, 0], stack[height, 1]
        start, end = tree.nodes[node, _START], tree.nodes[node, _END]
        if end - start <= most_rows:
            continue
        widest, box = 0, tree.boxes[node]
        for j in range(1, len(tree.columns)):
            widest = j if box[1, j] - box[0, j] > box[1, widest] - box[0, widest] else widest
        keys = tree.columns[widest][start:end]
        pivot = _rough_median(keys, reals[0])
        ties_go_left = pivot == box[0, widest]
        n_left = _partition(tree.rows[start:end], keys, pivot, ties_go_left, ints)
        for j in range(widest + 1, widest + 1 + len(tree.columns)):  # The keys move last.
            _partition(
                tree.columns[j % len(tree.columns)][start:end], keys, pivot, ties_go_left, reals
            )
        if level >= _UNEVEN_DEPTH or n_left == end - start:
            n_left = (end - start) // 2
        middle = min(max(start + n_left, start + _LEAST_ROWS), end - _LEAST_ROWS)

        tree.nodes[node, _CHILD], tree.nodes[node, _COLUMN] = n_nodes, widest
        for child, first, last in (
            (n_nodes + 1, middle, np.int64(end)),
            (n_nodes, np.int64(start), middle),
        ):
            tree.nodes[child, _START], tree.nodes[child, _END] = first, last
            _measure(tree, child)
            stack[height, 0], stack[height, 1], height = child, level + 1, height + 1
        n_nodes += 2
    return n_nodes


@helper
def _rough_median(keys: Any, sample: Any) -> Any:
    """That of sixteen keys, evenly spaced from a random start."""
    step = len(keys) // LANES
    offset = (random_bits(len(keys), 0) >> 8 & 0xFFFFFF) * step >> 24
    for i in range(LANES):
        sample[i] = keys[offset + i * step]
    values, ranks = load(sample, 0), filled(sample, 0)
    for i in range(LANES):
        ranks += where(values > sample[i], filled(sample, 1), 0)
    return largest(where(ranks <= LANES // 2, values, -np.inf))


@helper
def _partition(values: Any, keys: Any, pivot: Any, ties_go_left: bool, scratch: Any) -> int:
    left, right, n_left, n_right, count = scratch[0], scratch[1], 0, 0, len(keys)
    for i in range(0, count, LANES):
        own = read(values, i, count - i)
        key = read(keys, i, count - i)
        inside = lane_numbers() < count - i
        goes_left = (key <= pivot if ties_go_left else key < pivot) & inside
        n_left = store_chosen(left, n_left, own, goes_left)
        n_right = store_chosen(right, n_right, own, goes_left ^ inside)
    for i in range(0, n_left, LANES):
        write(values, i, count - i, load(left, i))
    for i in range(0, n_right, LANES):
        write(values, n_left + i, n_right - i, load(right, i))
    return n_left


@kernel
def _search(
    tree: _Tree,
    metric: Metric,
    queries: Any,
    first: int,
    last: int,
    heaps: Heaps,
    pending: Any,
    gaps: Any,
) -> float:
    depth, nodes, boxes, n_nodes, n_vectors = len(tree.columns), tree.nodes, tree.boxes, 0, 0
    for query in range(first, last):
        point, reach = queries[query], reach_of(heaps, query)
        limit, pending[0], gaps[0], height = estimate_limit(metric, depth, reach), 0, 0.0, 1
        while height:
            height -= 1
            node = pending[height]
            if gaps[height] > reach or _box_bound(metric.fold, point, boxes[node]) > limit:
                continue
            while nodes[node, _CHILD]:
                child, j, n_nodes = nodes[node, _CHILD], nodes[node, _COLUMN], n_nodes + 1
                past_first = np.float64(point[j]) - boxes[child, 1, j]
                short_of_second = boxes[child + 1, 0, j] - np.float64(point[j])
                is_second = past_first > short_of_second
                # A distance of general order may round to just under its largest difference.
                gaps[height] = max(past_first, short_of_second) * (1 - 1e-12)
                node, pending[height], height = child + is_second, child + 1 - is_second, height + 1

            start, end = nodes[node, _START], nodes[node, _END]
            n_vectors += depth * (end - start + LANES) // LANES
            for at in range(start, end, LANES):
                totals = filled(point, 0) + filled(tree.columns, 0)
                for j in range(depth):
                    differences = load(tree.columns[j], at) - filled(point, point[j])
                    totals = fold_in(metric.fold, totals, differences)
                lanes = lane_bits(totals <= limit) & first_lanes(end - at)
                while lanes:
                    i = at + first_lane(lanes)
                    offer(heaps, query, distance(metric, point, tree.columns[:, i]), tree.rows[i])
                    reach = reach_of(heaps, query)
                    limit = estimate_limit(metric, depth, reach)
                    lanes &= (lanes - 1) & lane_bits(totals <= limit)
        sort_heap(heaps, query)
    return _NS_PER_NODE * n_nodes + _NS_PER_VECTOR * n_vectors


@helper
def _box_bound(fold: int, point: Any, box: Any) -> Any:
    totals, depth = filled(point, 0) + filled(box, 0), len(point)
    for j in range(0, depth, LANES):
        own = read(point, j, depth - j)
        below, above = read(box[0], j, depth - j) - own, own - read(box[1], j, depth - j)
        totals = fold_in(fold, totals, where(below > 0, below, where(above > 0, above, 0)))
    return across_lanes(fold, totals)
