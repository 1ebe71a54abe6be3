"""The samples that a network reads, batch by batch, from memory, a file or a dataset."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from mlxp._backend import Backend, owner_of, to_numpy
from mlxp._validation import NAN_REFUSAL, check_array_of_samples
from mlxp.nn._runner import Runner
from mlxp_kernels.common.formulas.sampling import take_rows

_RESIDENT_BYTES = 2**29  # an array up to this size moves to the backend whole
_CHUNK_VALUES = 2**22  # of anything else are read at a time, in whole batches


def is_dataset(X: Any) -> bool:
    """Whether `X` is read one sample at a time."""
    whole = (
        isinstance(X, np.ndarray | list | tuple | str | Mapping)
        or sparse.issparse(X)
        or owner_of(X)
    )
    is_table = hasattr(X, "columns") or hasattr(X, "iloc") or hasattr(X, "__dlpack__")
    return not (whole or is_table) and hasattr(X, "__len__") and hasattr(X, "__getitem__")


def labels_in(X: Any) -> Any:
    """The second items of a dataset of (sample, target) pairs, or else None."""
    if is_dataset(X) and len(X) and _is_pair(X[0]):
        return [to_numpy(X[i][1]).tolist() for i in range(len(X))]
    return None


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and np.ndim(item[0]) > 0


def _sample(item: Any) -> np.ndarray:
    return to_numpy(item[0] if _is_pair(item) else item)


class Samples:
    """Checked input. With `reset` the estimator learns its columns; without, they must match."""

    def __init__(self, estimator: Any, X: Any, *, reset: bool = False) -> None:
        self._is_dataset = is_dataset(X)
        if self._is_dataset and not len(X):
            raise ValueError("Found a dataset with 0 samples, while at least 1 is required.")
        array = check_array_of_samples(
            estimator, _sample(X[0])[None] if self._is_dataset else X, reset=reset
        )
        self._source, self.dtype = X if self._is_dataset else array, array.dtype
        self.n_rows, self.shape = len(X) if self._is_dataset else array.shape[0], array.shape[1:]
        is_small = (
            type(X) is not np.memmap
            and self.dtype.itemsize * math.prod(array.shape) <= _RESIDENT_BYTES
        )
        self._moves_whole = bool(owner_of(X)) or (
            is_small and not (self._is_dataset or sparse.issparse(array))
        )
        self._resident: Any = None

    def batches(self, runner: Runner, rows: np.ndarray, size: int) -> Iterator[tuple[Any, Any]]:
        """Yield each batch of `rows` and those rows, on the backend. It lasts till the next."""
        backend, engine, width = runner.backend, runner.engine, math.prod(self.shape)
        chunk_size = (
            len(rows) if self._moves_whole else size * max(1, _CHUNK_VALUES // (size * width))
        )
        for first in range(0, len(rows), chunk_size):
            chunk_rows = backend.asarray(rows[first : first + chunk_size])
            if not self._moves_whole:
                source = _flat(backend, self._read(rows[first : first + chunk_size]), engine.dtype)
                places = backend.xp.arange(len(chunk_rows))
            else:
                if self._resident is None:
                    self._resident = _flat(backend, self._source, engine.dtype)
                source, places = self._resident, chunk_rows
            for start in range(0, len(chunk_rows), size):
                own = places[start : start + size]
                batch = runner.scratch.array("batch", (len(own), *self.shape), engine.dtype)
                engine.for_each(
                    take_rows, (len(own), 1, 1, width), source, width, own, batch.ravel()
                )
                yield batch, chunk_rows[start : start + size]

    def whole_batch(self, runner: Runner) -> Any:
        """All samples as one batch."""
        return next(self.batches(runner, np.arange(self.n_rows), self.n_rows))[0]

    def only_sample(self, runner: Runner) -> Any:
        """`whole_batch` of one sample."""
        dtype, source = runner.engine.dtype, self._source
        flat = _flat(
            runner.backend, source if self._moves_whole else self._read(np.arange(1)), dtype
        )
        return flat.astype(dtype).reshape(1, *self.shape)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        if not self._is_dataset:
            chunk = self._source[rows]
            return chunk.toarray() if sparse.issparse(chunk) else np.asarray(chunk)
        samples = [_sample(self._source[row]) for row in rows.tolist()]
        for row, sample in zip(rows, samples, strict=True):
            if sample.shape != self.shape or sample.dtype.kind not in "biuf":
                raise ValueError(
                    f"Sample {row} is {sample.dtype} of shape {sample.shape}, but all must be "
                    f"numbers of the first one's shape, {self.shape}."
                )
        return np.stack(samples)


def _flat(backend: Backend, array: Any, dtype: np.dtype) -> Any:
    """`array` as `take_rows` wants it, once it is known to be finite in `dtype`."""
    if array.dtype not in (np.uint8, np.float32, np.float64):
        array = array.astype(
            np.float64 if array.dtype.kind == "f" and array.itemsize > 4 else dtype
        )
    flat = backend.xp.ascontiguousarray(backend.asarray(array)).ravel()
    if flat.dtype.kind == "f":
        low, high, most = float(flat.min()), float(flat.max()), float(np.finfo(dtype).max)
        if math.isnan(low):
            raise ValueError(NAN_REFUSAL)
        if low < -most or high > most:
            raise ValueError(f"Input X contains infinity or a value too large for {dtype}.")
    return flat
