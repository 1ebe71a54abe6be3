"""What the naive Bayes classifiers share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mlxp._base import atomic_partial_fit
from mlxp._classification import ProbabilisticClassifier
from mlxp._sums.estimator import SumsPredictor


class NaiveBayes(ProbabilisticClassifier, SumsPredictor):
    """`_learn` adds to what an earlier call has counted."""

    def _scorer(self, rows: Any) -> Callable[[Any], Any]:
        """A function from a block to its joint log-probabilities, (classes, rows)."""
        raise NotImplementedError

    @atomic_partial_fit
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows too. The first call must name all `classes`."""
        self._learn(self._further_rows(X, y, classes, sample_weight))
        return self

    def predict_joint_log_proba(self, X: Any) -> Any:
        """log P(class) + log P(row | class)."""
        return self._from_scores(X, lambda xp, scores: scores.T)

    def _from_scores(self, X: Any, finish: Callable[[Any, Any], Any], dtype: Any = None) -> Any:
        rows, k = self._rows(X), len(self.classes_)
        score = self._scorer(rows)

        def finished(block: Any) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                scores = score(block)
            if not block.xp.isfinite(scores.max(axis=0)).all():
                raise ValueError(
                    "A row of X has probability zero under every class. Its values may be on far "
                    "too large a scale, or the model may need smoothing."
                )
            return finish(block.xp, scores)

        return rows.map(
            finished, () if dtype else (k,), dtype or np.float64, cost=0.5 + 0.2 * k, width=k
        )


def check_priors(priors: Any, n_classes: int) -> np.ndarray:
    """Given probabilities of the classes, as an array."""
    priors = np.asarray(priors, float)
    if priors.shape != (n_classes,):
        raise ValueError(f"Number of priors must match number of classes, which is {n_classes}.")
    if not ((priors >= 0).all() and 0 < priors.sum() < np.inf):
        raise ValueError(f"Priors must be non-negative and finite, but are {priors}.")
    return priors


def log(values: np.ndarray) -> np.ndarray:
    """The logarithm, which is -inf at zero."""
    with np.errstate(divide="ignore"):
        return np.log(values)
