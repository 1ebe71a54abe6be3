"""Single trees against the plain reference, worked examples and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import tree as peer

from mlxp.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.support.trees import Judge, assert_same_trees, find_leaves, make_table

TEN = np.arange(1.0, 11)[:, None]


def test_five_and_five_split_in_the_middle_for_one_bit(backend):
    tree = DecisionTreeClassifier(criterion="entropy").fit(TEN, [0] * 5 + [1] * 5).tree_
    assert tree.threshold[0] == 5.5
    assert tree.impurity.tolist() == [1, 0, 0]


def test_a_split_after_the_second_row_gains_less(backend):
    tree = DecisionTreeClassifier(criterion="entropy").fit(TEN > 2.5, [0] * 5 + [1] * 5).tree_
    assert tree.compute_feature_importances(normalize=False) == pytest.approx([0.236453], abs=1e-6)


@pytest.mark.parametrize(("criterion", "impurity"), [("entropy", 0.468996), ("gini", 0.18)])
def test_impurity_of_nine_to_one(backend, criterion, impurity):
    tree = DecisionTreeClassifier(criterion=criterion).fit(TEN, [0] * 9 + [1]).tree_
    assert tree.impurity[0] == pytest.approx(impurity, abs=1e-6)


def test_variance_falls_from_two_thirds_to_a_sixth(backend):
    tree = DecisionTreeRegressor().fit([[0], [0], [1]], [1, 2, 3]).tree_
    assert tree.impurity[0] == pytest.approx(2 / 3)
    assert tree.impurity[1:] @ tree.n_node_samples[1:] / 3 == pytest.approx(1 / 6)


@st.composite
def problems(draw):
    criterion = draw(st.sampled_from(["gini", "entropy", "gain_ratio", "squared_error"]))
    n_rows, seed = draw(st.integers(1, 45)), draw(st.integers(0, 999))
    X, y = make_table(
        n_rows,
        draw(st.integers(1, 3)),
        0 if criterion == "squared_error" else draw(st.integers(1, min(5, 1 + n_rows // 3))),
        n_levels=draw(st.sampled_from([None, 1, 2, 5])),
        missing=draw(st.sampled_from([0, 0, 0.2, 0.9])),
        seed=seed,
    )
    rng = np.random.default_rng(seed)
    if draw(st.booleans()):
        y = np.column_stack([y, rng.integers(2, size=n_rows)])
    weights = draw(st.sampled_from([None, rng.random(n_rows), np.arange(1, 1 + n_rows) % 3]))
    model = (DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier)(
        criterion=criterion,
        max_depth=draw(st.sampled_from([None, None, 2])),
        min_samples_split=draw(st.sampled_from([2, 2, 7])),
        min_samples_leaf=draw(st.sampled_from([1, 1, 3])),
        min_weight_fraction_leaf=draw(st.sampled_from([0, 0, 0.1])),
        min_impurity_decrease=draw(st.sampled_from([0, 0, 0.02])),
        random_state=seed,
    )
    return model, X, y, weights


@given(problems())
def test_every_split_is_the_best_that_the_limits_allow(backend, problem):
    model, X, y, weights = problem
    Judge(model.fit(X, y, weights), X, y, weights).check()
    np.testing.assert_array_equal(model.apply(X), find_leaves(model.tree_, X))


@given(problems())
def test_random_splits_keep_to_the_limits(backend, problem):
    model, X, y, weights = problem
    Judge(model.set_params(splitter="random").fit(X, y, weights), X, y, weights).check(
        exact_up_to=0
    )


@pytest.mark.parametrize("n_levels", [None, 2, 20, 200])
@pytest.mark.parametrize("n_classes", [0, 4])
def test_large_nodes_are_searched_exactly(backend, n_levels, n_classes):
    X, y = make_table(700, 2, n_classes, n_levels=n_levels, missing=0.05)
    model = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=2)
    Judge(model.fit(X, y), X, y).check()


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("density", [0.0, 0.03, 0.1, 0.5])
def test_sparse_input_gives_the_tree_of_dense_input(backend, splitter, n_classes, density):
    X, y = make_table(4000, 12, n_classes, missing=0.05)
    X[np.random.default_rng(1).random(X.shape) >= density] = 0
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    dense, thin = (kind(splitter=splitter, min_samples_leaf=2, random_state=0) for _ in range(2))
    assert_same_trees(dense.fit(X, y), thin.fit(sparse.csc_array(X), y))
    np.testing.assert_array_equal(thin.predict(sparse.coo_matrix(X)), dense.predict(X))


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 0.2},
        {"min_weight_fraction_leaf": 0.04},
        {"min_impurity_decrease": 0.01},
        {"max_leaf_nodes": 17},
        {"ccp_alpha": 0.01},
    ],
    ids=str,
)
def test_limits_mean_what_they_do_in_scikit_learn(backend, limits):
    X, y = make_table(500, 4, 0)
    X, weights = X.astype(np.float32), np.random.default_rng(0).random(500)
    ours = DecisionTreeRegressor(**limits, random_state=0).fit(X, y, weights)
    theirs = peer.DecisionTreeRegressor(**limits, random_state=0).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())


def test_paths_importances_and_pruning_path_match_scikit_learn(backend):
    X, y = make_table(400, 3, 0)
    X = X.astype(np.float32)
    ours = DecisionTreeRegressor(min_samples_leaf=15).fit(X, y)
    theirs = peer.DecisionTreeRegressor(min_samples_leaf=15).fit(X, y)
    np.testing.assert_allclose(ours.tree_.threshold, theirs.tree_.threshold)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    path, expected = (model.cost_complexity_pruning_path(X, y) for model in (ours, theirs))
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities)


def test_each_alpha_of_the_path_gives_the_impurity_listed(backend):
    X, y = make_table(200, 3)
    model = DecisionTreeClassifier(random_state=0)
    path = model.cost_complexity_pruning_path(X, y)
    for alpha, impurity in dict(zip(path.ccp_alphas, path.impurities, strict=True)).items():
        tree = model.set_params(ccp_alpha=alpha).fit(X, y).tree_
        risks = (tree.impurity * tree.n_node_samples)[tree.children_left < 0]
        assert risks.sum() / 200 == pytest.approx(impurity)
        Judge(model, X, y).check(exact_up_to=0)
    assert model.get_n_leaves() == 1


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 1: 0.5}, {0: 0, 1: 1}], ids=str)
def test_class_weights_multiply_sample_weights(backend, class_weight):
    X, y = make_table(90, 3, 6)
    y, weights = np.minimum(y, 2), np.arange(90) % 4
    of_class = [2, 2, 0.5] if class_weight == "balanced" else [*class_weight.values(), 1]
    assert_same_trees(
        DecisionTreeClassifier(class_weight=class_weight, random_state=0).fit(X, y, weights),
        DecisionTreeClassifier(random_state=0).fit(X, y, weights * np.take(of_class, y)),
    )


def test_a_node_draws_on_past_constant_features(backend):
    X = np.zeros((50, 40))
    X[:, 17] = np.arange(50)
    y = np.arange(50) % 2
    assert DecisionTreeClassifier(max_features=1).fit(X, y).score(X, y) == 1


def test_nan_unseen_in_training_follows_the_majority(backend):
    model = DecisionTreeClassifier()
    assert model.fit(TEN, [0] * 7 + [1] * 3).predict([[np.nan]]) == 0
    assert model.fit(TEN, [0] * 3 + [1] * 7).predict([[np.nan]]) == 1


def test_a_chain_of_thousands_of_levels_needs_no_recursion():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2999
    assert model.score(X, y) == 1
