"""Choose how an estimator is fitted on partitions."""

from functools import partial
from typing import Any

import numpy as np
from dask.utils import parse_bytes
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter, validate_data

from mlxp import linear_model, naive_bayes, preprocessing
from mlxp._base import atomic_fit
from mlxp._validation import check_features, check_points, check_target
from mlxp.cluster import KMeans
from mlxp.cluster._classes import weight_unit
from mlxp.dask._clusters import PartitionedTable
from mlxp.dask._forests import grow_forest
from mlxp.dask._partitions import Partitions, find_classes, largest_weight, make_parts
from mlxp.dask._pieces import backend_name, cut
from mlxp.decomposition import PCA
from mlxp.ensemble import IsolationForest
from mlxp.ensemble._forest import BaseForest

_IN_ONE_PASS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MeanNormalizer,
    naive_bayes.GaussianNB,
    naive_bayes.MultinomialNB,
    naive_bayes.BernoulliNB,
)
_BY_SUMS = (
    *_IN_ONE_PASS,
    PCA,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.ElasticNet,
    linear_model.LogisticRegression,
)
_FORESTS = BaseForest, IsolationForest


def fit[Model](
    estimator: Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    memory_budget: int | str = "1 GB",
) -> Model:
    """Fit `estimator` on the workers, and return it. If that fails, it keeps its earlier fit.

    Parameters
    ----------
    estimator : a scaler, naive Bayes, `PCA`, `KMeans`, a forest, or one of `LinearRegression`,
        `Ridge`, `Lasso`, `ElasticNet` and `LogisticRegression`
    X : Dask array or dataframe
    y, sample_weight : Dask collections or arrays, optional
        They are matched with the rows of `X` by position, however they are partitioned.
    memory_budget : int or str, default="1 GB"
        For forests, the bytes of `X` that one worker grows trees on. Growing takes about four
        times as much. A larger table is sampled.
    """
    name = type(estimator).__name__
    if not isinstance(estimator, (*_BY_SUMS, *_FORESTS, KMeans)):
        raise TypeError(
            f"mlxp.dask.fit cannot fit {name}. It fits mlxp's scalers, naive Bayes, PCA, KMeans, "
            "forests, LinearRegression, Ridge, Lasso, ElasticNet and LogisticRegression. Fit "
            "others on a sample; mlxp.dask.predict takes any fitted model."
        )
    if sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise TypeError(f"{name} takes no sample_weight.")
    if (budget := parse_bytes(memory_budget)) <= 0:
        raise ValueError(f"memory_budget must be above 0, not {memory_budget!r}.")
    return atomic_fit(_fit_draft)(estimator, X, y, sample_weight, budget)


def _fit_draft(draft: Any, X: Any, y: Any, sample_weight: Any, budget: int) -> Any:
    is_supervised, backend = is_classifier(draft) or is_regressor(draft), backend_name(draft)
    pieces = cut(
        X,
        y if is_supervised else None,
        sample_weight,
        not isinstance(draft, _IN_ONE_PASS + _FORESTS),
    )
    if pieces.meta.ndim != 2 or not pieces.shape[1]:
        raise ValueError(
            f"X must have rows and columns, but its rows have shape {pieces.meta.shape[1:]}."
        )
    classes = find_classes(draft, pieces) if is_classifier(draft) else None
    unit, blank = weight_unit(largest_weight(pieces)), clone(draft).set_params(backend=None)
    if isinstance(draft, _FORESTS):
        parts = make_parts(pieces, backend, partial(_for_trees, blank, classes))
        grow_forest(draft, parts, pieces, classes, backend, budget)
    validate_data(draft, pieces.meta, skip_check_array=True, reset=not hasattr(draft, "coef_"))
    if isinstance(draft, KMeans):
        if callable(draft.init):
            raise ValueError("mlxp.dask.fit cannot call an init, which would need all of X.")
        parts = make_parts(pieces, backend, partial(_for_clusters, blank))
        draft._learn(PartitionedTable(parts, pieces, unit), unit)
    elif isinstance(draft, _BY_SUMS):
        if is_regressor(draft):
            draft._y_is_flat_ = getattr(y, "ndim", None) == 1 or (
                not hasattr(y, "ndim") and np.ndim(y) == 1
            )
        parts = make_parts(pieces, backend, partial(_for_sums, blank, classes))
        draft._learn(Partitions(parts, pieces, classes))


def _for_sums(blank: Any, classes: Any, X: Any, y: Any) -> tuple[Any, Any]:
    rows = blank._draft()._training_rows(X, y, None, classes=classes)
    return rows.X, rows.y


def _for_clusters(blank: Any, X: Any, y: None) -> tuple[Any, None]:
    return check_points(blank._draft(), X), None


def _for_trees(blank: Any, classes: Any, X: Any, y: Any) -> tuple[Any, Any]:
    X = check_features(blank._draft(), X, reset=True)
    if isinstance(blank, IsolationForest):
        return X, None
    y = check_target(blank, y, X.shape[0], np.float64 if classes is None else None)
    return X, y if classes is None else y[:, 0]
