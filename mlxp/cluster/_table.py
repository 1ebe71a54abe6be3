"""All that k-means asks of the data. `mlxp.dask` answers the same for partitions."""

import operator
from typing import Any, NamedTuple

import numpy as np

from mlxp._backend import Backend
from mlxp._spread import spread_about
from mlxp_kernels.common.distances import Space

_LEAST_UPDATED = 30_000  # values in a table, below which reading all is quicker than choosing


class Tally(NamedTuple):
    """Each cluster's weighted sum of (row - centre), and its weight."""

    sums: np.ndarray
    totals: np.ndarray
    n_moved: int  # rows whose label has changed since the last tally

    def __add__(self, other: Any) -> "Tally":
        return Tally(*map(operator.add, self, other))


class Chosen(NamedTuple):
    """Some rows on the host, by falling `keys`."""

    keys: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


def draw(costs: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The item at each fraction of the way through the total cost."""
    totals = costs.cumsum()
    return np.minimum(totals.searchsorted(fractions * totals[-1], "right"), totals.argmax())


class Table:
    """Weighted rows on a backend. Centres and sums are float64 arrays on the host.

    An answer depends on the arguments alone, to rounding. What it remembers only saves time.
    """

    def __init__(self, backend: Backend, X: Any, weights: np.ndarray, space: Space) -> None:
        self.backend, self.space, self._host_weights = backend, space, weights
        self.X, self._weights, self.shape, self.dtype = (
            X,
            backend.asarray(weights),
            X.shape,
            X.dtype,
        )
        self._assigner: Any = None
        self._labelled: Any = None  # centres, and the labels for them
        self._tallied: Any = None  # centres, labels, a tally, and the most that each total has been
        self._seeded = np.empty((0, X.shape[1])), np.full(len(X), np.inf)

    def variance(self) -> float:
        """The mean of the columns'."""
        return spread_about(self.backend, self.X, self.space.centre)[1]

    def labels(self, centres: np.ndarray) -> Any:
        """Each row's nearest centre, on the backend."""
        if self._labelled is None or not np.array_equal(self._labelled[0], centres):
            self._assigner = self._assigner or self.backend.kernels.Assigner(
                self.X, self.space, True
            )
            self._labelled = centres, self._assigner.assign(centres)
        return self._labelled[1]

    def _deviations(self, labels: Any, centres: np.ndarray) -> tuple[np.ndarray, Any]:
        rows = self.backend.xp.arange(len(labels))
        return self.backend.kernels.sum_deviations(self.X, rows, labels, self._weights, centres)

    def tally(self, centres: np.ndarray, afresh: bool = False) -> Tally:
        """About these centres. Unless `afresh`, only rows whose label has changed are read."""
        labels = self.labels(centres)
        moved: Any = (
            self.backend.xp.flatnonzero(labels != self._tallied[1]) if self._tallied else labels
        )
        if afresh or not (sums := self._updated(labels, moved, centres)):
            found = self._deviations(labels, centres)[0]
            sums = found[:, :-1], found[:, -1], found[:, -1]
        tally = Tally(sums[0], sums[1], len(moved))
        self._tallied = centres, labels, tally, sums[2]
        return tally

    def _updated(self, labels: Any, moved: Any, centres: np.ndarray) -> Any:
        if 4 * len(moved) >= len(labels) or self.X.size < _LEAST_UPDATED:
            return None
        xp, (before, old, (sums, totals, _), peaks) = self.backend.xp, self._tallied
        sums = sums - totals[:, None] * (centres - before)
        if len(moved):
            join, weights = xp.concatenate, self._weights[moved]
            moves = (
                join([moved, moved]),
                join([old[moved], labels[moved]]),
                join([-weights, weights]),
            )
            gains = self.backend.kernels.sum_deviations(self.X, *moves, centres)[0]
            sums, totals = sums + gains[:, :-1], totals + gains[:, -1]
        peaks = np.maximum(peaks, totals)  # A cluster that shrinks magnifies rounding.
        return (sums, totals, peaks) if (2 * totals >= peaks).all() else None

    def forget(self) -> None:
        """Before a new start, whose centres have nothing to do with the last."""
        self._assigner = self._labelled = self._tallied = None

    def inertia(self, centres: np.ndarray) -> float:
        """The weighted sum of squared distances to the nearest centre."""
        return float((self._deviations(self.labels(centres), centres)[1] * self._weights).sum())

    def _rows(self, numbers: np.ndarray) -> np.ndarray:
        return self.backend.to_numpy(self.X[self.backend.asarray(numbers)])

    def _best(self, keys: np.ndarray, count: int, labels: np.ndarray) -> Chosen:
        rows = np.sort(np.argpartition(-keys, min(count, len(keys)) - 1)[:count])
        rows = rows[np.argsort(-keys[rows], kind="stable")]
        return Chosen(keys[rows], self._rows(rows), self._host_weights[rows], labels[rows])

    def farthest(self, centres: np.ndarray, count: int) -> Chosen:
        """The rows with weight that are farthest from their centres."""
        labels, to_numpy = self.labels(centres), self.backend.to_numpy
        squares = to_numpy(self._deviations(labels, centres)[1]) * (self._host_weights > 0)
        return self._best(squares, count, to_numpy(labels))

    def race(self, seed: int, count: int, first_row: int = 0) -> Chosen:
        """A weighted draw without repeats: the first to finish in exponential times."""
        stream = np.random.Generator(np.random.PCG64(seed).advance(first_row))
        with np.errstate(divide="ignore"):
            speeds = self._host_weights / -np.log(stream.random(len(self.X)))
        return self._best(speeds, count, np.zeros(len(speeds), np.int32))

    # Seeding. A row's cost is its weight times its square: from the nearest seed, or 1 with none.

    def _squares(self, seeds: np.ndarray) -> np.ndarray:
        known, squares = self._seeded
        if not np.array_equal(known, seeds[: len(known)]):
            known, squares = seeds[:0], np.full(len(squares), np.inf)
        if len(new := seeds[len(known) :]):
            labels = self.backend.xp.zeros(len(squares), np.int32)
            if len(new) > 1:
                labels = self.backend.kernels.Assigner(self.X, self.space, False).assign(new)
            squares = np.minimum(squares, self.backend.to_numpy(self._deviations(labels, new)[1]))
        self._seeded = seeds, squares
        return squares if len(seeds) else np.ones(len(squares))

    def cost(self, seeds: np.ndarray) -> float:
        """Of all rows."""
        return float((self._host_weights * self._squares(seeds)).sum())

    def pool(self, seeds: np.ndarray, fractions: np.ndarray | None) -> tuple[Any, Any, Any]:
        """The rows at `fractions` of the total cost, or all rows; their weights; their squares."""
        squares, weights = self._squares(seeds), self._host_weights
        rows = np.arange(len(squares)) if fractions is None else draw(weights * squares, fractions)
        return self._rows(rows), weights[rows], squares[rows]
