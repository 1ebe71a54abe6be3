"""The geometry of convolution and pooling, on channels-last images."""

from typing import NamedTuple


class Window(NamedTuple):
    """A rectangle that slides over an image."""

    height: int
    width: int
    stride_y: int
    stride_x: int
    top: int  # the padding above the image
    left: int
    out_height: int  # how many positions it takes
    out_width: int
    fits: bool  # whether it always lies wholly on the image


class Frame(NamedTuple):
    """The size of the images in a flat array, and how far apart their parts lie."""

    height: int
    width: int
    image_stride: int
    row_stride: int
    pixel_stride: int


class Convolution(NamedTuple):
    """A convolution, and the max-pooling that follows it. Its windows must not overlap."""

    height: int
    width: int
    channels: int
    filters: int
    window: Window
    pool: Window


def packed_frame(height: int, width: int, channels: int) -> Frame:
    """The frame of a contiguous array."""
    return Frame(height, width, height * width * channels, width * channels, channels)


def each_pixel(height: int, width: int) -> Window:
    """The pooling that changes nothing."""
    return Window(1, 1, 1, 1, 0, 0, height, width, True)
