"""Kinds of fault that users of other libraries report, each tried on every estimator."""

import gc
import inspect
import json
import pickle
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

import mlxp
from mlxp import _backend, _blocks
from mlxp._base import Estimator
from mlxp_kernels import cpu
from tests.support.estimators import ESTIMATORS, NETWORKS, answer, data_for, with_weights
from tests.support.process import run_script


def each(models):
    return pytest.mark.parametrize("model", list(models), ids=lambda model: type(model).__name__)


CLASSIFIERS = list(filter(is_classifier, ESTIMATORS))
# The answers of these depend on where the origin is.
_ANCHORED = "MultinomialNB BernoulliNB LinearSVC GradientDescent Net MLP Polynomial"
UNANCHORED = [
    model
    for model in ESTIMATORS
    if not type(model).__name__.startswith(tuple(_ANCHORED.split()))
    and getattr(model, "with_mean", True)
]


@each(UNANCHORED)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 3e4), (np.float64, 3e9)])
def test_an_offset_changes_no_answer(backend, model, dtype, offset):
    X, y = data_for(model, n_levels=9)
    near, far = (
        answer(clone(model).fit(own, y), own)
        for own in (X.astype(dtype), (X + offset).astype(dtype))
    )
    assert_allclose(far, near, atol=5e-3)


@each(model for model in CLASSIFIERS if has_fit_parameter(model, "sample_weight"))
def test_a_class_with_no_weight_is_never_predicted(backend, model):
    X, y = (
        np.tile([[0, 1], [1, 1], [4, 0], [5, 0], [8, 2], [9, 2]], (5, 1)),
        np.tile([0, 0, 1, 1, 2, 2], 5),
    )
    predicted = clone(model).fit(X, y, sample_weight=y > 0).predict(X)
    assert 0 not in predicted


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "labels",
    [
        np.int32([-7, 40, 900]),
        np.array(["007", "NA", "né"]),
        np.array([False, True, True]),
        pd.Categorical(list("abc"), list("zabc")),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_given(backend, model, labels):
    X, y = data_for(model)
    classes, codes = np.unique(np.asarray(labels[y]), return_inverse=True)
    expected = classes[clone(model).fit(X, codes).predict(X)]
    assert_array_equal(clone(model).fit(X, labels[y]).predict(X), expected, strict=True)


@pytest.mark.parametrize("n_rows", [255, 256, 257, 1024])
def test_a_rows_answer_does_not_depend_on_its_block(backend, model, n_rows, monkeypatch):
    X, y = data_for(model, n_rows)
    whole = answer(model.fit(X[:70], y[:70]), X)
    monkeypatch.setattr(_blocks, "_BLOCK_VALUES", 2000)
    monkeypatch.setattr(cpu, "block_bytes", lambda: 100)
    assert_allclose(answer(model, X), whole, atol=1e-6)
    assert_allclose(answer(model, X[-1:]), whole[-1:], atol=1e-6)


def test_a_seed_gives_one_model_on_any_number_of_threads(backend, model, monkeypatch):
    X, y = data_for(model, 300)
    first, *others = (answer(clone(model).fit(X, y), X) for _ in range(3))
    assert_array_equal(others, [first, first])
    monkeypatch.setattr(cpu.threads, "_WORTH_A_THREAD", 1)
    assert_allclose(answer(model.fit(X, y), X), first, atol=1e-6)


@settings(max_examples=12)
@given(
    shape=st.tuples(st.integers(7, 40), st.integers(1, 18)),
    scale=st.sampled_from([1e-300, 1e-30, 1, 1e30, 1e300]),
    dtype=st.sampled_from([np.float32, np.float64]),
    n_levels=st.sampled_from([1, 2, 5]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
@each(ESTIMATORS)
def test_odd_tables_give_finite_answers_or_a_reason(backend, model, shape, scale, dtype, n_levels):
    X, y = data_for(model, *shape, n_levels=n_levels)
    X = (X * (scale if dtype is np.float64 else np.clip(scale, 1e-35, 1e35))).astype(dtype)
    try:
        outcome = np.isfinite(
            answer(clone(model).fit(X, y, *with_weights(model, np.arange(len(X)) % 7)), X)
        ).all()
    except ValueError as error:
        outcome = scale != 1 and "scale" in str(error).lower()
        if not outcome:
            raise
    assert outcome


@each(model for model in ESTIMATORS if model not in NETWORKS)
def test_an_interrupt_at_any_call_keeps_the_earlier_fit(backend, model):
    X, y = data_for(model)
    model, calls, interrupt_at = clone(model), [], [0]

    def watch(frame, event, _):
        # Python swallows what is raised in a finaliser, or in closing a generator.
        if (
            event == "call"
            and not frame.f_code.co_flags & inspect.CO_GENERATOR
            and frame.f_globals.get("__name__", "").startswith("mlxp.")
            and frame.f_code.co_name not in ("__del__", "release_spare_memory", "<lambda>")
        ):
            calls.append(frame.f_code)
            if len(calls) == interrupt_at[0]:
                raise KeyboardInterrupt

    def refit(victim):
        calls.clear()
        sys.setprofile(watch)
        try:
            victim.fit(X[:, :2], y)
        finally:
            sys.setprofile(None)

    refit(clone(model).fit(X[:, :2], y))
    n_calls, expected = len(calls), answer(model.fit(X, y), X)
    for share in 0.05, 0.3, 0.6, 0.9:
        interrupt_at[0] = 1 + int(share * n_calls)
        with pytest.raises(KeyboardInterrupt):
            refit(model)
        assert_array_equal(answer(model, X), expected)


@pytest.fixture
def quick_collection():
    """Hide the compiler's millions of objects from `gc.collect`."""
    gc.freeze()
    yield
    gc.unfreeze()


def test_refitting_does_not_grow_memory(model, quick_collection):
    brief = {"epochs": 1, "max_iter": 1, "n_estimators": 1, "n_init": 1}
    model.set_params(**{name: brief[name] for name in brief.keys() & model.get_params().keys()})
    (X, y), counts = data_for(model, 12, 2), []
    n_fits = 500 if type(model).__name__ == "RandomForestClassifier" else 40
    for _ in range(3):
        for _ in range(n_fits):
            answer(model.fit(X, y), X)
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        counts.append(sys.getallocatedblocks())
    assert min(np.diff(counts)) < n_fits


def test_a_memory_map_is_not_copied_whole(model, tmp_path, monkeypatch):
    X, y = data_for(model, n_features=40, n_levels=9)
    if type(model).__name__ == "PolynomialFeatures":
        model.set_params(degree=1)
    np.save(tmp_path / "X.npy", np.tile(X + 4, (2000, 1)).astype(np.uint8))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    monkeypatch.setattr(_blocks, "_BLOCK_VALUES", 2**16)
    monkeypatch.setattr(cpu, "block_bytes", lambda: 2**18)
    answer(model.fit(mapped[:60], y), mapped[:9000])
    tracemalloc.start()
    result = answer(model, mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * mapped.nbytes + result.nbytes * (4 if hasattr(model, "kneighbors") else 1)


def test_threads_fork_and_a_machine_without_cupy(device, tmp_path):
    """All in one process that has no CuPy, on models that were fitted on a device."""
    cases = []
    for model in ESTIMATORS:
        X, y = data_for(model)
        fitted = clone(model).set_params(backend=device).fit(X, y)
        expected = answer(fitted, X)
        cases.append((fitted.set_params(backend="cupy"), X, y, expected))
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    script = """
        import json, multiprocessing, pickle, sys, warnings
        sys.modules["cupy"] = None
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from sklearn.base import clone
        from mlxp_kernels.cpu import threads
        from tests.support.estimators import answer

        warnings.simplefilter("ignore")
        threads._WORTH_A_THREAD = 5000
        cases = pickle.load(open("cases", "rb"))

        def agrees(i):
            model, X, y, expected = cases[i]
            refitted = clone(model).set_params(backend=None).fit(X, y)
            return np.allclose([answer(model, X), answer(refitted, X)], expected, atol=1e-3)

        with ThreadPoolExecutor(8) as pool:
            verdicts = list(pool.map(agrees, np.arange(len(cases)).repeat(3)))[::3]
        if sys.platform == "linux":
            with multiprocessing.get_context("fork").Pool(2) as pool:
                verdicts += pool.map(agrees, range(len(cases)))
        print(json.dumps([repr(case[0]) for case, ok in zip(2 * cases, verdicts) if not ok]))
    """
    printed = run_script(
        script, cwd=tmp_path, env={"NUMBA_THREADING_LAYER": "workqueue"}, timeout=600
    )
    assert json.loads(printed) == []


def test_device_memory_is_explained_and_given_back(model, monkeypatch, quick_collection):
    def exhausted(*_, **__):
        raise MemoryError("Out of memory allocating 9,000 bytes.")

    releases, real = [], _backend.load_backend("standin")
    monkeypatch.setitem(
        _backend._loaded, "standin", replace(real, free_memory=lambda: releases.append(1))
    )
    X, y = data_for(model)
    fitted = clone(model).set_params(backend="standin").fit(X, y)
    with monkeypatch.context() as patch:
        patch.setattr(mlxp.Backend, "asarray", exhausted)
        with pytest.raises(MemoryError, match=r"out of memory.*9,000 bytes.*fewer rows"):
            fitted.fit(X, y)
    gc.collect()
    releases.clear()
    del fitted
    gc.collect()
    assert releases


def test_every_estimator_is_in_these_tests():
    modules = (getattr(mlxp, name) for name in mlxp._SUBMODULES - {"dask", "rl"})
    public = {getattr(module, name) for module in modules for name in module.__all__}
    estimators = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Estimator)}
    assert estimators == set(map(type, ESTIMATORS))
