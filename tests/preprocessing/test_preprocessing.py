import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing as reference
from sklearn.base import clone

from mlxp.preprocessing import MeanNormalizer, MinMaxScaler, PolynomialFeatures, StandardScaler
from tests.support.linear import regression

SCALERS = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    MinMaxScaler((-1, 3), clip=True),
]


def peer_of(model):
    options = {name: value for name, value in model.get_params().items() if name != "backend"}
    return getattr(reference, type(model).__name__)(**options)


@pytest.mark.parametrize("model", SCALERS, ids=repr)
def test_scalers_agree_with_scikit_learn(backend, model):
    X = regression(50, 4)[0]
    X[:, 1], X[::7, 2] = 0.1, np.nan
    theirs = peer_of(model).fit(X)
    for ours in clone(model).fit(X), clone(model).partial_fit(X[:1]).partial_fit(X[1:]):
        for name in (name for name in vars(theirs) if name.endswith("_")):
            assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-12), name
        assert_allclose(ours.transform(2 * X), theirs.transform(2 * X), atol=1e-12)
        assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (StandardScaler(), [-(0.5**0.5), -(0.5**0.5), 2**0.5]),
        (MinMaxScaler(), [0, 0, 1]),
        (MeanNormalizer(), [-1 / 3, -1 / 3, 2 / 3]),
    ],
    ids=repr,
)
def test_offsets_and_constants_in_float32(backend, model, expected):
    X = np.float32([[50_000, 0.1], [50_000, 0.1], [50_002, 0.1]])
    scaled = clone(model).fit_transform(X)
    assert scaled.dtype == np.float32
    assert_allclose(scaled, np.transpose([expected, [0, 0, 0]]), atol=1e-6)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_stays_sparse(backend, form):
    X, _, weights = regression(50, 4, density=0.3)
    scaled = StandardScaler(with_mean=False).fit(form(X), None, weights).transform(form(X))
    assert isinstance(scaled, sparse.spmatrix) == (form is sparse.csr_matrix)
    assert_allclose(scaled.toarray(), X / np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal()))


@pytest.mark.parametrize("degree", [0, 1, 3, (2, 4), 7])
@pytest.mark.parametrize(
    "options", [{}, {"interaction_only": True}, {"include_bias": False, "order": "F"}], ids=str
)
def test_polynomials_agree_with_scikit_learn(backend, degree, options):
    X, ours = (
        pd.DataFrame(regression(9, 4)[0], columns=["a", "b $", "c", "d"]),
        PolynomialFeatures(degree, **options),
    )
    if degree == 0 and not ours.include_bias:
        with pytest.raises(ValueError, match="no columns"):
            ours.fit(X)
        return
    found, expected = (
        model.set_output(transform="pandas").fit_transform(X) for model in (ours, peer_of(ours))
    )
    pd.testing.assert_frame_equal(found, expected)


def test_too_many_or_too_large_products_are_refused():
    for degree in 4, 10**9:
        with pytest.raises(ValueError, match="16,777,216"):
            PolynomialFeatures(degree).fit(np.ones((1, 784)))
    with pytest.raises(ValueError, match="overflow float32"):
        PolynomialFeatures().fit_transform(np.float32([[1e20]]))
