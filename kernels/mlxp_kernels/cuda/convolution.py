"""Convolution as cuBLAS products with the images' patches, gathered a few images at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import ZERO
from mlxp_kernels.common.formulas.activations import IDENTITY, add_and_activate
from mlxp_kernels.common.formulas.pooling import pool_max, positions_over, unpool_apart
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place
from mlxp_kernels.common.scratch import Scratch
from mlxp_kernels.common.windows import Convolution, each_pixel, packed_frame
from mlxp_kernels.cuda.runtime import steps

_MOST_VALUES = 2**26  # of patches at a time: 256 MB of float32, which all layers share


class Convolver:
    """The convolutions of an `Engine`."""

    dtype: Any
    for_each: Callable[..., None]
    matmul: Callable[..., None]
    _scratch: Scratch

    def prepare_filters(self, shape: Convolution, weights: Any, keeper: Any) -> Any:
        """The filters as `convolve` wants them."""
        return weights.reshape(-1, shape.filters)

    def convolve(
        self, shape: Convolution, x: Any, filters: Any, bias: Any, kind: int, y: Any, choices: Any
    ) -> None:
        """y = pool(activation(x * filters + bias)). `bias` and `choices` may be empty."""
        frame = packed_frame(shape.window.out_height, shape.window.out_width, shape.filters)
        for images, patches, z in self._chunks(shape, len(x)):
            self._gather(shape, x[images], patches)
            self.matmul(patches, filters, z)
            outputs = y[images].ravel(), choices[images].ravel()
            self.for_each(
                pool_max, y[images].shape, z.ravel(), frame, shape.pool, bias, kind, *outputs
            )

    def convolve_backward(
        self, shape: Convolution, x: Any, weights: Any, dy: Any, choices: Any, dx: Any, dw: Any
    ) -> None:
        """Fill `dx` and `dw`, unless empty, from the gradient before the activation."""
        filters = weights.reshape(-1, shape.filters)
        size = (shape.window.out_height, shape.window.out_width)
        for images, patches, dz in self._chunks(shape, len(x)):
            n_images = len(x[images])
            if shape.pool == each_pixel(*size):
                dz = dy[images].reshape(dz.shape)
            else:
                self._unpool(shape, dy[images], choices[images], dz)
            if dw.size:
                self._gather(shape, x[images], patches)
                self._add_product(patches.T, dz, dw.reshape(filters.shape), images.start > 0)
            if dx.size:
                self.matmul(dz, filters.T, patches)
                grid = n_images, shape.height, shape.width, shape.channels
                self.for_each(_sum_patches, grid, patches.ravel(), shape, dx[images].ravel())

    def _chunks(self, shape: Convolution, n_images: int) -> Iterator[tuple[slice, Any, Any]]:
        """Ranges of images, each with room for its patches and for its unpooled outputs."""
        window = shape.window
        area = window.out_height * window.out_width
        depth = window.height * window.width * shape.channels
        size = max(1, _MOST_VALUES // (area * max(depth, shape.filters)))
        for start in range(0, n_images, size):
            n_pixels = min(size, n_images - start) * area
            yield (
                slice(start, start + size),
                self._scratch.array("patches", (n_pixels, depth), self.dtype),
                self._scratch.array("z", (n_pixels, shape.filters), self.dtype),
            )

    def _unpool(self, shape: Convolution, dy: Any, choices: Any, dz: Any) -> None:
        pool, size = shape.pool, (shape.window.out_height, shape.window.out_width)
        covered = pool.out_height * pool.height, pool.out_width * pool.width
        if not (pool.fits and covered == size):
            dz.fill(0)
        pooling = packed_frame(*size, shape.filters), pool, choices.ravel()
        self.for_each(unpool_apart, dy.shape, dy.ravel(), *pooling, dz.ravel())

    def _gather(self, shape: Convolution, x: Any, patches: Any) -> None:
        grid = len(x), shape.window.out_height, shape.window.out_width, shape.channels
        self.for_each(_gather_patches, grid, x.ravel(), shape, patches.ravel())

    def _add_product(self, a: Any, b: Any, total: Any, adds: bool) -> None:
        product = self._scratch.array("product", total.shape, self.dtype) if adds else total
        self.matmul(a, b, product)
        if adds:
            terms = total.ravel(), product.ravel()
            self.for_each(
                add_and_activate, (1, 1, 1, total.size), *terms, False, IDENTITY, terms[0]
            )


@helper
def _gather_patches(place: Place, x: Any, shape: Convolution, patches: Any) -> None:
    """A thread copies one channel of a whole patch, so it works out its place only once."""
    window = shape.window
    top, left = place.y * window.stride_y - window.top, place.x * window.stride_x - window.left
    to = (place.at - place.c) * window.height * window.width + place.c
    for i in steps(0, window.height, 1):
        at = ((place.n * shape.height + top + i) * shape.width + left) * shape.channels + place.c
        for j in steps(0, window.width, 1):
            inside = (0 <= top + i < shape.height) & (0 <= left + j < shape.width)
            patches[np.uint64(to)] = x[np.uint64(at)] if inside else ZERO
            to, at = to + shape.channels, at + shape.channels


@helper
def _sum_patches(place: Place, patches: Any, shape: Convolution, dx: Any) -> None:
    """Each input gathers its own gradient, so no addition is atomic or out of order."""
    window, total = shape.window, dx.dtype.type(0)
    row, column = place.y + window.top, place.x + window.left
    first_y, end_y = positions_over(row, window.height, window.stride_y, window.out_height)
    first_x, end_x = positions_over(column, window.width, window.stride_x, window.out_width)
    depth = window.height * window.width * shape.channels
    for y in steps(first_y, end_y, 1):
        patch = (place.n * window.out_height + y) * window.out_width + first_x
        cell = (row - y * window.stride_y) * window.width + column - first_x * window.stride_x
        at = patch * depth + cell * shape.channels + place.c
        for _ in steps(first_x, end_x, 1):
            total += patches[np.uint64(at)]
            at += depth - window.stride_x * shape.channels
    dx[place.at] = total
