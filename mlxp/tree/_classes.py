"""The single-tree estimators."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils._param_validation import StrOptions

from mlxp._base import atomic_fit
from mlxp._blocks import home_of
from mlxp.tree._growing import grow
from mlxp.tree._model import TreeClassifier, TreeModel, TreeRegressor
from mlxp.tree._pruning import pruning_path
from mlxp.tree._structure import Tree
from mlxp.tree._table import training_table

SEED_LIMIT = np.iinfo(np.int32).max
_SPLITTER = {"splitter": [StrOptions({"best", "random"})]}


class BaseDecisionTree(TreeModel):
    """One tree, searched exactly."""

    tree_: Tree

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. `X` may be sparse or hold NaN, and `y` may have several columns."""
        backend = self._select_backend(X)
        data = self._check_training_data(X, y, sample_weight)
        rules = self._resolve_rules(data.X.shape, exact=True, random_cuts=self.splitter == "random")
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(SEED_LIMIT)
        weights = np.ones(data.X.shape[0]) if data.weights is None else data.weights
        [self.tree_] = grow(
            backend,
            training_table(backend, *data, n_jobs=None),
            rules,
            np.array([seed]),
            lambda seeds: backend.asarray(weights[None]),
            max_leaf_nodes=self.max_leaf_nodes,
            ccp_alpha=self.ccp_alpha,
        )
        self.max_features_ = rules.max_features
        self._forest_on(backend)
        return self

    def _trees(self) -> list[Tree]:
        return [self.tree_]

    def apply(self, X: Any) -> Any:
        """The index in `tree_` of the leaf that each row reaches."""
        return home_of(X).asarray(self._find_leaves(X)[:, 0])

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """A sparse (rows, nodes) matrix with a 1 for each node that a row passes."""
        leaves = self._find_leaves(X)[:, 0]
        return self.tree_.paths_to(leaves)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which a tree on this data shrinks, and its leaves' `impurities`."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        self._check_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._check_fitted()
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the total decrease of impurity."""
        self._check_fitted()
        return self.tree_.compute_feature_importances()


class DecisionTreeClassifier(TreeClassifier, BaseDecisionTree):
    """A classification tree that tries every threshold.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "gain_ratio"}, default="gini"
        "gain_ratio" divides a split's information gain by the entropy of its two sides' sizes.
    splitter : {"best", "random"}, default="best"
        Try every threshold of a feature, or one at random.
    max_depth : int, optional
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"}, optional
        How many features a node draws. It draws more while all so far are constant.
    random_state : int or RandomState, optional
        Seeds the order of the features, which also breaks ties between them.
    max_leaf_nodes : int, optional
        The most leaves. The splits that decrease impurity most come first.
    min_impurity_decrease : float, default=0.0
        The least decrease that a split must bring, weighted by its node's share of the weight.
    class_weight : dict, list of dicts or "balanced", optional
        Multiplies the sample weights.
    ccp_alpha : float, default=0.0
        The cost of a leaf in minimal cost-complexity pruning.
    monotonic_cst, categorical_features : None
        Monotonic constraints and categorical splits are not supported.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    tree_ : Tree
        The nodes, in scikit-learn's layout.
    classes_, n_classes_
        The labels and their number; lists of them if there are several outputs.
    feature_importances_, max_features_, n_features_in_, feature_names_in_, n_outputs_
        As in scikit-learn.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        **_SPLITTER,
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())


class DecisionTreeRegressor(TreeRegressor, BaseDecisionTree):
    """A regression tree that tries every threshold.

    The parameters and attributes are those of `DecisionTreeClassifier`, less the ones about
    classes. The only `criterion` is "squared_error".
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeRegressor._parameter_constraints,
        **_SPLITTER,
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: None = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())
