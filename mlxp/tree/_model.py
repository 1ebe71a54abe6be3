"""What single trees and forests share: their parameters, their input, and prediction."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from mlxp._backend import Backend, to_numpy
from mlxp._base import ClassifierMixin, Estimator, RegressorMixin
from mlxp._blocks import map_rows
from mlxp._labels import balancing_weights, decode_labels, encode_labels, given_class_weights
from mlxp._validation import check_features, check_queries, check_target, check_weights
from mlxp.tree._prediction import load_forest, mean_prediction
from mlxp.tree._structure import Tree
from mlxp_kernels.common.criteria import ENTROPY, GAIN_RATIO, VARIANCE
from mlxp_kernels.common.forest import Forest
from mlxp_kernels.common.growth import MAX_ROWS, Rules

_CRITERIA = {
    "gini": VARIANCE,
    "squared_error": VARIANCE,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "gain_ratio": GAIN_RATIO,
}
_MAX_TOTAL_WEIGHT = 1e300


class TrainingData(NamedTuple):
    """Checked input."""

    X: Any
    y: np.ndarray  # (outputs, rows): class codes or float64
    n_classes: np.ndarray | None  # of each output; None in regression
    weights: np.ndarray | None  # of rows and classes together


class TreeModel(MultiOutputMixin, Estimator):
    """An estimator that predicts the mean of one or more trees."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "max_depth": [Interval(Integral, 1, None, closed="left"), None],
        "min_samples_split": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
        ],
        "min_samples_leaf": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="neither"),
        ],
        "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
        "max_features": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            StrOptions({"sqrt", "log2"}),
            None,
        ],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "min_impurity_decrease": [Interval(Real, 0, None, closed="left")],
        "ccp_alpha": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
        "monotonic_cst": [None],
        "categorical_features": [None],
    }
    n_jobs: int | None = None

    def _trees(self) -> list[Tree]:
        raise NotImplementedError

    def _encode_target(self, X: Any, y: Any, weights: np.ndarray | None) -> TrainingData:
        raise NotImplementedError

    def _check_training_data(
        self, X: Any, y: Any, sample_weight: Any, reset: bool = True
    ) -> TrainingData:
        X = check_features(self, X, reset=reset)
        data = self._encode_target(X, y, check_weights(sample_weight, X.shape[0]))
        self.n_outputs_ = len(data.y)
        if data.weights is not None and not 0 < (total := data.weights.sum()) < _MAX_TOTAL_WEIGHT:
            raise ValueError(
                f"The sample and class weights must sum to more than zero and less than "
                f"{_MAX_TOTAL_WEIGHT}, but sum to {total}."
            )
        return data

    def _resolve_rules(self, shape: tuple[int, int], *, exact: bool, random_cuts: bool) -> Rules:
        n_rows, n_features = shape

        def rows(limit: float) -> int:
            count = limit if isinstance(limit, Integral) else math.ceil(limit * n_rows)
            return min(int(count), n_rows + 1)

        named = {
            "sqrt": math.isqrt(n_features),
            "log2": n_features.bit_length() - 1,
            None: n_features,
        }
        max_features: Any = named.get(self.max_features, self.max_features)
        if not isinstance(max_features, Integral):
            max_features = max_features * n_features
        return Rules(
            criterion=_CRITERIA[self.criterion],
            exact=exact,
            random_cuts=random_cuts,
            max_features=min(max(1, int(max_features)), n_features),
            max_depth=int(
                min(self.max_depth or MAX_ROWS, (self.max_leaf_nodes or MAX_ROWS) - 1, MAX_ROWS)
            ),
            min_samples_split=max(rows(self.min_samples_split), 2 * rows(self.min_samples_leaf)),
            min_samples_leaf=rows(self.min_samples_leaf),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
        )

    def _forest_on(self, backend: Backend) -> Forest:
        trees = self._trees()
        return self._cache.get(backend, trees, lambda: load_forest(backend, trees, self.n_jobs))

    def _start_prediction(self, X: Any) -> tuple[Backend, Forest, Any]:
        self._check_fitted()
        backend = self._select_backend(X)
        return backend, self._forest_on(backend), check_queries(self, X, allows_nan=True)

    def _predict_rows(
        self, X: Any, finish: Callable[[Any, Any], Any] = lambda xp, mean: mean
    ) -> Any:
        """`finish(xp, mean prediction)` for each block of rows."""
        backend, forest, X = self._start_prediction(X)

        def predict(block: Any) -> Any:
            return finish(backend.xp, mean_prediction(backend, forest, block, self.n_jobs))

        return map_rows(backend, X, forest.table.shape[1], predict)

    def _find_leaves(self, X: Any) -> np.ndarray:
        """The id of each row's leaf in each tree, on the host."""
        backend, forest, X = self._start_prediction(X)

        def find(block: Any) -> Any:
            return backend.kernels.find_leaves(forest, block, self.n_jobs)

        packed = to_numpy(map_rows(backend, X, len(forest.roots), find))
        packed += backend.to_numpy(forest.roots).astype(packed.dtype)
        return np.concatenate([tree.preorder.node_id for tree in self._trees()]).take(packed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class TreeClassifier(ClassifierMixin, TreeModel):
    """Classification with one tree or many."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "criterion": [StrOptions({"gini", "entropy", "log_loss", "gain_ratio"})],
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
    }

    def _encode_target(self, X: Any, y: Any, weights: np.ndarray | None) -> TrainingData:
        classes, codes = encode_labels(check_target(self, y, X.shape[0], dtype=None))
        self._set_classes(classes)
        if isinstance(self.class_weight, str):
            of_class = self._balance(codes, weights)
        elif self.class_weight is not None:
            of_class = given_class_weights(self.class_weight, classes, codes)
        else:
            of_class = None
        if of_class is not None:
            weights = of_class if weights is None else weights * of_class
        return TrainingData(X, codes, np.array([len(labels) for labels in classes]), weights)

    def _balance(self, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return balancing_weights(np, codes)

    def _set_classes(self, classes: list[np.ndarray]) -> None:
        counts = [len(labels) for labels in classes]
        self.classes_: Any = classes if len(classes) > 1 else classes[0]
        self.n_classes_: Any = counts if len(classes) > 1 else counts[0]

    def _classes_by_output(self) -> list[np.ndarray]:
        return self.classes_ if self.n_outputs_ > 1 else [self.classes_]

    def _split_outputs(self, shares: Any) -> list[Any]:
        outputs, start = [], 0
        for classes in self._classes_by_output():
            outputs.append(shares[:, start : start + len(classes)])
            start += len(classes)
        return outputs

    def _likeliest(self, xp: Any, shares: Any) -> Any:
        """Each output's likeliest class, as an index into the outputs' classes end to end."""
        if self.n_outputs_ == 1:
            return shares.argmax(axis=1)
        starts = np.cumsum([0, *self.n_classes_[:-1]]).tolist()
        outputs = zip(starts, self._split_outputs(shares), strict=True)
        return xp.stack([start + output.argmax(axis=1) for start, output in outputs], axis=1)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row. The first class wins a tie."""
        likeliest = self._predict_rows(X, self._likeliest)
        return decode_labels(np.concatenate(self._classes_by_output()), likeliest)

    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`; with several outputs, a list of such arrays."""
        shares = self._predict_rows(X)
        return shares if self.n_outputs_ == 1 else self._split_outputs(shares)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            logs = self._predict_rows(X, lambda xp, shares: xp.log(shares))
        return logs if self.n_outputs_ == 1 else self._split_outputs(logs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TreeRegressor(RegressorMixin, TreeModel):
    """Regression with one tree or many."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "criterion": [StrOptions({"squared_error"})],
    }

    def _encode_target(self, X: Any, y: Any, weights: np.ndarray | None) -> TrainingData:
        return TrainingData(X, check_target(self, y, X.shape[0], np.float64).T, None, weights)

    def predict(self, X: Any) -> Any:
        """The predicted target of each row."""
        means = self._predict_rows(X)
        return means[:, 0] if self.n_outputs_ == 1 else means
