import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition as reference

from mlxp.decomposition import PCA
from tests.support.linear import FORMS, regression

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(70, 9), (12, 40)])
@pytest.mark.parametrize(
    "options", [{"n_components": 3}, {"n_components": 0.8, "whiten": True}], ids=str
)
def test_agrees_with_scikit_learn(backend, form, shape, options):
    X = regression(*shape, density=0.6)[0]
    ours, theirs = PCA(**options).fit(form(X)), reference.PCA(**options, svd_solver="full").fit(X)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(form(X)), scores, atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)
    if not ours.whiten:
        assert_allclose(ours.score_samples(form(X)), theirs.score_samples(X))
        assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_an_offset_does_not_cancel(backend, form):
    X = np.tile(np.float32([[50_000, 50_000], [50_002, 50_002]]), (50, 1))
    model = PCA().fit(form(X))
    assert_allclose(model.explained_variance_, [2.0202, 0], atol=1e-4)
    assert_allclose(model.transform(form(X))[:2], [[-(2**0.5), 0], [2**0.5, 0]], atol=1e-5)


@pytest.mark.parametrize(("shape", "rank"), [((30, 6), 2), ((6, 30), 2), ((6, 30), 6), ((1, 3), 1)])
def test_axes_without_variance_are_orthogonal_and_whiten_to_zero(backend, shape, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    model, rank = PCA(whiten=True).fit(X), min(rank, shape[0] - 1)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(shape)), atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)
    assert not model.transform(X)[:, rank:].any()


def test_small_variances_beside_large_ones(backend):
    X = np.linalg.qr(np.column_stack([np.ones(50), regression(50, 3)[0]]))[0][:, 1:] * [
        1e-6,
        1e8,
        1,
    ]
    model = PCA(whiten=True).fit(X)
    assert_allclose(model.singular_values_, [1e8, 1, 1e-6], rtol=1e-6)
    assert_allclose(model.transform(X).std(axis=0, ddof=1), 1, rtol=1e-5)


def test_a_few_axes_of_a_large_table(backend):
    X = regression(1100, 1050)[0] / np.arange(1, 1051) ** 0.5
    quick, full = PCA(4).fit(X), PCA(4, svd_solver="full").fit(X)
    assert_allclose(quick.explained_variance_, full.explained_variance_, rtol=1e-6)
    assert_allclose(quick.components_, full.components_, atol=1e-3)
