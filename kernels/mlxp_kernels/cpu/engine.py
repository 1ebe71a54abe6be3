"""What one network runs on: its threads, its scratch memory, and the operations that use them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlxp_kernels.common.scratch import Scratch
from mlxp_kernels.cpu.convolution import Convolver
from mlxp_kernels.cpu.elementwise import NS_PER_VECTOR, ending_kernel, for_each_kernel, sum_kernel
from mlxp_kernels.cpu.jit import aligned_zeros
from mlxp_kernels.cpu.matmul import matmul
from mlxp_kernels.cpu.products import NS_PER_PRODUCT, whole_panels
from mlxp_kernels.cpu.simd import LANES
from mlxp_kernels.cpu.team import ALONE, assemble, count_parts
from mlxp_kernels.cpu.threads import count_threads


class Engine(Convolver):
    """It serves one thread at a time. Arrays are contiguous, and those of formulas are flat."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.team = np.dtype(dtype), ALONE
        self._scratch, self._like = Scratch(aligned_zeros), np.empty(0, dtype)

    zeros = staticmethod(aligned_zeros)

    @contextlib.contextmanager
    def running(self, n_jobs: int | None, n_products: float) -> Iterator[None]:
        """Keep threads awake for a stretch of work with about this many multiplications."""
        size = count_threads(n_jobs, NS_PER_PRODUCT * n_products)
        with assemble(size) if size > 1 else contextlib.nullcontext(ALONE) as self.team:
            try:
                yield
            finally:
                self.team = ALONE

    def for_each(self, formula: Any, grid: tuple[int, int, int, int], *arguments: Any) -> None:
        """Call `formula(place, *arguments)` at every place of the grid."""
        n_vectors = grid[0] * grid[1] * grid[2] * -(-grid[3] // LANES)
        n_parts = count_parts(self.team, NS_PER_VECTOR * n_vectors, n_vectors)
        for_each_kernel(formula)(self.team, n_parts, (grid, arguments))

    def sum_channels(self, n_pixels: int, n_channels: int, terms: Any, ending: Any) -> None:
        """Sum the two values of a formula over the pixels. Both are (function, *arguments).

        Each channel's sums go to `ending(channel, first, second, *arguments)`, as float64.
        """
        n_panels = whole_panels(n_channels)
        n_parts = count_parts(self.team, NS_PER_VECTOR * n_pixels * n_panels, n_pixels)
        totals = self._scratch.array("totals", (n_parts, 2, n_panels * LANES), np.float64)
        job = n_pixels, n_channels, self._like, totals, terms[1:]
        sum_kernel(terms[0])(self.team, n_parts, job)
        ending_kernel(ending[0])(n_channels, totals, ending[1:])

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        """out = a @ b, where `a` and `b` may be transposed."""
        matmul(self.team, self._scratch, a, b, out)
