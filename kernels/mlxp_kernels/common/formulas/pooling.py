"""Pooling. Padding takes no part in a maximum or a mean, and the first of equal maxima wins."""

from typing import Any

from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY, ZERO, where
from mlxp_kernels.common.formulas.activations import activate
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place, filled, read, write
from mlxp_kernels.common.windows import Frame, Window


@helper
def _cells(window: Window, frame: Frame, y: Any, x: Any) -> tuple[Any, Any, Any, Any]:
    """The rows and columns of the window at (y, x) that lie on the image, as two ranges."""
    if window.fits:
        return 0, window.height, 0, window.width
    top, left = y * window.stride_y - window.top, x * window.stride_x - window.left
    return (
        max(0, -top),
        min(window.height, frame.height - top),
        max(0, -left),
        min(window.width, frame.width - left),
    )


@helper
def _corner(place: Place, window: Window, frame: Frame) -> Any:
    top, left = place.y * window.stride_y - window.top, place.x * window.stride_x - window.left
    return (
        place.n * frame.image_stride + top * frame.row_stride + left * frame.pixel_stride + place.c
    )


@helper
def pool_max(
    place: Place, z: Any, frame: Frame, window: Window, bias: Any, kind: int, y: Any, choices: Any
) -> None:
    """y = activation(the window's maximum + bias). `bias` and `choices` may be empty.

    Activations never fall, so this equals pooling last, at a fraction of the work.
    """
    corner = _corner(place, window, frame)
    top, bottom, left, right = _cells(window, frame, place.y, place.x)
    best, choice = filled(z, NEGATIVE_INFINITY), filled(z, 0)
    for i in range(top, bottom):
        for j in range(left, right):
            value = read(z, corner + i * frame.row_stride + j * frame.pixel_stride, place.span)
            choice = where(value > best, filled(z, i * window.width + j), choice)
            best = where(value <= best, best, value)
    if len(bias):
        best = best + read(bias, place.c, place.span)
    write(y, place.at, place.span, activate(kind, best))
    if len(choices):
        write(choices, place.at, place.span, choice)


@helper
def unpool_apart(
    place: Place, dy: Any, frame: Frame, window: Window, choices: Any, dz: Any
) -> None:
    """The gradient of `pool_max` with windows that do not overlap. It writes only inside them."""
    corner, gradient = _corner(place, window, frame), read(dy, place.at, place.span)
    if window.height * window.width == 1:
        write(dz, corner, place.span, gradient)
        return
    choice = read(choices, place.at, place.span)
    top, bottom, left, right = _cells(window, frame, place.y, place.x)
    for i in range(top, bottom):
        for j in range(left, right):
            at = corner + i * frame.row_stride + j * frame.pixel_stride
            write(dz, at, place.span, where(choice == i * window.width + j, gradient, ZERO))


@helper
def pool_mean(place: Place, x: Any, frame: Frame, window: Window, y: Any) -> None:
    """y = the window's mean."""
    corner, total = _corner(place, window, frame), filled(x, 0)
    top, bottom, left, right = _cells(window, frame, place.y, place.x)
    for i in range(top, bottom):
        for j in range(left, right):
            total += read(x, corner + i * frame.row_stride + j * frame.pixel_stride, place.span)
    write(y, place.at, place.span, total / filled(x, (bottom - top) * (right - left)))


@helper
def positions_over(pixel: Any, size: Any, stride: Any, count: Any) -> tuple[Any, Any]:
    """Along one axis, the range of a window's positions that cover a pixel of the padded image."""
    first, last = max(0, pixel - size + stride), pixel
    if stride > 1:
        first, last = first // stride, last // stride
    return first, min(count, last + 1)


@helper
def unpool(place: Place, dy: Any, frame: Frame, window: Window, choices: Any, dx: Any) -> None:
    """The gradient of any pooling, gathered for each input. Without `choices` it was a mean."""
    row, column, total = place.y + window.top, place.x + window.left, filled(dy, 0)
    first_y, end_y = positions_over(row, window.height, window.stride_y, window.out_height)
    first_x, end_x = positions_over(column, window.width, window.stride_x, window.out_width)
    for y in range(first_y, end_y):
        for x in range(first_x, end_x):
            pixel = (place.n * window.out_height + y) * window.out_width + x
            at = pixel * frame.pixel_stride + place.c
            if len(choices):
                cell = (row - y * window.stride_y) * window.width + column - x * window.stride_x
                was_chosen = read(choices, at, place.span) == cell
                total += where(was_chosen, read(dy, at, place.span), ZERO)
            else:
                top, bottom, left, right = _cells(window, frame, y, x)
                total += read(dy, at, place.span) / filled(dy, (bottom - top) * (right - left))
    write(dx, place.at, place.span, total)
