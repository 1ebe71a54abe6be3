"""Apply a fitted model to each partition, lazily."""

import copy
import warnings
from typing import Any

import dask.array
import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from mlxp._backend import to_numpy
from mlxp.dask._pieces import (
    backend_name,
    constant,
    on_worker,
    partitions_of,
    require_collection,
    task,
)


def predict(model: Any, X: Any) -> dask.array.Array:
    """`model.predict` for a Dask array or dataframe, as a lazy array with the same partitions."""
    return _apply(model, "predict", X)


def predict_proba(model: Any, X: Any) -> dask.array.Array:
    """As `predict`, for `model.predict_proba`."""
    return _apply(model, "predict_proba", X)


def transform(model: Any, X: Any) -> dask.array.Array:
    """As `predict`, for `model.transform`."""
    return _apply(model, "transform", X)


def _apply(model: Any, method: str, X: Any) -> dask.array.Array:
    require_collection(X)
    check_is_fitted(model)
    backend, model = (
        backend_name(_last_step(model)),
        copy.deepcopy(model),
    )  # A refit must not reach it.
    empty, shared = _result_without_rows(model, method), constant(model)
    parts, lengths = partitions_of(X)
    pieces = [
        dask.array.from_delayed(
            task(_apply_to_part, shared, method, backend, empty, part),
            (length if np.isnan(length) else int(length), *empty.shape[1:]),
            meta=empty,
        )
        for part, length in zip(parts, lengths, strict=True)
    ]
    return dask.array.concatenate(pieces)


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _result_without_rows(model: Any, method: str) -> Any:
    """Dask needs the type and width now, so the last step is shown a row of ones."""
    last = _last_step(model)
    row = np.ones((1, *getattr(last, "input_shape_", [last.n_features_in_])))
    with on_worker("numpy"), warnings.catch_warnings(action="ignore"):
        result = getattr(last, method)(row)
    if isinstance(result, list):
        raise ValueError(f"{method} gives an array for each output, and Dask can hold only one.")
    return np.asarray(result)[:0]


def _apply_to_part(model: Any, method: str, backend: str, empty: np.ndarray, X: Any) -> Any:
    if not X.shape[0]:
        return empty
    with on_worker(backend):
        result = getattr(model, method)(X)
    return result if sparse.issparse(result) else to_numpy(result)
