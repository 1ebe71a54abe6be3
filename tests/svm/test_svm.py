import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm as scikit_learn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

import mlxp
from mlxp._backend import load_backend
from mlxp.svm import SVC, SVR
from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.pair_functions import POLYNOMIAL, PairFunction
from tests.support.pairs import assert_optimal, awkward, kernel_matrix, objectives
from tests.support.trees import make_table

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def test_the_worked_examples(backend):
    model = SVC(kernel="linear", C=1e6).fit([[0, 0], [2, 2], [4, 4]], [-1, 1, 1])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [0.5, 0.5, -1])
    assert (model.support_.tolist(), model.dual_coef_.tolist()) == ([0, 1], [[-0.25, 0.25]])
    assert 2 / np.linalg.norm(model.coef_) == pytest.approx(2 * 2**0.5)

    x, z = mlxp.asarray([[1.0, 2]]), mlxp.asarray([[3.0, 4]])
    function, space = PairFunction(POLYNOMIAL, 2, 1.0), Space(np.zeros(2), 1.0)
    assert load_backend(backend).kernels.pair_matrix(
        function, space, x, z, np.float32
    ).tolist() == [[144]]


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear"},
        {"kernel": "poly", "coef0": 1},
        {"kernel": "sigmoid", "gamma": 0.02},
    ],
    ids=str,
)
def test_solutions_and_layout_are_libsvms(backend, options, n_classes):
    (X, y), weights = make_table(500, 5, n_classes), 0.5 + np.arange(500) % 3
    options = {**options, "class_weight": {1: 2}} if n_classes else options
    kinds = (SVC, scikit_learn.SVC) if n_classes else (SVR, scikit_learn.SVR)
    ours, theirs = (kind(**options).fit(X, y, weights) for kind in kinds)
    K = kernel_matrix(ours, X, X)
    assert_optimal(ours, K, y, weights)
    np.testing.assert_allclose(
        objectives(ours, K, y, weights), objectives(theirs, K, y, weights), 2e-5
    )

    ours, theirs = (kind(**options, tol=1e-7).fit(X, y, weights) for kind in kinds)
    assert_optimal(ours, K, y, weights)
    for name in "support_", "support_vectors_", "n_support_", "intercept_", "dual_coef_", "coef_":
        if hasattr(theirs, name):
            np.testing.assert_allclose(
                getattr(ours, name), getattr(theirs, name), atol=0.02, err_msg=name
            )
    np.testing.assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-3)
    for shape in ["ovo", "ovr"] if n_classes else []:
        values = (
            model.set_params(decision_function_shape=shape).decision_function(X + 0.1)
            for model in (ours, theirs)
        )
        np.testing.assert_allclose(*values, atol=1e-3)


@given(
    kind=st.sampled_from(
        [
            "plain",
            "float32",
            "ties",
            "far from the origin",
            "far from each other",
            "outliers",
            "constant",
        ]
    ),
    n_rows=st.sampled_from([5, 33, 300]),
    n_columns=st.sampled_from([1, 17, 101]),
    n_classes=st.sampled_from([0, 2, 3]),
    C=st.sampled_from([0.01, 1, 300]),
    gamma=st.sampled_from([0.01, 1]),
)
def test_the_kkt_conditions_hold_on_awkward_data(kind, n_rows, n_columns, n_classes, C, gamma):
    X, y = awkward(kind, n_rows, n_columns), make_table(n_rows, n_columns, n_classes)[1]
    model = (SVC if n_classes else SVR)(C=C, gamma=gamma).fit(X, y)
    K = kernel_matrix(model, X, X)
    assert_optimal(model, K, y)
    if n_classes < 3:
        values = model.decision_function(X) if n_classes else model.predict(X)
        np.testing.assert_allclose(
            values, K[:, model.support_] @ model.dual_coef_[0] + model.intercept_, atol=1e-3
        )


@pytest.mark.parametrize(("n_columns", "cache_size"), [(4, 200), (4, 0.01), (120, 200), (120, 2)])
def test_shrinking_and_every_size_of_cache(backend, n_columns, cache_size):
    X, y = make_table(2500, 4, 2)
    X = np.tile(X, n_columns // 4)
    model = SVC(C=30, cache_size=cache_size).fit(X, y)
    assert_optimal(model, kernel_matrix(model, X, X), y)


def test_unscaled_columns_with_a_linear_kernel(backend):
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", C=0.1).fit(X, y)
    assert_optimal(model, X @ X.T, y)


@pytest.mark.parametrize(("kernel", "wild"), [("poly", -999), ("linear", 99999999)])
def test_one_wild_value_does_not_end_the_fit(backend, kernel, wild):
    X, y = make_table(300, 4, 2)
    X[0, 1] = wild
    model = SVC(kernel=kernel, gamma=0.25).fit(X, y)
    assert len(model.support_) == pytest.approx(len(clone(model).fit(X[1:], y[1:]).support_), abs=9)


def test_one_wild_target_or_a_tiny_scale_does_not_either(backend):
    X, y = make_table(300, 4, 0)
    assert SVR().fit(X, np.append(1e37, y[1:])).score(X[1:], y[1:]) > 0.8
    plain, tiny = (SVC(kernel="linear", C=s**-2).fit(X * s, y > 0) for s in (1, 1e-20))
    np.testing.assert_allclose(tiny.coef_ * 1e-20, plain.coef_, atol=0.01)


def test_offsets_change_only_the_intercept(backend):
    X, y = make_table(200, 3, 0)
    for kernel in "linear", "rbf":
        near, far = (
            SVR(kernel=kernel, gamma=1).fit(X + o, y + o).predict(X + o) - o for o in (0, 3e9)
        )
        np.testing.assert_allclose(far, near, atol=5e-3)


def test_a_class_with_no_weight(backend):
    X, y = np.array([[0], [1], [4], [5], [8], [9]]), [0, 0, 1, 1, 2, 2]
    model = SVC(kernel="linear").fit(X, y, [0, 0, 1, 1, 1, 1])
    assert (
        model.predict(X).tolist()
        == model.decision_function(X).argmax(axis=1).tolist()
        == [1, 1, 1, 1, 2, 2]
    )
    assert (model.support_.tolist(), model.n_support_.tolist()) == ([3, 4], [0, 1, 1])


@pytest.mark.parametrize("model", [SVC(gamma=0.3), SVR(gamma=0.3)], ids=["SVC", "SVR"])
def test_precomputed_and_callable_kernels(backend, model):
    X, y = make_table(400, 4)
    K, expected = kernel_matrix(model, X, X), cross_val_score(model, X, y, cv=3)
    given = clone(model).set_params(kernel="precomputed")
    made = clone(model).set_params(kernel=lambda A, B: kernel_matrix(model, A, B))
    assert_optimal(given.fit(K, y), K, y)
    for twin, data in (given, K), (made, X):
        np.testing.assert_allclose(cross_val_score(twin, data, y, cv=3), expected, atol=1e-3)


def test_an_indefinite_kernel_and_contradictory_rows_end(backend):
    X, y = make_table(300, 300, 2)
    assert_optimal(SVC(kernel="precomputed").fit(X + X.T, y), X + X.T, y)
    X, y = np.tile(X[:20, :2], (2, 1)), np.repeat([0, 1], 20)
    assert abs(SVC(C=1e6).fit(X, y).dual_coef_).tolist() == [[1e6] * 40]
    with pytest.warns(ConvergenceWarning, match="KKT gap"):
        SVC(C=np.inf).fit(X, y)


def test_stopping_short_warns(backend):
    with pytest.warns(ConvergenceWarning, match="max_iter=7"):
        model = SVC(max_iter=7).fit(*make_table(300, 3))
    assert (model.n_iter_.tolist(), model.fit_status_) == ([7] * 3, 1)


def test_a_tube_that_holds_every_row(backend):
    model = SVR(epsilon=5).fit([[0], [1], [2]], [1, 2, 5])
    assert (len(model.support_), model.predict([[7]]).tolist()) == (0, [3])


def test_ties_probabilities_and_batches_of_pairs(backend, monkeypatch):
    X, y = make_table(300, 3, 6)
    model = SVC(break_ties=True, class_weight="balanced").fit(X, y)
    np.testing.assert_array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))
    monkeypatch.setattr("mlxp.svm._pairs._BATCH_PAIRS", 4)
    np.testing.assert_array_equal(clone(model).fit(X, y).dual_coef_, model.dual_coef_)
    calibrated = CalibratedClassifierCV(model, ensemble=False).fit(X, y)
    assert calibrated.predict_proba(X)[np.arange(300), y].mean() > 0.3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: SVC().fit(X, 0 * y), "1 class"),
        (lambda X, y: SVC().fit(X, y, y == 1), "Fewer than two classes"),
        (lambda X, y: SVC().fit(X * np.nan, y), "NaN"),
        (lambda X, y: SVC(kernel="precomputed").fit(X, y), "square matrix.*9x2"),
        (lambda X, y: SVC(kernel="precomputed").fit(np.tri(9), y), "symmetric"),
        (lambda X, y: SVC(kernel="precomputed").fit(np.eye(9), y).predict(X), "expecting 9"),
        (lambda X, y: SVC(kernel=lambda A, B: A).fit(X, y), r"shape \(9, 9\)"),
        (lambda X, y: SVC(kernel="poly", gamma=1).fit(X * 1e60, y), "too large"),
        (lambda X, y: SVC(kernel="poly").fit(X, y).predict(X * 1e200), "overflow"),
        (lambda X, y: SVR().fit(X, X), "1d array"),
    ],
)
def test_bad_input(backend, call, message):
    with pytest.raises(ValueError, match=message):
        call(*make_table(9, 2))
