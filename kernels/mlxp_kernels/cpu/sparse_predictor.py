"""Send sparse rows down a forest, as sets of 64.

Trees on sparse data are long chains, which nearly every row follows because its value there is
zero. A set takes such a step at the cost of one row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mlxp_kernels.common.forest import LOW_HALF, Forest, add_vote, goes_right
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rows import SparseRows, value_at
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.threads import run

_SET = 64
_TASK_ROWS = 8 * _SET
_NS_PER_WALK = 100.0


def for_leaves(
    forest: Forest, X: SparseRows, n_jobs: int | None, use: Callable[[int, Any], None]
) -> None:
    """Call `use(first row, leaves)` for blocks of rows. `leaves` is (rows, trees)."""
    (n_rows, n_features), n_trees = X.shape, len(forest.roots)

    def run_block(first: int) -> None:
        leaves = np.empty((min(_TASK_ROWS, n_rows - first), n_trees), np.int32)
        holders, stack = np.zeros(n_features, np.int64), np.empty((_SET, 2), np.int64)
        _find_leaves(forest, X, first, holders, stack, leaves)
        use(first, leaves)

    run(run_block, range(0, n_rows, _TASK_ROWS), n_jobs, _NS_PER_WALK * n_rows * n_trees)


@kernel
def add_votes(forest: Forest, skip: Any, sums: Any, first: int, leaves: Any) -> None:
    """The second half of `sum_leaves`."""
    for tree, root in enumerate(forest.roots):
        for i in range(len(leaves)):
            if len(skip) == 0 or skip[tree, first + i] <= 0:
                vote = forest.halves[2 * (root + leaves[i, tree]) + LOW_HALF]
                add_vote(forest.table, vote, sums, first + i)


@kernel
def _find_leaves(
    forest: Forest, X: SparseRows, first: int, holders: Any, stack: Any, leaves: Any
) -> None:
    """`holders` has, for each feature, the set of rows that store it."""
    for start in range(0, len(leaves), _SET):
        size, starts = min(_SET, len(leaves) - start), X.starts[first + start :]
        for i in range(size):
            for feature in X.features[starts[i] : starts[i + 1]]:
                holders[feature] |= 1 << i
        for tree, root in enumerate(forest.roots):
            stack[0, 0], stack[0, 1] = 0, -1 if size == _SET else (1 << size) - 1
            _descend(forest, root, X, first + start, holders, stack, leaves[start:, tree])
        for feature in X.features[starts[0] : starts[size]]:
            holders[feature] = 0


@helper
def _descend(
    forest: Forest, root: int, X: SparseRows, first: int, holders: Any, stack: Any, leaves: Any
) -> None:
    links, n_waiting = forest.links[2 * root :], 1
    while n_waiting:
        n_waiting -= 1
        node, rows = stack[n_waiting, 0], stack[n_waiting, 1]
        while links[np.uint64(2 * node + 1)] != node:
            feature, child = links[np.uint64(2 * node)], np.int64(links[np.uint64(2 * node + 1)])
            stored = holders[feature] & rows
            right = rows ^ stored if forest.thresholds[root + node] < 0 else 0
            while stored:
                i = trailing_zeros(stored)
                if goes_right(forest, root + node, value_at(X, first + i, feature)):
                    right |= 1 << i
                stored &= stored - 1
            if right == rows:
                child += 1
            elif right:
                stack[n_waiting, 0], stack[n_waiting, 1] = child + 1, right
                n_waiting, rows = n_waiting + 1, rows ^ right
            node = child
        while rows:
            leaves[trailing_zeros(rows)] = node
            rows &= rows - 1
