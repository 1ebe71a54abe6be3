"""What Dask adds to a fit on the same cores, and a fit on more data than the workers can hold."""

import time

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import mlxp
from benchmarks import tables
from mlxp import cluster, ensemble, linear_model

distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Each has a number of copies of Fashion-MNIST.
CASES = [
    (ensemble.RandomForestClassifier(240, random_state=0), 1),
    (linear_model.LogisticRegression(max_iter=300), 1),
    (linear_model.LogisticRegression(max_iter=50), 8),
    (cluster.KMeans(512, max_iter=60, random_state=0), 1),
]


def local_cluster(**options):
    return distributed.Client(
        n_workers=2,
        threads_per_worker=max(1, joblib.cpu_count() // 2),
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        **options,
    )


def seconds_for(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


@pytest.mark.parametrize(("model", "n_copies"), CASES, ids=str)
def test_overhead(limit, backend, model, n_copies):
    X, _, y, _ = tables.load("fashion-mnist")
    X, y = np.tile(X, (n_copies, 1)), np.tile(y, n_copies)
    clone(model).fit(X[:2000], y[:2000])
    local = seconds_for(clone(model).fit, X, y)
    with local_cluster() as client:
        parts = [client.scatter(np.array_split(own, 2)) for own in (X, y)]
        lazy = [
            da.concatenate(
                [da.from_delayed(part, (len(X) // 2, *own.shape[1:]), own.dtype) for part in halves]
            )
            for own, halves in zip((X, y), parts, strict=True)
        ]
        mlxp.dask.fit(clone(model), *(own[:: 30 * n_copies] for own in lazy))
        spread = seconds_for(mlxp.dask.fit, clone(model), *lazy)
    limit(
        f"Dask's overhead on {local:.1f} s of {model}, {len(X):,} rows",
        100 * (spread / local - 1),
        25,
        "%",
    )


def test_more_data_than_memory(limit, backend):
    X = da.random.default_rng(0).standard_normal(
        (15_000_000, 100), dtype=np.float32, chunks=(100_000, 100)
    )
    coef, model = np.linspace(-1, 1, 100), linear_model.Ridge()
    with local_cluster(memory_limit="1.5 GB"):
        seconds = seconds_for(mlxp.dask.fit, model, X, X @ coef.astype(np.float32))
    title = (
        f"Ridge on {X.nbytes / 1e9:.0f} GB with 3 GB of workers took {seconds:.0f} s; largest error"
    )
    limit(title, abs(model.coef_ - coef).max(), 1e-5, "")
