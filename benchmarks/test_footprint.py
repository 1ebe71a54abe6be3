"""Start-up time and peak memory, each in a new process."""

import sys

import pytest

from tests.support.process import run_script

FIRST_FIT = """
    import time
    import numpy as np
    from mlxp.ensemble import RandomForestClassifier
    X = np.random.default_rng(0).random((300, 4))
    start = time.perf_counter()
    RandomForestClassifier(2).fit(X, X[:, 0] > 0.5)
    print(time.perf_counter() - start)
"""
PEAK_MEMORY = """
    from pathlib import Path
    from benchmarks import tables
    from {library}.ensemble import RandomForestClassifier
    def megabytes(name):
        return int(Path("/proc/self/status").read_text().split(name + ":")[1].split()[0]) / 1024
    X, _, y, _ = tables.load("{table}")
    RandomForestClassifier(1).fit(X[:300], y[:300])
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    RandomForestClassifier(100, n_jobs=-1).fit(X, y)
    print(megabytes("VmHWM") - before)
"""


@pytest.fixture(autouse=True)
def cpu_only(request):
    if request.config.getoption("backend") == "cupy":
        pytest.skip("measures the CPU backend")


def test_start_up(limit, tmp_path):
    script = (
        "from time import perf_counter as now; start = now(); import mlxp; print(now() - start)"
    )
    limit("import mlxp", min(float(run_script(script)) for _ in range(3)), 0.3, "s")
    for name, seconds in ("first fit ever", 20), ("first fit from the cache", 1):
        taken = float(run_script(FIRST_FIT, env={"NUMBA_CACHE_DIR": str(tmp_path)}))
        limit(f"forest, {name}", taken, seconds, "s")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("table", ["real-100k-x-28", "fashion-mnist-20k"])
def test_peak_memory(limit, table):
    ours, theirs = (
        float(run_script(PEAK_MEMORY.format(library=library, table=table)))
        for library in ("mlxp", "sklearn")
    )
    limit(f"100 trees on {table}, added memory against scikit-learn's", ours, theirs, "MB")
