"""A cluster's partitions as the `Table` of k-means."""

import functools
from typing import Any

import dask
import numpy as np

from mlxp._backend import Backend
from mlxp._sums.moments import column_moments
from mlxp.cluster._table import Chosen, Table, Tally, draw
from mlxp.dask._partitions import Part, Partitions, total_of, visits
from mlxp.dask._pieces import Pieces, task
from mlxp_kernels.common.distances import space_around


class PartitionedTable:
    """Each method joins the answers of every partition's own `Table`."""

    def __init__(self, parts: list[Any], pieces: Pieces, unit: float) -> None:
        self._parts, self._pieces = dask.persist(*parts), pieces
        self._make, self.shape, self.dtype = (
            functools.partial(_as_table, unit),
            pieces.shape,
            pieces.dtype,
        )

    def _tasks(self, name: str, *arguments: Any) -> list[Any]:
        return visits(self._parts, self._make, (name, arguments, {}))

    def _each_with(self, name: str, arguments: dict[int, Any]) -> Any:
        calls: Any = (
            ([self._parts[i]], self._make, (name, own, {})) for i, own in arguments.items()
        )
        return dask.compute(*(visits(*call)[0] for call in calls))

    def variance(self) -> float:
        """See `Table`, as for all that follow."""
        parts = [task(_unweighted, part) for part in self._parts]
        return float(
            column_moments(Partitions(parts, self._pieces, None)).check_variance().variance.mean()
        )

    def forget(self) -> None:
        dask.compute(*self._tasks("forget"))

    def tally(self, centres: np.ndarray, afresh: bool = False) -> Tally:
        return total_of(self._tasks("tally", centres, afresh))

    def inertia(self, centres: np.ndarray) -> float:
        return total_of(self._tasks("inertia", centres))

    def farthest(self, centres: np.ndarray, count: int) -> Chosen:
        return _best(dask.compute(*self._tasks("farthest", centres, count)), count)

    def race(self, seed: int, count: int) -> Chosen:
        firsts = (self._pieces.lengths.cumsum() - self._pieces.lengths).tolist()
        return _best(
            self._each_with("race", {i: (seed, count, first) for i, first in enumerate(firsts)}),
            count,
        )

    def cost(self, seeds: np.ndarray) -> float:
        return total_of(self._tasks("cost", seeds))

    def pool(self, seeds: np.ndarray, fractions: np.ndarray | None) -> tuple[Any, ...]:
        arguments: Any = dict.fromkeys(range(len(self._parts)), (seeds, None))
        if fractions is not None:
            costs = np.array(dask.compute(*self._tasks("cost", seeds)))
            owners, firsts = draw(costs, fractions), costs.cumsum() - costs
            within = (fractions * costs.sum() - firsts[owners]) / costs[owners]
            arguments = {i: (seeds, within[owners == i].clip(0, 1)) for i in np.unique(owners)}
        return tuple(map(np.concatenate, zip(*self._each_with("pool", arguments), strict=True)))


def _as_table(unit: float, backend: Backend, X: np.ndarray, y: None, weights: Any) -> Table:
    weights = np.ones(len(X)) if weights is None else weights / unit
    return Table(backend, backend.asarray(X), weights, space_around(X, np.asarray))


def _unweighted(part: Part) -> Part:
    return Part(part.backend, part.arrays[0], None, None)


def _best(found: Any, count: int) -> Chosen:
    fields = [np.concatenate(field) for field in zip(*found, strict=True)]
    order = np.argsort(-fields[0], kind="stable")[:count]
    return Chosen(*(field[order] for field in fields))
