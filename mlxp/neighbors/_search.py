"""Searches of an index for one block of queries. Results are on the host, nearest first."""

from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp_kernels.common.heaps import new_heaps


def nearest(
    backend: Backend, index: Any, queries: Any, k: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and the rows of the `k` nearest, each (queries, k)."""
    heaps = new_heaps(backend.xp, np.arange(len(queries) + 1) * k, np.full(len(queries), np.inf))
    index.search(queries, heaps, n_jobs)
    distances, rows = backend.to_numpy(heaps.distances), backend.to_numpy(heaps.rows)
    return distances.reshape(-1, k), rows.reshape(-1, k)


def within(
    backend: Backend, index: Any, queries: Any, radii: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many rows lie within each query's radius, and their distances and rows end to end."""
    tally = new_heaps(backend.xp, np.arange(len(queries) + 1), radii, only_counts=True)
    index.search(queries, tally, n_jobs)
    counts = backend.to_numpy(tally.rows)
    if not len(some := np.flatnonzero(counts)):
        return counts, np.empty(0), np.empty(0, np.int64)
    heaps = new_heaps(backend.xp, np.append(0, counts[some].cumsum()), radii[some])
    index.search(queries[backend.asarray(some)], heaps, n_jobs)
    return counts, backend.to_numpy(heaps.distances), backend.to_numpy(heaps.rows)


def without_self(distances: np.ndarray, rows: np.ndarray, first: int) -> tuple[Any, Any]:
    """Drop from each training row's neighbours itself, or the last if its copies crowd it out."""
    is_other = rows != np.arange(first, first + len(rows))[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return distances[is_other].reshape(len(rows), -1), rows[is_other].reshape(len(rows), -1)
