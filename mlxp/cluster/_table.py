"""All that k-means asks of the data."""

from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp_kernels.common.distances import Space


class Table:
    """Weighted rows on a backend. Centres and sums are float64 arrays on the host."""

    def __init__(self, backend: Backend, X: Any, weights: np.ndarray, space: Space) -> None:
        self.backend, self.space, self.host_weights = backend, space, weights
        self.X, self.weights = X, backend.asarray(weights)

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        """Some rows, on the host."""
        return self.backend.to_numpy(self.X[self.backend.asarray(numbers)])

    def assigner(self, remembers: bool = False) -> Any:
        """What labels the rows. One that remembers is quicker when centres barely move."""
        return self.backend.kernels.Assigner(self.X, self.space, remembers)

    def deviations(self, labels: Any, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        """Each cluster's weighted sum of (row - centre), its weight, and each row's square."""
        rows = self.backend.xp.arange(len(labels))
        sums, squares = self.backend.kernels.sum_deviations(
            self.X, rows, labels, self.weights, centres
        )
        return sums[:, :-1], sums[:, -1], squares

    def changes(
        self, rows: Any, old: Any, new: Any, centres: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the first two `deviations` gain when some rows go from old labels to new ones."""
        join, weights = self.backend.xp.concatenate, self.weights[rows]
        moves = join([rows, rows]), join([old[rows], new[rows]]), join([-weights, weights])
        sums, _ = self.backend.kernels.sum_deviations(self.X, *moves, centres)
        return sums[:, :-1], sums[:, -1]

    def inertia(self, labels: Any, centres: np.ndarray) -> float:
        """The weighted sum of squared distances."""
        return float((self.deviations(labels, centres)[2] * self.weights).sum())
