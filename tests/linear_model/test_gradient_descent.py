import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from mlxp.linear_model import (
    ElasticNet,
    GradientDescentClassifier,
    GradientDescentRegressor,
    LogisticRegression,
    Ridge,
)
from mlxp.optim import SGD, Adam
from tests.support.linear import FORMS, classification, regression, weights_of

PLANE = [[1, 2], [2, 1], [3, 4], [4, 3]], [5, 6, 11, 12]


def steps(kind, rate, n_steps, **options):
    return kind(SGD(rate), max_iter=n_steps, tol=None, keep_history=True, **options)


def test_worked_regressions(backend):
    model = steps(GradientDescentRegressor, 0.1, 1).fit([[1], [2]], [3, 5])
    assert_allclose(model.weight_history_, [[0, 0], [0.4, 0.65]])
    assert_allclose(model.loss_history_, [8.5, 3.673125])
    model.fit([[1], [2]], [2, 4], coef_init=[1])
    assert_allclose([*weights_of(model), *model.loss_curve_], [0.15, 1.25, 1.25, 0.545625])
    model.set_params(alpha=1).fit([[2]], [1], coef_init=[1], intercept_init=1)
    assert_allclose(weights_of(model), [0.8, 0.5])
    model = steps(GradientDescentRegressor, 0.02, 3).fit(*PLANE)
    expected = [[0.17, 0.49, 0.48], [0.2881, 0.8308, 0.8109], [0.370253, 1.068249, 1.038548]]
    assert_allclose(model.weight_history_[1:], expected, atol=1e-6)
    model = GradientDescentRegressor(SGD(0.1), max_iter=5000, tol=None, gradient_tol=1e-8)
    assert_allclose(weights_of(model.fit([[1], [2]], [3, 5])), [1, 2], atol=1e-6)
    assert model.n_iter_ < 5000


def test_worked_classifications(backend):
    model = steps(GradientDescentClassifier, 1, 1).fit([[0], [1]], [0, 1])
    assert_allclose(weights_of(model), [0, 0.25])
    model = steps(GradientDescentClassifier, 0.1, 1)
    model.fit([[2, -1], [0, 0]], [1, 0], sample_weight=[1, 0], coef_init=[0.5, -0.3])
    assert model.loss_curve_[0] == pytest.approx(0.241008, abs=1e-6)
    assert_allclose(weights_of(model), [0.021417, 0.542833, -0.321417], atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("optimizer", [None, SGD(0.1), Adam(0.02)], ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_it_reaches_the_exact_solvers(backend, form, optimizer, l1_ratio):
    options = {"alpha": 8, "l1_ratio": l1_ratio, "tol": 1e-11, "max_iter": 4000}
    X, y, _ = regression(80, 10)
    exact = ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-12).fit(X, y)
    found = GradientDescentRegressor(optimizer, **options).fit(form(X), y)
    assert_allclose(weights_of(found), weights_of(exact), atol=2e-3)
    np.testing.assert_array_equal(found.coef_ == 0, exact.coef_ == 0)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_small_batches_come_close(backend, batch_size):
    X, y, _ = regression(100, 3)
    found = GradientDescentRegressor(batch_size=batch_size, random_state=0).fit(X, y)
    assert_allclose(weights_of(found), weights_of(Ridge(0).fit(X, y)), atol=0.05)


def test_partial_fits_are_the_epochs_of_a_fit(backend):
    X, y, _ = classification(50, 3, 3)
    whole, parts = (
        GradientDescentClassifier(
            Adam(0.1), alpha=1, batch_size=25, max_iter=30, tol=None, random_state=0
        )
        for _ in "ab"
    )
    for _ in range(30):
        parts.partial_fit(X, y, [0, 1, 2])
    assert_allclose(parts.loss_curve_, whole.fit(X, y).loss_curve_)
    assert_allclose(
        parts.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X), atol=0.1
    )


def test_divergence_is_an_error(backend):
    with pytest.raises(ValueError, match=r"diverged.*smaller learning rate.*scale"):
        GradientDescentRegressor(SGD(1.0)).fit(*PLANE)


def test_one_row_at_a_time_neither_diverges_nor_hides_it(backend):
    (X, y, _), safe, wild = (
        regression(300, 4),
        GradientDescentRegressor(),
        GradientDescentRegressor(SGD(5)),
    )

    def feed(model):
        for row, target in zip(X, y, strict=True):
            model.partial_fit([row], [target])
        return model

    assert feed(safe).score(X, y) > 0.9
    with pytest.raises(ValueError, match="diverged"):
        feed(wild)


def test_a_stalled_descent_is_not_called_converged(backend):
    X, y, _ = regression(100, 4)
    assert GradientDescentRegressor().fit(X, y + 1e5).score(X, y + 1e5) > 0.9
    with pytest.warns(ConvergenceWarning, match="scale the columns"):
        GradientDescentClassifier().fit(X * [1, 1, 1, 1e4] + [0, 0, 0, 5e4], X[:, 0] > 0.5)
