"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), without a pass over the data for each centre.

Centres are chosen from a *pool* of rows, drawn in proportion to their cost so far. Dividing by that
cost makes the pool stand for all rows, however small and distant a cluster. It is drawn anew once
most of its cost is gone. The pool is small, so it is on the host under any backend.
"""

import math

import numpy as np

from mlxp._backend import load_backend
from mlxp.cluster._table import Table
from mlxp_kernels.common.pair_functions import DISTANCE, PairFunction

_LEAST_POOL, _POOL_PER_CENTRE = 2048, 24
_SPENT = 0.25  # of a pool's first cost


def kmeans_plus_plus(table: Table, k: int, rng: np.random.RandomState) -> np.ndarray:
    """`k` rows as float64."""
    weights, pool_size = table.host_weights, max(_LEAST_POOL, _POOL_PER_CENTRE * k)
    centres = table.rows(_draw(weights, rng.random_sample(1))).astype(np.float64)
    newest, squares = centres, np.full(len(weights), np.inf)
    while len(centres) < k:
        xp = table.backend.xp
        labels = (
            table.assigner().assign(newest) if len(newest) > 1 else xp.zeros(len(weights), np.int32)
        )
        squares = np.minimum(squares, table.backend.to_numpy(table.deviations(labels, newest)[2]))
        if len(weights) <= pool_size:
            pool, shares, spent = np.arange(len(weights)), weights, -1.0
        elif (costs := weights * squares).any():
            pool = _draw(costs, (np.arange(pool_size) + rng.random_sample(pool_size)) / pool_size)
            shares, spent = 1 / squares[pool], _SPENT * pool_size
        else:  # There are fewer distinct rows than centres.
            return np.resize(centres, (k, centres.shape[1]))
        newest = _choose(
            table, table.rows(pool), shares, squares[pool], spent, (len(centres), k), rng
        )
        centres = np.concatenate([centres, newest])
    return centres


def _draw(costs: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    totals = costs.cumsum()
    return np.minimum(totals.searchsorted(fractions * totals[-1], "right"), totals.argmax())


def _choose(
    table: Table,
    pool: np.ndarray,
    shares: np.ndarray,
    squares: np.ndarray,
    spent: float,
    counts: tuple[int, int],
    rng: np.random.RandomState,
) -> np.ndarray:
    """Each centre is the best of a few candidates."""
    pair_matrix, chosen, costs = load_backend("numpy").kernels.pair_matrix, [], shares * squares
    for _ in range(*counts):
        candidates = _draw(costs, rng.random_sample(2 + int(math.log(counts[1]))))
        distances = pair_matrix(
            PairFunction(DISTANCE), table.space, pool, pool[candidates], pool.dtype
        )
        options = np.minimum(np.square(distances.T, dtype=np.float64, order="C") * shares, costs)
        totals = options.sum(axis=1)
        chosen.append(candidates[best := totals.argmin()])
        costs = options[best]
        if totals[best] < spent:
            break
    return pool[chosen].astype(np.float64)
