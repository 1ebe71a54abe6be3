"""Checks of layers' arguments and inputs, and the windows that they imply."""

from numbers import Integral
from typing import Any

from mlxp.nn._layer import Shape
from mlxp_kernels.common.windows import Window


def whole(value: Any, name: str, least: int = 1) -> int:
    """`value`, which must be a whole number."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def pair(value: Any, name: str, least: int = 1) -> tuple[int, int]:
    """One number for rows and one for columns, from either one or two."""
    rows, columns = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return whole(rows, name, least), whole(columns, name, least)


def as_image(shape: Shape) -> tuple[int, int, int]:
    """Height, width and channels. A shape without channels has one."""
    if len(shape) not in (2, 3):
        raise ValueError("it takes images of shape (height, width, channels)")
    return shape[0], shape[1], shape[2] if len(shape) == 3 else 1


def count_channels(shape: Shape) -> int:
    """The features of a flat row, or the channels of an image."""
    return 1 if len(shape) == 2 else shape[-1]


def slide(shape: Shape, size: Any, strides: Any, padding: Any) -> Window:
    """The window over an image. "same" puts an odd line of padding last, as Keras does."""
    sides = as_image(shape)[:2]
    sizes = pair(size, "the window's size")
    steps = pair(strides, "strides")
    if padding == "same":
        counts = [-(-side // step) for side, step in zip(sides, steps, strict=True)]
        before = [max(0, (counts[i] - 1) * steps[i] + sizes[i] - sides[i]) // 2 for i in (0, 1)]
    else:
        name = 'padding, unless "valid" or "same",'
        before = list(pair(0 if padding == "valid" else padding, name, least=0))
        counts = [(sides[i] + 2 * before[i] - sizes[i]) // steps[i] + 1 for i in (0, 1)]
    if min(counts) < 1:
        raise ValueError(f"its window of {sizes} is larger than the padded image")
    fits = not any(before[i] or (counts[i] - 1) * steps[i] + sizes[i] > sides[i] for i in (0, 1))
    return Window(*sizes, *steps, before[0], before[1], counts[0], counts[1], fits)
