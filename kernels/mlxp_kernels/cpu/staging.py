"""The padded copies of a few images that a thread convolves while they are in its cache."""

from typing import Any, NamedTuple

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import read, write
from mlxp_kernels.common.windows import Convolution, Frame
from mlxp_kernels.cpu.jit import routine
from mlxp_kernels.cpu.simd import LANES, store


class Stage(NamedTuple):
    """How the copies are laid out."""

    shape: Convolution
    n_images: int  # at a time
    inputs: Frame  # with the padding
    outputs: Frame  # whose rows and pixels may have room to spare


@routine
def copy_images(stage: Stage, n_images: int, images: Any, padded: Any, inwards: bool) -> None:
    """Copy from contiguous `images` to inside the padding, or back."""
    shape, frame = stage.shape, stage.inputs
    n_runs, length = shape.width, shape.channels
    if frame.pixel_stride == shape.channels:
        n_runs, length = 1, shape.width * shape.channels
    at, corner = 0, shape.window.top * frame.row_stride + shape.window.left * frame.pixel_stride
    for n in range(n_images):
        for y in range(shape.height):
            for x in range(n_runs):
                to = corner + n * frame.image_stride + y * frame.row_stride + x * frame.pixel_stride
                for c in range(0, length, LANES):
                    if inwards:  # Spare lanes fall on padding, which they leave at zero.
                        store(padded, to + c, read(images, at + c, length - c))
                    else:
                        write(images, at + c, length - c, read(padded, to + c, LANES))
                at += length


@helper
def clear(values: Any) -> None:
    """Fill with zeros."""
    for i in range(len(values)):
        values[i] = 0
