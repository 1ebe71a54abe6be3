import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as reference
from sklearn.exceptions import ConvergenceWarning

from mlxp.linear_model import ElasticNet, Lasso, LassoCV, Ridge, _working_sets, enet_path
from tests.support.linear import FORMS, regression

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
TIGHT = {"tol": 1e-11, "max_iter": 100_000}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(80, 10), (300, 150), (40, 400)])
@pytest.mark.parametrize(
    "options",
    [{"l1_ratio": 1}, {}, {"positive": True}, {"fit_intercept": False, "l1_ratio": 0.9}],
    ids=str,
)
def test_agrees_with_scikit_learn(backend, form, shape, options):
    X, y, weights = regression(*shape, 2, density=0.5)
    ours = ElasticNet(0.02, **options, tol=1e-11).fit(form(X), y, weights)
    theirs = reference.ElasticNet(0.02, **options, **TIGHT).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@pytest.mark.parametrize("most", [4096, 20])
def test_the_gap_bounds_the_excess(backend, most, monkeypatch):
    monkeypatch.setitem(_working_sets._MOST_SIZE, False, most)
    X, y, _ = regression(400, 120)
    X = X.astype(np.float32)

    def objective(model):
        return (
            np.mean((y - model.predict(X.astype(float))) ** 2) / 2 + 0.005 * abs(model.coef_).sum()
        )

    model = Lasso(0.005).fit(X, y)
    excess = objective(model) - objective(reference.Lasso(0.005, **TIGHT).fit(X.astype(float), y))
    assert -1e-7 < excess <= model.dual_gap_ + 1e-7 <= 1e-4 * y.var() + 1e-7


def test_nearly_equal_columns_converge(backend):
    x = np.linspace(0, 1, 50)
    model = Lasso(1e-6).fit(x[:, None] ** np.arange(1, 10), np.sin(6 * x))
    assert model.n_iter_ < 1000


def test_without_l1_it_is_ridge(backend):
    X, y, _ = regression(50, 5)
    for alpha in 0, 0.1:
        assert_allclose(
            ElasticNet(alpha, l1_ratio=0).fit(X, y).coef_, Ridge(50 * alpha).fit(X, y).coef_
        )


def test_a_warm_start_and_too_few_sweeps(backend):
    X, y, _ = regression(60, 50)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = Lasso(0.01, max_iter=2, warm_start=True).fit(X, y)
    assert model.set_params(max_iter=1000).fit(X, y).n_iter_ > 2
    assert model.fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("shape", [(120, 70), (30, 100)])
def test_paths_and_cross_validation(backend, shape):
    X, y, weights = regression(*shape)
    ours, theirs = (
        path(X, y, alphas=12, eps=0.01, **TIGHT) for path in (enet_path, reference.enet_path)
    )
    assert_allclose(ours[0], theirs[0])
    assert_allclose(ours[1], theirs[1], atol=1e-5)
    ours, theirs = (
        kind(alphas=12, eps=0.01, cv=3, **TIGHT).fit(X, y, weights)
        for kind in (LassoCV, reference.LassoCV)
    )
    for name in "alphas_", "alpha_", "mse_path_", "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4, err_msg=name)
