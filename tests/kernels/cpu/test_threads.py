import os
import sys
import threading

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mlxp_kernels.cpu.threads import count_threads, run
from tests.support.process import run_script

LARGE = 1e12
SET_UP = """
    import numpy as np
    from mlxp.ensemble import RandomForestClassifier
    from tests.support.trees import make_table
    X, y = make_table(4000, 8)
    def fit(seed): return RandomForestClassifier(8, random_state=seed).fit(X, y)
"""
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr("mlxp_kernels.cpu.threads._count_cores", lambda affinity: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_n_jobs_and_a_workers_share(eight_cores, monkeypatch):
    assert [count_threads(n, LARGE) for n in (None, -1, -2, 3, 99, -99)] == [8, 8, 7, 3, 8, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert [count_threads(n, LARGE) for n in (None, -1, 3)] == [2, 2, 3]


@posix_only
def test_affinity_limits_the_threads():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert count_threads(None, LARGE) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    shares = joblib.Parallel(2)(joblib.delayed(count_threads)(None, LARGE) for _ in range(2))
    assert shares == [max(1, joblib.cpu_count() // 2)] * 2


def test_small_and_nested_work_starts_no_thread(eight_cores):
    def threads_used(work):
        return set(run(lambda _: threading.get_ident(), range(9), None, work))

    assert threads_used(1000) == {threading.get_ident()}
    assert all(run(lambda _: threads_used(LARGE) == {threading.get_ident()}, [0, 1], None, LARGE))


def test_tasks_overlap_and_results_keep_their_order(eight_cores):
    meeting = threading.Barrier(4, timeout=30)
    assert run(lambda i: (meeting.wait(), i)[1], range(12), 4, LARGE) == list(range(12))


def test_an_error_reaches_the_caller(eight_cores):
    with pytest.raises(ZeroDivisionError):
        run(lambda i: 1 / i, range(-5, 5), None, LARGE)


def test_blas_is_serial_while_our_threads_call_it(eight_cores):
    def blas_threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert all(n <= {1} for n in run(blas_threads, range(2), None, LARGE, calls_blas=True))
        assert blas_threads() == before


def test_eight_callers_get_the_serial_results():
    script = """
    from concurrent.futures import ThreadPoolExecutor
    def job(seed): return fit(seed).predict_proba(X).tobytes() + shared.predict(X).tobytes()
    shared = fit(0)
    print(list(ThreadPoolExecutor(8).map(job, range(16))) == list(map(job, range(16))))
    """
    assert run_script(SET_UP + script, env={"NUMBA_THREADING_LAYER": "workqueue"}) == "True"


@posix_only
def test_a_forked_pool_gets_the_parents_answers():
    script = """
    import multiprocessing
    model = fit(0)
    def job(seed): return model.predict(X).tobytes() + fit(seed).predict(X).tobytes()
    expected = list(map(job, range(4)))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(job, range(4)) == expected)
    """
    assert run_script(SET_UP + script) == "True"


@posix_only
def test_ctrl_c_stops_a_fit_and_its_threads():
    """Left alone, each of these trees would take far longer than the script may."""
    script = """
    import os, signal, threading
    from mlxp.tree import DecisionTreeClassifier
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = DecisionTreeClassifier().fit(X, y)
    chain = np.arange(2_000_000)
    threading.Timer(2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        model.fit(chain[:, None], chain % 2)
    except KeyboardInterrupt:
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
        print(model.score(X, y))
    """
    assert run_script(SET_UP + script) == "1.0"
