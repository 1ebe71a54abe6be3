"""The k-means estimator."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from mlxp._backend import Backend, owner_of, to_numpy
from mlxp._base import COUNT, Estimator, atomic_fit
from mlxp._blocks import dense_blocks, home_of, map_rows
from mlxp._spread import refuse_overflow
from mlxp._validation import check_points, check_queries, check_weights, float_type
from mlxp.cluster._lloyd import Clustering, lloyd
from mlxp.cluster._seeding import kmeans_plus_plus
from mlxp.cluster._table import Table
from mlxp_kernels.common.distances import Space, space_around
from mlxp_kernels.common.pair_functions import DISTANCE, PairFunction

_RANDOM_STARTS = 10


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Find centres that minimise the weighted sum of squared distances to the nearest one.

    A row's label is exactly its nearest centre, and the first of several.

    Parameters
    ----------
    n_clusters : int, default=8
    init : "k-means++", "random", array or callable, default="k-means++"
        An array holds the first centres. A callable gets `(X, n_clusters, random_state=)`.
    n_init : "auto" or int, default="auto"
        How many starts to keep the best of. "auto" is 10 for "random" or a callable, else 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop once the centres' squared shifts add up to this much of the columns' mean variance.
    verbose : int, default=0
        Whether to print each iteration's inertia.
    random_state : int or RandomState, optional
    copy_x, algorithm
        Accepted and unused. `X` is never changed.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "n_clusters": [COUNT],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), COUNT],
        "max_iter": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., Any] | Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @atomic_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`."""
        backend, X = self._select_backend(X), check_points(self, X)
        weights = _weights(sample_weight, len(X))
        unit = weight_unit(weights.max())
        table = Table(backend, backend.asarray(X), weights / unit, space_around(X, to_numpy))
        self._learn(table, unit, X)
        self.labels_ = backend.to_numpy(table.labels(self.cluster_centers_.astype(np.float64)))
        if (n_found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({n_found}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _learn(self, table: Any, unit: float, X: Any = None) -> None:
        """The table's weights were divided by `unit`. `X` is for a callable `init`."""
        if (n_rows := table.shape[0]) < self.n_clusters:
            raise ValueError(f"n_samples={n_rows} should be >= n_clusters={self.n_clusters}.")
        tol, rng, best = (
            self.tol and self.tol * table.variance(),
            check_random_state(self.random_state),
            None,
        )
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(self._count_starts()):
                run = lloyd(
                    table, self._first_centres(table, X, rng), self.max_iter, tol, self.verbose
                )
                best = run if best is None or _is_better(run, best) else best
        assert best is not None
        refuse_overflow(best.inertia)
        self.cluster_centers_ = best.centres.astype(table.dtype)
        self.inertia_, self.n_iter_ = best.inertia * unit, best.n_iter

    def _count_starts(self) -> int:
        if not (callable(self.init) or isinstance(self.init, str)):
            return 1
        if self.n_init == "auto":
            return 1 if self.init == "k-means++" else _RANDOM_STARTS
        return int(self.n_init)

    def _first_centres(self, table: Table, X: Any, rng: np.random.RandomState) -> np.ndarray:
        k = int(self.n_clusters)
        if isinstance(self.init, str):
            if self.init == "k-means++":
                return kmeans_plus_plus(table, k, rng)
            return table.race(int(rng.randint(2**31)), k).rows.astype(np.float64)
        given = self.init(X, k, random_state=rng) if callable(self.init) else self.init
        given = to_numpy(given) if owner_of(given) else given
        centres = check_array(given, dtype=np.float64, order="C", input_name="init")
        if centres.shape != (k, table.shape[1]):
            raise ValueError(
                f"The shape of the initial centers {centres.shape} does not match the number of "
                f"clusters {k} and of features {table.shape[1]}."
            )
        return centres

    def _prepare(self, X: Any) -> tuple[Backend, Any, np.ndarray, Space]:
        self._check_fitted()
        centres = np.ascontiguousarray(self.cluster_centers_, np.float64)  # Users may assign them.
        if centres.shape[1:] != (self.n_features_in_,) or not len(centres):
            raise ValueError(f"cluster_centers_ was changed to shape {centres.shape}.")
        backend = self._select_backend(
            X
        )  # Any space gives the same answers, so an old one will do.
        space = self._cache.get(backend, centres.shape, lambda: space_around(centres, to_numpy))
        return backend, check_queries(self, X), centres, space

    def predict(self, X: Any) -> Any:
        """The nearest centre of each row."""
        backend, X, centres, space = self._prepare(X)
        assigner = backend.kernels.Assigner
        return map_rows(
            backend, X, 2, lambda rows: assigner(rows, space, False).assign(centres), dense_blocks
        )

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, and return `labels_`."""
        return home_of(X).asarray(self.fit(X, sample_weight=sample_weight).labels_)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        backend, X, centres, space = self._prepare(X)
        on_backend, dtype = backend.asarray(centres), backend.kernels.bulk_type(float_type(X.dtype))

        def distances(rows: Any) -> Any:
            found = backend.kernels.pair_matrix(
                PairFunction(DISTANCE), space, rows, on_backend, dtype
            )
            return found.astype(rows.dtype, copy=False)

        return map_rows(backend, X, len(centres), distances, dense_blocks)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the inertia of `X`."""
        backend, X, centres, space = self._prepare(X)
        weights = _weights(sample_weight, X.shape[0])
        tables = (
            Table(backend, rows, weights[own], space) for own, rows in dense_blocks(backend, X, 4)
        )
        return -sum(table.inertia(centres) for table in tables)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float64", "float32"]
        return tags


def weight_unit(largest: float) -> float:
    """A power of two to divide weights by, so that their products stay in range."""
    return float(2.0 ** (np.frexp(largest)[1] - 1))


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = check_weights(sample_weight, n_rows)
    return np.ones(n_rows) if weights is None else weights


def _is_better(run: Clustering, best: Clustering) -> bool:
    """The same clusters in another order may differ by rounding, which must not decide."""
    return run.inertia < best.inertia * (1 - 1e-12)
