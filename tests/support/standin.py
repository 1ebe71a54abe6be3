"""A stand-in for CuPy that keeps its arrays in host memory, and is as strict as CuPy is.

Its arrays do not convert to NumPy or mix with it, hold no text, and stay arrays when reduced.
Every name and keyword used must exist in the real CuPy. It counts transfers, syncs and calls.
"""

import inspect
import operator
import re
from collections import Counter
from functools import cache
from importlib import import_module, util

import numpy as np

counts = Counter()  # "to_device", "to_host", "syncs", "operators", and each function by its name
_SYNCING = {"bincount", "flatnonzero", "nonzero", "unique"}
_POISON = 0x7F  # as bytes: a huge number of any type
_cupy = import_module("cupy") if util.find_spec("cupy") else None  # There is none for macOS.


def unwrap(value, *, allow_host=False):
    """The NumPy arrays inside `value`. Finding a host array there is the error."""
    if isinstance(value, DeviceArray):
        return value._host
    if isinstance(value, np.ndarray) and not allow_host:
        raise TypeError("a host array was mixed with device arrays")
    if isinstance(value, tuple | list):
        items = [unwrap(item, allow_host=allow_host) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    if isinstance(value, tuple | list):
        items = [wrap(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


@cache
def _check_against_cupy(is_method, name, keywords):
    if _cupy is None:
        return
    real = getattr(_cupy.ndarray if is_method else _cupy, name)
    try:
        known = set(inspect.signature(real).parameters)
    except (TypeError, ValueError):
        known = {"kwargs"}
    if known & {"args", "kwargs"}:  # Compiled functions give their signature in their docstring.
        known = {"out", "dtype", *re.findall(r"\w+", (real.__doc__ or "").strip().split(")")[0])}
    if unknown := set(keywords) - known:
        raise TypeError(f"CuPy's {name} takes no {sorted(unknown)}")


def _on_device(function, name, is_method=False):
    _check_against_cupy(is_method, name, ())

    def call(*args, **kwargs):
        _check_against_cupy(is_method, name, tuple(kwargs))
        counts.update([name], syncs=name in _SYNCING)
        result = function(*unwrap(args), **{key: unwrap(arg) for key, arg in kwargs.items()})
        if name.startswith("empty"):
            result.reshape(-1).view(np.uint8)[:] = _POISON
        return wrap(result)

    return call


class DeviceArray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, host):
        if host.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {host.dtype}")
        self._host = host

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._host, name)
        if name in {"item", "tolist"}:
            counts["syncs"] += 1
            return value
        return _on_device(value, name, is_method=True) if callable(value) else wrap(value)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        key = unwrap(key, allow_host=True)  # CuPy uploads index arrays.
        counts["syncs"] += getattr(key, "dtype", None) == np.bool_
        return wrap(self._host[key])

    def __setitem__(self, key, value):
        self._host[unwrap(key, allow_host=True)] = unwrap(value)

    def __reduce__(self):
        return DeviceArray, (self._host,)


def _syncing(convert):
    def method(self):
        counts["syncs"] += 1
        return convert(self._host)

    return method


for _convert in bool, int, float:
    setattr(DeviceArray, f"__{_convert.__name__}__", _syncing(_convert))


def _operator(function, reflected=False):
    def method(*operands):
        counts["operators"] += 1
        return wrap(function(*unwrap(operands[::-1] if reflected else operands)))

    return method


for _name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "lshift",
    "rshift",
    "and",
    "or",
]:
    setattr(DeviceArray, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
    setattr(
        DeviceArray, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), reflected=True)
    )
    setattr(DeviceArray, f"__i{_name}__", _operator(getattr(operator, f"__i{_name}__")))
for _name in ["lt", "le", "eq", "ne", "ge", "gt", "neg", "invert", "abs"]:
    setattr(DeviceArray, f"__{_name}__", _operator(getattr(operator, _name)))


class _Namespace:
    ndarray = DeviceArray

    def __getattr__(self, name):
        return _on_device(getattr(np, name), name)

    def asarray(self, array, dtype=None):
        if isinstance(array, DeviceArray):
            return array if dtype in (None, array.dtype) else array.astype(dtype)
        counts["to_device"] += 1
        return DeviceArray(np.array(array, dtype))


xp = _Namespace()


def to_numpy(array):
    counts.update(to_host=1, syncs=1)
    return unwrap(array).copy()
