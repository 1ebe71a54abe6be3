import pickle
import threading

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import mlxp
from mlxp import _backend
from mlxp.ensemble import RandomForestClassifier
from mlxp.tree import DecisionTreeClassifier
from tests.support.estimators import answer, data_for, with_weights
from tests.support.process import python, run_script
from tests.support.trees import make_table

WITHOUT_CUPY = "import sys; sys.modules['cupy'] = None\n"


class Spy(DecisionTreeClassifier):
    def _select_backend(self, X):
        self.used_ = super()._select_backend(X).name
        return super()._select_backend(X)


@pytest.fixture
def aliases(monkeypatch):
    """Backends that differ from NumPy's only in name."""
    monkeypatch.setattr(_backend, "_registry", dict(_backend._registry))
    monkeypatch.setattr(_backend, "_loaded", dict(_backend._loaded))
    kernels = _backend.load_backend("numpy").kernels
    for name in "parameter", "block", "process", "environment":
        mlxp.register_backend(name, lambda name=name: mlxp.Backend(name, np, kernels, np.asarray))


def test_precedence(aliases, device, monkeypatch):
    X, y = make_table(20, 2)
    assert Spy().fit(X, y).used_ == mlxp.get_backend() == "numpy"
    monkeypatch.setenv("MLXP_BACKEND", "environment")
    assert Spy().fit(X, y).used_ == "environment"
    mlxp.set_backend("process")
    assert Spy().fit(X, y).used_ == "process"
    with mlxp.use_backend("block"):
        assert Spy().fit(X, y).used_ == mlxp.get_backend() == "block"
        on_device = mlxp.asarray(X, backend=device)
        assert Spy().fit(on_device, y).used_ == device
        assert Spy(backend="parameter").fit(on_device, y).used_ == "parameter"
    assert mlxp.get_backend() == "process"


def test_use_backend_holds_in_its_own_thread_and_ends_on_an_error(aliases):
    seen = []
    with mlxp.use_backend("block"):
        thread = threading.Thread(target=lambda: seen.append(mlxp.get_backend()))
        thread.start()
        thread.join()
        with pytest.raises(KeyError), mlxp.use_backend("process"):
            raise KeyError
        seen.append(mlxp.get_backend())
    assert seen == ["numpy", "block"]


def test_a_clone_follows_a_later_choice_in_its_own_process(aliases):
    mlxp.set_backend("process")
    twin = clone(Spy())
    mlxp.set_backend(None)
    assert twin.fit(*make_table(20, 2)).used_ == "numpy"


@pytest.mark.parametrize("route", ["parameter", "set_backend", "environment"])
def test_the_choice_reaches_joblib_workers(aliases, route, monkeypatch):
    """The workers have not registered this name, and say so."""
    model = DecisionTreeClassifier(backend="process" if route == "parameter" else None)
    if route == "set_backend":
        mlxp.set_backend("process")
    if route == "environment":
        monkeypatch.setenv("MLXP_BACKEND", "process")
    with pytest.raises(ValueError, match="no backend called 'process'"):
        cross_val_score(model, *make_table(30, 2), n_jobs=2, error_score="raise")
    get_reusable_executor().shutdown()


def test_unknown_and_taken_names():
    with pytest.raises(ValueError, match=r"'cuda'.*'numpy', 'cupy'"):
        mlxp.set_backend("cuda")
    with pytest.raises(ValueError, match="taken"):
        mlxp.register_backend("numpy", lambda: None)
    assert mlxp.get_backend() == "numpy"


def test_device_in_gives_device_out(device, model):
    X, y = data_for(model)
    expected = answer(clone(model).fit(X, y), X)
    on_device = mlxp.asarray(X, backend=device)
    for target in y, mlxp.asarray(y, backend=device):
        model.fit(
            on_device, target, *with_weights(model, mlxp.asarray(np.ones(60), backend=device))
        )
        for method in (
            "predict",
            "predict_proba",
            "predict_log_proba",
            "decision_function",
            "transform",
            "apply",
        ):
            if hasattr(model, method):
                assert type(getattr(model, method)(on_device)) is type(on_device)
                assert type(getattr(model, method)(X)) is np.ndarray
        np.testing.assert_allclose(mlxp.to_numpy(answer(model, on_device)), expected, atol=1e-9)
    assert not any(isinstance(value, type(on_device)) for value in vars(model).values())
    if hasattr(model, "score"):
        assert model.score(on_device, target) == pytest.approx(model.score(X, y))
        np.testing.assert_allclose(
            cross_val_score(model, on_device, y), cross_val_score(model, X, y)
        )


def test_text_labels_always_come_back_on_the_host(device):
    X = mlxp.asarray([[0.0], [1.0]], backend=device)
    assert DecisionTreeClassifier().fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]


def test_a_model_from_a_device_predicts_where_cupy_is_absent(device, tmp_path):
    X, y = make_table(100, 3)
    forest = RandomForestClassifier(5, backend=device).fit(X, y).set_params(backend="cupy")
    (tmp_path / "pickle").write_bytes(pickle.dumps((forest, X)))
    printed = run_script(
        WITHOUT_CUPY + "import pickle; forest, X = pickle.load(open('pickle', 'rb'))\n"
        "print(forest.predict_proba(X).tolist())",
        cwd=tmp_path,
    )
    assert printed == str(forest.set_params(backend=device).predict_proba(X).tolist())


@pytest.mark.parametrize(
    ("start", "cure"), [(WITHOUT_CUPY, "cuda13"), ("", "nvidia-smi")], ids=["library", "device"]
)
def test_missing_cuda_is_an_error_with_a_cure(start, cure):
    printed = run_script(
        start + "import mlxp\n"
        "try: mlxp.set_backend('cupy')\n"
        "except mlxp.BackendUnavailableError as error: print(error)\n"
        "mlxp.set_backend('auto'); mlxp.free_memory()\n"
        "print(mlxp.get_backend(), mlxp.available_backends())",
        env={"CUDA_VISIBLE_DEVICES": ""},
    )
    assert cure in printed
    assert printed.endswith("numpy ['numpy']")


def test_the_report_says_why_a_backend_is_missing():
    printed = python("-m", "mlxp", env={"CUDA_VISIBLE_DEVICES": "", "MLXP_BACKEND": "cupy"})
    assert "numpy: available" in printed
    assert "cupy: The 'cupy' backend" in printed
    assert "selected: none" in printed


def test_importing_mlxp_loads_nothing_heavy():
    heavy = "{'numba', 'sklearn', 'cupy', 'matplotlib', 'scipy'}"
    assert run_script(f"import sys, mlxp; print({heavy} & set(sys.modules))") == "set()"
