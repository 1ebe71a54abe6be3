"""Start-up time and peak memory, each in a new process."""

import sys

import pytest

from tests.support.process import run_script

FIRST_FIT = """
    import time
    import numpy as np
    from benchmarks.test_networks import CNN
    from mlxp import cluster, ensemble, neighbors, nn, svm
    X = np.random.default_rng(0).random((300, *{shape}))
    start = time.perf_counter()
    {model}.fit(X, np.arange(300) % 10)
    print(time.perf_counter() - start)
"""
FIRST_MODELS = {
    "forest": ("ensemble.RandomForestClassifier(2)", (4,)),
    "CNN": ("nn.NetClassifier(CNN, epochs=1)", (28, 28, 1)),
    "neighbours": ("neighbors.KNeighborsClassifier()", (4,)),
    "k-means": ("cluster.KMeans()", (4,)),
    "SVC": ("svm.SVC()", (4,)),
}
PEAK_MEMORY = """
    from pathlib import Path
    from benchmarks import tables
    {setup}
    def megabytes(name):
        return int(Path("/proc/self/status").read_text().split(name + ":")[1].split()[0]) / 1024
    X, _, y, _ = tables.load("{table}")
    fit(X[:{n_warming}], y[:{n_warming}])
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    fit(X, y)
    print(megabytes("VmHWM") - before)
"""
FOREST = "from {}.ensemble import RandomForestClassifier as F; fit = F(100, n_jobs=-1).fit"
NEIGHBOURS = (
    "from {}.neighbors import KNeighborsClassifier as K; "
    "fit = lambda X, y: K().fit(X, y).predict(X[:2000])"
)
KMEANS = "from {}.cluster import KMeans; fit = KMeans(64, max_iter=30).fit"
SVC = "from {}.svm import SVC; fit = SVC().fit"
NETWORK = (
    "from benchmarks.test_networks import CASES, make_model; fit = lambda X, y: "
    "make_model('{}', CASES[1], 'numpy', 1).fit(X.reshape(-1, 28, 28, 1), y)"
)


@pytest.fixture(autouse=True)
def cpu_only(request):
    if request.config.getoption("backend") == "cupy":
        pytest.skip("measures the CPU backend")


def test_import(limit):
    script = (
        "from time import perf_counter as now; start = now(); import mlxp; print(now() - start)"
    )
    limit("import mlxp", min(float(run_script(script)) for _ in range(3)), 0.3, "s")


@pytest.mark.parametrize("name", FIRST_MODELS)
def test_first_fit(limit, name, tmp_path):
    script = FIRST_FIT.format(model=FIRST_MODELS[name][0], shape=FIRST_MODELS[name][1])
    for which, seconds in ("first fit ever", 20), ("first fit from the cache", 1):
        taken = float(run_script(script, env={"NUMBA_CACHE_DIR": str(tmp_path)}))
        limit(f"{name}, {which}", taken, seconds, "s")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("name", "setup", "peer", "table"),
    [
        ("100 trees", FOREST, "sklearn", "real-100k-x-28"),
        ("100 trees", FOREST, "sklearn", "fashion-mnist-20k"),
        ("neighbours", NEIGHBOURS, "sklearn", "fashion-mnist-20k"),
        ("k-means", KMEANS, "sklearn", "fashion-mnist-20k"),
        ("SVC", SVC, "sklearn", "letter"),
        ("CNN", NETWORK, "PyTorch", "fashion-mnist-20k"),
    ],
    ids=lambda value: value[:20],
)
def test_peak_memory(limit, name, setup, peer, table):
    n_warming = 5000 if name in {"neighbours", "k-means"} else 300  # enough to load every kernel
    ours, theirs = (
        float(
            run_script(
                PEAK_MEMORY.format(setup=setup.format(library), table=table, n_warming=n_warming)
            )
        )
        for library in ("mlxp", peer)
    )
    limit(f"{name} on {table}, added memory against {peer}'s", ours, theirs, "MB")
