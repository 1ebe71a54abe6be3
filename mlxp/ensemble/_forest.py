"""How a forest is fitted."""

import warnings
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from tqdm import tqdm

from mlxp._backend import Backend
from mlxp._base import N_JOBS, DeviceCache, atomic_fit
from mlxp._blocks import home_of
from mlxp._labels import balancing_weights
from mlxp.ensemble._bootstrap import Bootstrap, make_bootstrap, out_of_bag_means
from mlxp.tree._classes import (
    SEED_LIMIT,
    BaseDecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from mlxp.tree._growing import grow
from mlxp.tree._model import TrainingData, TreeClassifier, TreeModel, TreeRegressor
from mlxp.tree._structure import Tree
from mlxp.tree._table import training_table
from mlxp_kernels.cpu.sampling import list_draws

_FOREST_CONSTRAINTS = {
    "n_estimators": [Interval(Integral, 1, None, closed="left")],
    "bootstrap": ["boolean"],
    "oob_score": ["boolean", callable],
    "n_jobs": N_JOBS,
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "max_samples": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0, None, closed="neither"),
        None,
    ],
}


class BaseForest(TreeModel):
    """The mean of many trees, each grown on its own draws of rows and features."""

    _tree_class: ClassVar[type[BaseDecisionTree]]
    _splitter: ClassVar[str]
    estimators_: list[BaseDecisionTree]
    _bootstrap_: Bootstrap | None

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. `X` may be sparse or hold NaN, and `y` may have several columns.

        With `bootstrap`, weights are the rows' chances of being drawn.
        """
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            needy = "Out of bag estimation" if self.oob_score else "`max_samples`"
            raise ValueError(f"{needy} is only available if bootstrap=True.")
        backend = self._select_backend(X)
        earlier = getattr(self, "estimators_", [])
        if self.n_estimators < len(earlier):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={len(earlier)} when warm_start is True."
            )
        earlier_outputs = self._describe_outputs() if earlier else None
        data = self._check_training_data(X, y, sample_weight, reset=not earlier)
        if earlier and self._describe_outputs() != earlier_outputs:
            raise ValueError(
                f"warm_start needs the targets of the earlier fit ({earlier_outputs}), but y has "
                f"{self._describe_outputs()}."
            )
        self._n_rows_ = n_rows = data.X.shape[0]
        self._bootstrap_ = (
            make_bootstrap(n_rows, self.max_samples, data.weights) if self.bootstrap else None
        )

        seeds = check_random_state(self.random_state).randint(SEED_LIMIT, size=self.n_estimators)
        if len(earlier) == self.n_estimators:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=3,
            )
        else:
            self.estimators_ = earlier + self._grow(backend, data, seeds[len(earlier) :])
        self._forest_on(backend)
        for stale in "oob_score_", "oob_prediction_", "oob_decision_function_":
            self.__dict__.pop(stale, None)
        if self.oob_score:
            self._fit_out_of_bag(backend, data)
        return self

    def _grow(
        self, backend: Backend, data: TrainingData, seeds: np.ndarray
    ) -> list[BaseDecisionTree]:
        rules = self._resolve_rules(
            data.X.shape, exact=False, random_cuts=self._splitter == "random"
        )
        with tqdm(total=len(seeds), unit="tree", disable=not self.verbose) as progress:
            trees = grow(
                backend,
                training_table(backend, *data, n_jobs=self.n_jobs),
                rules,
                seeds,
                self._row_weigher(backend, data),
                max_leaf_nodes=self.max_leaf_nodes,
                ccp_alpha=self.ccp_alpha,
                n_jobs=self.n_jobs,
                report=progress.update,
            )
        self.estimator_ = self._tree_class(splitter=self._splitter)
        shared = vars(self.estimator_).keys() & vars(self).keys() - {"class_weight", "random_state"}
        self.estimator_.__dict__.update({name: getattr(self, name) for name in shared})
        state = {
            **vars(self.estimator_),
            **self._tree_outputs(),
            "n_features_in_": self.n_features_in_,
            "max_features_": rules.max_features,
        }
        estimators = [object.__new__(self._tree_class) for _ in trees]
        for estimator, seed, tree in zip(estimators, seeds.tolist(), trees, strict=True):
            estimator.__dict__.update(state, random_state=seed, tree_=tree, _cache=DeviceCache())
        return estimators

    def _row_weigher(self, backend: Backend, data: TrainingData) -> Callable[[Any], Any]:
        """The function from a batch of seeds to their trees' weights."""
        if self._bootstrap_ is None:
            weights = backend.asarray(
                np.ones(self._n_rows_) if data.weights is None else data.weights
            )
            return lambda seeds: backend.xp.broadcast_to(weights, (len(seeds), len(weights)))
        bootstrap = self._bootstrap_.on(backend)
        return lambda seeds: backend.kernels.count_draws(seeds, *bootstrap)

    def _fit_out_of_bag(self, backend: Backend, data: TrainingData) -> None:
        assert self._bootstrap_ is not None
        seeds = np.array([tree.random_state for tree in self.estimators_])
        forest = self._forest_on(backend)
        means = out_of_bag_means(backend, forest, self._bootstrap_, seeds, data.X, self.n_jobs)
        predicted, default_metric = self._keep_out_of_bag(means)
        scored = ~np.isnan(means[:, 0])
        if not scored.all():
            warnings.warn(
                f"Some inputs do not have OOB scores: {(~scored).sum()} rows are in every tree's "
                "sample. Their predictions are NaN and the score leaves them out. Use more trees.",
                stacklevel=4,
            )
        truth = data.y.T if self.n_outputs_ > 1 else data.y[0]
        metric = self.oob_score if callable(self.oob_score) else default_metric
        self.oob_score_ = metric(truth[scored], predicted[scored]) if scored.any() else np.nan

    def _keep_out_of_bag(self, means: np.ndarray) -> tuple[np.ndarray, Callable[..., float]]:
        """Store the out-of-bag means. Return them as predictions, and the usual metric."""
        raise NotImplementedError

    def _describe_outputs(self) -> str:
        return f"{self.n_outputs_} outputs"

    def _tree_outputs(self) -> dict[str, Any]:
        """The fitted attributes of each tree that describe its targets."""
        return {"n_outputs_": self.n_outputs_}

    def _trees(self) -> list[Tree]:
        return [estimator.tree_ for estimator in self.estimators_]

    def apply(self, X: Any) -> Any:
        """The leaf that each row reaches in each tree, as (rows, trees)."""
        return home_of(X).asarray(self._find_leaves(X))

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, np.ndarray]:
        """The trees' `decision_path`s side by side, and the column at which each starts."""
        leaves = self._find_leaves(X)
        paths = [tree.paths_to(leaves[:, i]) for i, tree in enumerate(self._trees())]
        return sparse.hstack(paths, format="csr"), np.cumsum(
            [0, *(path.shape[1] for path in paths)]
        )

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean over the trees of each feature's share of the decrease of impurity."""
        self._check_fitted()
        totals: Any = sum(tree.compute_feature_importances() for tree in self._trees())
        return totals / (np.sum(totals) or 1.0)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, repeats included."""
        self._check_fitted()
        if self._bootstrap_ is None:
            return [np.arange(self._n_rows_, dtype=np.int32) for _ in self.estimators_]
        return [list_draws(tree.random_state, *self._bootstrap_) for tree in self.estimators_]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[BaseDecisionTree]:
        return iter(self.estimators_)


class ForestClassifier(BaseForest, TreeClassifier):
    """A forest that averages class probabilities."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        **_FOREST_CONSTRAINTS,
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    }
    _tree_class = DecisionTreeClassifier

    def _balances_each_sample(self) -> bool:
        return self.class_weight == "balanced_subsample" and self.bootstrap

    def _balance(self, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return None if self._balances_each_sample() else balancing_weights(np, codes, weights)

    def _row_weigher(self, backend: Backend, data: TrainingData) -> Callable[[Any], Any]:
        weigh = super()._row_weigher(backend, data)
        if not self._balances_each_sample():
            return weigh
        xp, codes = backend.xp, backend.asarray(data.y)
        return lambda seeds: xp.stack(
            [counts * balancing_weights(xp, codes, counts) for counts in weigh(seeds)]
        )

    def _keep_out_of_bag(self, means: np.ndarray) -> tuple[np.ndarray, Callable[..., float]]:
        if self.n_outputs_ == 1:
            self.oob_decision_function_ = means
            return means.argmax(axis=1), accuracy_score
        shares = np.zeros((len(means), max(self.n_classes_), self.n_outputs_))
        for k, output in enumerate(self._split_outputs(means)):
            shares[:, : output.shape[1], k] = output
        self.oob_decision_function_ = shares
        return shares.argmax(axis=1), lambda truth, codes: float(
            (truth == codes).all(axis=1).mean()
        )

    def _describe_outputs(self) -> str:
        return "classes " + " and ".join(
            str(labels.tolist()) for labels in self._classes_by_output()
        )

    def _tree_outputs(self) -> dict[str, Any]:
        # As in scikit-learn, a forest's trees know the classes only by their positions.
        positions = [
            np.arange(len(labels), dtype=np.float64) for labels in self._classes_by_output()
        ]
        classes = positions if self.n_outputs_ > 1 else positions[0]
        return {**super()._tree_outputs(), "classes_": classes, "n_classes_": self.n_classes_}


class ForestRegressor(BaseForest, TreeRegressor):
    """A forest that averages predicted values."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeRegressor._parameter_constraints,
        **_FOREST_CONSTRAINTS,
    }
    _tree_class = DecisionTreeRegressor

    def _keep_out_of_bag(self, means: np.ndarray) -> tuple[np.ndarray, Callable[..., float]]:
        self.oob_prediction_ = means if self.n_outputs_ > 1 else means[:, 0]
        return self.oob_prediction_, r2_score
