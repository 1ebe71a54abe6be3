"""On a real cluster of two processes. Rows are sorted by class, in uneven and empty partitions."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mlxp
from mlxp import cluster, decomposition, ensemble, linear_model, naive_bayes, preprocessing, svm
from tests.support.estimators import answer, data_for
from tests.support.process import ROOT, python

distributed = pytest.importorskip("distributed")
dask, da, dd = map(pytest.importorskip, ["dask", "dask.array", "dask.dataframe"])
LENGTHS = (0, 700, 1, 0, 1499, 300)
MODELS = [
    preprocessing.StandardScaler(),
    preprocessing.MinMaxScaler(),
    preprocessing.MeanNormalizer(),
    naive_bayes.GaussianNB(),
    naive_bayes.MultinomialNB(),
    naive_bayes.BernoulliNB(),
    decomposition.PCA(2),
    linear_model.LinearRegression(),
    linear_model.Ridge(),
    linear_model.Lasso(0.01),
    linear_model.ElasticNet(0.01),
    linear_model.LogisticRegression(class_weight="balanced"),
    cluster.KMeans(4, max_iter=8, random_state=0),
    cluster.KMeans(3, init="random", n_init=2, max_iter=3, random_state=0),
    ensemble.RandomForestClassifier(5, random_state=0),
    ensemble.ExtraTreesRegressor(3, random_state=0),
    ensemble.IsolationForest(n_estimators=9, contamination=0.1, random_state=0),
]


@pytest.fixture(scope="module")
def client():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "600s"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local,
        distributed.Client(local) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def on_the_cluster(client, request):
    with (
        mlxp.use_backend(request.config.getoption("backend") or "numpy"),
    ):
        yield


def table_for(model, n_features=4):
    X, y = data_for(model, sum(LENGTHS), n_features)
    order = y.argsort(kind="stable")
    return X[order], np.array(["a", "b", "c"])[y[order]] if is_classifier(model) else y[order]


def partitioned(array):
    return da.from_array(array, chunks=(LENGTHS, *(2,) * (array.ndim - 1)))


def assert_alike(found, expected):
    if expected.dtype.kind in "OU":
        assert_array_equal(found, expected)
    else:
        assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_it_gives_the_local_model(model):
    X, y = table_for(model)
    weights = [np.arange(len(X)) // 800 % 3] * (
        "sample_weight" in model.fit.__wrapped__.__code__.co_varnames
    )
    local = clone(model).fit(X, y, *weights)
    fitted = mlxp.dask.fit(clone(model), partitioned(X), da.from_array(y, 1000), *weights)
    assert_alike(answer(fitted, X), answer(local, X))
    assert vars(local).keys() - vars(fitted).keys() <= {"labels_"}
    lazy = (mlxp.dask.predict if hasattr(model, "predict") else mlxp.dask.transform)(
        fitted, partitioned(X)
    )
    assert lazy.shape[0] == len(X)
    assert_alike(lazy.compute(), answer(local, X))


def test_dataframes_with_names_categories_and_filtered_rows():
    model = linear_model.LogisticRegression()
    X, y = table_for(model)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        label=pd.Categorical(y), keep=np.arange(len(y)) > 600
    )
    lazy, frame = (own[own.keep] for own in (dd.from_pandas(frame, npartitions=5), frame))
    mlxp.dask.fit(model, lazy[list("abcd")], lazy.label)
    expected = clone(model).fit(frame[list("abcd")], frame.label).predict_proba(frame[list("abcd")])
    assert_alike(mlxp.dask.predict_proba(model, lazy[list("abcd")]).compute(), expected)
    with pytest.raises(ValueError, match="same order"):
        mlxp.dask.predict(model, lazy[list("bacd")]).compute()


def test_sparse_partitions_and_working_sets():
    X, y = table_for(model := linear_model.Lasso(0.02), 80)
    X *= abs(X) > 1
    lazy = da.from_array(X, (900, -1)).map_blocks(sparse.csr_matrix)
    assert_alike(mlxp.dask.fit(clone(model), lazy, y).coef_, model.fit(X, y).coef_)


def test_a_forest_on_samples_keeps_every_class_and_its_accuracy():
    X, y = data_for(forest := ensemble.RandomForestClassifier(40, random_state=0), 12_500)
    order = y[:2500].argsort()
    X, X_test, y, y_test = X[order], X[2500:], y[order], y[2500:]
    y[700] = 9
    mlxp.dask.fit(forest, partitioned(X), y, memory_budget=X.nbytes // 3)
    assert forest.classes_.tolist() == [0, 1, 2, 9]
    assert max(tree.tree_.n_node_samples[0] for tree in forest) < len(X) / 3
    assert (
        forest.score(X_test, y_test)
        > clone(forest).fit(X[::3], y[::3]).score(X_test, y_test) - 0.01
    )


def test_any_model_predicts():
    X, y = table_for(model := make_pipeline(preprocessing.StandardScaler(), svm.SVC()))
    assert_alike(
        mlxp.dask.predict(model.fit(X[::20], y[::20]), partitioned(X)).compute(), model.predict(X)
    )


def test_a_model_that_takes_only_text_columns():
    frame = pd.DataFrame({"town": ["a", "b", "c"] * 4})
    encoder = OneHotEncoder(sparse_output=False).fit(frame)
    assert_alike(
        mlxp.dask.transform(encoder, dd.from_pandas(frame, 3)).compute(), encoder.transform(frame)
    )


def test_the_budget_counts_stored_values_of_rows_with_weight():
    X, y = table_for(forest := ensemble.RandomForestRegressor(2))
    wide = sparse.hstack([X, sparse.csr_matrix((len(X), 10**5))], "csr")
    mlxp.dask.fit(
        forest, da.from_array(wide, (900, -1), asarray=False), y, 2.0, memory_budget="1 MB"
    )
    assert len(forest.estimators_samples_[0]) == len(X)
    mlxp.dask.fit(forest, partitioned(X), y, np.arange(len(X)) % 500 == 0, memory_budget=1000)
    assert len(forest.estimators_samples_[0]) == 5


def test_refusals_keep_the_earlier_fit():
    X, y = table_for(model := linear_model.Ridge())
    expected = model.fit(X, y).coef_
    for arguments, kind, message in [
        ((svm.SVC(), partitioned(X), y), TypeError, "cannot fit SVC"),
        ((model, X, y), TypeError, "Dask array"),
        ((model, partitioned(X), y[1:]), ValueError, "2500 rows and y has 2499"),
        ((model, partitioned(X)), ValueError, "y is None"),
        ((model, partitioned(X) * np.nan, y), ValueError, "NaN"),
        ((model, partitioned(X), y, 0 * y), ValueError, "zero"),
    ]:
        with pytest.raises(kind, match=message):
            mlxp.dask.fit(*arguments)
    assert model.coef_ is expected


def test_the_forest_example_trains_on_a_scheduler(client, tmp_path):
    options = "--synthetic", 3000, 8, "--trees", 6, "--scheduler", client.scheduler.address
    assert "Workers: 2" in python(ROOT / "examples" / "train_forest.py", *options, cwd=tmp_path)


class Killer(distributed.WorkerPlugin):
    """The first worker to start its n-th task of these names dies."""

    def __init__(self, marker, name, count):
        self.marker, self.task_name, self.count = marker, name, count

    def transition(self, key, start, finish, **_):
        self.count -= finish == "executing" and str(key).startswith(self.task_name)
        if self.count == 0:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


@pytest.mark.parametrize(
    ("model", "name", "count"),
    [(MODELS[11], "_visit", 9), (MODELS[12], "_visit", 25), (MODELS[14], "_grow", 1)],
    ids=["logistic", "k-means", "forest"],
)
def test_a_worker_may_die(client, model, name, count, tmp_path):
    X, y = table_for(model)
    client.wait_for_workers(2, timeout=120)
    expected = mlxp.dask.fit(clone(model), partitioned(X), y)
    client.register_plugin(Killer(tmp_path / "died", name, count), name="killer")
    found = mlxp.dask.fit(clone(model), partitioned(X), y)
    client.unregister_worker_plugin("killer")
    assert (tmp_path / "died").exists()
    method = "predict_proba" if is_classifier(model) else "transform"
    assert_allclose(getattr(found, method)(X), getattr(expected, method)(X), rtol=1e-12)
