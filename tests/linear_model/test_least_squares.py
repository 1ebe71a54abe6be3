import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as reference
from sklearn.datasets import load_diabetes

from mlxp.linear_model import LinearRegression, Ridge, RidgeCV
from mlxp.preprocessing import PolynomialFeatures
from tests.support.linear import FORMS, exact_ridge, regression, weights_of


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(80, 6), (12, 30), (400, 100)])
@pytest.mark.parametrize("n_targets", [None, 1, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", [LinearRegression, Ridge, RidgeCV])
def test_agrees_with_scikit_learn(backend, kind, form, shape, n_targets, intercept):
    X, y, weights = regression(*shape, n_targets, density=0.6)
    ours = kind(fit_intercept=intercept).fit(form(X), y, weights + 0.5)
    theirs = getattr(reference, kind.__name__)(fit_intercept=intercept).fit(X, y, weights + 0.5)
    for name in {"coef_", "intercept_", "alpha_", "best_score_", "rank_"} & set(vars(theirs)):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
    assert_allclose(ours.predict(form(X)), theirs.predict(X), atol=1e-8, strict=True)


def test_the_worked_example(backend):
    model = LinearRegression().fit([[1, 2], [2, 1], [3, 4], [4, 3]], [5, 6, 11, 12])
    assert_allclose(weights_of(model), [1, 2, 1], atol=1e-12)
    assert_allclose(model.singular_, [8**0.5, 2**0.5])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_of_very_different_scale(backend, form, dtype):
    X = np.array([[1e7, 1], [1e7, -1], [-1e7, 1], [-1e7, -1]], dtype)
    y = X @ [1e-7, 2]
    model = LinearRegression().fit(form(X), y)
    assert_allclose(model.coef_, [1e-7, 2], rtol=1e-6)
    assert model.score(X, y) == pytest.approx(1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 5e4), (np.float64, 3e9)])
@pytest.mark.parametrize("alpha", [0, 1])
def test_an_offset_does_not_cancel(backend, form, dtype, offset, alpha):
    X, y, _ = regression(100, 3)
    X = (X + offset).astype(dtype)
    model, exact = Ridge(alpha).fit(form(X), y), exact_ridge(X, y, alpha)
    assert_allclose(model.coef_, exact[1:], rtol=1e-5)
    assert model.score(form(X), y) > 0.5


@pytest.mark.parametrize(("degree", "tol"), [(7, 1e-6), (12, 1e-12)])
def test_polynomials_match_exact_arithmetic(backend, degree, tol):
    x = np.linspace(0, 3, 40)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(5 * x)
    assert_allclose(weights_of(LinearRegression(tol=tol).fit(X, y)), exact_ridge(X, y), rtol=1e-4)


def test_float32_products_are_refined_or_replaced(backend):
    X, y, _ = regression(9000, 6)
    for closeness in 1, 0.03, 1e-4:
        own = np.column_stack([X, X[:, 0] + closeness * np.cos(np.arange(len(X)))]).astype("f")
        expected = reference.LinearRegression(tol=0).fit(own.astype(float), y).coef_
        assert_allclose(LinearRegression().fit(own, y).coef_, expected, rtol=1e-3, atol=1e-5)


@given(
    n_rows=st.integers(1, 12),
    n_columns=st.integers(1, 12),
    rank=st.integers(1, 12),
    spread=st.sampled_from([0, 3]),
    form=st.sampled_from(FORMS),
    seed=st.integers(0, 99),
)
def test_the_shortest_of_many_solutions(backend, n_rows, n_columns, rank, spread, form, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n_rows, rank)) @ rng.integers(-2, 3, (rank, n_columns))
    X, y = X * 2.0 ** rng.integers(-spread, spread + 1, n_columns), rng.normal(size=n_rows)
    centred = X - X.mean(axis=0)
    model = LinearRegression().fit(form(X), y)
    assert_allclose(model.coef_, np.linalg.pinv(centred, 1e-10) @ (y - y.mean()), atol=1e-7)
    assert model.rank_ == np.linalg.matrix_rank(centred, 1e-9)


@pytest.mark.parametrize("n_rows", [4, 50])
def test_singular_and_badly_scaled_at_once(backend, n_rows):
    X, _, _ = regression(n_rows, 3)
    X, y = X[:, [0, 0, 1, 1, 2]] * [1e7, 1e7, 1, 1, 1e-5], X @ [2, 4, 1]
    model = LinearRegression().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-7)
    assert_allclose(model.coef_[2:], [2, 2, 1e5], rtol=1e-4)


@pytest.mark.parametrize("shape", [(900, 300), (300, 900)])
@pytest.mark.parametrize("model", [LinearRegression(tol=1e-10), Ridge([1, 5], tol=1e-10)], ids=repr)
def test_large_sparse_tables_are_solved_by_iteration(backend, model, shape):
    X, y, weights = regression(*shape, 2, density=0.05)
    expected = model.fit(X, y, weights).coef_
    assert_allclose(model.fit(sparse.csr_array(X), y, weights).coef_, expected, atol=1e-6)


def test_positive_coefficients(backend):
    X, y, weights = regression(60, 8, 2)
    for ours, theirs in [
        (LinearRegression(positive=True), reference.LinearRegression(positive=True)),
        (Ridge(9, positive=True), reference.Ridge(9, positive=True, tol=1e-12)),
    ]:
        assert_allclose(ours.fit(X, y, weights).coef_, theirs.fit(X, y, weights).coef_, atol=1e-4)
        assert (ours.coef_ == 0).any()


@pytest.mark.parametrize("shape", [(20, 4), (10, 25)])
@pytest.mark.parametrize("scale", [1, 1e7])
def test_leave_one_out_errors_are_those_of_refitting(backend, shape, scale):
    (X, y, _), alphas = regression(*shape), [0.1, 30]
    X[:, 0] *= scale
    errors = [
        [
            Ridge(alpha).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] - y[i]
            for alpha in alphas
        ]
        for i in range(len(X))
    ]
    found = RidgeCV(alphas, store_cv_results=True).fit(X, y).cv_results_
    assert_allclose(found, np.square(errors), rtol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": 3},
        {"scoring": "neg_mean_absolute_error"},
        {"alpha_per_target": True},
        {"scoring": "r2", "alpha_per_target": True},
    ],
    ids=str,
)
def test_other_ways_to_choose_alpha(backend, options):
    X, y, _ = regression(30, 12, 2)
    ours, theirs = (
        kind([0.01, 0.3, 1, 9], **options).fit(X, y) for kind in (RidgeCV, reference.RidgeCV)
    )
    for name in "alpha_", "best_score_", "coef_":
        assert_allclose(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize(("scale", "message"), [(1e200, "overflow"), (1e-200, "underflow")])
def test_values_without_squares_are_refused(backend, scale, message):
    X, y, _ = regression(20, 2)
    for arguments in (X * scale, y), (X, y * scale):
        with pytest.raises(ValueError, match=message):
            Ridge().fit(*arguments)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), RidgeCV()], ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_large_columns_that_nearly_repeat_do_not_hide_a_small_one(backend, model, seed):
    rng = np.random.default_rng(seed)
    start, small = 1.7e9 + rng.uniform(0, 1e8, 200), rng.normal(size=200)
    for times in [start, start + rng.uniform(0, 60, 200)], [1e9 * start, 1e9 * start]:
        X = np.column_stack([*times, small])
        assert model.fit(X, small).score(X, small) > 0.999


def test_unscaled_products_fit_alike_dense_or_sparse(backend):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = PolynomialFeatures(3).fit_transform(X)
    assert LinearRegression().fit(X, y).score(X, y) > 0.75
    assert_allclose(*(Ridge().fit(form(X), y).predict(X) for form in FORMS), atol=0.1)
    X, y, _ = regression(50, 300)
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    assert_allclose(*(RidgeCV().fit(form(X), y).predict(X) for form in FORMS), atol=1e-4)
