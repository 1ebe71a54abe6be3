"""Taking a batch, and the random layers. A draw depends only on the key and the element."""

from typing import Any

from mlxp_kernels.common.arithmetic import ZERO, where
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place, counting_from, read, write
from mlxp_kernels.common.rng import random_bits
from mlxp_kernels.common.windows import Frame

DRAW_RANGE = 2**32
_LOW_BITS = DRAW_RANGE - 1


@helper
def take_rows(place: Place, source: Any, width: int, rows: Any, batch: Any) -> None:
    """batch = source[rows], in the type of `batch`."""
    write(batch, place.at, place.span, read(source, rows[place.n] * width + place.c, place.span))


@helper
def drop_out(place: Place, x: Any, key: int, threshold: int, scale: Any, y: Any) -> None:
    """Zero each element whose draw is below `threshold`. The same key gives the gradient."""
    # A 32-bit mixer, because AVX2 and GPUs have no 64-bit multiplier.
    secret = random_bits(key, 0)
    draw = (counting_from(place.at) + (secret >> 32)) & _LOW_BITS
    draw = ((draw ^ (draw >> 16)) * 0x21F0AAAD ^ secret) & _LOW_BITS
    draw = ((draw ^ (draw >> 15)) * 0x735A2D97) & _LOW_BITS
    kept = (draw ^ (draw >> 15)) >= threshold
    write(y, place.at, place.span, where(kept, read(x, place.at, place.span) * scale, ZERO))


@helper
def _source(position: Any, size: Any, bits: Any, moves: Any, direction: int) -> Any:
    least_shift, n_shifts, may_flip = moves
    position += direction * (least_shift + (((bits >> 1) & 0x3FFFFFFF) * n_shifts >> 30))
    return size - 1 - position if may_flip & bits else position


@helper
def shift_or_flip(
    place: Place, x: Any, frame: Frame, key: int, moves: Any, direction: int, y: Any
) -> None:
    """Move each image by its own draw, and fill with zeros. A direction of -1 moves it back.

    `moves` has (least shift, number of shifts, 1 to flip half of them) for rows and for columns.
    """
    bits = random_bits(key, place.n)
    row = _source(place.y, frame.height, bits, moves[0], direction)
    column = _source(place.x, frame.width, bits >> 31, moves[1], direction)
    inside = 0 <= row < frame.height and 0 <= column < frame.width
    at = place.n * frame.image_stride + row * frame.row_stride + column * frame.pixel_stride
    for c in range(place.span):  # Images have few channels, too few to fill a vector.
        y[place.at + c] = x[at + place.c + c] if inside else ZERO
