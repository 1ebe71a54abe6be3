"""Naive Bayes for counts and for presence."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from mlxp._base import NOT_NEGATIVE
from mlxp._sums.estimator import class_totals
from mlxp.naive_bayes._base import NaiveBayes, check_priors, log

_LEAST_ALPHA = 1e-10
_NEVER = -1e200  # stands for the logarithm of zero, whose product with zero would be NaN


class _DiscreteNB(NaiveBayes):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NaiveBayes._parameter_constraints,
        "alpha": [NOT_NEGATIVE, "array-like"],
        "force_alpha": ["boolean"],
        "fit_prior": ["boolean"],
        "class_prior": ["array-like", None],
    }
    binarize: float | None = None

    def _log_probabilities(self, alpha: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _as_linear(self) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients, (classes, columns), and intercepts."""
        raise NotImplementedError

    def _learn(self, rows: Any) -> None:
        k, alpha = len(rows.classes), np.asarray(self.alpha, float)
        if alpha.shape not in {(), (rows.shape[1],)} or not ((alpha >= 0) & (alpha < np.inf)).all():
            raise ValueError(
                f"alpha must be one number at or above 0, or one for each column, but is {alpha}."
            )
        hints = {"cost": 1 + 0.05 * k, "width": k, "n_sums": k * rows.shape[1]}
        counts = rows.total(_count, k, self._threshold(rows), type(self).__name__, **hints)
        self.classes_ = rows.classes
        self.feature_count_ = getattr(self, "feature_count_", 0) + counts
        self.class_count_ = getattr(self, "class_count_", 0) + class_totals(rows)
        if not np.isfinite(self.feature_count_.sum()):
            raise ValueError("The sums of the values in X overflow. Scale it down.")
        with np.errstate(invalid="ignore"):
            logs = self._log_probabilities(alpha if self.force_alpha else alpha.clip(_LEAST_ALPHA))
        self.feature_log_prob_ = np.where(logs == logs, logs, -np.inf)
        shares = (
            self.class_count_ / self.class_count_.sum() if self.fit_prior else np.full(k, 1 / k)
        )
        given = self.class_prior is not None
        self.class_log_prior_ = log(check_priors(self.class_prior, k) if given else shares)

    def _threshold(self, rows: Any) -> float | None:
        """Rounded as the values were, so that one equal to `binarize` is not above it."""
        return None if self.binarize is None else float(rows.dtype.type(self.binarize))

    def _scorer(self, rows: Any) -> Callable[[Any], Any]:
        backend, threshold = rows.backend, self._threshold(rows)
        coef, intercepts, has_zeros = self._cache.get(
            backend, _Same(self.feature_log_prob_, self.class_log_prior_), self._ready_linear
        )

        def score(block: Any) -> Any:
            scores = _binarized(block, threshold).less(None, np.float64).times(coef)
            scores += backend.asarray(intercepts)[:, None]
            return block.xp.where(scores > _NEVER / 1e100, scores, -np.inf) if has_zeros else scores

        return score

    def _ready_linear(self) -> tuple[np.ndarray, np.ndarray, bool]:
        coef, intercepts = self._as_linear()
        if coef.shape != (len(self.classes_), self.n_features_in_):
            raise ValueError(f"feature_log_prob_ was changed to shape {coef.shape}.")
        return np.ascontiguousarray(coef.T), intercepts, bool((coef == _NEVER).any())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class _Same:
    """Equal to another that holds the very same arrays."""

    def __init__(self, *arrays: np.ndarray) -> None:
        self._arrays = arrays

    def __ne__(self, other: Any) -> bool:
        return any(a is not b for a, b in zip(self._arrays, other._arrays, strict=True))


def _binarized(block: Any, threshold: float | None) -> Any:
    return block if threshold is None else block.above(threshold)


def _count(block: Any, n_classes: int, threshold: float | None, name: str) -> np.ndarray:
    block.check(allows_nan=False)
    block = _binarized(block, threshold)
    if threshold is None and (block.values < 0).any():
        raise ValueError(f"Negative values in data passed to {name} (input X).")
    return block.class_sums(n_classes)


class MultinomialNB(_DiscreteNB):
    """Each row is a bag of counts, drawn from its class's distribution over the columns.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If false, `alpha` is at least 1e-10.
    fit_prior : bool, default=True
        If false, the classes are equally likely.
    class_prior : array-like of shape (n_classes,), optional
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_, feature_count_, feature_log_prob_
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _log_probabilities(self, alpha: np.ndarray) -> np.ndarray:
        counts = self.feature_count_ + alpha
        return log(counts / counts.sum(axis=1, keepdims=True))

    def _as_linear(self) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(self.feature_log_prob_, _NEVER), self.class_log_prior_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class BernoulliNB(_DiscreteNB):
    """Each column is present or absent, and an absence is evidence too.

    Parameters
    ----------
    binarize : float or None, default=0.0
        Values above it count as present. None means that `X` holds only 0 and 1.
    alpha, force_alpha, fit_prior, class_prior, backend
        As in `MultinomialNB`, which has the same attributes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_DiscreteNB._parameter_constraints,
        "binarize": [Interval(Real, 0, None, closed="left"), None],
    }

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _log_probabilities(self, alpha: np.ndarray) -> np.ndarray:
        if (self.feature_count_ > self.class_count_[:, None] * (1 + 1e-5)).any():
            raise ValueError("With binarize=None, the values in X must lie from 0 to 1.")
        return log(
            np.minimum((self.feature_count_ + alpha) / (self.class_count_[:, None] + 2 * alpha), 1)
        )

    def _as_linear(self) -> tuple[np.ndarray, np.ndarray]:
        # Sums of the huge stand-in for log 0 would swamp the other terms, so certainty is softened.
        present = self.feature_log_prob_.clip(-700, -1e-300)
        absent = np.log(-np.expm1(present))
        return present - absent, self.class_log_prior_ + absent.sum(axis=1)
