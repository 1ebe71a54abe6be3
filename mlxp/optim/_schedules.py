"""Learning rates that change from step to step."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """A function from the number of steps taken so far to a learning rate."""

    initial: float

    def __call__(self, step: int, n_steps: int | None = None) -> float:
        """`n_steps` is the length of the whole training, where that is known."""
        raise NotImplementedError

    def _require(self, condition: bool, rule: str) -> None:
        if not condition:
            raise ValueError(f"In {self!r}, {rule}.")


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """initial * factor ** (step / steps)."""

    steps: int
    factor: float

    def __post_init__(self) -> None:
        self._require(self.steps > 0 and self.factor > 0, "steps and factor must be above 0")

    def __call__(self, step: int, n_steps: int | None = None) -> float:
        return float(self.initial * self.factor ** (step / self.steps))


class StepDecay(ExponentialDecay):
    """initial * factor ** (step // steps)."""

    def __call__(self, step: int, n_steps: int | None = None) -> float:
        return super().__call__(step - step % self.steps)


@dataclass(frozen=True)
class CosineDecay(Schedule):
    """Rise in a line to `initial`, then fall to `final` along half a cosine.

    Parameters
    ----------
    initial : float
    steps : int, optional
        The length of it all. By default, that of the `fit`.
    warmup : float, default=0.0
        The share of the steps that rise.
    final : float, default=0.0
    """

    steps: int | None = None
    warmup: float = 0.0
    final: float = 0.0

    def __post_init__(self) -> None:
        self._require(self.steps is None or self.steps > 0, "steps must be above 0")
        self._require(0 <= self.warmup < 1, "warmup is a share, at least 0 and below 1")

    def __call__(self, step: int, n_steps: int | None = None) -> float:
        length = self.steps or n_steps or 0
        self._require(
            length > 0, "steps must be given, because only `fit` knows how long it trains"
        )
        rising = self.warmup * length
        if step + 1 < rising:
            return self.initial * (step + 1) / rising
        progress = min(1, max(0, step - rising) / (length - rising))
        return self.final + (self.initial - self.final) * (1 + math.cos(math.pi * progress)) / 2
