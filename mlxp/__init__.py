"""scikit-learn's interface at several times the speed, on whichever array backend you select."""

import importlib
from types import ModuleType

from mlxp._backend import (
    Backend,
    BackendUnavailableError,
    asarray,
    available_backends,
    free_memory,
    get_backend,
    register_backend,
    set_backend,
    to_numpy,
    use_backend,
)
from mlxp._storage import load, save

__version__ = "0.1.0"
__all__ = [
    "Backend",
    "BackendUnavailableError",
    "asarray",
    "available_backends",
    "free_memory",
    "get_backend",
    "load",
    "register_backend",
    "save",
    "set_backend",
    "to_numpy",
    "use_backend",
]
_SUBMODULES = {
    "cluster",
    "datasets",
    "dask",
    "decomposition",
    "ensemble",
    "linear_model",
    "naive_bayes",
    "neighbors",
    "neural_network",
    "nn",
    "optim",
    "plot",
    "preprocessing",
    "rl",
    "stats",
    "svm",
    "tree",
}


def __getattr__(name: str) -> ModuleType:
    # Submodules bring in scikit-learn and Numba, which take seconds, so they load on first use.
    if name in _SUBMODULES:
        return importlib.import_module(f"mlxp.{name}")
    raise AttributeError(f"module 'mlxp' has no attribute {name!r}")
