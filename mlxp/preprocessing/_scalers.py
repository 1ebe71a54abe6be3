"""Scalers: (x - origin) / unit + target, for each column. NaN is passed over and passed on."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin

from mlxp._base import atomic_fit, atomic_partial_fit
from mlxp._sums.estimator import SumsTransformer
from mlxp._sums.moments import Moments, column_moments
from mlxp._sums.rows import Rows
from mlxp._validation import refuse_non_finite

_ROUNDING = 4 * np.finfo(np.float64).eps  # a column that varies less, beside its size, is constant


class _Scaler(OneToOneFeatureMixin, SumsTransformer):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SumsTransformer._parameter_constraints,
        "copy": ["boolean"],
    }
    _moments_: Moments

    def _publish(self, moments: Moments) -> None:
        """Set the public attributes."""
        raise NotImplementedError

    def _line(self) -> tuple[Any, Any, Any]:
        """The origin, unit and target of each column."""
        raise NotImplementedError

    def _limits(self) -> Any:
        return None

    @atomic_partial_fit
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Measure these rows too."""
        self._learn(self._rows(X, reset=not hasattr(self, "_moments_")))
        return self

    def _learn(self, rows: Any) -> None:
        moments = column_moments(rows, allows_nan=True).group(0)
        self._moments_ = moments = (
            self._moments_ + moments if hasattr(self, "_moments_") else moments
        )
        seen = moments.weight > 0
        self._publish(
            Moments(moments.weight, *(np.where(seen, field, np.nan) for field in moments[1:]))
        )

    def transform(self, X: Any) -> Any:
        """A scaled copy of `X`."""
        rows = self._rows(X)
        return _like(X, _rescale(rows, *self._line(), self._limits()))

    def inverse_transform(self, X: Any) -> Any:
        """Undo `transform`."""
        rows, (origin, unit, target) = self._output_rows(X, None), self._line()
        return _like(X, _rescale(rows, target, 1 / unit, origin, None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _like(X: Any, result: Any) -> Any:
    """SciPy's matrices and arrays mean different things by `*`."""
    return sparse.csr_matrix(result) if isinstance(X, sparse.spmatrix) else result


def _rescale(rows: Rows, origin: Any, unit: Any, target: Any, limits: Any) -> Any:
    if rows.is_sparse:
        X = rows.X
        refuse_non_finite(np, X.data[:, None], allows_nan=True)
        values = (X.data / np.broadcast_to(unit, X.shape[1])[X.indices]).astype(
            rows.dtype, copy=False
        )
        return sparse.csr_array((values, X.indices.copy(), X.indptr.copy()), X.shape)
    sizes = np.abs(np.hstack([origin, unit, 1 / unit]))
    dtype: Any = np.dtype(float) if (sizes > 1e30).any() else rows.dtype
    # What float32 cannot hold of the origin is taken away after the division.
    rounded = np.asarray(origin).astype(dtype)
    target = target + (rounded - origin) / unit
    has_target = bool((abs(target) > np.finfo(dtype).eps / 4).any())
    rounded, unit, target = (
        rows.backend.asarray(array, dtype) for array in (rounded, unit, target)
    )

    def scale(block: Any) -> Any:
        scaled = block.X - rounded
        scaled /= unit
        if has_target:
            scaled += target
        return scaled if limits is None else block.xp.clip(scaled, *limits, out=scaled)

    order = "F" if rows.X.flags.f_contiguous else "C"
    return rows.map(scale, rows.shape[1:], rows.dtype, allows_nan=True, cost=1.0, order=order)


def _unit(spread: np.ndarray, moments: Moments) -> np.ndarray:
    """`spread`, or 1 for a constant column."""
    return np.where(spread > _ROUNDING * abs(moments.mean), spread, 1)


def _range(moments: Moments) -> np.ndarray:
    with np.errstate(over="ignore"):
        spread = moments.high - moments.low
    if np.isinf(spread).any() or np.isinf(moments.mean).any():
        raise ValueError("The range of the values in X overflows float64. Scale it down.")
    return spread


def _counts(weights: np.ndarray) -> Any:
    """One number if all columns agree, and whole numbers as integers."""
    counts = (
        weights.astype(np.int64) if (weights % 1 == 0).all() and weights.max() < 2**62 else weights
    )
    return counts[0] if (counts == counts[0]).all() else counts


class StandardScaler(_Scaler):
    """Give each column a mean of 0 and a variance of 1. A constant column is only centred.

    Parameters
    ----------
    copy : bool, default=True
        Accepted and unused. `X` is never changed.
    with_mean : bool, default=True
        Sparse input needs False, and stays sparse.
    with_std : bool, default=True
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    mean_, var_, scale_, n_samples_seen_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Scaler._parameter_constraints,
        "with_mean": ["boolean"],
        "with_std": ["boolean"],
    }

    def __init__(
        self,
        *,
        copy: bool = True,
        with_mean: bool = True,
        with_std: bool = True,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def _takes_sparse(self) -> bool:  # type: ignore[override]
        return not self.with_mean

    def _refuse_sparse(self, X: Any) -> None:
        if self.with_mean and sparse.issparse(X):
            raise ValueError(
                "Cannot center sparse matrices: pass with_mean=False, or make X dense."
            )

    @atomic_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the columns of `X`, whose rows may be weighted."""
        self._learn(self._training_rows(X, y, sample_weight))
        return self

    @atomic_partial_fit
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure these rows too."""
        self._learn(self._training_rows(X, y, sample_weight, not hasattr(self, "_moments_")))
        return self

    def _publish(self, moments: Moments) -> None:
        self._moments_.check_variance()
        self.n_samples_seen_ = _counts(moments.weight)
        self.mean_ = moments.mean if self.with_mean or self.with_std else None
        self.var_ = moments.variance if self.with_std else None
        self.scale_ = _unit(np.sqrt(moments.variance), moments) if self.with_std else None

    def _line(self) -> tuple[Any, Any, Any]:
        return self.mean_ if self.with_mean else 0.0, self.scale_ if self.with_std else 1.0, 0.0


class MinMaxScaler(_Scaler):
    """Map each column's least and greatest values to the ends of `feature_range`.

    Parameters
    ----------
    feature_range : tuple, default=(0, 1)
    copy : bool, default=True
        Accepted and unused. `X` is never changed.
    clip : bool, default=False
        Keep new values inside the range too.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    data_min_, data_max_, data_range_, scale_, min_, n_samples_seen_, n_features_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Scaler._parameter_constraints,
        "feature_range": [tuple, list],
        "clip": ["boolean"],
    }
    _takes_sparse = False

    def __init__(
        self,
        feature_range: Any = (0, 1),
        *,
        copy: bool = True,
        clip: bool = False,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        if (
            len(self.feature_range) != 2
            or not -np.inf < self.feature_range[0] < self.feature_range[1] < np.inf
        ):
            raise ValueError(
                f"Minimum of desired feature range must be smaller than maximum. "
                f"Got {self.feature_range}."
            )
        super()._learn(rows)
        self.n_samples_seen_: int = getattr(self, "n_samples_seen_", 0) + rows.shape[0]

    def _publish(self, moments: Moments) -> None:
        self.data_min_, self.data_max_, self.data_range_ = (
            moments.low,
            moments.high,
            _range(moments),
        )
        self._unit_ = _unit(self.data_range_, moments) / (
            self.feature_range[1] - self.feature_range[0]
        )
        self.scale_ = 1 / self._unit_
        self.min_ = self.feature_range[0] - self.data_min_ * self.scale_

    def _line(self) -> tuple[Any, Any, Any]:
        return self.data_min_, self._unit_, float(self.feature_range[0])

    def _limits(self) -> Any:
        return self.feature_range if self.clip else None


class MeanNormalizer(_Scaler):
    """(x - mean) / (max - min), for each column. A constant column becomes zeros.

    Parameters
    ----------
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    mean_, data_min_, data_max_, scale_, n_samples_seen_, n_features_in_, feature_names_in_
    """

    _takes_sparse = False

    def __init__(self, *, backend: str | None = None) -> None:
        self._keep_parameters(locals())

    def _publish(self, moments: Moments) -> None:
        self.mean_, self.data_min_, self.data_max_ = moments.mean, moments.low, moments.high
        self.scale_, self.n_samples_seen_ = _unit(_range(moments), moments), _counts(moments.weight)

    def _line(self) -> tuple[Any, Any, Any]:
        return self.mean_, self.scale_, 0.0
