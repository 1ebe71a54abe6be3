"""A cluster's partitions as a `Summable`, so that the solvers run on them unchanged."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import dask
import numpy as np
from dask.sizeof import sizeof

from mlxp._backend import load_backend
from mlxp._labels import encode_labels
from mlxp._sums.rows import Rows, add
from mlxp._validation import check_target, check_weights
from mlxp.dask._pieces import Pieces, constant, on_worker, task

_FAN_IN = 8  # sums that one task adds


class Part:
    """One checked partition. Its `view` may be lost at any time, and is then made again."""

    def __init__(self, backend: str, X: Any, y: Any, weights: Any) -> None:
        # An array that came over the network may be misaligned, and then is several times slower.
        arrays = (
            np.require(own, None, "A") if type(own) is np.ndarray else own
            for own in (X, y, weights)
        )
        self.backend, self._view = backend, None
        self.arrays: tuple[Any, ...] = tuple(arrays)

    def view(self, make: Callable[..., Any]) -> Any:
        """What `make(backend, X, y, weights)` gives."""
        self._view = self._view or make(load_backend(self.backend), *self.arrays)
        return self._view

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.backend, *self.arrays)

    def __sizeof__(self) -> int:
        return sizeof(self.arrays)  # Dask decides by this what to spill.


def find_classes(estimator: Any, pieces: Pieces) -> np.ndarray:
    """The sorted labels of all partitions."""
    if pieces.y[0] is None:
        check_target(estimator, None, 0, None)
    found = dask.compute(*(task(_distinct, y) for y in pieces.y))
    return encode_labels(np.concatenate(found)[:, None], is_part=True)[0][0]


def _distinct(y: Any) -> np.ndarray:
    table = check_target(None, y, len(y), None)
    if table.shape[1] > 1:
        raise ValueError(f"y should be a 1d array, got one with {table.shape[1]} columns.")
    return encode_labels(table, is_part=True)[0][0]


def largest_weight(pieces: Pieces) -> float:
    """Check the weights of all partitions."""
    if pieces.weights[0] is None:
        return 1.0
    largest = max(dask.compute(*(task(_largest, own) for own in pieces.weights)))
    check_weights([largest], 1)  # which refuses zero
    return largest


def _largest(weights: Any) -> float:
    checked: Any = check_weights(weights, len(weights), may_be_zero=True)
    return float(checked.max())


def make_parts(pieces: Pieces, backend: str, check: Callable[..., Any]) -> list[Any]:
    """`check(X, y)` gives both as a solver takes them."""
    check = constant(check)
    own = zip(pieces.X, pieces.y, pieces.weights, strict=True)
    return [task(_make_part, backend, check, pieces.dtype, *arrays) for arrays in own]


def _make_part(backend: str, check: Any, dtype: Any, X: Any, y: Any, weights: Any) -> Part:
    with on_worker(backend):
        X, y = check(X, y)
    return Part(
        backend,
        X.astype(dtype, copy=False),
        y,
        check_weights(weights, X.shape[0], may_be_zero=True),
    )


def visits(parts: Any, make: Any, call: tuple[str, Any, Any]) -> list[Any]:
    """Tasks that each call a method of a part's view: its name, arguments and options."""
    if len(parts) > _FAN_IN:  # A task of its own sends the arguments once, but delays the rest.
        shared = constant(call)
        return [task(_visit, make, shared, part) for part in parts]
    return [task(functools.partial(_visit, make, call), part) for part in parts]


def _visit(make: Any, call: tuple[str, Any, Any], part: Part) -> Any:
    name, arguments, options = call
    with on_worker(part.backend), np.errstate(over="ignore", invalid="ignore"):
        return getattr(part.view(make), name)(*arguments, **options)


def total_of(tasks: list[Any]) -> Any:
    """Add the tasks' results in a fixed tree, so that no retry changes the rounding."""
    while len(tasks) > _FAN_IN:
        tasks = [
            task(_sum, tasks[first : first + _FAN_IN]) for first in range(0, len(tasks), _FAN_IN)
        ]
    return _sum(dask.compute(*tasks, optimize_graph=False))


def _sum(terms: Any) -> Any:
    return functools.reduce(add, terms[1:], copy.deepcopy(terms[0]))


class Partitions:
    """See `Summable`."""

    def __init__(self, parts: list[Any], pieces: Pieces, classes: Any) -> None:
        self._parts, self._pieces, self.classes = parts, pieces, classes
        self.shape, self.dtype, self.is_sparse = (
            pieces.shape,
            pieces.dtype,
            hasattr(pieces.meta, "nnz"),
        )

    def total(self, function: Callable[..., Any], *arguments: Any, **hints: Any) -> Any:
        """One pass over the partitions."""
        return total_of(visits(self._parts, _as_rows, ("total", (function, *arguments), hints)))

    def resident(self) -> "Partitions":
        """Workers keep the checked partitions."""
        return Partitions(list(dask.persist(*self._parts)), self._pieces, self.classes)

    def reweighted(self, class_weights: np.ndarray) -> "Partitions":
        """With each weight multiplied by its class's."""
        return Partitions(
            [task(_reweighted, part, class_weights) for part in self._parts],
            self._pieces,
            self.classes,
        )


def _as_rows(*arguments: Any) -> Rows:
    return Rows(*arguments).resident()


def _reweighted(part: Part, class_weights: np.ndarray) -> Part:
    rows = Rows(load_backend("numpy"), *part.arrays).reweighted(class_weights)
    return Part(part.backend, rows.X, rows.y, rows.weights)
