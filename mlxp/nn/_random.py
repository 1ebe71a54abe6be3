"""Layers that are random in training. Their draws follow from the seed and the step alone."""

from dataclasses import dataclass
from typing import Any

from mlxp.nn._layer import Context, Layer, Shape
from mlxp.nn._shapes import as_image, pair, whole
from mlxp_kernels.common.formulas.sampling import DRAW_RANGE, drop_out, shift_or_flip
from mlxp_kernels.common.windows import packed_frame

_FLIPS = {"horizontal": (0, 1), "vertical": (1, 0), "horizontal_and_vertical": (1, 1)}


@dataclass(eq=False, repr=False)
class Dropout(Layer):
    """In training, zero each value with probability `rate`, and divide the rest by 1 - rate."""

    rate: float

    def output_shape(self, shape: Shape) -> Shape:
        if not 0 <= self.rate < 1:
            raise ValueError("rate must be at least 0 and below 1")
        return shape

    def _drop(self, x: Any, name: str, context: Context) -> Any:
        if not (context.training and self.rate):
            return x
        y, scale = context.buffer(name, x.shape), x.dtype.type(1 / (1 - self.rate))
        draws = context.key, int(self.rate * DRAW_RANGE)
        context.engine.for_each(drop_out, (1, 1, 1, x.size), x.ravel(), *draws, scale, y.ravel())
        return y

    def forward(self, x: Any, context: Context) -> Any:
        return self._drop(x, "y", context)

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return self._drop(dy, "dx", context)


class _Move(Layer):
    def _moves(self, context: Context) -> Any:
        """What `shift_or_flip` takes."""
        raise NotImplementedError

    def _move(self, x: Any, name: str, shape: Shape, direction: int, context: Context) -> Any:
        moves = self._moves(context)
        if moves == ((0, 1, 0), (0, 1, 0)) and x.shape[1:] == shape:
            return x
        y, frame = context.buffer(name, (len(x), *shape)), packed_frame(*as_image(x.shape[1:]))
        arguments = x.ravel(), frame, context.key, moves, direction, y.ravel()
        context.engine.for_each(shift_or_flip, (len(x), *as_image(shape)), *arguments)
        return y

    def forward(self, x: Any, context: Context) -> Any:
        return self._move(x, "y", context.output_shape, 1, context)

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        return self._move(dy, "dx", context.input_shape, -1, context)


@dataclass(eq=False, repr=False)
class RandomFlip(_Move):
    """In training, mirror half of the images.

    `mode` is "horizontal", "vertical" or "horizontal_and_vertical".
    """

    mode: str = "horizontal"

    def output_shape(self, shape: Shape) -> Shape:
        as_image(shape)
        if self.mode not in _FLIPS:
            raise ValueError(f"mode must be one of {list(_FLIPS)}")
        return shape

    def _moves(self, context: Context) -> Any:
        return tuple((0, 1, flips * context.training) for flips in _FLIPS[self.mode])


@dataclass(eq=False, repr=False)
class RandomCrop(_Move):
    """Pad each image with zeros, and cut a window from it: at random in training, else its centre.

    Parameters
    ----------
    height, width : int, optional
        The window. By default it is the image's size, so `RandomCrop(padding=4)` shifts images.
    padding : int or (int, int), default=0
    """

    height: int | None = None
    width: int | None = None
    padding: int | tuple[int, int] = 0

    def output_shape(self, shape: Shape) -> Shape:
        sides, padding = as_image(shape), pair(self.padding, "padding", least=0)
        size = [
            side if wanted is None else whole(wanted, "the size")
            for side, wanted in zip(sides[:2], (self.height, self.width), strict=True)
        ]
        if any(size[i] > sides[i] + 2 * padding[i] for i in (0, 1)):
            raise ValueError(f"its window of {tuple(size)} is larger than the padded image")
        return *size, *shape[2:]

    def _moves(self, context: Context) -> Any:
        spare = [context.input_shape[i] - context.output_shape[i] for i in (0, 1)]
        return tuple(
            (-pad, room + 2 * pad + 1, 0) if context.training else (room // 2, 1, 0)
            for room, pad in zip(spare, pair(self.padding, "padding", least=0), strict=True)
        )
