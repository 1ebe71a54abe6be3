import numpy as np
import pytest
from sklearn import ensemble as reference

from mlxp.ensemble import IsolationForest

X = np.vstack(
    [np.random.default_rng(0).normal(size=(490, 4)), 5 + np.arange(40).reshape(10, 4) % 7]
)


@pytest.mark.parametrize(
    "options", [{}, {"max_samples": 0.1, "bootstrap": True}, {"max_features": 2}], ids=str
)
def test_scores_are_distributed_as_scikit_learns(backend, options):
    ours, theirs = (
        kind(n_estimators=200, contamination=0.02, random_state=0, **options).fit(X)
        for kind in (IsolationForest, reference.IsolationForest)
    )
    assert np.flatnonzero(ours.predict(X) < 0).tolist() == list(range(490, 500))
    assert abs(ours.score_samples(X) - theirs.score_samples(X)).mean() < 0.012


def test_equal_rows_are_all_inliers(backend):
    for rows in np.ones((1, 2)), np.ones((50, 2)), np.ones((300, 2)):
        model = IsolationForest().fit(rows)
        np.testing.assert_allclose(model.score_samples(rows), -0.5)
        assert (model.predict(rows) == 1).all()


def test_a_warm_start_gives_the_forest_of_one_fit(backend):
    model = IsolationForest(n_estimators=5, warm_start=True, random_state=0).fit(X)
    expected = IsolationForest(n_estimators=70, random_state=0).fit(X).score_samples(X)
    np.testing.assert_array_equal(
        model.set_params(n_estimators=70).fit(X).score_samples(X), expected
    )


def test_the_cuda_kernels_grow_the_same_forest(cuda_backend):
    model = IsolationForest(n_estimators=2, max_samples=12, random_state=0)
    expected = model.fit(X).score_samples(X[:40])
    np.testing.assert_allclose(
        model.set_params(backend=cuda_backend).fit(X).score_samples(X[:40]), expected
    )
