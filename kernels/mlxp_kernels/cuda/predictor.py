"""Send rows down a forest, a thread a row.

A block's threads walk the same tree at about the same time, so its top stays in cache.
"""

from typing import Any

import numpy as np

from mlxp_kernels.common.forest import LOW_HALF, Forest, add_vote, goes_right
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rows import value_at
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, cuda, uses_float64


def sum_leaves(
    device: Device, forest: Forest, X: Any, skip: Any, sums: Any, n_jobs: int | None
) -> None:
    """Add every tree's prediction to `sums`, in the trees' order, except where `skip` > 0."""
    device.launch(_sum_leaves, blocks_for(X.shape[0]), BLOCK, forest, X, skip, sums)


def find_leaves(device: Device, forest: Forest, X: Any, n_jobs: int | None) -> Any:
    """Each row's leaf in each tree, counted from the tree's root, as int32 (rows, trees)."""
    leaves = device.xp.empty((len(forest.roots), X.shape[0]), np.int32)
    device.launch(_find_leaves, blocks_for(X.shape[0]), BLOCK, forest, X, leaves)
    return leaves.T


@helper
def _descend(forest: Forest, root: Any, X: Any, row: Any) -> Any:
    """The leaf that a row reaches, counted from the root."""
    node = 0
    while forest.links[2 * (root + node) + 1] != node:
        at = root + node
        x = value_at(X, row, forest.links[2 * at])
        node = np.int64(forest.links[2 * at + 1]) + goes_right(forest, at, x)
    return node


@uses_float64
def _sum_leaves(forest: Forest, X: Any, skip: Any, sums: Any) -> None:
    row = cuda.grid(1)
    if row < X.shape[0]:
        for tree in range(len(forest.roots)):
            if len(skip) == 0 or skip[tree, row] <= 0:
                leaf = forest.roots[tree] + _descend(forest, forest.roots[tree], X, row)
                add_vote(forest.table, forest.halves[2 * leaf + LOW_HALF], sums, row)


@uses_float64
def _find_leaves(forest: Forest, X: Any, leaves: Any) -> None:
    row = cuda.grid(1)
    if row < X.shape[0]:
        for tree in range(len(forest.roots)):
            leaves[tree, row] = _descend(forest, forest.roots[tree], X, row)
