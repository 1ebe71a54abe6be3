"""Run the formulas of `common.formulas` across a grid, a thread to an element."""

from functools import cache
from typing import Any

import numpy as np

from mlxp_kernels.common.jit import named
from mlxp_kernels.common.lanes import Place
from mlxp_kernels.cuda.block import block_sum, divided, grid_index
from mlxp_kernels.cuda.runtime import BLOCK, WARP, cuda, steps, uses_float64


@cache
def for_each_kernel(formula: Any) -> Any:
    """Neighbouring threads take neighbouring channels, so their accesses coalesce."""

    def for_each(grid: Any, arguments: Any) -> None:
        at = grid_index()
        n_images, height, width, n_channels = grid
        if at < n_images * height * width * n_channels:
            pixel, c = divided(at, n_channels)
            row, x = divided(pixel, width)
            n, y = divided(row, height)
            formula(Place(n, y, x, c, at, 1), *arguments)

    return named(for_each, formula.__name__)


@cache
def sum_kernel(formula: Any) -> Any:
    """Fill `partial`, (2, channels, slices). A block sums `width` channels over one slice."""

    def sum_terms(n_pixels: int, width: int, partial: Any, arguments: Any) -> None:
        shared = cuda.shared.array((2, BLOCK), partial.dtype)
        thread, (_, n_channels, n_slices) = cuda.threadIdx.x, partial.shape
        own_slice, n_lines, line = cuda.blockIdx.x % n_slices, BLOCK // width, thread // width
        c = cuda.blockIdx.x // n_slices * width + thread % width
        total = other = partial.dtype.type(0)
        if c < n_channels and line < n_lines:
            for pixel in steps(own_slice * n_lines + line, n_pixels, n_slices * n_lines):
                terms = formula(Place(pixel, 0, 0, c, pixel * n_channels + c, 1), *arguments)
                total, other = total + terms[0], other + terms[1]
        shared[0, thread], shared[1, thread] = total, other
        cuda.syncthreads()
        if c < n_channels and line == 0:
            for peer in steps(thread + width, n_lines * width, width):
                total, other = total + shared[0, peer], other + shared[1, peer]
            partial[0, c, own_slice], partial[1, c, own_slice] = total, other

    return named(sum_terms, formula.__name__)


@cache
def ending_kernel(ending: Any) -> Any:
    """A block of one warp adds up a channel's slices, and hands them to `ending`."""

    def end_sums(partial: Any, arguments: Any) -> None:
        c, total, other = cuda.blockIdx.x, np.float64(0), np.float64(0)
        for own_slice in steps(cuda.threadIdx.x, partial.shape[2], WARP):
            total, other = total + partial[0, c, own_slice], other + partial[1, c, own_slice]
        total, other = block_sum(total), block_sum(other)
        if cuda.threadIdx.x == 0:
            ending(c, total, other, *arguments)

    return uses_float64(named(end_sums, ending.__name__))
