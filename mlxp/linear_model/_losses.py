"""Losses: from `scores`, (outputs, rows), and `y` to each row's loss and its slopes.

They may overwrite `scores`. `curvature` is the most that a second derivative can be.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class SquaredError:
    """(score - (y - centre))² / 2, for the rows `outputs` of y."""

    centre: np.ndarray
    outputs: slice | None = None
    curvature = 1.0

    def __call__(self, xp: Any, scores: Any, y: Any) -> tuple[Any, Any]:
        own = self.outputs or slice(None)
        errors = scores - (y[own] - xp.asarray(self.centre[own, None]))
        return errors * errors / 2, errors


class LogLoss:
    """The cross-entropy of a softmax, or of a sigmoid if there is one score."""

    curvature = 0.5

    def __call__(self, xp: Any, scores: Any, y: Any) -> tuple[Any, Any]:
        if len(scores) == 1:
            # log(1 + exp(z)) = max(z, 0) + log(1 + exp(-|z|)), where z is the wrong class's score.
            signs = (1 - 2 * y).astype(scores.dtype)
            scores *= signs
            gains = xp.maximum(scores, 0)
            odds = xp.exp(scores - gains)
            total = odds + xp.exp(-gains)
            return gains + xp.log(total), odds / total * signs
        scores -= scores.max(axis=0)
        cells, flat = y.astype(np.int64) * len(y) + xp.arange(len(y)), scores.ravel()
        own = flat[cells]
        shares = xp.exp(flat, out=flat).reshape(scores.shape)
        total = shares.sum(axis=0)
        shares /= total
        flat[cells] -= 1
        return xp.log(total) - own, shares


@dataclass
class SquaredHinge:
    """max(0, 1 - ±score)², with a score for each of `classes` against the rest."""

    classes: np.ndarray
    own_weights: np.ndarray  # of a class's rows in its own problem
    curvature = 2.0

    def __call__(self, xp: Any, scores: Any, y: Any) -> tuple[Any, Any]:
        is_own, one = y == xp.asarray(self.classes[:, None]), scores.dtype.type(1)
        gaps = xp.where(is_own, xp.minimum(scores - one, 0), xp.maximum(scores + one, 0))
        weighted = gaps
        if (self.own_weights != 1).any():
            weights = xp.asarray(self.own_weights[:, None], scores.dtype)
            weighted = xp.where(is_own, gaps * weights, gaps)
        return weighted * gaps, weighted + weighted
