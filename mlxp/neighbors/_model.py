"""What the estimators share: the metric, the training rows, and the search for the k nearest."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils._param_validation import Interval, StrOptions

from mlxp._backend import Backend, owner_of, to_numpy
from mlxp._base import N_JOBS, Estimator
from mlxp._blocks import dense_blocks, home_of
from mlxp._validation import check_points, check_queries
from mlxp.neighbors._search import nearest, without_self
from mlxp_kernels.common.distances import Metric, minkowski

_ORDERS = {
    **dict.fromkeys(["cityblock", "l1", "manhattan"], 1.0),
    **dict.fromkeys(["cosine", "euclidean", "l2"], 2.0),
    **dict.fromkeys(["chebyshev", "infinity"], math.inf),
}
_NAMES = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_MOST_ROWS = 2**31 - 2**10


class NeighborsModel(Estimator):
    """An estimator that keeps its training rows."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions({*_ORDERS, "minkowski", "p"})],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric_params": [dict, None],
        "n_jobs": N_JOBS,
    }

    def _keep_rows(self, X: Any) -> None:
        backend, X = self._select_backend(X), check_points(self, X)
        if len(X) > _MOST_ROWS:
            raise ValueError(f"X has {len(X):,} rows, but at most {_MOST_ROWS:,} can be searched.")
        options = {
            name: value for name, value in (self.metric_params or {}).items() if value is not None
        }
        p = _ORDERS.get(self.metric) or options.pop("p", self.p)
        if options:
            raise ValueError(
                f"metric_params holds {sorted(options)}, but only the p of a Minkowski metric is "
                "supported. To weight the columns, scale them."
            )
        if not (isinstance(p, Real) and float(p) > 0):
            raise ValueError(f"The Minkowski metric needs a positive p, not {p!r}.")
        self.effective_metric_ = (
            self.metric if self.metric in _ORDERS else _NAMES.get(float(p), "minkowski")
        )
        self.effective_metric_params_ = (
            {"p": p, "w": None} if self.effective_metric_ == "minkowski" else {}
        )
        self._order_, self._rows_, self.n_samples_fit_ = float(p), to_numpy(X), len(X)
        self._index(backend, X.copy() if owner_of(X) else X)

    def _index(self, backend: Backend, X: Any = None) -> Any:
        def build() -> Any:
            rows = backend.asarray(self._rows_ if X is None else X)
            is_cosine = self.effective_metric_ == "cosine"
            metric = Metric(is_cosine=True) if is_cosine else minkowski(self._order_, rows.shape[1])
            return backend.kernels.NeighbourIndex(rows, metric, self.algorithm, self.n_jobs)

        return self._cache.get(backend, None, build)

    def _queries(self, X: Any) -> tuple[Backend, Any]:
        self._check_fitted()
        queries = self._rows_ if X is None else check_queries(self, X)
        return self._select_backend(X), queries

    def _nearest_in_blocks(
        self, X: Any, k: Any, n_results: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Distances and rows on the host. The caller makes `n_results` values of a query's."""
        (backend, queries), is_own = self._queries(X), X is None
        if not isinstance(k, Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        if int(k) <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        if (n_sought := int(k) + is_own) > self.n_samples_fit_:
            raise ValueError(
                f"Expected n_neighbors {'<' if is_own else '<='} n_samples_fit, but n_neighbors = "
                f"{k}, n_samples_fit = {self.n_samples_fit_}, n_samples = {queries.shape[0]}"
            )
        for rows, block in dense_blocks(backend, queries, max(4 * n_sought, n_results)):
            found = nearest(backend, self._index(backend), block, n_sought, self.n_jobs)
            yield without_self(*found, rows.start) if is_own else found

    def _nearest(self, X: Any, k: int | None) -> list[np.ndarray]:
        return joined(self._nearest_in_blocks(X, self.n_neighbors if k is None else k))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and training rows of each query's nearest neighbours, nearest first.

        Equal distances come in training order. Without `X`, each training row is a query, and is
        not its own neighbour.
        """
        distances, rows = map(home_of(X).asarray, self._nearest(X, n_neighbors))
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a SciPy CSR matrix of ones, or with `mode="distance"` of distances."""
        check_mode(mode)
        distances, rows = self._nearest(X, n_neighbors)
        return self._graph(np.full(len(rows), rows.shape[1]), distances.ravel(), rows.ravel(), mode)

    def _graph(self, counts: np.ndarray, distances: np.ndarray, rows: np.ndarray, mode: str) -> Any:
        kind = (
            sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
        )
        values = distances if mode == "distance" else np.ones(len(rows))
        return kind(
            (values, rows, np.append(0, counts.cumsum())), (len(counts), self.n_samples_fit_)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


def joined(blocks: Any) -> list[np.ndarray]:
    """From several arrays for each block, each of those arrays for all blocks."""
    return [
        parts[0] if len(parts) == 1 else np.concatenate(parts)
        for parts in zip(*blocks, strict=True)
    ]


def check_mode(mode: str) -> None:
    """Raise unless it is a kind of graph."""
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'mode must be "connectivity" or "distance", not {mode!r}.')
