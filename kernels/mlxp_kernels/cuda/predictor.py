"""Send rows down packed trees, a thread a row.

A block's threads walk the same tree at about the same time, so its top stays in cache.
"""

from typing import Any

import numpy as np

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.nodes import CHILD, NUMBER, TEST, PackedForest, add_leaf, next_node
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, cuda, uses_float64


def sum_leaves(
    device: Device, forest: PackedForest, X: Any, skip: Any, sums: Any, n_jobs: int | None
) -> None:
    """Add every tree's prediction to `sums`, in the trees' order, except where `skip` > 0."""
    device.launch(_sum_leaves, blocks_for(len(X)), BLOCK, forest, X, skip, sums)


def find_leaves(device: Device, forest: PackedForest, X: Any, n_jobs: int | None) -> Any:
    """Each row's leaf in each tree, counted from the tree's root, as int32 (rows, trees)."""
    leaves = device.xp.empty((len(forest.roots), len(X)), np.int32)
    device.launch(_find_leaves, blocks_for(len(X)), BLOCK, forest, X, leaves)
    return leaves.T


@helper
def _descend(forest: PackedForest, root: Any, X: Any, row: Any) -> Any:
    node = np.int64(root)
    while forest.nodes[node, CHILD] != 0:
        test, child = forest.nodes[node, TEST], forest.nodes[node, CHILD]
        node = root + next_node(forest.numbers[node, NUMBER], test, child, X[row, test >> 1])
    return node


@uses_float64
def _sum_leaves(forest: PackedForest, X: Any, skip: Any, sums: Any) -> None:
    row = cuda.grid(1)
    if row < len(X):
        for tree in range(len(forest.roots)):
            if len(skip) == 0 or skip[tree, row] <= 0:
                add_leaf(forest, tree, _descend(forest, forest.roots[tree], X, row), sums, row)


@uses_float64
def _find_leaves(forest: PackedForest, X: Any, leaves: Any) -> None:
    row = cuda.grid(1)
    if row < len(X):
        for tree in range(len(forest.roots)):
            leaves[tree, row] = _descend(forest, forest.roots[tree], X, row) - forest.roots[tree]
