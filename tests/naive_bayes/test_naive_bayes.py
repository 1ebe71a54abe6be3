import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import naive_bayes as reference

from mlxp.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from tests.support.linear import classification


@pytest.mark.parametrize(
    ("kind", "options", "form"),
    [
        (GaussianNB, {}, np.asarray),
        (GaussianNB, {"priors": [0.1, 0.2, 0.7], "var_smoothing": 0}, np.asarray),
        (MultinomialNB, {}, np.asarray),
        (MultinomialNB, {"alpha": np.arange(1, 20), "fit_prior": False}, sparse.csr_array),
        (BernoulliNB, {"class_prior": [0.1, 0.2, 0.7]}, np.asarray),
        (BernoulliNB, {"binarize": 0.7, "alpha": 0.2}, sparse.csr_array),
    ],
)
def test_whole_or_in_parts_it_agrees_with_scikit_learn(backend, kind, options, form):
    X, y, weights = classification(90, 19, 3, density=0.7)
    X, order = form(abs(X)), y.argsort()
    theirs, parts = getattr(reference, kind.__name__)(**options).fit(X, y, weights), kind(**options)
    for own in np.array_split(order, 2):
        parts.partial_fit(X[own], y[own], [0, 1, 2], weights[own])
    for ours in parts, kind(**options).fit(X, y, weights):
        for method in "predict", "predict_proba", "predict_joint_log_proba":
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.float64, 0), (np.float32, 5e4), (np.float64, 3e9)]
)
def test_the_worked_gaussians(backend, dtype, offset):
    X = np.array([[1], [2], [3], [5], [6], [7], [4]], dtype) + dtype(offset)
    model = GaussianNB().fit(X[:6], [0, 0, 0, 1, 1, 1])
    assert_allclose(model.theta_.ravel() - offset, [2, 6])
    assert_allclose(model.var_, 2 / 3, rtol=1e-8)
    assert_allclose(model.predict_proba(X[[2, 6]])[:, 0], [0.997527, 0.5], atol=1e-6)


def test_a_word_that_was_never_seen(backend):
    model = BernoulliNB().fit(np.zeros((6, 1)), np.zeros(6))
    assert np.exp(model.feature_log_prob_).item() == pytest.approx(0.125)


@pytest.mark.parametrize(
    "model", [MultinomialNB(alpha=0), BernoulliNB(alpha=0), GaussianNB()], ids=repr
)
def test_certainty_gives_no_nan(backend, model):
    X = [[1, 0, 0], [0, 1, 0]]
    assert_allclose(model.fit(X, [0, 1]).predict_proba(X), np.eye(2), atol=1e-12)


def test_bad_calls_keep_the_earlier_counts(backend):
    with pytest.raises(ValueError, match="classes must be passed"):
        MultinomialNB().partial_fit([[1]], ["a"])
    model = MultinomialNB().partial_fit([[1]], ["a"], ["a", "b"])
    for arguments, message in [
        (([[1]], ["c"]), "'c'"),
        (([[-1]], ["a"]), "Negative"),
        (([[1]], ["a"], ["a"]), "not the same"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    assert model.feature_count_.tolist() == [[1], [0]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_value_equal_to_the_threshold_is_absent(backend, form):
    model = BernoulliNB(binarize=0.1).fit(form(np.float32([[0.1, 0.2]])), [0])
    assert model.feature_count_.tolist() == [[0, 1]]
