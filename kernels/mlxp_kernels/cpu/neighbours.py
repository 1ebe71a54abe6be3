"""Which search finds the neighbours. All give the same ones.

An index is built once enough queries have come to repay it, and is kept only if a trial finds it
faster than the plain sweep.
"""

import math
from typing import Any

import numpy as np

from mlxp_kernels.common.distances import SQUARES, Metric, space_around
from mlxp_kernels.common.heaps import Heaps, new_heaps
from mlxp_kernels.cpu import kd_tree, sweep
from mlxp_kernels.cpu.jit import read_only
from mlxp_kernels.cpu.sketches import SAMPLE_ROWS, best_basis
from mlxp_kernels.cpu.threads import chunks, run
from mlxp_kernels.cpu.verification import scan

_FEW_QUERIES, _FEW_PAIRS = 8, 20_000  # under either, no index repays its building
_FEW_ROWS = 256  # for a tree
_FEW_COLUMNS = 8  # a tree is built at once; with more, after this many queries:
_TREE_QUERIES = 1500
_SKETCH_PRODUCTS = 4e9  # in a plain sweep that makes directions worth finding
_TRIAL_QUERIES = 32


class NeighbourIndex:
    """The training rows. `algorithm` is scikit-learn's hint. Concurrent searches are safe."""

    def __init__(self, X: Any, metric: Metric, algorithm: str, n_jobs: int | None) -> None:
        self._X, self._metric, self._n_queries = read_only(X), metric, 0
        self._index: Any = None
        (n_rows, depth), self._wants_tree = X.shape, algorithm.endswith("tree")
        fits_tree = n_rows > _FEW_ROWS and depth <= kd_tree.MOST_COLUMNS and not metric.is_cosine
        self._may_plant = fits_tree and algorithm != "brute"
        self._may_sketch = metric.fold == SQUARES and depth > 16 and n_rows > 4 * SAMPLE_ROWS
        self._tree = None
        if self._may_plant and (self._wants_tree or depth <= _FEW_COLUMNS):
            self._tree = kd_tree.KDTree(self._X, metric, n_jobs)

    def search(self, queries: Any, heaps: Heaps, n_jobs: int | None) -> None:
        """Fill the heaps with the nearest rows within their reach, nearest first."""
        X, queries = self._X, read_only(queries)
        self._n_queries += len(queries)
        self._improve(queries, heaps, n_jobs)
        if self._index:
            self._index.search(queries, heaps, n_jobs)
            return
        work = len(queries) * (5 * len(X) + X.size / 8)
        parts = chunks(len(queries), 1, n_jobs, work)
        run(
            lambda own: scan(self._metric, queries, own.start, own.stop, X, heaps),
            parts,
            n_jobs,
            work,
        )

    def _improve(self, queries: Any, heaps: Heaps, n_jobs: int | None) -> None:
        X, n_queries, k = self._X, self._n_queries, len(heaps.rows) // len(queries)
        if self._may_plant and (self._tree or n_queries >= _TREE_QUERIES):
            tree = self._tree or kd_tree.KDTree(X, self._metric, n_jobs)
            if self._wants_tree or self._tree_wins(tree, queries, heaps, k):
                self._index, self._may_sketch = tree, False
            self._may_plant, self._tree = False, None
        if self._may_sketch and n_queries * X.size > _SKETCH_PRODUCTS:
            self._may_sketch, space = False, space_around(X, np.asarray, self._metric.is_cosine)
            if (basis := best_basis(X, space, self._metric, k, n_queries)) is not None:
                self._index = sweep.Sweep(X, self._metric, space, basis, n_jobs)
        if not self._index and n_queries >= _FEW_QUERIES and n_queries * len(X) >= _FEW_PAIRS:
            space = space_around(X, np.asarray, self._metric.is_cosine)
            self._index = sweep.Sweep(X, self._metric, space, None, n_jobs)

    def _tree_wins(self, tree: kd_tree.KDTree, queries: Any, heaps: Heaps, k: int) -> bool:
        step = -(-len(queries) // _TRIAL_QUERIES)
        reaches = heaps.distances[heaps.starts[:-1:step]]
        trial = new_heaps(np, np.arange(len(reaches) + 1) * k, reaches, heaps.only_counts)
        taken = tree.search(read_only(queries[::step].copy()), trial, 1)
        # A sweep meets the rows in no useful order, so many enter the heap only to leave it.
        entries = 60 * k * math.log(len(self._X) / k + 1)
        return taken < entries + sweep.nanoseconds(self._metric, *self._X.shape)
