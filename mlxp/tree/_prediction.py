"""Predict with a list of trees, on any backend."""

from collections.abc import Sequence
from typing import Any

from mlxp._backend import Backend
from mlxp.tree._structure import Tree
from mlxp_kernels.common.forest import Forest, make_forest
from mlxp_kernels.cpu.linking import link_trees


def load_forest(backend: Backend, trees: Sequence[Tree], n_jobs: int | None) -> Forest:
    """Put the trees on the backend, ready to predict."""
    host = link_trees([tree.packed for tree in trees], n_jobs)
    arrays = host.thresholds, host.links, host.nan_goes_right, host.table, host.roots
    return make_forest(*map(backend.asarray, arrays))


def mean_prediction(backend: Backend, forest: Forest, X: Any, n_jobs: int | None) -> Any:
    """The mean of the trees' predictions for a block of rows, with the outputs side by side."""
    sums = backend.xp.zeros((X.shape[0], forest.table.shape[1]))
    backend.kernels.sum_leaves(forest, X, backend.xp.empty((0, 0)), sums, n_jobs)
    sums /= len(forest.roots)
    return sums
