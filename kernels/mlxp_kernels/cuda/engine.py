"""The operations of `cpu.engine`, on a device. None waits for it, or allocates twice."""

import contextlib
import math
from typing import Any

import numpy as np

from mlxp_kernels.common.scratch import Scratch
from mlxp_kernels.cuda.convolution import Convolver
from mlxp_kernels.cuda.elementwise import ending_kernel, for_each_kernel, sum_kernel
from mlxp_kernels.cuda.runtime import BLOCK, WARP, Device, blocks_for

_MOST_BLOCKS = 2048  # of a sum: enough to fill the largest card twice
_TERMS_PER_THREAD = 8  # at least


class Engine(Convolver):
    """It serves one thread at a time. Arrays are contiguous, and those of formulas are flat."""

    def __init__(self, device: Device, dtype: Any) -> None:
        self.dtype, self.zeros = np.dtype(dtype), device.xp.zeros
        self._device, self._scratch = device, Scratch(device.xp.zeros)

    def running(self, n_jobs: int | None, n_products: float) -> Any:
        """A device needs no threads."""
        return contextlib.nullcontext()

    def for_each(self, formula: Any, grid: tuple[int, int, int, int], *arguments: Any) -> None:
        """Call `formula(place, *arguments)` at every place of the grid."""
        n_blocks = blocks_for(math.prod(grid))
        self._device.launch(for_each_kernel(formula), n_blocks, BLOCK, grid, arguments)

    def sum_channels(self, n_pixels: int, n_channels: int, terms: Any, ending: Any) -> None:
        """Sum the two values of a formula over the pixels. Both are (function, *arguments)."""
        width = min(n_channels, WARP)
        n_tiles, n_lines = -(-n_channels // width), BLOCK // width
        n_slices = max(1, min(n_pixels // (n_lines * _TERMS_PER_THREAD), _MOST_BLOCKS // n_tiles))
        partial = self._scratch.array("partial", (2, n_channels, n_slices), self.dtype)
        launch = self._device.launch
        launch(sum_kernel(terms[0]), n_tiles * n_slices, BLOCK, n_pixels, width, partial, terms[1:])
        launch(ending_kernel(ending[0]), n_channels, WARP, partial, ending[1:])

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        """out = a @ b, where `a` and `b` may be transposed."""
        self._device.xp.dot(a, b, out=out)
