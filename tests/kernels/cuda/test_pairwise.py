"""Neighbours, k-means and support vector machines on the CUDA kernels, against plain references."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mlxp._backend import load_backend
from mlxp.cluster import KMeans
from mlxp.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from mlxp.svm import SVC, SVR
from tests.support.pairs import (
    assert_nearest,
    assert_optimal,
    awkward,
    distances,
    kernel_matrix,
    lloyd,
)
from tests.support.standin import counts
from tests.support.trees import make_table


@pytest.mark.parametrize(
    ("kind", "p", "n_columns", "n_queries"),
    [
        ("far from each other", 2, 17, 5),
        ("tenths", 2, 2, 130),
        ("outliers", 1, 3, 5),
        ("ties", np.inf, 3, 5),
    ],
)
def test_neighbours(cuda_backend, kind, p, n_columns, n_queries, monkeypatch):
    if n_queries > 5:  # Take several launches in each direction.
        monkeypatch.setattr("mlxp_kernels.cuda.neighbours._MOST_QUERIES", 128)
        monkeypatch.setattr("mlxp_kernels.cuda.neighbours._MOST_PRODUCTS", 1)
    X = awkward(kind, 140, n_columns)
    found = NearestNeighbors(p=p, backend=cuda_backend).fit(X[3:]).kneighbors(X[:n_queries])
    assert_nearest(found, distances(X[:n_queries], X[3:], p))


def test_slices_of_rows_for_a_few_queries(cuda_backend, monkeypatch):
    monkeypatch.setattr("mlxp_kernels.cuda.neighbours._SLICE_TILES", 1)
    X = awkward("plain", 270, 3)
    model = NearestNeighbors(metric="cosine", backend=cuda_backend).fit(X[4:])
    matrix = cdist(X[:4], X[4:], "cosine")
    np.testing.assert_array_equal(model.kneighbors(X[:4])[1], matrix.argsort()[:, :5])
    np.testing.assert_array_equal(model.radius_neighbors_graph(X[:4], 0.1).toarray(), matrix <= 0.1)


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_predictions_from_neighbours(cuda_backend, kind):
    X, y = make_table(20, 2)
    np.testing.assert_array_equal(
        *(kind(backend=b).fit(X, y).predict(X) for b in ("numpy", cuda_backend))
    )


def test_kmeans(cuda_backend, monkeypatch):
    monkeypatch.setattr("mlxp_kernels.cuda.pairwise._MOST_VALUES", 1)
    X, weights = awkward("far from each other", 140, 3), 1.0 + np.arange(140) % 4
    model = KMeans(5, init=X[:5], max_iter=3, tol=0, backend=cuda_backend).fit(
        X, sample_weight=weights
    )
    centres, labels = lloyd(X, X[:5], weights, 3)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, rtol=1e-14)
    np.testing.assert_allclose(
        model.transform(X[:9]), distances(X[:9], model.cluster_centers_), rtol=3e-5
    )


def test_sums_over_several_slices_and_tiles_of_columns(cuda_backend):
    backend, X = load_backend(cuda_backend), awkward("plain", 300, 35)
    rows = np.arange(299, 20, -1)
    labels = np.int32(np.arange(279) % 3 == 0)
    weights = np.arange(279.0)
    sums, squares = backend.kernels.sum_deviations(
        *map(backend.asarray, (X, rows, labels, weights)), X[:2]
    )
    gaps = X[rows] - X[labels]
    np.testing.assert_allclose(sums, (weights * (labels == [[0], [1]])) @ np.c_[gaps, np.ones(279)])
    np.testing.assert_allclose(backend.to_numpy(squares), (gaps**2).sum(axis=1))


@pytest.mark.parametrize(
    ("model", "n_rows", "n_classes", "width"),
    [
        (SVC(tol=0.2), 30, 3, 1024),
        (SVC(C=0.01, tol=1.5), 135, 2, 1024),
        (SVR(kernel="poly", coef0=1, C=0.02, tol=0.3), 40, 0, 16),
        (SVC(kernel="sigmoid", tol=1e-9), 6, 2, 1024),
    ],
    ids=["pairs", "several tiles", "working sets", "float64"],
)
def test_support_vector_machines(cuda_backend, model, n_rows, n_classes, width, monkeypatch):
    monkeypatch.setattr("mlxp_kernels.cuda.svm._MOST_VARIABLES", width)
    X, y = make_table(n_rows, 2, n_classes)
    model.set_params(backend=cuda_backend).fit(X, y)
    assert_optimal(model, kernel_matrix(model, X, X), y)
    method = "decision_function" if n_classes else "predict"
    found, expected = (
        getattr(model.set_params(backend=b), method)(X[:9]) for b in (cuda_backend, "numpy")
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_precomputed_kernel_and_launches_that_grow_with_sets_not_steps(cuda_backend):
    X, y = make_table(24, 2)
    K, before = kernel_matrix(SVC(), X, X), counts.copy()
    model = SVC(kernel="precomputed", backend=cuda_backend).fit(K, y)
    assert_optimal(model, K, y)
    assert model.n_iter_.sum() > 30
    assert (counts - before)["kernels"] <= 6
