"""Anomaly detection by random cuts (Liu, Ting and Zhou, 2008)."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from mlxp._backend import Backend, to_numpy
from mlxp._base import COUNT, N_JOBS, DeviceCache, Estimator, atomic_fit
from mlxp._blocks import home_of, map_rows
from mlxp._validation import check_features, check_queries, check_weights
from mlxp.tree import DecisionTreeRegressor
from mlxp.tree._classes import SEED_LIMIT
from mlxp.tree._growing import grow
from mlxp.tree._prediction import load_forest, mean_prediction
from mlxp.tree._structure import Tree
from mlxp.tree._table import training_table
from mlxp_kernels.common.criteria import VARIANCE
from mlxp_kernels.common.growth import Rules
from mlxp_kernels.common.nodes import CHILD, N_ROWS, NUMBER, TEST

_SHARE = Interval(RealNotInt, 0, 1, closed="right")
_GROUP_CELLS = 2**20  # of trees times their rows together, which are ranked as one table


class IsolationForest(OutlierMixin, Estimator):
    """An outlier is a row that few random cuts set apart.

    Parameters
    ----------
    n_estimators : int, default=100
    max_samples : "auto", int or float, default="auto"
        The rows for each tree, as a count or a share. "auto" is 256, or all if there are fewer.
    contamination : "auto" or float, default="auto"
        The share of the training rows to call outliers. "auto" draws the line at a score of -0.5.
    max_features : int or float, default=1.0
        The columns for each tree, as a count or a share.
    bootstrap : bool, default=False
        Draw rows with replacement.
    n_jobs : int, optional
    random_state : int or RandomState, optional
    verbose : int, default=0
        Accepted and unused.
    warm_start : bool, default=False
        Add trees to the last fit's.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        Each takes all the columns, and predicts a path length.
    estimators_features_, estimators_samples_, max_samples_, offset_, n_features_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "n_estimators": [COUNT],
        "max_samples": [StrOptions({"auto"}), COUNT, _SHARE],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "max_features": [COUNT, _SHARE],
        "bootstrap": ["boolean"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
    }

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: Any = "auto",
        contamination: Any = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @atomic_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. Weights are the rows' chances of being drawn."""
        backend, earlier = self._select_backend(X), getattr(self, "estimators_", [])
        if self.n_estimators < len(earlier):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={len(earlier)} when warm_start is True."
            )
        X = check_features(self, X, reset=not earlier)
        weights = check_weights(sample_weight, X.shape[0])
        self.max_samples_ = self._count_samples(X.shape[0], weights)
        seeds = check_random_state(self.random_state).randint(SEED_LIMIT, size=self.n_estimators)
        seeds, width = seeds[len(earlier) :], self._count_features(X.shape[1])
        chances = None if weights is None else weights / weights.max()
        draws = [self._draw(np.random.default_rng(seed), X.shape, chances, width) for seed in seeds]
        size = math.isqrt(_GROUP_CELLS // self.max_samples_) if width == X.shape[1] else 1
        self.estimators_ = list(earlier)
        for first in range(0, len(seeds), max(size, 1)):
            own = slice(first, first + max(size, 1))
            self.estimators_ += self._grow(backend, X, seeds[own], draws[own])
        self.estimators_samples_ = [
            *getattr(self, "estimators_samples_", []),
            *(rows for rows, _ in draws),
        ]
        self.estimators_features_ = [
            *getattr(self, "estimators_features_", []),
            *(own for _, own in draws),
        ]
        self.offset_ = -0.5
        if self.contamination != "auto":
            self._draw_line(self._score(backend, X))
        return self

    def _draw_line(self, scores: Any) -> None:
        self.offset_ = float(np.percentile(to_numpy(scores), 100 * self.contamination))

    def _count_samples(self, n_rows: int, weights: np.ndarray | None = None) -> int:
        if isinstance(self.max_samples, str):
            count = 256
        elif isinstance(self.max_samples, Integral):
            if (count := int(self.max_samples)) > n_rows:
                warnings.warn(
                    f"max_samples={count} is more than the {n_rows} rows, so all are used.",
                    stacklevel=4,
                )
        else:
            count = max(1, int(self.max_samples * n_rows))
        return min(
            count, n_rows if weights is None or self.bootstrap else int(np.count_nonzero(weights))
        )

    def _count_features(self, n_features: int) -> int:
        if not isinstance(self.max_features, Integral):
            return max(1, int(self.max_features * n_features))
        if int(self.max_features) > n_features:
            raise ValueError(
                f"max_features={self.max_features} is more than the {n_features} columns."
            )
        return int(self.max_features)

    def _draw(
        self, rng: Any, shape: Any, weights: Any, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        chances = None if weights is None else weights / weights.sum()
        rows = rng.choice(shape[0], self.max_samples_, self.bootstrap, chances, shuffle=False)
        return rows, np.sort(rng.choice(shape[1], width, False)) if width < shape[1] else np.arange(
            width
        )

    def _grow(self, backend: Backend, X: Any, seeds: np.ndarray, draws: Any) -> list[Any]:
        """Extra-trees with one feature to a node, on a target that no two rows share."""
        rows, places = np.unique([own for own, _ in draws], return_inverse=True)
        counts = np.array(
            [np.bincount(own, minlength=len(rows)) for own in places.reshape(len(draws), -1)], float
        )
        features, depth = draws[0][1], max(self.max_samples_ - 1, 1).bit_length()
        sample = X[rows] if len(features) == X.shape[1] else X[rows][:, features]
        table = training_table(
            backend, sample, np.arange(len(rows), dtype=float)[None], None, None, self.n_jobs
        )
        rules = Rules(VARIANCE, False, True, 1, depth, 2, 1, 0.0, 0.0)
        line_of = {seed: line for line, seed in enumerate(seeds.tolist())}

        def weigh_rows(batch: Any) -> Any:
            return backend.asarray(counts[[line_of[seed] for seed in batch.tolist()]])

        trees = grow(
            backend,
            table,
            rules,
            seeds,
            weigh_rows,
            max_leaf_nodes=None,
            ccp_alpha=0.0,
            n_jobs=self.n_jobs,
        )
        shared = vars(DecisionTreeRegressor(splitter="random", max_depth=depth, max_features=1))
        estimators = [object.__new__(DecisionTreeRegressor) for _ in trees]
        for estimator, seed, tree in zip(estimators, seeds.tolist(), trees, strict=True):
            estimator.__dict__.update(
                shared,
                random_state=seed,
                n_outputs_=1,
                n_features_in_=X.shape[1],
                max_features_=1,
                tree_=_predicting_path_lengths(tree, features, X.shape[1]),
                _cache=DeviceCache(),
            )
        return estimators

    def _score(self, backend: Backend, X: Any) -> Any:
        trees = [estimator.tree_ for estimator in self.estimators_]
        forest = self._cache.get(backend, trees, lambda: load_forest(backend, trees, self.n_jobs))
        usual = float(_mean_path_length(np.array(self.max_samples_)))

        def score(block: Any) -> Any:
            lengths = mean_prediction(backend, forest, block, self.n_jobs)[:, 0]
            # Rounding must not push a row of just the usual length over the line at -0.5.
            return -(2.0 ** -(lengths / usual if usual else lengths + 1).round(12))

        return map_rows(backend, X, 1, score)

    def score_samples(self, X: Any) -> Any:
        """From -1 for a row that is set apart at once, to 0 for one that never is."""
        self._check_fitted()
        return self._score(self._select_backend(X), check_queries(self, X, allows_nan=True))

    def decision_function(self, X: Any) -> Any:
        """`score_samples` less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Any:
        """1 for an inlier and -1 for an outlier."""
        return home_of(X).xp.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _mean_path_length(n: np.ndarray) -> np.ndarray:
    """In a whole random tree of n rows."""
    return np.where(
        n > 2, 2 * (np.log(np.maximum(n - 1, 1)) + np.euler_gamma) - 2 * (n - 1) / n, n - 1
    )


def _predicting_path_lengths(tree: Tree, features: np.ndarray, n_features: int) -> Tree:
    """The same tree on all the columns. A leaf gives its depth, and the growth that was cut off."""
    nodes, stats, _ = tree.packed
    depths, is_leaf = tree.preorder.depths[tree.preorder.node_id], nodes[:, CHILD] == 0
    nodes.view(np.float64)[is_leaf, NUMBER] = (depths + _mean_path_length(stats[:, N_ROWS]))[
        is_leaf
    ]
    nodes[:, TEST] = np.where(is_leaf, 0, 2 * features[nodes[:, TEST] >> 1] + (nodes[:, TEST] & 1))
    return Tree(tree.packed, n_features, tree.n_classes)
