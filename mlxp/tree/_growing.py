"""Grow and prune trees, in batches that suit the backend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp.tree._pruning import prune
from mlxp.tree._structure import Tree
from mlxp.tree._table import TrainingTable
from mlxp_kernels.common.growth import Rules

_NS_PER_VALUE = 30.0  # for one row and one drawn feature, through all levels of a tree


def grow(
    backend: Backend,
    table: TrainingTable,
    rules: Rules,
    seeds: np.ndarray,
    weigh_rows: Callable[[Any], Any],
    *,
    max_leaf_nodes: int | None,
    ccp_alpha: float,
    n_jobs: int | None = None,
    report: Callable[[int], object] = lambda n_trees: None,
) -> list[Tree]:
    """Grow a tree from each seed. `weigh_rows(seeds)` gives their weights, (seeds, rows of X)."""
    n_rows, n_features = len(table.rows), len(table.columns.layout)
    size = backend.kernels.trees_per_batch(len(seeds), n_rows, table.targets, rules)

    def grow_batch(first: int) -> list[Tree]:
        batch = backend.asarray(seeds[first : first + size], np.int64)
        weights = backend.xp.take(weigh_rows(batch), table.rows, axis=1)
        grown = backend.kernels.grow_trees(table.columns, table.targets, rules, batch, weights)
        trees = [Tree(packed, n_features, table.n_classes) for packed in grown]
        report(len(trees))
        return [prune(tree, max_leaf_nodes, ccp_alpha) for tree in trees]

    work = _NS_PER_VALUE * len(seeds) * n_rows * (rules.max_features + 2) * len(table.n_classes)
    batches = backend.kernels.run(grow_batch, range(0, len(seeds), size), n_jobs, work)
    return [tree for batch in batches for tree in batch]
