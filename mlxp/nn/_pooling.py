"""Pooling layers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlxp.nn._layer import Context, Layer, Shape
from mlxp.nn._shapes import as_image, slide
from mlxp_kernels.common.formulas import pooling
from mlxp_kernels.common.formulas.activations import IDENTITY
from mlxp_kernels.common.windows import Frame, Window, packed_frame


def overlaps(window: Window) -> bool:
    """Whether a pixel can lie in two windows."""
    return window.stride_y < window.height or window.stride_x < window.width


def choices_for(y: Any, window: Window | None, context: Context) -> Any:
    """The buffer for the place of each maximum in its window; empty if no gradient will need it."""
    is_needed = window and (context.learns or context.needs_input_gradient)
    dtype = np.int32 if window and window.height * window.width > 127 else np.int8
    return context.buffer("choices", y.shape if is_needed else (0,), dtype)


@dataclass(eq=False, repr=False)
class _Pooling(Layer):
    pool_size: int | tuple[int, int] = 2
    strides: int | tuple[int, int] | None = None
    padding: str | int | tuple[int, int] = "valid"

    def window(self, shape: Shape) -> Window:
        """How the pool slides over an input of `shape`."""
        strides = self.pool_size if self.strides is None else self.strides
        window = slide(shape, self.pool_size, strides, self.padding)
        if window.top >= window.height or window.left >= window.width:
            raise ValueError(f"its padding must be smaller than its window of {window[:2]}")
        return window

    def output_shape(self, shape: Shape) -> Shape:
        window = self.window(shape)
        return window.out_height, window.out_width, as_image(shape)[2]

    def _geometry(self, x: Any, context: Context) -> tuple[Frame, Window, Shape]:
        """The input's frame, the window, and the grid of the output."""
        if "geometry" not in context.saved:
            shape = context.input_shape
            context.saved["geometry"] = packed_frame(*as_image(shape)), self.window(shape)
        frame, window = context.saved["geometry"]
        return frame, window, (len(x), window.out_height, window.out_width, frame.pixel_stride)

    def _unpool(self, x: Any, dy: Any, choices: Any, context: Context) -> Any:
        (frame, window, grid), dx = self._geometry(x, context), context.buffer("dx", x.shape)
        formula: Any = pooling.unpool_apart
        if overlaps(window) or not choices.size:
            formula, grid = pooling.unpool, (len(x), *as_image(context.input_shape))
        context.engine.for_each(
            formula, grid, dy.ravel(), frame, window, choices.ravel(), dx.ravel()
        )
        return dx


class MaxPool2D(_Pooling):
    """The largest value in each window. Padding is never chosen.

    Parameters
    ----------
    pool_size : int or (int, int), default=2
    strides : int or (int, int), optional
        By default, the size.
    padding : "valid", "same", int or (int, int), default="valid"
    """

    def forward(self, x: Any, context: Context) -> Any:
        (frame, window, grid), y = self._geometry(x, context), context.output(x)
        outputs = y.ravel(), choices_for(y, window, context).ravel()
        context.engine.for_each(
            pooling.pool_max, grid, x.ravel(), frame, window, context.nothing, IDENTITY, *outputs
        )
        return y

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return self._unpool(x, dy, choices_for(y, self._geometry(x, context)[1], context), context)


class AvgPool2D(_Pooling):
    """The mean of each window, not counting padding. The parameters are those of `MaxPool2D`."""

    def forward(self, x: Any, context: Context) -> Any:
        (frame, window, grid), y = self._geometry(x, context), context.output(x)
        context.engine.for_each(pooling.pool_mean, grid, x.ravel(), frame, window, y.ravel())
        return y

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return self._unpool(x, dy, choices_for(y, None, context), context)


class GlobalAvgPool2D(AvgPool2D):
    """The mean of each channel over the whole image, as a flat row."""

    def __init__(self) -> None:
        pass

    def window(self, shape: Shape) -> Window:
        return slide(shape, shape[:2], shape[:2], "valid")

    def output_shape(self, shape: Shape) -> Shape:
        return as_image(shape)[2:]
