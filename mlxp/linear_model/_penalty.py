"""The elastic-net penalty, and how a smooth method gets round the corners of its L1 part."""

from typing import Any, NamedTuple

import numpy as np


class Penalty(NamedTuple):
    """l1 |w| + l2 w² / 2, summed. `l1` and `l2` are numbers, or columns as long as w."""

    l1: Any
    l2: Any
    positive: bool = False  # w may not be negative

    @classmethod
    def mixed(cls, strength: float, l1_ratio: float, positive: bool = False) -> "Penalty":
        """`strength` shared out between the two parts."""
        return cls(float(strength * l1_ratio), float(strength * (1 - l1_ratio)), bool(positive))

    def sparing_intercept(self, n_features: int) -> "Penalty":
        """The same, for weights whose last row is an intercept."""
        applies = np.append(np.ones(n_features), 0)[:, None]
        return self._replace(l1=self.l1 * applies, l2=self.l2 * applies)

    @property
    def is_smooth(self) -> bool:
        """Whether it has no corners."""
        return not (self.positive or np.count_nonzero(self.l1))

    def add_to(self, w: np.ndarray, loss: float, gradient: np.ndarray) -> tuple[float, np.ndarray]:
        """A loss with all the penalty, and its gradient with the L2 part."""
        pull = self.l2 * w
        corners = 0.0 if self.is_smooth else float((self.l1 * abs(w)).sum())
        return loss + float(np.vdot(pull, w)) / 2 + corners, gradient + pull

    def steepest(self, w: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The shortest subgradient, given the smooth part's gradient (Andrew and Gao, 2007)."""
        if self.is_smooth:
            return gradient
        at_zero = gradient - gradient.clip(-self.l1, np.inf if self.positive else self.l1)
        return np.where(w == 0, at_zero, gradient + np.copysign(self.l1, w))

    def confine(self, moved: np.ndarray, w: np.ndarray, steepest: np.ndarray) -> np.ndarray:
        """Stop weights at zero that would cross it, or leave it uphill."""
        if self.is_smooth:
            return moved
        side = np.where(w == 0, -steepest, w)
        return np.where((moved * side > 0) | (self.l1 == 0), moved, 0)
