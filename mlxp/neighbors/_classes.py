"""The estimators that search for neighbours, and those that predict from them."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from mlxp._backend import to_numpy
from mlxp._base import ClassifierMixin, RegressorMixin, atomic_fit
from mlxp._blocks import dense_blocks, home_of
from mlxp._labels import decode_labels, encode_labels
from mlxp._validation import check_target
from mlxp.neighbors._model import NeighborsModel, check_mode, joined
from mlxp.neighbors._search import within


class NearestNeighbors(NeighborsModel):
    """Find the nearest training rows, exactly as a float64 search by true differences would.

    The model refers to a training array of floats and does not copy it, so do not change it.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
        For `radius_neighbors`.
    algorithm : "auto", "kd_tree", "ball_tree" or "brute", default="auto"
        A hint on whether to use a tree. It never changes the result.
    leaf_size : int, default=30
        Accepted and unused.
    metric : "minkowski", "euclidean", "manhattan", "chebyshev" or "cosine", default="minkowski"
    p : float, default=2
        The order of the Minkowski metric.
    metric_params : dict, optional
        It may hold "p".
    n_jobs : int, optional
        The number of CPU threads. By default, all that the process may use.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NeighborsModel._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both"), None],
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows to search."""
        self._keep_rows(X)
        return self

    def _within(self, X: Any, radius: Any) -> list[np.ndarray]:
        backend, queries = self._queries(X)
        radii = to_numpy(self.radius if radius is None else radius).astype(np.float64)
        if radii.shape not in {(), queries.shape[:1]} or not (radii >= 0).all():
            raise ValueError(
                f"radius must be a number of 0 or more, or one for each query: {radii}"
            )
        radii = np.broadcast_to(radii, queries.shape[0])
        counts, distances, rows = joined(
            within(backend, self._index(backend), block, radii[own], self.n_jobs)
            for own, block in dense_blocks(backend, queries, 4)
        )
        if X is not None:
            return [counts, distances, rows]
        is_other = rows != np.arange(len(counts)).repeat(counts)
        return [counts - 1, distances[is_other], rows[is_other]]

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and training rows within `radius` of each query, its boundary included.

        Each is a NumPy array of arrays. They are always sorted, nearest first.
        """
        counts, *found = self._within(X, radius)
        ends = counts.cumsum().tolist()
        parts = list(map(slice, [0, *ends], ends))
        distances, rows = (
            np.fromiter(map(a.__getitem__, parts), object, len(parts)) for a in found
        )
        return (distances, rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a SciPy CSR matrix of ones, or of distances."""
        check_mode(mode)
        counts, distances, rows = self._within(X, radius)
        return self._graph(counts, distances, rows, mode)


class _KNeighbors(NeighborsModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NeighborsModel._parameter_constraints,
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[..., Any] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _weighted_neighbours(self, X: Any, n_results: int) -> Iterator[tuple[Any, Any]]:
        """For each block of queries, the rows of their neighbours, and the weights of those."""
        for distances, rows in self._nearest_in_blocks(X, self.n_neighbors, n_results):
            weights = np.ones(rows.shape)
            if callable(self.weights):
                weights = _checked_weights(self.weights(distances), rows.shape)
            elif self.weights == "distance":  # Neighbours at distance 0 get all the weight.
                np.divide(
                    distances[:, :1], distances, out=weights, where=distances > distances[:, :1]
                )
            yield rows, weights


def _checked_weights(given: Any, shape: tuple[int, ...]) -> np.ndarray:
    weights = np.asarray(given, np.float64)
    if weights.shape != shape:
        raise ValueError(f"weights gave shape {weights.shape} for distances of shape {shape}.")
    is_infinite = weights == np.inf  # as 1 / distance is for an identical row
    weights = np.where(is_infinite.any(axis=1, keepdims=True), is_infinite, weights)
    if not np.isfinite(weights).all():
        raise ValueError("weights gave NaN or negative infinity.")
    if not weights.sum(axis=1).all():
        raise ValueError("All neighbors of some sample is getting zero weights from `weights`.")
    return weights


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):
    """Classify by a vote of the nearest training rows. A tied vote goes to the first class.

    `weights` is "uniform", "distance" (its inverse), or a function from a NumPy array of distances
    to one of weights. The other parameters are those of `NearestNeighbors`.

    Attributes
    ----------
    classes_ : array, or a list of them if `outputs_2d_`
    """

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows and their labels. `y` may have several columns."""
        self._keep_rows(X)
        y = check_target(self, y, self.n_samples_fit_, dtype=None, warn_of_column=True)
        self._classes_, self._codes_ = encode_labels(y)
        self.outputs_2d_ = y.shape[1] > 1
        self.classes_ = self._classes_ if self.outputs_2d_ else self._classes_[0]
        return self

    def _poll(self, X: Any, conclude: Callable[[np.ndarray], np.ndarray]) -> list[Any]:
        """For each output, what `conclude` makes of the queries' votes for each class."""
        self._check_fitted()
        sizes = [len(classes) for classes in self._classes_]

        def votes(codes: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
            boxes = codes + size * np.arange(len(codes))[:, None]
            return np.bincount(boxes.ravel(), weights.ravel(), size * len(codes)).reshape(-1, size)

        results = joined(
            [
                conclude(votes(codes[rows], weights, size))
                for codes, size in zip(self._codes_, sizes, strict=True)
            ]
            for rows, weights in self._weighted_neighbours(X, max(sizes))
        )
        return list(map(home_of(X).asarray, results))

    def predict(self, X: Any) -> Any:
        """The winning class for each row. With None, for each training row without its own vote."""
        winners = self._poll(X, lambda votes: votes.argmax(axis=1))
        labels = list(map(decode_labels, self._classes_, winners))
        return home_of(labels[0]).xp.stack(labels, axis=1) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the votes; with several outputs, a list of these."""
        shares = self._poll(X, lambda votes: votes / votes.sum(axis=1, keepdims=True))
        return shares if self.outputs_2d_ else shares[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsRegressor(RegressorMixin, _KNeighbors):
    """Predict the weighted mean of the nearest rows' targets.

    The parameters are those of `KNeighborsClassifier`.
    """

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows and their targets. `y` may have several columns."""
        self._keep_rows(X)
        self._targets_ = check_target(self, y, self.n_samples_fit_, np.float64).T.copy()
        self._is_flat_ = (y if hasattr(y, "ndim") else np.asarray(y)).ndim == 1
        return self

    def predict(self, X: Any) -> Any:
        """The prediction for each row. With None, for each training row without its own target."""
        self._check_fitted()
        means = joined(
            [
                np.einsum("ij,ij->i", targets[rows], weights) / weights.sum(axis=1)
                for targets in self._targets_
            ]
            for rows, weights in self._weighted_neighbours(X, len(self._targets_))
        )
        return home_of(X).asarray(means[0] if self._is_flat_ else np.stack(means, axis=1))
