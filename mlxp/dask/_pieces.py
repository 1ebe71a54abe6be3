"""Cut Dask collections into matching ranges of rows, and run tasks on them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np
from scipy import sparse

from mlxp._backend import get_backend, use_backend
from mlxp._validation import float_type
from mlxp_kernels.cpu.threads import thread_share


class Pieces(NamedTuple):
    """Delayed ranges of rows, none of them empty. `y` and `weights` may hold None."""

    X: list[Any]
    y: list[Any]
    weights: list[Any]
    lengths: np.ndarray
    meta: Any  # X without rows
    dtype: Any
    sources: list[Any]  # Dask drops what was persisted once nothing here refers to it.

    @property
    def shape(self) -> tuple[int, int]:
        """Of all of X."""
        return int(self.lengths.sum()), self.meta.shape[1]


@contextlib.contextmanager
def on_worker(backend: str, n_threads: int = 1) -> Iterator[None]:
    """A task gets one of its worker's threads, unless it is the only one."""
    with use_backend(backend), thread_share(n_threads):
        yield


def backend_name(model: Any) -> str:
    """A `backend` parameter is not loaded here, so a client needs no GPU to use its workers'."""
    is_restored = getattr(getattr(model, "_cache", None), "restored", False)
    return (None if is_restored else getattr(model, "backend", None)) or get_backend()


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """A delayed call."""
    return dask.delayed(function, pure=False)(*arguments)


def constant(value: Any) -> Any:
    """A value that many tasks take. It travels once to each worker."""
    return dask.delayed(value, pure=False, traverse=False)


def partitions_of(collection: Any) -> tuple[list[Any], Any]:
    """Whole rows, and their counts, which are NaN where they are not known."""
    if not isinstance(collection, dask.array.Array):
        return list(collection.to_delayed()), np.full(collection.npartitions, np.nan)
    if any(count > 1 for count in collection.numblocks[1:]):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(collection.to_delayed().ravel()), np.array(collection.chunks[0], float)


def require_collection(X: Any) -> None:
    """Raise unless `X` is a table of Dask's."""
    if not (dask.is_dask_collection(X) and getattr(X, "ndim", 0) >= 2):
        raise TypeError(
            f"X must be a Dask array or dataframe with rows and columns, not {type(X).__name__}. "
            "For data in memory, call the estimator's own method."
        )


def cut(X: Any, y: Any, weights: Any, persists: bool) -> Pieces:
    """Cut `y` and `weights` where `X` is cut. With `persists`, workers keep X, or spill it."""
    require_collection(X)
    parts, lengths = _counted(X, persists)
    if not lengths.any():
        raise ValueError("X has 0 samples, and at least 1 is needed.")
    named = ("y", y), ("sample_weight", weights)
    others, sources = zip(*(_cut_like(lengths, name, own) for name, own in named), strict=True)
    kept = [[own[i] for i in np.flatnonzero(lengths)] for own in (parts, *others)]
    meta, dtype = layout_of(X)
    return Pieces(kept[0], kept[1], kept[2], lengths[lengths > 0], meta, dtype, list(sources))


def layout_of(X: Any) -> tuple[Any, Any]:
    """X without rows, and the type of float that holds it."""
    if isinstance(X, dask.array.Array):
        make = sparse.csr_array if sparse.issparse(X._meta) else np.empty
        return make((0, *X.shape[1:])), float_type(X.dtype)
    is_plain = all(isinstance(own, np.dtype) and own.kind in "biuf" for own in X.dtypes)
    return X._meta, float_type(np.result_type(bool, *X.dtypes) if is_plain else float)


def _counted(collection: Any, persists: bool) -> tuple[list[Any], np.ndarray]:
    parts, lengths = partitions_of(collection)
    parts = list(dask.persist(*parts)) if persists else parts
    if np.isnan(lengths).any():
        lengths = dask.compute(*(task(_length, part) for part in parts))
    return parts, np.array(lengths, np.int64)


def _length(part: Any) -> int:
    return part.shape[0]


def _cut_like(lengths: np.ndarray, name: str, values: Any) -> tuple[list[Any], Any]:
    if values is None:
        return [None] * len(lengths), None
    if np.isscalar(values):
        return [task(np.full, int(length), values) for length in lengths], None
    if dask.is_dask_collection(values):
        parts, own_lengths = _counted(values, persists=True)
    else:
        parts, own_lengths = [constant(values)], np.array([len(values)])
    if own_lengths.sum() != lengths.sum():
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {lengths.sum()} "
            f"rows and {name} has {own_lengths.sum()}."
        )
    if np.array_equal(own_lengths, lengths):
        return parts, None
    starts, ends, cuts = own_lengths.cumsum() - own_lengths, own_lengths.cumsum(), []
    for end, length in zip(lengths.cumsum(), lengths, strict=True):
        first, last = np.searchsorted(ends, end - length, "right"), np.searchsorted(starts, end)
        skipped = int(end - length - starts[first]) if length else 0
        cuts.append(task(_joined, parts[first:last], skipped, int(length)))
    return cuts, parts


def _joined(parts: list[Any], start: int, length: int) -> np.ndarray:
    first, *others = (np.asarray(part) for part in parts if len(part))
    return np.concatenate([first[start : start + length], *others])[:length]
