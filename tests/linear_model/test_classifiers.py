import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from mlxp.linear_model import LogisticRegression
from mlxp.naive_bayes import BernoulliNB, MultinomialNB
from mlxp.preprocessing import StandardScaler
from mlxp.svm import LinearSVC
from tests.support.linear import FORMS, classification

pytestmark = pytest.mark.filterwarnings(
    "error::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
SHARED = [{}, {"fit_intercept": False}, {"class_weight": "balanced"}, {"class_weight": {0: 3}}]


def assert_agree(ours, theirs, X, atol):
    assert_allclose(ours.coef_, theirs.coef_, atol=atol)
    assert_allclose(
        ours.decision_function(X), theirs.decision_function(X), atol=10 * atol, strict=True
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options", [*SHARED, {"l1_ratio": 1}, {"l1_ratio": 0.4}, {"C": np.inf}], ids=str
)
def test_logistic_regression_agrees_with_scikit_learn(backend, form, n_classes, options):
    X, y, weights = classification(150, 5, n_classes, density=0.7)
    options, solver = {"C": 0.3, **options}, "saga" if "l1_ratio" in options else "newton-cg"
    ours = LogisticRegression(**options, tol=1e-7).fit(form(X), y, weights)
    theirs = linear_model.LogisticRegression(**options, solver=solver, tol=1e-9, max_iter=10**5)
    assert_agree(ours, theirs.fit(X, y, weights), form(X), 1e-4)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-3)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("shape", "n_classes"), [((150, 5), 2), ((150, 5), 3), ((30, 40), 3)])
@pytest.mark.parametrize(
    "options", [*SHARED, {"intercept_scaling": 4}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str
)
def test_linear_svc_agrees_with_scikit_learn(backend, form, shape, n_classes, options):
    X, y, weights = classification(*shape, n_classes, density=0.7)
    options = {"C": 0.3, "tol": 1e-6, "max_iter": 10**5, "random_state": 0, **options}
    ours, theirs = (
        kind(**options).fit(form(X), y, weights + 0.5) for kind in (LinearSVC, svm.LinearSVC)
    )
    assert_agree(ours, theirs, form(X), 1e-3)


def test_alpha_is_the_inverse_of_c(backend):
    X, y, _ = classification(60, 3, 2)
    assert_agree(LogisticRegression(alpha=4).fit(X, y), LogisticRegression(C=0.25).fit(X, y), X, 0)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_wide_table_is_solved_in_the_span_of_its_rows(backend, n_classes, intercept):
    X, y, weights = classification(30, 200, n_classes)
    ours = LogisticRegression(tol=1e-8, fit_intercept=intercept).fit(X, y, weights + 1)
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10, fit_intercept=intercept)
    assert_agree(ours, theirs.fit(X, y, weights + 1), X, 1e-5)


def test_unscaled_columns_converge_by_default(backend):
    X, y = load_breast_cancer(return_X_y=True)
    exact = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(
        LogisticRegression().fit(X, y).predict_proba(X), exact.predict_proba(X), atol=0.01
    )
    assert LinearSVC().fit(X, y).score(X, y) > 0.96


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 5e4), (np.float64, 3e9)])
def test_an_offset_changes_nothing(backend, dtype, offset):
    X, y, _ = classification(9000, 4, 3)
    X = (X * 4).round()
    near, far = (
        LogisticRegression().fit(own, y).predict_proba(own)
        for own in (X, (X + offset).astype(dtype))
    )
    assert_allclose(far, near, atol=2e-3)


def test_a_warm_start_needs_no_more_steps(backend):
    X, y, _ = classification(100, 4, 3)
    model = LogisticRegression(warm_start=True).fit(X, y)
    assert model.n_iter_ > 3
    assert model.fit(X, y).n_iter_ == 0
    with pytest.raises(ValueError, match="3 outputs"):
        model.fit(X, y % 2)


@pytest.mark.parametrize(
    "last", [LogisticRegression(), LinearSVC(), MultinomialNB(), BernoulliNB()], ids=repr
)
def test_a_tf_idf_pipeline(backend, last):
    texts = ["win cash now", "cash prize win", "lunch at noon", "see you at lunch"]
    pipeline = make_pipeline(TfidfVectorizer(), StandardScaler(with_mean=False), last)
    pipeline.fit(texts, ["spam", "spam", "ham", "ham"])
    assert pipeline.predict(["win a prize", "noon lunch"]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize("n_classes", [3, 16, 17])
def test_the_first_of_the_best_classes_is_predicted_for_many_rows(backend, n_classes):
    X = np.random.default_rng(0).integers(3, size=(5000, n_classes)).astype(float)
    model = LogisticRegression().fit(np.eye(n_classes), np.arange(n_classes))
    model.coef_, model.intercept_ = np.eye(n_classes), np.zeros(n_classes)
    np.testing.assert_array_equal(model.predict(X), X.argmax(axis=1))
