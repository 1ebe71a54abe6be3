"""Trees from the CUDA kernels against the plain reference and against the CPU's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import mlxp
from mlxp.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from mlxp.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.support.estimators import data_for
from tests.support.standin import counts
from tests.support.trees import Judge, assert_same_trees, make_table


def assert_same_as_cpu(backend, model, *data):
    model.set_params(random_state=0)
    assert_same_trees(clone(model).set_params(backend=backend).fit(*data), model.fit(*data))


def test_every_estimator_fits_and_predicts(cuda_backend, tree_model):
    X, y = data_for(tree_model, 40, 3)
    expected = clone(tree_model).fit(X, y).predict(X)
    np.testing.assert_allclose(
        tree_model.set_params(backend=cuda_backend).fit(X, y).predict(X), expected
    )


@pytest.mark.parametrize(
    ("model", "table"),
    [
        pytest.param(DecisionTreeClassifier(), (90, 3, 3, None), id="exact"),
        pytest.param(DecisionTreeClassifier(max_depth=3), (300, 2, 3, None), id="sorted"),
        pytest.param(DecisionTreeClassifier(min_samples_leaf=7), (150, 3, 3, 6), id="ties"),
        pytest.param(RandomForestClassifier(2, max_depth=3), (1700, 4, 2, None), id="binned"),
        pytest.param(RandomForestClassifier(2, max_depth=4), (130, 4, 27, None), id="classes"),
        pytest.param(RandomForestRegressor(2, min_samples_leaf=4), (150, 2, 0, 40), id="real"),
        pytest.param(ExtraTreesClassifier(2, min_samples_leaf=2), (100, 4, 3, None), id="random"),
    ],
)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_trees_are_the_cpus(cuda_backend, model, table, missing):
    *shape, n_levels = table
    assert_same_as_cpu(cuda_backend, model, *make_table(*shape, n_levels=n_levels, missing=missing))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "squared_error"])
@pytest.mark.parametrize(("n_rows", "max_depth", "n_outputs"), [(60, None, 1), (290, 2, 2)])
def test_weighted_splits_are_the_best(cuda_backend, criterion, n_rows, max_depth, n_outputs):
    is_real = criterion == "squared_error"
    X, y = make_table(n_rows, 2, 0 if is_real else 3, missing=0.04)
    y, weights = np.column_stack([y, X[:, 1] > 0])[:, :n_outputs], np.linspace(0, 1, n_rows)
    model = (DecisionTreeRegressor if is_real else DecisionTreeClassifier)(
        criterion=criterion,
        max_depth=max_depth,
        min_weight_fraction_leaf=0.02,
        min_impurity_decrease=0.002,
        backend=cuda_backend,
    )
    Judge(model.fit(X, y, weights), X, y, weights).check()


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_sparse_and_constant_columns(cuda_backend, kind):
    X, y = make_table(120, 30, missing=0.1)
    X[np.random.default_rng(1).random(X.shape) > 0.4] = X[:, 4:] = 0
    assert_same_as_cpu(cuda_backend, kind(2, max_features=2, max_depth=5), sparse.csr_array(X), y)


def test_a_reversed_view_on_the_device(cuda_backend):
    X, y = make_table(30, 2)
    view = mlxp.asarray(X, backend=cuda_backend)[::-1, ::-1]
    tree = DecisionTreeClassifier(backend=cuda_backend).fit(view, y[::-1])
    np.testing.assert_array_equal(mlxp.to_numpy(tree.predict(view)), y[::-1])


def test_out_of_bag_and_balanced_samples(cuda_backend):
    X, y = make_table(36, 2)
    forest = RandomForestClassifier(
        16, max_depth=1, class_weight="balanced_subsample", oob_score=True, random_state=0
    )
    expected = clone(forest).fit(X, y).oob_decision_function_
    forest.set_params(backend=cuda_backend).fit(X, y)
    np.testing.assert_allclose(forest.oob_decision_function_, expected)


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(max_depth=2), RandomForestClassifier(3, max_depth=2)], ids=str
)
def test_little_free_memory_changes_nothing(cuda_backend, model):
    assert_same_as_cpu(f"{cuda_backend}, nearly full", model, *make_table(270, 4))


@pytest.mark.cuda
def test_launches_and_syncs_grow_with_depth_and_not_with_nodes(emulator):
    def cost(n_trees, depth):
        counts.clear()
        forest = RandomForestClassifier(
            n_trees, max_depth=depth, random_state=0, backend="emulated"
        )
        forest.fit(*make_table(400, 2))
        return np.array([counts[name] for name in ("kernels", "syncs", "to_device")])

    shallow, deep, many = cost(1, 1), cost(1, 4), cost(5, 4)
    assert (shallow <= [17, 16, 16]).all()
    assert (deep - shallow <= 3 * np.array([5, 1, 0]) + [1, 0, 0]).all()
    assert (many - shallow <= 3 * np.array([5, 1, 0]) + [1, 0, 0]).all()
