"""Layers that scale and shift each channel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlxp.nn._layer import Context, Layer, Shape
from mlxp.nn._shapes import count_channels
from mlxp_kernels.common.formulas import normalization as formulas
from mlxp_kernels.common.formulas.activations import IDENTITY


def _is_untouched(mean: np.ndarray, variance: np.ndarray) -> bool:
    return not mean.any() and bool((variance == 1).all())


class _FixedScaling(Layer):
    def _coefficients(self) -> tuple[Any, Any, Any]:
        """The centre, scale and shift: numbers, or one for each channel."""
        raise NotImplementedError

    def _apply(self, x: Any, y: Any, context: Context, is_gradient: bool) -> Any:
        shape = context.input_shape
        # A whole row of pixels at a time, since a few channels would not fill a vector.
        width = math.prod(shape[1:]) if len(shape) > 1 else shape[0]
        if "rows" not in context.saved:
            rows = [np.resize(values, width) for values in (*self._coefficients(), 0)]
            context.saved["rows"] = list(context.xp.asarray(np.array(rows, x.dtype)))
        centre, scale, shift, zero = context.saved["rows"]
        rows = [zero, scale, zero] if is_gradient else [centre, scale, shift]
        grid = x.size // width, 1, 1, width
        context.engine.for_each(
            formulas.scale_and_shift, grid, x.ravel(), *rows, IDENTITY, y.ravel()
        )
        return y

    def forward(self, x: Any, context: Context) -> Any:
        return self._apply(x, context.output(x), context, is_gradient=False)

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return self._apply(dy, context.buffer("dx", x.shape), context, is_gradient=True)


@dataclass(eq=False, repr=False)
class Rescaling(_FixedScaling):
    """x * scale + offset. `Rescaling(1 / 255)` takes uint8 pixels to [0, 1].

    Each is a number, or one for each channel.
    """

    scale: Any
    offset: Any = 0.0

    def output_shape(self, shape: Shape) -> Shape:
        for values in self.scale, self.offset:
            _by_channel(values, shape)
        return shape

    def _coefficients(self) -> tuple[Any, Any, Any]:
        return 0, self.scale, self.offset


@dataclass(eq=False, repr=False)
class Normalization(_FixedScaling):
    """(x - mean) / √variance, for each channel or flat feature. A constant one is only centred.

    Give both, as numbers or one for each channel. Or give neither, and `fit` measures them on the
    training data.
    """

    mean: Any = None
    variance: Any = None
    statistics = ("mean", "variance")

    def declare_weights(self, shape: Shape) -> dict[str, tuple[Shape, Any]]:
        if (self.mean is None) != (self.variance is None):
            raise ValueError("it needs both mean and variance, or neither")
        given = (0, 1) if self.mean is None else (self.mean, self.variance)
        mean, variance = (_by_channel(values, shape) for values in given)
        if (variance < 0).any():
            raise ValueError("a variance cannot be negative")
        return {"mean": (mean.shape, mean), "variance": (mean.shape, variance)}

    def awaits_data(self) -> bool:
        """Whether the mean and variance are still to be measured."""
        return self.mean is None and _is_untouched(*self.weights.values())

    def _coefficients(self) -> tuple[Any, Any, Any]:
        mean, variance = self.weights.values()
        return mean, 1 / np.sqrt(np.where(variance > 0, variance, 1)), 0


def _by_channel(values: Any, shape: Shape) -> np.ndarray:
    values, channels = np.asarray(values, float), (count_channels(shape),)
    if values.shape not in {(), (1,), channels} or not np.isfinite(values).all():
        raise ValueError(f"it needs one finite number or {channels} of them, not {values.tolist()}")
    return np.broadcast_to(values, channels)


@dataclass(eq=False, repr=False)
class BatchNorm(Layer):
    """gamma * (x - mean) / √(variance + epsilon) + beta, for each channel or flat feature.

    Training uses the batch's mean and variance. Prediction, and a frozen layer, use their moving
    averages. Those start as plain averages, so they are right after a few batches.

    Parameters
    ----------
    momentum : float, default=0.9
        The share of a moving average that a step keeps.
    epsilon : float, default=1e-5
    """

    momentum: float = 0.9
    epsilon: float = 1e-5
    statistics = ("moving_mean", "moving_variance")
    _n_batches = math.inf  # in the averages; those that were set from outside count as settled

    def _keep_progress(self, context: Context) -> None:
        self._n_batches = context.saved.get("n_batches", self._n_batches)

    def declare_weights(self, shape: Shape) -> dict[str, tuple[Shape, Any]]:
        if not (0 <= self.momentum <= 1 and self.epsilon > 0):
            raise ValueError("momentum must be from 0 to 1, and epsilon above 0")
        starts = {"gamma": 1, "beta": 0, "moving_mean": 0, "moving_variance": 1}
        return {name: ((count_channels(shape),), start) for name, start in starts.items()}

    def forward(self, x: Any, context: Context) -> Any:
        gamma, beta, mean, variance = context.weights.values()
        engine, flat, y = context.engine, x.ravel(), context.output(x)
        n_pixels, width, scale = x.size // len(beta), len(beta), context.buffer("scale", beta.shape)
        if context.training and context.learns:
            mean, variance = (context.buffer(name, beta.shape) for name in ("mean", "variance"))
            ending = formulas.keep_moments, n_pixels, flat, mean, variance
            engine.sum_channels(n_pixels, width, (formulas.moments, flat, flat), ending)
            self._update_averages(n_pixels, mean, variance, context)
        if context.training or not context.saved:
            epsilon = x.dtype.type(self.epsilon)
            engine.for_each(formulas.find_scale, (1, 1, 1, width), gamma, variance, epsilon, scale)
            context.saved["moments"] = mean, variance
        grid = n_pixels, 1, 1, width
        engine.for_each(
            formulas.scale_and_shift, grid, flat, mean, scale, beta, context.activation, y.ravel()
        )
        return y

    def _update_averages(self, count: int, mean: Any, variance: Any, context: Context) -> None:
        if "n_batches" not in context.saved:
            is_new = _is_untouched(*(self.weights[name] for name in self.statistics))
            context.saved["n_batches"] = 0 if is_new else self._n_batches
        take = 0.0
        if count > 1:  # One value has no variance to learn from.
            context.saved["n_batches"] += 1
            take = max(1 - self.momentum, 1 / context.saved["n_batches"])
        real, unbiased = mean.dtype.type, count / max(1, count - 1)
        for name, new, share in (
            ("moving_mean", mean, take),
            ("moving_variance", variance, take * unbiased),
        ):
            terms = context.weights[name], real(1 - take), new, real(share)
            context.engine.for_each(
                formulas.blend, (1, 1, 1, len(new)), *terms, context.updates[name]
            )

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        mean, variance = context.saved["moments"]
        scale, level, tilt = (
            context.buffer(name, mean.shape) for name in ("scale", "level", "tilt")
        )
        n_pixels, width, dx = x.size // len(mean), len(mean), context.buffer("dx", x.shape)
        terms = context.activation, y.ravel(), dy.ravel(), x.ravel()
        if context.learns:
            outputs = context.gradients["beta"], context.gradients["gamma"], level, tilt
            share = 1 / n_pixels if context.training else 0.0
            ending = formulas.keep_gradients, variance, float(self.epsilon), share, outputs
            context.engine.sum_channels(
                n_pixels, width, (formulas.gradient_moments, *terms, mean), ending
            )
        if context.needs_input_gradient:
            grid, by_channel = (n_pixels, 1, 1, width), (mean, scale, level, tilt)
            context.engine.for_each(
                formulas.undo_normalization, grid, *terms, by_channel, dx.ravel()
            )
        return dx
