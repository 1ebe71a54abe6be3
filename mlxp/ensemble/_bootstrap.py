"""Bootstrap samples, and predictions from the trees that did not see a row."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp._blocks import row_blocks
from mlxp_kernels.common.forest import Forest

_MAX_DRAWS = 2**30
_BATCH_COUNTS = 2**23  # trees times rows that are held at once


class Bootstrap(NamedTuple):
    """A way to draw rows with replacement. A tree's sample follows from this and its seed."""

    n_draws: int
    n_rows: int
    cumulative: Any  # the rows' cumulative probabilities; empty if all are equally likely
    guide: Any  # see `bootstrap_row`

    def on(self, backend: Backend) -> "Bootstrap":
        """The same, with its arrays on `backend`."""
        return self._replace(
            cumulative=backend.asarray(self.cumulative), guide=backend.asarray(self.guide)
        )


def make_bootstrap(n_rows: int, max_samples: float | None, weights: np.ndarray | None) -> Bootstrap:
    """Weights are probabilities, and a float `max_samples` is a share of their sum."""
    n_draws = n_rows if max_samples is None else max_samples
    if not isinstance(n_draws, Integral):
        n_draws = max(1, int(n_draws * (n_rows if weights is None else weights.sum())))
        if n_draws < max(10, n_rows ** (1 / 3)):
            warnings.warn(
                f"max_samples={max_samples} of the total weight leaves only {n_draws} rows for "
                "each tree. Pass max_samples as a number of rows instead.",
                stacklevel=4,
            )
    if n_draws > _MAX_DRAWS:
        raise ValueError(
            f"max_samples asks for {n_draws:,} rows a tree; the limit is {_MAX_DRAWS:,}."
        )
    if weights is None:
        return Bootstrap(int(n_draws), n_rows, np.empty(0), np.empty(0, np.int64))
    cumulative = np.cumsum(weights)
    cumulative /= cumulative[-1]
    n_guides = 1 << n_rows.bit_length()  # A power of two keeps the look-up free of rounding.
    guide = np.searchsorted(cumulative, np.arange(n_guides) / n_guides, side="right")
    return Bootstrap(int(n_draws), n_rows, cumulative, guide)


def out_of_bag_means(
    backend: Backend,
    forest: Forest,
    bootstrap: Bootstrap,
    seeds: np.ndarray,
    X: Any,
    n_jobs: int | None,
) -> np.ndarray:
    """Each row's mean prediction by the trees that left it out, or NaN if none did."""
    xp, bootstrap = backend.xp, bootstrap.on(backend)
    n_rows, n_columns = X.shape[0], forest.table.shape[1]
    sums, n_votes = xp.zeros((n_rows, n_columns)), xp.zeros(n_rows, np.int64)
    size = max(1, _BATCH_COUNTS // n_rows)
    for first in range(0, len(seeds), size):
        batch = slice(first, first + size)
        trees = forest._replace(roots=forest.roots[batch])
        counts = backend.kernels.count_draws(backend.asarray(seeds[batch], np.int64), *bootstrap)
        n_votes += (counts == 0).sum(axis=0)
        for rows, block in row_blocks(backend, X, n_columns):
            in_bag = xp.ascontiguousarray(counts[:, rows])
            backend.kernels.sum_leaves(trees, block, in_bag, sums[rows], n_jobs)
    with np.errstate(invalid="ignore"):
        return backend.to_numpy(sums) / backend.to_numpy(n_votes)[:, None]
