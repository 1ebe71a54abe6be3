"""Send rows down a forest.

A group of rows takes each step together and without a branch, so that their loads overlap. After
every few steps, the rows that have reached a leaf drop out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.forest import LOW_HALF, Forest, add_vote
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rows import SparseRows
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.simd import LANES, lane_numbers, load, store_chosen
from mlxp_kernels.cpu.sparse_predictor import add_votes, for_leaves
from mlxp_kernels.cpu.threads import count_threads, run

_GROUP = 256  # rows, fewer if they would not stay in cache
_GROUP_BYTES = 2**18
_STEPS = 4
_BLOCK_BYTES = 2**21  # of X, which every tree in turn reads from the cache
_MOST_WALKS = 2**22  # rows times trees in a block, which bounds the wait for Ctrl-C
_NS_PER_WALK = 15.0
_ONE, _TWO = np.uint64(1), np.uint64(2)


class _Block(NamedTuple):
    """Rows of X, and room for a group of them to walk."""

    values: Any  # flat
    n_rows: int
    has_nan: bool
    rows: Any  # of the group, that are still walking
    offsets: Any  # of those rows in `values`
    nodes: Any  # where those rows are
    children: Any  # of those nodes
    arrivals: Any  # the rows that have reached a leaf
    leaves: Any  # and those leaves


def sum_leaves(forest: Forest, X: Any, skip: Any, sums: Any, n_jobs: int | None) -> None:
    """Add every tree's prediction to `sums`, in the trees' order.

    `skip` is empty, or of float64 (trees, rows) and positive where a tree must leave a row out.
    """
    if isinstance(X, SparseRows):
        for_leaves(forest, X, n_jobs, partial(add_votes, forest, skip, sums))
    else:
        _for_blocks(forest, X, n_jobs, partial(_sum_leaves, forest, skip, sums))


def find_leaves(forest: Forest, X: Any, n_jobs: int | None) -> Any:
    """Each row's leaf in each tree, counted from the tree's root, as int32 (rows, trees)."""
    leaves = np.empty((X.shape[0], len(forest.roots)), np.int32)
    if isinstance(X, SparseRows):
        for_leaves(forest, X, n_jobs, lambda at, some: np.copyto(leaves[at : at + len(some)], some))
    else:
        _for_blocks(forest, X, n_jobs, partial(_find_leaves, forest, leaves))
    return leaves


def _for_blocks(
    forest: Forest, X: Any, n_jobs: int | None, task: Callable[[_Block, int], None]
) -> None:
    n_rows, n_trees, row_bytes = len(X), len(forest.roots), X[0].nbytes
    work = n_rows * (_NS_PER_WALK * n_trees + row_bytes / 16)
    n_threads = count_threads(n_jobs, work)
    group = max(_GROUP // 8, min(_GROUP, _GROUP_BYTES // row_bytes))
    most_rows = max(group, min(_BLOCK_BYTES // row_bytes, _MOST_WALKS // n_trees))
    n_blocks = -(-n_rows // (most_rows * n_threads)) * n_threads
    size = -(-n_rows // n_blocks)

    def run_block(first: int) -> None:
        rows = X[first : first + size]
        values = read_only(rows.ravel())
        # A row that is far wider than its walks are long is not worth a scan.
        has_nan = rows.shape[1] > 256 * n_trees or bool(np.isnan(values.min()))
        task(_Block(values, len(rows), has_nan, *np.empty((6, group + LANES), np.uint32)), first)

    run(run_block, range(0, n_rows, size), n_jobs, work)


@helper
def _step(tree: Any, block: _Block, n_walking: Any, may_be_nan: bool) -> None:
    thresholds, links, nan_goes_right = tree
    for i in range(n_walking):
        node = np.uint64(block.nodes[i])
        x = block.values[np.uint64(block.offsets[i]) + links[_TWO * node]]
        goes_right = (x > thresholds[node]) | (may_be_nan & (x != x) & nan_goes_right[node])
        block.nodes[i] = links[_TWO * node + _ONE] + goes_right


@helper
def _descend(forest: Forest, root: Any, block: _Block, first_row: Any, n_walking: Any) -> None:
    """Walk the first `n_walking` of `block.rows`, which count from `first_row`, to their leaves."""
    links = forest.links[2 * root :]
    tree = forest.thresholds[root:], links, forest.nan_goes_right[root:]
    n_features = len(block.values) // block.n_rows
    for i in range(n_walking):
        block.offsets[i], block.nodes[i] = (first_row + block.rows[i]) * n_features, 0
    n_arrived = 0
    while n_walking:
        for _ in range(_STEPS):
            if block.has_nan:
                _step(tree, block, n_walking, True)
            else:
                _step(tree, block, n_walking, False)
        for i in range(n_walking):
            block.children[i] = links[_TWO * block.nodes[i] + _ONE]
        n_still = 0
        for i in range(0, n_walking, LANES):
            rows, offsets, nodes = load(block.rows, i), load(block.offsets, i), load(block.nodes, i)
            inside, children = lane_numbers() < n_walking - i, load(block.children, i)
            walks, arrived = inside & (children > nodes), inside & (children == nodes)
            store_chosen(block.arrivals, n_arrived, rows, arrived)
            n_arrived = store_chosen(block.leaves, n_arrived, nodes, arrived)
            store_chosen(block.rows, n_still, rows, walks)
            store_chosen(block.offsets, n_still, offsets, walks)
            n_still = store_chosen(block.nodes, n_still, nodes, walks)
        n_walking = n_still


@kernel
def _sum_leaves(forest: Forest, skip: Any, sums: Any, block: _Block, first_row: int) -> None:
    group = len(block.rows) - LANES
    for tree, root in enumerate(forest.roots):
        votes = forest.halves[2 * root + LOW_HALF :: 2]
        for start in range(0, block.n_rows, group):
            n_walking, group_sums = 0, sums[first_row + start :]
            for i in range(min(group, block.n_rows - start)):
                block.rows[n_walking] = i
                n_walking += len(skip) == 0 or skip[tree, first_row + start + i] <= 0
            _descend(forest, root, block, start, n_walking)
            for i in range(n_walking):
                add_vote(forest.table, votes[block.leaves[i]], group_sums, block.arrivals[i])


@kernel
def _find_leaves(forest: Forest, leaves: Any, block: _Block, first_row: int) -> None:
    group = len(block.rows) - LANES
    for tree, root in enumerate(forest.roots):
        for start in range(0, block.n_rows, group):
            size = min(group, block.n_rows - start)
            for i in range(size):
                block.rows[i] = i
            _descend(forest, root, block, start, size)
            for i in range(size):
                leaves[first_row + start + block.arrivals[i], tree] = block.leaves[i]
