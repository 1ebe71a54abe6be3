"""The forest estimators: their defaults and their documentation."""

from collections.abc import Callable
from typing import Any

from mlxp.ensemble._forest import ForestClassifier, ForestRegressor


class RandomForestClassifier(ForestClassifier):
    """Classification trees on bootstrap samples, with features drawn at each node (Breiman, 2001).

    A large node searches up to 256 bins of its own range of values; a small one is exact.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many features a node draws. It draws more while all so far are constant.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, with chances in proportion to their
        weights. Otherwise every tree sees all rows.
    max_samples : int or float, optional
        The rows that a tree draws; a float is a share of the total weight. By default, as many as
        there are.
    oob_score : bool or callable, default=False
        Whether to score each row with the trees that did not draw it. A callable replaces accuracy.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", optional
        Multiplies the sample weights. "balanced_subsample" balances each tree's own sample.
    n_jobs : int, optional
        The number of CPU threads. By default, all that the process may use.
    random_state : int or RandomState, optional
        One seed gives one forest, at any `n_jobs`.
    verbose : int, default=0
        Whether to show a progress bar.
    warm_start : bool, default=False
        Whether `fit` keeps the trees it has, and adds more up to `n_estimators`.
    backend : str, optional
        Overrides the selected backend.

    The other parameters are those of `mlxp.tree.DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        The trees. They predict positions in `classes_`.
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_, oob_decision_function_
        With `oob_score`. A row that every tree drew has NaN, and is left out of the score.
    classes_, n_classes_, feature_importances_, n_features_in_, feature_names_in_, n_outputs_
        As in scikit-learn.
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())


class RandomForestRegressor(ForestRegressor):
    """Regression trees on bootstrap samples.

    The parameters and attributes are those of `RandomForestClassifier`, less the ones about
    classes. A node draws all features by default, the only `criterion` is "squared_error", and
    `oob_score` gives R² and `oob_prediction_`.
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised classification trees (Geurts, Ernst and Wehenkel, 2006).

    A node tries one random threshold for each feature that it draws. The parameters and
    attributes are those of `RandomForestClassifier`, but `bootstrap` is off by default.
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised regression trees.

    A node tries one random threshold for each feature that it draws. The parameters and
    attributes are those of `RandomForestRegressor`, but `bootstrap` is off by default.
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())
