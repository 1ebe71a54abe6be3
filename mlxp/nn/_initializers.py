"""The first values of weights."""

import math
from typing import Any

import numpy as np

from mlxp.nn._layer import Shape


class Uniform:
    """An initialiser that can be saved."""

    def __init__(self, bound: float) -> None:
        self.bound = bound

    def __call__(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-self.bound, self.bound, shape)

    def __repr__(self) -> str:
        return f"uniform(±{self.bound:.3g})"


def initialize(initializer: Any, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """`initializer` is "xavier", "he", "zeros", a constant, or a function of (shape, rng)."""
    if isinstance(initializer, str):
        fan_in = math.prod(shape[:-1])
        fan_out = math.prod(shape[:-2]) * math.prod(shape[-1:])
        if initializer == "xavier":  # Glorot and Bengio, 2010
            return rng.uniform(-1, 1, shape) * math.sqrt(6 / (fan_in + fan_out))
        if initializer == "he":  # He et al., 2015
            return rng.normal(0, math.sqrt(2 / fan_in), shape)
        if initializer != "zeros":
            raise ValueError(f'an initialiser is "xavier", "he" or "zeros", not {initializer!r}')
        initializer = 0
    values = np.asarray(initializer(shape, rng) if callable(initializer) else initializer, float)
    if values.shape not in {(), shape}:
        raise ValueError(f"an initialiser gave shape {values.shape} for a weight of shape {shape}")
    if not np.isfinite(values).all():
        raise ValueError("an initialiser gave NaN or infinity")
    return np.broadcast_to(values, shape)
