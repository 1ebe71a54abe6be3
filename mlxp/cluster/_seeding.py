"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), without a pass over the data for each centre.

Centres are chosen from a *pool* of rows, drawn in proportion to their cost so far. Dividing by that
cost makes the pool stand for all rows, however small and distant a cluster. It is drawn anew once
most of its cost is gone. The pool is small, so it is on the host under any backend.
"""

import math

import numpy as np

from mlxp._backend import load_backend
from mlxp.cluster._table import Table, draw
from mlxp_kernels.common.distances import space_around
from mlxp_kernels.common.pair_functions import DISTANCE, PairFunction

_LEAST_POOL, _POOL_PER_CENTRE = 2048, 24
_SPENT = 0.25  # of a pool's first cost


def kmeans_plus_plus(table: Table, k: int, rng: np.random.RandomState) -> np.ndarray:
    """`k` rows as float64."""
    (n_rows, width), size = table.shape, max(_LEAST_POOL, _POOL_PER_CENTRE * k)
    centres = table.pool(np.empty((0, width)), rng.random_sample(1))[0].astype(np.float64)
    while len(centres) < k:
        if n_rows <= size:
            (pool, shares, squares), spent = table.pool(centres, None), -1.0
        elif table.cost(centres) > 0:
            pool, _, squares = table.pool(
                centres, (np.arange(size) + rng.random_sample(size)) / size
            )
            shares, spent = 1 / squares, _SPENT * size
        else:  # There are fewer distinct rows than centres.
            return np.resize(centres, (k, width))
        centres = np.concatenate(
            [centres, _choose(pool, shares, squares, spent, (len(centres), k), rng)]
        )
    return centres


def _choose(
    pool: np.ndarray,
    shares: np.ndarray,
    squares: np.ndarray,
    spent: float,
    counts: tuple[int, int],
    rng: np.random.RandomState,
) -> np.ndarray:
    """Each centre is the best of a few candidates."""
    pair_matrix, chosen, costs = load_backend("numpy").kernels.pair_matrix, [], shares * squares
    space = space_around(pool, np.asarray)
    for _ in range(*counts):
        candidates = draw(costs, rng.random_sample(2 + int(math.log(counts[1]))))
        distances = pair_matrix(PairFunction(DISTANCE), space, pool, pool[candidates], pool.dtype)
        options = np.minimum(np.square(distances.T, dtype=np.float64, order="C") * shares, costs)
        totals = options.sum(axis=1)
        chosen.append(candidates[best := totals.argmin()])
        costs = options[best]
        if totals[best] < spent:
            break
    return pool[chosen].astype(np.float64)
