"""Naive Bayes for real-valued columns."""

import functools
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mlxp._base import NOT_NEGATIVE
from mlxp._sums.moments import Moments, column_moments
from mlxp.naive_bayes._base import NaiveBayes, check_priors, log


class GaussianNB(NaiveBayes):
    """Each column is normal within each class, and independent of the others.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
        The default is each class's share of the weight.
    var_smoothing : float, default=1e-9
        This share of the largest variance of any column is added to every variance.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    classes_, class_count_, class_prior_, theta_, var_, epsilon_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NaiveBayes._parameter_constraints,
        "priors": ["array-like", None],
        "var_smoothing": [NOT_NEGATIVE],
    }
    _takes_sparse = False
    _moments_: Moments

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, backend: str | None = None
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        k = len(rows.classes)
        moments = column_moments(rows, n_groups=k)
        self._moments_ = moments = (
            self._moments_ + moments if hasattr(self, "_moments_") else moments
        )
        overall = functools.reduce(operator.add, map(moments.group, range(k))).check_variance()
        self.classes_, self.class_count_ = rows.classes, moments.weight[:, 0].copy()
        self.epsilon_ = self.var_smoothing * overall.variance.max()
        self.theta_, self.var_ = moments.mean.copy(), moments.variance + self.epsilon_
        if (
            overall.variance.any()
            and ((self.var_ == 0) & (overall.variance > 0) & (moments.weight > 0)).any()
        ):
            raise ValueError(
                "A column is constant within a class, so var_smoothing must be above 0."
            )
        if self.priors is None:
            self.class_prior_ = self.class_count_ / self.class_count_.sum()
        else:
            self.class_prior_ = check_priors(self.priors, k)
            if not np.isclose(self.class_prior_.sum(), 1):
                raise ValueError(f"The sum of the priors should be 1, but they are {self.priors}.")

    def _scorer(self, rows: Any) -> Callable[[Any], Any]:
        backend = rows.backend
        if not self.theta_.shape == self.var_.shape == (len(self.classes_), self.n_features_in_):
            raise ValueError(
                "theta_ and var_ must have a row for each class and a column for each of X."
            )
        # A column that never varies tells nothing, and a class that was never seen has no density.
        variances = np.where(self.var_ > 0, self.var_, 1)
        constants = (
            log(self.class_prior_ * (self.class_count_ > 0))
            - np.log(2 * np.pi * variances).sum(axis=1) / 2
        )
        arrays = self.theta_, 0.5 * (self.var_ > 0) / variances, constants[:, None]
        centres, precisions, constants = (
            backend.asarray(np.ascontiguousarray(array, float)) for array in arrays
        )
        return lambda block: (
            constants - backend.kernels.scaled_squares(block.for_kernels(), centres, precisions)
        )
