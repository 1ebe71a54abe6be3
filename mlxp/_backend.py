"""Backends: what one is, which exist, and which one a call uses."""

import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class BackendUnavailableError(RuntimeError):
    """A backend was asked for that cannot run here."""


@dataclass(frozen=True)
class Backend:
    """An array namespace, and the kernels that work on its arrays.

    Attributes
    ----------
    name : str
        The name it is registered under.
    xp : module
        NumPy, or a namespace that behaves as CuPy does.
    kernels : object
        The operations that `mlxp_kernels.cpu` exports, for arrays of `xp`.
    to_numpy : callable
        Copies an array of `xp` to the host.
    free_memory : callable
        Gives unused memory back to the system.
    """

    name: str
    xp: Any
    kernels: Any
    to_numpy: Callable[[Any], np.ndarray]
    free_memory: Callable[[], None] = lambda: None

    def asarray(self, array: Any, dtype: Any = None) -> Any:
        """`array`, from anywhere, as an array of `xp`. It is copied only if it must be."""
        owner = owner_of(array)
        if owner is not None and owner != self.name:
            array = to_numpy(array)
        return self.xp.asarray(array, dtype=dtype)


class _Registration(NamedTuple):
    load: Callable[[], Backend]
    owns: Callable[[object], bool] | None


_registry: dict[str, _Registration] = {}
_loaded: dict[str, Backend] = {}
_process_choice: str | None = None
_thread = threading.local()


def register_backend(
    name: str, load: Callable[[], Backend], *, owns: Callable[[object], bool] | None = None
) -> None:
    """Add a backend to this process.

    Parameters
    ----------
    name : str
        What users select it by.
    load : callable
        Returns the `Backend` on first use, or raises `BackendUnavailableError`.
    owns : callable, optional
        Tells whether an object is one of its arrays. Such input selects the backend, and gets
        results of the same type.
    """
    if name == "auto" or name in _registry:
        raise ValueError(f"The backend name {name!r} is taken.")
    _registry[name] = _Registration(load, owns)


def load_backend(name: str) -> Backend:
    """The backend called `name`, ready to run."""
    if name == "auto" and name not in _loaded:
        try:
            _loaded[name] = load_backend("cupy")
        except BackendUnavailableError:
            _loaded[name] = load_backend("numpy")
    if name not in _loaded:
        if name not in _registry:
            choices = ", ".join(repr(choice) for choice in [*_registry, "auto"])
            raise ValueError(f"There is no backend called {name!r}. Choose from {choices}.")
        _loaded[name] = _registry[name].load()
    return _loaded[name]


def owner_of(array: object) -> str | None:
    """The name of the backend whose device holds `array`, or None for host data."""
    if type(array) is np.ndarray:
        return None
    return next((name for name, (_, owns) in _registry.items() if owns and owns(array)), None)


def process_choice(inherited: str | None = None) -> str | None:
    """The name chosen for the whole process, if any. A worker may have inherited its parent's."""
    return _process_choice or inherited or os.environ.get("MLXP_BACKEND", "").strip() or None


def select_backend(
    parameter: str | None = None, array: object = None, inherited: str | None = None
) -> Backend:
    """The backend for one call: the first of these choices that was made."""
    return load_backend(
        parameter
        or owner_of(array)
        or getattr(_thread, "choice", None)
        or process_choice(inherited)
        or "numpy"
    )


def set_backend(name: str | None) -> None:
    """Select "numpy", "cupy" or "auto" for this process and its joblib workers. None undoes it."""
    global _process_choice
    if name is not None:
        load_backend(name)
    _process_choice = name


@contextlib.contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Select a backend for a `with` block, in this thread only."""
    load_backend(name)
    earlier, _thread.choice = getattr(_thread, "choice", None), name
    try:
        yield
    finally:
        _thread.choice = earlier


def get_backend() -> str:
    """The name of the backend that is selected now."""
    return select_backend().name


def backend_problems() -> dict[str, str | None]:
    """For each backend, why it cannot run, or None if it can."""
    problems: dict[str, str | None] = dict.fromkeys(_registry)
    for name in problems:
        try:
            load_backend(name)
        except BackendUnavailableError as error:
            problems[name] = str(error)
    return problems


def available_backends() -> list[str]:
    """The names of the backends that can run here."""
    return [name for name, problem in backend_problems().items() if problem is None]


def asarray(array: Any, dtype: Any = None, *, backend: str | None = None) -> Any:
    """`array` as an array of the named or the selected backend."""
    return select_backend(backend).asarray(array, dtype)


def to_numpy(array: Any) -> np.ndarray:
    """`array` as a NumPy array, wherever it is."""
    owner = owner_of(array)
    return np.asarray(array) if owner is None else load_backend(owner).to_numpy(array)


def free_memory() -> None:
    """Give back the device memory that no array or fitted model is using."""
    for backend in list(_loaded.values()):
        backend.free_memory()


def _load_numpy() -> Backend:
    return Backend("numpy", np, importlib.import_module("mlxp_kernels.cpu"), np.asarray)


def _load_cupy() -> Backend:
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
        importlib.import_module("numba_cuda")  # Numba's own CUDA target is deprecated.
        from mlxp_kernels import cuda
    except ImportError as error:
        raise BackendUnavailableError(
            f"The 'cupy' backend needs CuPy and numba-cuda ({error}). Install mlxp-learn with its "
            'cuda12 or cuda13 extra, as `nvidia-smi` reports: `pip install ".[cuda13]"` in a '
            "checkout. Or select the 'numpy' backend."
        ) from error
    except RuntimeError as error:
        raise BackendUnavailableError(
            f"The 'cupy' backend found no usable CUDA device ({error}). It needs an NVIDIA GPU, "
            "and a driver as new as the installed CuPy: check `nvidia-smi` and "
            "CUDA_VISIBLE_DEVICES. Or select the 'numpy' backend."
        ) from error
    kernels = cuda.kernel_set(cuda.cupy_device(cupy))
    return Backend(
        "cupy", cupy, kernels, cupy.asnumpy, cupy.get_default_memory_pool().free_all_blocks
    )


def _is_cupy_array(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


register_backend("numpy", _load_numpy)
register_backend("cupy", _load_cupy, owns=_is_cupy_array)
