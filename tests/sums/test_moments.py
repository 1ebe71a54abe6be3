from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from mlxp import linear_model, naive_bayes
from mlxp._backend import load_backend
from mlxp._sums.moments import column_moments
from mlxp._sums.rows import Rows
from mlxp.decomposition import PCA
from mlxp.svm import LinearSVC
from mlxp_kernels import cpu
from tests.support.estimators import BAYES, LINEAR, TRANSFORMERS, answer, data_for


def exact_moments(values, weights):
    pairs = [
        (Fraction(float(x)), Fraction(w))
        for x, w in zip(values, weights, strict=True)
        if x == x and w
    ]
    if not pairs:
        return 0, 0, 0, np.inf, -np.inf
    total = sum(w for _, w in pairs)
    mean = sum(x * w for x, w in pairs) / total
    variance = sum((x - mean) ** 2 * w for x, w in pairs) / total
    return tuple(map(float, (total, mean, variance, min(pairs)[0], max(pairs)[0])))


def assert_moments(found, X, weights):
    assert_allclose(
        found, np.transpose([exact_moments(x, weights) for x in X.T]), rtol=1e-6, atol=1e-12
    )


@given(
    shape=st.tuples(st.integers(2, 25), st.integers(1, 19)),
    offset=st.sampled_from([0, 5e4, 3e9]),
    dtype=st.sampled_from([np.float32, np.float64]),
    form=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]),
    seed=st.integers(0, 99),
)
def test_parts_merge_to_the_exact_moments(backend, shape, offset, dtype, form, seed):
    rng = np.random.default_rng(seed)
    X = (offset + rng.integers(3, size=shape)).astype(dtype)
    X[rng.random(shape) < 0.1], X[0, 0] = np.nan, 1e12
    weights, cut = rng.choice([0, 1e-30, 1, 2.5], shape[0]), rng.integers(1, shape[0])
    rows = Rows(load_backend(backend), form(X), weights=weights)
    first, second = (
        column_moments(rows.take(own), allows_nan=True) for own in (slice(cut), slice(cut, None))
    )
    assert_moments((first + second).group(0), X, weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_groups_on_both_kernel_sets(request, target, dtype):
    name = "numpy" if target == "cpu" else request.getfixturevalue("cuda_backend")
    rng = np.random.default_rng(0)
    X, codes = (
        rng.normal(7, 1, (170, 37)).astype(dtype),
        rng.choice([0, 1, 3], 170).astype(np.int32),
    )
    X[::9, ::5], weights = np.nan, np.arange(170.0) % 3
    found = column_moments(Rows(load_backend(name), X, codes, weights), n_groups=5, allows_nan=True)
    for group in range(5):
        assert_moments(found.group(group), X, weights * (codes == group))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model", LINEAR + BAYES + TRANSFORMERS, ids=lambda model: type(model).__name__
)
def test_many_blocks_on_threads_give_the_same(model, form, monkeypatch):
    X, y = data_for(model, 700)
    X = form(X) if model._takes_sparse else X
    expected = answer(clone(model).fit(X, y), X)
    monkeypatch.setattr(cpu, "block_bytes", lambda: 100)
    monkeypatch.setattr(cpu, "count_threads", lambda *_: 3)
    assert_allclose(answer(clone(model).fit(X, y), X), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (naive_bayes.GaussianNB(), np.float32),
        (naive_bayes.MultinomialNB(), sparse.csr_array),
        (PCA(2), np.float32),
        (linear_model.Lasso(0.1), sparse.csr_array),
        (linear_model.LogisticRegression(max_iter=2), sparse.csr_array),
        (LinearSVC(loss="hinge", max_iter=2, random_state=0), np.float32),
        (LinearSVC(max_iter=2, random_state=0), sparse.csr_array),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_cuda_kernels_fit_as_the_cpu_does(cuda_backend, model, form):
    X, y = data_for(model, 11, 35)
    X = form(X * (abs(X) > 1))
    ours, theirs = (
        clone(model).set_params(backend=name).fit(X, y) for name in (cuda_backend, "numpy")
    )
    method = next(
        filter(
            dir(model).__contains__,
            ["decision_function", "predict_log_proba", "predict", "transform"],
        )
    )
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-5, atol=1e-5)
