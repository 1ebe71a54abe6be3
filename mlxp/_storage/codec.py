"""From a model to JSON and named arrays, and back. `docs/saving.md` lists the forms."""

import datetime
import importlib
import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from mlxp._base import Estimator
from mlxp._storage.checks import check
from mlxp._storage.classes import CLASSES, OWNERS, SPLITTERS
from mlxp.nn import Layer

_NAMES = {kind: name for name, kind in CLASSES.items()}
_OWN_LAYER = "layer:"
_NOT_STATE = "_stamp", "_parent_choice"
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set}
_TYPES = {
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
    **{f"numpy.{kind.__name__}": kind for kind in (*np.sctypeDict.values(), np.number)},
    **{_NAMES[kind]: kind for kind in SPLITTERS},  # A repeated splitter holds the class of another.
}
_TYPE_NAMES = {kind: name for name, kind in _TYPES.items()}
_MOST_REUSE = 10**6  # objects that references may stand for: nesting them multiplies their number
_MOST_TEXT_BYTES = 2**31  # in an array of fixed-width text


def encode(model: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """The description, and the arrays that it names."""
    encoder = _Encoder()
    if not hasattr(model, "__dict__") or isinstance(model, type):
        raise encoder.refusal(model, "the model")
    return encoder.encode(model, type(model).__name__), encoder.arrays


def decode(description: Any, arrays: dict[str, np.ndarray], layers: Iterable[type]) -> Any:
    """The inverse of `encode`."""
    layers = [layers] if isinstance(layers, type) else list(layers)
    own = {_OWN_LAYER + kind.__name__: kind for kind in layers if issubclass(kind, Layer)}
    return _Decoder(arrays, {**CLASSES, **own}).decode(description)


class _Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._shared: dict[int, tuple[int, Any]] = {}  # It holds each object, so no id is reused.
        self._enclosing: list[Any] = []

    def refusal(self, value: Any, place: str) -> TypeError:
        kind = value if hasattr(value, "__qualname__") else type(value)
        name = f"{kind.__module__.partition('.')[0]}'s {kind.__qualname__}"
        advice = f" Use mlxp's own {kind.__name__}." if kind.__name__ in CLASSES else ""
        return TypeError(
            f"Cannot save {place}: it is {name}. A file holds data and known classes, and never "
            f"code.{advice}"
        )

    def encode(self, value: Any, place: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item, f"{place}[{i}]") for i, item in enumerate(value)]
        if id(value) in self._shared:
            return {"same": self._shared[id(value)][0]}
        if isinstance(value, np.ndarray):
            form = self._array(np.asarray(value), place)
        elif kind in _NAMES or isinstance(value, Layer):
            form = self._object(value, place)
        else:
            return self._value(value, place)
        self._shared[id(value)] = len(self._shared), value
        return form

    def _value(self, value: Any, place: str) -> Any:
        kind, pandas = type(value), sys.modules.get("pandas")

        def form(tag: str, *parts: Any) -> Any:
            return {tag: self.encode(list(parts), place)}

        if kind is float:
            return {"float": [str(value)]}
        if kind in (tuple, set):
            return form(kind.__name__, *value)
        if kind is dict:
            pairs = (
                [self.encode(key, place), self.encode(item, f"{place}[{key!r}]")]
                for key, item in value.items()
            )
            return {"dict": list(pairs)}
        if kind in (slice, range):
            return form(kind.__name__, value.start, value.stop, value.step)
        if kind is bytes:
            return form("bytes", value.hex())
        if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
            return form("scalar", value.dtype, value.item())
        if isinstance(value, np.dtype) and not value.names:
            return form("dtype", value.str)
        if isinstance(value, type) and value in _TYPE_NAMES:
            return form("type", _TYPE_NAMES[value])
        if kind is np.random.RandomState:
            return form("random_state", *value.get_state())
        if sparse.issparse(value):
            value = sparse.csr_matrix(value)
            return form("csr", value.data, value.indices, value.indptr, value.shape)
        if pandas and isinstance(value, pandas.Index):
            return self.encode(value.tolist(), place)
        if pandas and isinstance(value, pandas.Series | pandas.api.extensions.ExtensionArray):
            return self.encode(np.asarray(value), place)
        if pandas and kind is pandas.Interval:
            return form("interval", value.left, value.right, value.closed)
        if kind is datetime.date:
            return form("date", value.isoformat())
        if pandas and isinstance(value, type(pandas.NA)):
            return form("missing")
        if pandas and isinstance(value, pandas.api.extensions.ExtensionDtype):
            return self.encode(str(value), place)
        raise self.refusal(value, place)

    def _array(self, array: np.ndarray, place: str) -> Any:
        if array.dtype.kind in "OUS":
            items = self.encode(array.ravel().tolist(), place)
            return {"items": [array.dtype.str, list(array.shape), items]}
        if array.dtype.kind not in "biufmM" or array.itemsize > 8:
            raise TypeError(f"Cannot save {place}: it is an array of {array.dtype}.")
        name, is_fortran = (
            str(len(self.arrays)),
            array.flags.f_contiguous and not array.flags.c_contiguous,
        )
        dtype = np.dtype(np.int64) if array.dtype.kind in "mM" else array.dtype.newbyteorder("<")
        self.arrays[name] = (array.T if is_fortran else array).astype(dtype, order="C", copy=False)
        return {"array": [name, is_fortran, *[array.dtype.str] * (array.dtype.kind in "mM")]}

    def _object(self, value: Any, place: str) -> Any:
        kind = type(value)
        if kind in OWNERS and not any(isinstance(outer, OWNERS[kind]) for outer in self._enclosing):
            raise self.refusal(value, place)
        if any(outer is value for outer in self._enclosing):
            raise TypeError(f"Cannot save {place}: it holds itself.")
        self._enclosing.append(value)
        state = value._asdict() if hasattr(value, "_fields") else dict(value.__getstate__() or {})
        if isinstance(value, Estimator) and "callback" in state:
            state["callback"] = None  # It watches training, and is no part of the model.
        state = {
            name: self.encode(item, f"{place}.{name}")
            for name, item in state.items()
            if name not in _NOT_STATE
        }
        self._enclosing.pop()
        try:
            check(value)
        except ValueError as error:
            raise ValueError(f"Cannot save {place}, since it would not load: {error}") from error
        return {"object": [_NAMES.get(kind, _OWN_LAYER + kind.__name__), state]}


class _Decoder:
    def __init__(self, arrays: dict[str, np.ndarray], classes: dict[str, type]) -> None:
        self._arrays, self._classes = arrays, classes
        self._shared: list[tuple[Any, int]] = []  # each with the number of objects in it
        self._n_objects = self._n_reused = 0

    def decode(self, form: Any) -> Any:
        if isinstance(form, list):
            return [self.decode(item) for item in form]
        if not isinstance(form, dict):
            return form
        ((tag, parts),), before = form.items(), self._n_objects
        if tag == "same":
            value, size = self._shared[parts]
            self._n_objects, self._n_reused = before + size, self._n_reused + size
            if self._n_reused > _MOST_REUSE:
                raise ValueError("it repeats its objects too often")
            return value
        if tag not in ("array", "items", "object"):
            return _plain_value(tag, self.decode(parts))
        value = getattr(self, f"_{tag}")(*parts)
        self._shared.append((value, self._n_objects - before))
        return value

    def _array(self, name: str, is_fortran: bool, times: str | None = None) -> np.ndarray:
        array = (
            self._arrays[name] if times is None else self._arrays[name].view(_dtype(times, "mM"))
        )
        return array.T if is_fortran else array

    def _items(self, dtype: str, shape: list[int], items: list[Any]) -> np.ndarray:
        if _dtype(dtype, "OUS").itemsize * len(items) > _MOST_TEXT_BYTES:
            raise ValueError("an array of text is too large")
        array = np.empty(len(items), dtype)
        for i, item in enumerate(self.decode(items)):
            array[i] = item
        return array.reshape(shape)

    def _object(self, name: str, state: dict[str, Any]) -> Any:
        if name not in self._classes:
            own = name.removeprefix(_OWN_LAYER)
            advice = f" If it is your layer, pass it: load(path, layers=[{own}])" * (own != name)
            raise ValueError(f"{own} is not a known class.{advice}")
        kind: Any = self._classes[name]
        self._n_objects += 1
        state = {key: self.decode(item) for key, item in state.items()}
        if issubclass(kind, tuple):
            return kind(**state)
        value: Any = object.__new__(kind)
        if hasattr(kind, "__setstate__"):
            kind.__setstate__(value, state)
        else:
            value.__dict__.update(state)
        check(value)
        return value


def _dtype(name: str, kinds: str) -> np.dtype:
    if (dtype := np.dtype(name)).kind not in kinds:
        raise ValueError(f"{dtype} is not a type that is stored this way")
    return dtype


def _plain_value(tag: str, parts: list[Any]) -> Any:
    match tag, parts:
        case "float", [text]:
            return float(text)
        case (("tuple" | "set"), _):
            return _SEQUENCES[tag](parts)
        case "dict", _:
            return dict(parts)
        case "slice", _:
            return slice(*parts)
        case "range", _:
            return range(*parts)
        case "bytes", [digits]:
            return bytes.fromhex(digits)
        case "scalar", [dtype, item]:
            return dtype.type(item)
        case "dtype", [name]:
            return _dtype(name, "biufOUSmM")
        case "type", [name]:
            return _TYPES[name]
        case "random_state", [_, _, position, _, _] if 0 <= position <= 624:
            (generator := np.random.RandomState(0)).set_state(tuple(parts))
            return generator
        case "csr", [*arrays, shape]:
            (matrix := sparse.csr_matrix(tuple(arrays), shape)).check_format()
            return matrix
        case "date", [text]:
            return datetime.date.fromisoformat(text)
        case "interval", _:
            return importlib.import_module("pandas").Interval(*parts)
        case "missing", []:
            return importlib.import_module("pandas").NA
    raise ValueError(f"{tag!r} is not a known kind of value")
