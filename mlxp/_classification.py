"""From scores for each class, as (classes, rows), to labels and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlxp._base import ClassifierMixin
from mlxp._labels import decode_labels

_FEW_CLASSES, _MANY_ROWS = 16, 2000  # where `argmax` is slow, as it makes a call for each row


class ScoringClassifier(ClassifierMixin):
    """A classifier that picks the class with the highest score."""

    classes_: np.ndarray

    def _from_scores(self, X: Any, finish: Callable[[Any, Any], Any], dtype: Any = None) -> Any:
        """`finish(xp, scores)` for each block: a code for each row, or else a value for a class."""
        raise NotImplementedError

    def predict(self, X: Any) -> Any:
        """The class with the highest score. The first class wins a tie."""
        codes = self._from_scores(X, _best, np.intp)
        return decode_labels(self.classes_, codes)


class ProbabilisticClassifier(ScoringClassifier):
    """The scores are logarithms of probabilities, up to a constant for each row."""

    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`."""
        return self._from_scores(X, _softmax)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, which stays finite where that is 0."""
        return self._from_scores(X, _log_softmax)


def _best(xp: Any, scores: Any) -> Any:
    if len(scores) == 2:
        return scores[1] > scores[0]
    if len(scores) > _FEW_CLASSES or scores.shape[1] < _MANY_ROWS:
        return scores.argmax(axis=0)
    is_behind = scores[:-1] < scores.max(axis=0)  # Count the classes that come before the best.
    for code in range(1, len(is_behind)):
        is_behind[code] &= is_behind[code - 1]
    return is_behind.sum(axis=0, dtype=np.int8)


def _softmax(xp: Any, scores: Any) -> Any:
    scores -= scores.max(axis=0)
    xp.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores.T


def _log_softmax(xp: Any, scores: Any) -> Any:
    scores -= scores.max(axis=0)
    scores -= xp.log(xp.exp(scores).sum(axis=0))
    return scores.T
