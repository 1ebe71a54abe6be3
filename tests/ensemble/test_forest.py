import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble as peer
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score, r2_score

from mlxp import _blocks
from mlxp.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support.trees import Judge, assert_same_trees, find_leaves, make_table

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]


def table_for(kind, n_rows, n_features, **options):
    return make_table(n_rows, n_features, 3 if "Classifier" in kind.__name__ else 0, **options)


def draw_counts(forest, n_rows):
    return np.array([np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_])


@pytest.mark.parametrize("kind", FORESTS)
@pytest.mark.parametrize("n_levels", [None, 7])
def test_trees_describe_their_samples_and_small_nodes_are_exact(backend, kind, n_levels):
    X, y = table_for(kind, 260, 3, n_levels=n_levels, missing=0.1)
    forest = kind(2, max_features=None, min_samples_leaf=2, random_state=0).fit(X, y)
    for tree, counts in zip(forest, draw_counts(forest, len(X)), strict=True):
        exact_up_to = 0 if tree.splitter == "random" else 260 if n_levels else 32
        Judge(tree, X, y, counts).check(exact_up_to=exact_up_to, tolerance=1e-5)


@pytest.mark.parametrize("kind", FORESTS)
@pytest.mark.parametrize("max_depth", [None, 3])
def test_a_forest_is_the_mean_of_its_trees(backend, kind, max_depth, monkeypatch):
    monkeypatch.setattr(_blocks, "_BLOCK_VALUES", 2000)
    X, y = table_for(kind, 1100, 5, missing=0.05)
    forest = kind(7, max_depth=max_depth, random_state=0).fit(X[:500], y[:500])
    leaves = np.column_stack([find_leaves(tree.tree_, X) for tree in forest])
    mean = np.mean([tree.tree_.value[leaves[:, i], 0] for i, tree in enumerate(forest)], axis=0)
    predict = getattr(forest, "predict_proba", forest.predict)
    for table in X, sparse.csr_array(X):
        np.testing.assert_array_equal(forest.apply(table), leaves)
        np.testing.assert_allclose(predict(table).reshape(mean.shape), mean, atol=1e-12)
    paths, starts = forest.decision_path(X)
    assert (paths[np.arange(len(X))[:, None], leaves + starts[:-1]].toarray() == 1).all()


@pytest.mark.parametrize("kind", FORESTS)
def test_accuracy_and_importances_are_scikit_learns(backend, kind):
    X, y = table_for(kind, 9000, 6)
    ours = kind(40, random_state=0).fit(X[:3000], y[:3000])
    theirs = getattr(peer, kind.__name__)(40, random_state=0).fit(X[:3000], y[:3000])
    assert ours.score(X[3000:], y[3000:]) > theirs.score(X[3000:], y[3000:]) - 0.01
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.03)


def test_digits_are_learned(backend):
    X, y = load_digits(return_X_y=True)
    assert RandomForestClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


def test_structure_narrower_than_a_bin_is_found(backend):
    x = np.arange(10_000)
    forest = RandomForestClassifier(random_state=0).fit(x[:, None], (x >= 5010) & (x < 5020))
    assert forest.predict([[5000], [5015], [5030]]).tolist() == [False, True, False]


@pytest.mark.parametrize("kind", FORESTS)
def test_one_seed_gives_one_forest_at_any_thread_count(backend, kind):
    X, y = table_for(kind, 3000, 8)
    first, *others = (kind(12, n_jobs=n, random_state=3).fit(X, y) for n in (1, 2, None, 5, -2))
    for other in others:
        assert_same_trees(first, other)
        np.testing.assert_array_equal(first.predict(X), other.predict(X))
    assert (kind(12, random_state=4).fit(X, y).apply(X) != first.apply(X)).any()


@pytest.mark.parametrize(("n_rows", "chance"), [(10, 0.348678), (100, 0.366032)])
def test_the_chance_of_being_out_of_bag(backend, n_rows, chance):
    forest = RandomForestRegressor(100_000 // n_rows, max_depth=1, random_state=0)
    forest.fit(*make_table(n_rows, 1, 0))
    in_bag = np.mean([tree.tree_.n_node_samples[0] for tree in forest])
    assert 1 - in_bag / n_rows == pytest.approx(chance, abs=0.003)


def test_weights_are_the_chances_of_being_drawn(backend):
    X, y = make_table(40, 2)
    weights = np.arange(40) % 4
    forest = RandomForestClassifier(50, max_samples=1000, random_state=0).fit(X, y, weights)
    counts = draw_counts(forest, 40)
    assert not counts[:, weights == 0].any()
    np.testing.assert_allclose(counts.mean(axis=0) / 1000, weights / weights.sum(), rtol=0.15)
    Judge(forest[0], X, y, counts[0]).check(exact_up_to=0)


@pytest.mark.parametrize(("max_samples", "n_draws"), [(None, 80), (25, 25), (0.5, 40), (1.5, 120)])
def test_max_samples(backend, max_samples, n_draws):
    forest = RandomForestClassifier(2, max_samples=max_samples).fit(*make_table(80, 2))
    assert [tree.tree_.weighted_n_node_samples[0] for tree in forest] == [n_draws] * 2


def test_balanced_subsample_balances_each_root(backend):
    X, y = make_table(200, 3, 10)
    forest = RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0)
    for tree in forest.fit(X, y > 1):
        np.testing.assert_allclose(tree.tree_.value[0], 0.5)


@pytest.mark.parametrize("kind", FORESTS)
def test_out_of_bag_rows_are_predicted_by_the_trees_that_missed_them(backend, kind):
    X, y = table_for(kind, 300, 4)
    forest = kind(30, bootstrap=True, oob_score=True, random_state=0).fit(X, y)
    missed = draw_counts(forest, 300) == 0
    values = np.array([tree.tree_.value[find_leaves(tree.tree_, X), 0] for tree in forest])
    expected = (values * missed[..., None]).sum(axis=0) / missed.sum(axis=0)[:, None]
    if hasattr(forest, "classes_"):
        np.testing.assert_allclose(forest.oob_decision_function_, expected)
        assert forest.oob_score_ == np.mean(expected.argmax(axis=1) == y)
    else:
        np.testing.assert_allclose(forest.oob_prediction_, expected[:, 0])
        assert forest.oob_score_ == pytest.approx(r2_score(y, expected))


def test_rows_that_every_tree_drew_stay_out_of_the_score(backend):
    X = np.repeat([[0], [1]], 50, axis=0)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestClassifier(2, oob_score=f1_score, random_state=0).fit(X, X[:, 0])
    assert np.isnan(forest.oob_decision_function_).any()
    assert forest.oob_score_ == 1


def test_several_outputs_with_different_classes(backend):
    X, y = make_table(300, 3)
    Y = np.column_stack([np.array(["a", "b", "c"])[y], np.where(X[:, 1] > 0, "up", "down")])
    forest = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, Y)
    assert (forest.predict(X) == Y).mean() > 0.99
    assert [shares.shape for shares in forest.predict_proba(X)] == [(300, 3), (300, 2)]
    assert forest.oob_decision_function_.shape == (300, 3, 2)


def test_warm_start_gives_the_forest_of_one_fit(backend):
    X, y = make_table(200, 4)
    grown = RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, y)
    grown.predict(X)
    whole = RandomForestClassifier(8, random_state=0).fit(X, y)
    assert_same_trees(grown.set_params(n_estimators=8).fit(X, y), whole)
    np.testing.assert_array_equal(grown.predict_proba(X), whole.predict_proba(X))
    with pytest.raises(ValueError, match="targets of the earlier fit"):
        grown.set_params(n_estimators=9).fit(X, y + 1)
    with pytest.raises(ValueError, match="must be larger"):
        grown.set_params(n_estimators=2).fit(X, y)
    assert len(grown) == 8


def test_editing_the_list_of_trees_changes_the_predictions(backend):
    X, y = make_table(100, 3, 0)
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)
    del forest.estimators_[1:]
    np.testing.assert_array_equal(forest.predict(X), forest[0].predict(X))


def test_verbose_shows_progress(capsys):
    RandomForestClassifier(9, verbose=1).fit(*make_table(50, 2))
    assert "9/9" in capsys.readouterr().err
