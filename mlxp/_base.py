"""What every estimator shares: its choice of backend, its device cache, and an atomic `fit`."""

import contextlib
import functools
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

from sklearn import base, metrics
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from mlxp._backend import Backend, process_choice, select_backend, to_numpy

N_JOBS = [
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
    None,
]
COUNT = Interval(Integral, 1, None, closed="left")
WHOLE = Interval(Integral, 0, None, closed="left")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
FRACTION = Interval(Real, 0, 1, closed="both")


class DeviceCache:
    """A fitted model's arrays as each backend wants them. It is never pickled."""

    def __init__(self, *, restored: bool = False) -> None:
        self.restored = restored  # The model was unpickled, perhaps on a machine with no GPU.
        self.backends: dict[str, Backend] = {}  # that the model has used
        self._entries: dict[str, tuple[object, Any]] = {}

    def __del__(self) -> None:
        self._entries.clear()
        if not sys.is_finalizing():
            self.release_spare_memory()

    def release_spare_memory(self) -> None:
        """Give back what the backends' pools hold and nothing uses."""
        for backend in self.backends.values():
            backend.free_memory()

    @contextlib.contextmanager
    def explaining_shortage(self, doing: str) -> Iterator[None]:
        """Add the cure to a device's own account of what it could not allocate."""
        try:
            yield
        except MemoryError as error:
            if not (devices := self.backends.keys() - {"numpy"}) or error.__cause__:
                raise
            raise MemoryError(
                f"The {min(devices)!r} backend ran out of memory {doing}. {error} Use fewer rows, "
                "float32 or a smaller batch_size; delete other models and call mlxp.free_memory(); "
                "or select the 'numpy' backend."
            ) from error

    def get[Value](self, backend: Backend, source: object, build: Callable[[], Value]) -> Value:
        """What `build` makes of `source`. It is built again if `source` has changed."""
        entry = self._entries.get(backend.name)
        if entry is None or entry[0] != source:
            with self.explaining_shortage("for the model"):
                entry = self._entries[backend.name] = (source, build())
        return cast(Value, entry[1])


def atomic_fit[Fit: Callable[..., Any]](fit: Fit, carries_on: bool = False) -> Fit:
    """Run `fit` on a draft of the estimator, and keep the draft only if it succeeds.

    The draft starts unfitted unless `warm_start` is set. Then `fit` must replace the earlier
    attributes and not change them in place.
    """

    @functools.wraps(fit)
    def commit(self: "Estimator", *args: Any, **kwargs: Any) -> "Estimator":
        self._validate_params()
        draft = self._draft(carries_on or getattr(self, "warm_start", False))
        try:
            with draft._cache.explaining_shortage(f"while fitting {type(self).__name__}"):
                fit(draft, *args, **kwargs)
        except KeyboardInterrupt:
            if draft.__dict__.pop("_is_whole", False):
                self.__dict__ = draft.__dict__
            raise
        if earlier := vars(self).get("_cache"):  # The pool's memory will serve the next fit too.
            draft._cache.backends, earlier.backends = earlier.backends | draft._cache.backends, {}
        self.__dict__ = draft.__dict__
        if multiprocessing.parent_process():  # Other workers may share the device.
            self._cache.release_spare_memory()
        return self

    return cast(Fit, commit)


def atomic_partial_fit[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """`atomic_fit` with a draft that starts from the fitted state."""
    return atomic_fit(fit, carries_on=True)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


class Estimator(base.BaseEstimator):
    """The base of every mlxp estimator. A subclass decorates its `fit` with `atomic_fit`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {"backend": [str, None]}
    backend: str | None
    _cache: DeviceCache
    _parent_choice: tuple[int, str] | None = None  # a process, and the backend chosen for it

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store each argument of `__init__`, which passes its `locals()`, under its own name."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()  # Reading a signature would be a tenth of a small fit.

    def _draft(self, keeps_fit: bool = False) -> Self:
        """A shallow copy to fit, with a cache of its own."""
        draft = object.__new__(type(self))
        draft.__dict__ = {
            name: value
            for name, value in vars(self).items()
            if keeps_fit or not _is_fitted_name(name)
        }
        draft._cache = DeviceCache()
        return draft

    def _keep_despite_interrupt(self) -> None:
        """Tell `atomic_fit` that this draft is a usable model, though Ctrl-C has ended its fit."""
        self._is_whole = True

    def _select_backend(self, X: object) -> Backend:
        if self._cache.restored:
            backend = select_backend(array=X)
        else:
            backend = select_backend(self.backend, X, self._inherited_backend())
        self._cache.backends[backend.name] = backend
        return backend

    def _inherited_backend(self) -> str | None:
        parent, name = self._parent_choice or (None, None)
        return name if parent != os.getpid() else None

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_cache")

    def __sklearn_clone__(self) -> Self:
        # scikit-learn clones an estimator before it sends it to a worker.
        clone: Self = super().__sklearn_clone__()
        if name := process_choice(self._inherited_backend()):
            clone._parent_choice = (os.getpid(), name)
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_cache" in state:
            state["_cache"] = None
            state.pop("_parent_choice", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_cache" in state:
            self._cache = DeviceCache(restored=True)


def _score(metric: Any, model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    weights = None if sample_weight is None else to_numpy(sample_weight)
    return float(metric(to_numpy(y), to_numpy(model.predict(X)), sample_weight=weights))


class ClassifierMixin(base.ClassifierMixin):
    """scikit-learn's mixin, for data on any device."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict(X)`."""
        return _score(metrics.accuracy_score, self, X, y, sample_weight)


class RegressorMixin(base.RegressorMixin):
    """scikit-learn's mixin, for data on any device."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of `predict(X)`."""
        return _score(metrics.r2_score, self, X, y, sample_weight)
