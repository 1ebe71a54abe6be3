"""Apply a fitted model to each partition, lazily."""

import copy
import warnings
from typing import Any

import dask.array
import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from mlxp._backend import to_numpy
from mlxp._base import Estimator
from mlxp.dask._pieces import (
    backend_name,
    constant,
    layout_of,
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
    shared, (parts, lengths) = constant(model), partitions_of(X)
    if isinstance(last := _last_step(model), Estimator):
        empty = _imagined_result(last, method, X)
    else:  # Nothing tells what it takes, so it is shown real rows.
        found = (task(_first_result, shared, method, backend, part).compute() for part in parts)
        if (empty := next((own for own in found if own is not None), None)) is None:
            raise ValueError("X has 0 samples, and at least 1 is needed.")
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


def _imagined_result(last: Any, method: str, X: Any) -> Any:
    """Dask needs the type and width now, so the last step is shown a row of ones."""
    meta, dtype = layout_of(X)
    row = np.ones((1, *getattr(last, "input_shape_", [last.n_features_in_])), dtype)
    is_sparse = sparse.issparse(meta) and get_tags(last).input_tags.sparse
    with on_worker("numpy"), warnings.catch_warnings(action="ignore"):
        return _without_rows(getattr(last, method)(sparse.csr_array(row) if is_sparse else row))


def _first_result(model: Any, method: str, backend: str, X: Any) -> Any:
    with on_worker(backend):
        return _without_rows(getattr(model, method)(X[:1])) if X.shape[0] else None


def _without_rows(result: Any) -> Any:
    if isinstance(result, list):
        raise ValueError("The model gives an array for each output, and Dask can hold only one.")
    return result.tocsr()[:0] if sparse.issparse(result) else to_numpy(result)[:0]


def _apply_to_part(model: Any, method: str, backend: str, empty: np.ndarray, X: Any) -> Any:
    if not X.shape[0]:
        return empty
    with on_worker(backend):
        result = getattr(model, method)(X)
    return result if sparse.issparse(result) else to_numpy(result)
