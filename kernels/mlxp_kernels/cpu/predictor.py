"""Send rows down packed trees.

A group of rows takes each step together and without a branch, so that their loads overlap. Rows
that reach a leaf drop out of the group.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.nodes import CHILD, NUMBER, TEST, PackedForest, add_leaf, next_node
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.threads import count_threads, run

_GROUP = 256
_BLOCK_BYTES = 2**21  # of X, which every tree in turn reads from the cache
_MOST_STEPS = 2**22  # rows times trees in a block, which bounds the wait for Ctrl-C
_NS_PER_TREE = 25.0


def sum_leaves(forest: PackedForest, X: Any, skip: Any, sums: Any, n_jobs: int | None) -> None:
    """Add every tree's prediction to `sums`, in the trees' order.

    `skip` is empty, or of float64 (trees, rows) and positive where a tree must leave a row out.
    """

    def predict(block: Any, first: int, walkers: Any) -> None:
        _sum_leaves(forest, block, skip, first, sums[first:], walkers)

    _for_blocks(predict, forest, X, n_jobs)


def find_leaves(forest: PackedForest, X: Any, n_jobs: int | None) -> Any:
    """Each row's leaf in each tree, counted from the tree's root, as int32 (rows, trees)."""
    leaves = np.empty((len(X), len(forest.roots)), np.int32)

    def find(block: Any, first: int, walkers: Any) -> None:
        _find_leaves(forest, block, leaves[first:], walkers)

    _for_blocks(find, forest, X, n_jobs)
    return leaves


def _for_blocks(
    task: Callable[[Any, int, Any], None], forest: PackedForest, X: Any, n_jobs: int | None
) -> None:
    n_rows, n_trees = len(X), len(forest.roots)
    work = _NS_PER_TREE * n_rows * n_trees
    n_threads = count_threads(n_jobs, work)
    most_rows = max(_GROUP, min(_BLOCK_BYTES // X[0].nbytes, _MOST_STEPS // n_trees))
    n_blocks = -(-n_rows // (most_rows * n_threads)) * n_threads
    size = -(-n_rows // n_blocks)

    def run_block(first: int) -> None:
        block = read_only(np.ascontiguousarray(X[first : first + size]))
        task(block, first, np.empty((3, _GROUP), np.uint32))

    run(run_block, range(0, n_rows, size), n_jobs, work)


@helper
def _descend(nodes: Any, numbers: Any, X: Any, walkers: Any, n_walking: Any) -> None:
    """Walk the rows of `X` listed in `walkers[0]` from the root, leaving their leaves in `[2]`."""
    rows, places, leaves = walkers[0], walkers[1], walkers[2]
    for i in range(n_walking):
        places[i] = leaves[rows[i]] = 0
    if nodes[0, CHILD] == 0:
        return
    while n_walking:
        n_still = np.uint64(0)
        for i in range(n_walking):
            row, node = rows[i], places[i]
            test = nodes[node, TEST]
            x = X[row, np.uint32(test) >> np.uint32(1)]
            node = np.uint32(next_node(numbers[node, NUMBER], test, nodes[node, CHILD], x))
            rows[n_still], places[n_still], leaves[row] = row, node, node
            n_still += np.uint64(nodes[node, CHILD] != 0)
        n_walking = np.int64(n_still)


@kernel
def _sum_leaves(
    forest: PackedForest, X: Any, skip: Any, first_row: int, sums: Any, walkers: Any
) -> None:
    for tree in range(len(forest.roots)):
        root = forest.roots[tree]
        for start in range(0, len(X), _GROUP):
            group, group_sums, n_walking = X[start : start + _GROUP], sums[start:], 0
            for i in range(len(group)):
                walkers[0, n_walking] = i
                n_walking += len(skip) == 0 or skip[tree, first_row + start + i] <= 0
            _descend(forest.nodes[root:], forest.numbers[root:], group, walkers, n_walking)
            for i in range(len(group)):
                if len(skip) == 0 or skip[tree, first_row + start + i] <= 0:
                    add_leaf(forest, tree, np.uint64(root + walkers[2, i]), group_sums, i)


@kernel
def _find_leaves(forest: PackedForest, X: Any, leaves: Any, walkers: Any) -> None:
    for tree in range(len(forest.roots)):
        root = forest.roots[tree]
        for start in range(0, len(X), _GROUP):
            group = X[start : start + _GROUP]
            for i in range(len(group)):
                walkers[0, i] = i
            _descend(forest.nodes[root:], forest.numbers[root:], group, walkers, len(group))
            for i in range(len(group)):
                leaves[start + i, tree] = walkers[2, i]
