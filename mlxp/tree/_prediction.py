"""Predict with a list of trees, on any backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp.tree._structure import Tree
from mlxp_kernels.common.nodes import PackedForest


def pack_forest(backend: Backend, trees: Sequence[Tree]) -> PackedForest:
    """Lay the trees end to end on the backend."""

    def join(arrays: list[np.ndarray]) -> tuple[Any, Any]:
        starts = np.cumsum([0, *map(len, arrays[:-1])])
        return backend.asarray(np.concatenate(arrays)), backend.asarray(starts)

    nodes, roots = join([tree.packed.nodes for tree in trees])
    table, table_starts = join([tree.packed.table for tree in trees])
    return PackedForest(nodes, nodes.view(np.float64), table, roots, table_starts)


def mean_prediction(backend: Backend, forest: PackedForest, X: Any, n_jobs: int | None) -> Any:
    """The mean of the trees' predictions for a dense block, with the outputs side by side."""
    sums = backend.xp.zeros((len(X), forest.table.shape[1]))
    backend.kernels.sum_leaves(forest, X, backend.xp.empty((0, 0)), sums, n_jobs)
    sums /= len(forest.roots)
    return sums
