"""Which backends the tests run on. With `--backend=cupy`, these fixtures name a real device."""

import pytest
from hypothesis import HealthCheck, settings
from sklearn.base import clone

import mlxp
from tests.support import backends  # noqa: F401  (registers "standin" and "emulated")
from tests.support.estimators import ESTIMATORS, TREES

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        chosen = metafunc.config.getoption("backend")
        metafunc.parametrize("backend", [chosen] if chosen else ["numpy", "standin"], indirect=True)


def pytest_itemcollected(item):
    if "cuda_backend" in item.fixturenames:
        item.add_marker(pytest.mark.cuda)


@pytest.fixture(autouse=True)
def nothing_selected(monkeypatch):
    monkeypatch.delenv("MLXP_BACKEND", raising=False)
    yield
    mlxp.set_backend(None)


@pytest.fixture
def backend(request):
    """Select each backend in turn."""
    with mlxp.use_backend(request.param):
        yield request.param


@pytest.fixture
def device(request):
    """The name of a backend whose arrays are not NumPy's."""
    return "cupy" if request.config.getoption("backend") == "cupy" else "standin"


@pytest.fixture
def emulator():
    """Skip where CUDA kernels cannot be compiled and emulated."""
    for module in "greenlet", "numba_cuda":
        pytest.importorskip(module)


@pytest.fixture
def cuda_backend(request):
    """The name of a backend that runs the CUDA kernels."""
    if request.config.getoption("backend") == "cupy":
        return "cupy"
    request.getfixturevalue("emulator")
    return "emulated"


@pytest.fixture(params=ESTIMATORS, ids=lambda model: type(model).__name__)
def model(request):
    """Each estimator in turn."""
    return clone(request.param)


@pytest.fixture(params=TREES, ids=lambda model: type(model).__name__)
def tree_model(request):
    """Each tree and forest in turn."""
    return clone(request.param)
