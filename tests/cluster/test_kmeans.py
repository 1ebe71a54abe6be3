import numpy as np
import pytest
from sklearn import cluster as scikit_learn
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from mlxp.cluster import KMeans
from tests.support.pairs import AWKWARD, awkward, distances, lloyd

# Few products for a row; a bound for each centre; bounds that centres share.
SHAPES = pytest.mark.parametrize(("k", "n_columns"), [(5, 3), (20, 50), (70, 9)])


@SHAPES
@pytest.mark.parametrize("kind", ["plain", "float32", "uneven columns"])
def test_iterations_are_lloyds(backend, kind, k, n_columns):
    X, weights = awkward(kind, 700, n_columns), 1.0 + np.arange(700) % 3
    model = KMeans(k, init=X[:k], max_iter=12, tol=0).fit(X, sample_weight=weights)
    centres, labels = lloyd(X, X[:k], weights, 12)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, rtol=1e-6, atol=1e-12)
    assert model.inertia_ == pytest.approx(weights @ distances(X, centres).min(axis=1) ** 2)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)


@SHAPES
@pytest.mark.parametrize("kind", AWKWARD)
def test_labels_and_distances_are_exact(backend, kind, k, n_columns):
    X = awkward(kind, 500, n_columns)
    model = KMeans(k, random_state=0).fit(X)
    matrix = distances(X, model.cluster_centers_)
    np.testing.assert_array_equal([model.labels_, model.predict(X)], [matrix.argmin(axis=1)] * 2)
    np.testing.assert_allclose(model.transform(X), matrix, rtol=3e-5, atol=1e-44)


def test_clusters_within_far_clusters(backend):
    X = (np.array([0, 3e9])[:, None, None] + np.array([0, 10])[:, None] + [0, 1, 2]).reshape(-1, 1)
    model = KMeans(4, random_state=0).fit(X)
    assert sorted(model.cluster_centers_.ravel()) == [1, 11, 3e9 + 1, 3e9 + 11]
    assert model.inertia_ == 8


def test_seeding_from_a_pool_finds_tiny_clusters_and_matches_scikit_learn(backend):
    X = make_blobs([5000] * 4 + [2] * 4, 6, random_state=0)[0]
    X[-4:] += 1000 * np.eye(4, 6)
    ours, theirs = (
        np.mean([kind(12, random_state=seed).fit(X).inertia_ for seed in range(4)])
        for kind in (KMeans, scikit_learn.KMeans)
    )
    assert ours < 1.02 * theirs


def test_empty_clusters_take_the_farthest_rows(backend):
    X = np.array([[0.0], [1], [10], [20], [500]])
    model = KMeans(3, init=[[0], [-99], [-98]]).fit(X, sample_weight=[1, 1, 1, 1, 0])
    assert model.cluster_centers_.ravel().tolist() == [0.5, 20, 10]


@pytest.mark.parametrize("weight", [1e-308, 1e308])
def test_the_scale_of_the_weights_does_not_matter(backend, weight):
    X, model = awkward("plain", 50, 2), KMeans(3, random_state=0)
    np.testing.assert_array_equal(
        model.fit_predict(X, None, np.full(50, weight)), model.fit_predict(X)
    )


def test_too_few_distinct_rows_warn(backend):
    for n_copies in 3, 3000:
        with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
            assert KMeans(4).fit(np.tile([[0.1], [0.7]], (n_copies, 1))).inertia_ == 0


@pytest.mark.parametrize(
    "init", ["k-means++", "random", lambda X, k, random_state: X[random_state.choice(len(X), k)]]
)
def test_a_seed_repeats_at_any_thread_count_and_more_starts_do_no_harm(backend, init, monkeypatch):
    X = awkward("float32", 30_000, 20)
    once, thrice = (
        KMeans(6, init=init, n_init=n, max_iter=5, random_state=1).fit(X) for n in (1, 3)
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    again = KMeans(6, init=init, n_init=1, max_iter=5, random_state=1).fit(X)
    np.testing.assert_array_equal(again.cluster_centers_, once.cluster_centers_)
    assert thrice.inertia_ <= once.inertia_


def test_it_stops_when_scikit_learn_does(backend):
    X = awkward("plain", 2000, 4)
    for tol in 0, 1e-4, 1e-2:
        ours, theirs = (
            kind(7, init=X[:7], tol=tol).fit(X) for kind in (KMeans, scikit_learn.KMeans)
        )
        assert (ours.n_iter_, ours.inertia_) == pytest.approx((theirs.n_iter_, theirs.inertia_))


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (KMeans(7), 1, "n_samples=6 should be >= n_clusters=7"),
        (KMeans(2, init=np.zeros((2, 3))), 1, r"initial centers \(2, 3\)"),
        (KMeans(2), np.nan, "NaN"),
        (KMeans(2), 1e200, "overflow"),
        (KMeans(2, tol=0), 1e200, "overflow"),
    ],
)
def test_bad_input(backend, model, scale, message):
    with pytest.raises(ValueError, match=message):
        model.fit(scale * awkward("plain", 6, 2))
