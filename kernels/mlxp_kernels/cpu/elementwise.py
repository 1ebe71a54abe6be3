"""Run the formulas of `common.formulas` across a grid, sixteen channels at a time."""

from functools import cache
from typing import Any

from mlxp_kernels.common.jit import helper, named
from mlxp_kernels.common.lanes import Place, filled
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.products import whole_panels
from mlxp_kernels.cpu.simd import LANES, load, store, widen
from mlxp_kernels.cpu.team import share, team_kernel

NS_PER_VECTOR = 5.0
_CHUNK = 64  # pixels that are summed before float64 takes over


@cache
def over_pixels(formula: Any) -> Any:
    """A helper that applies `formula` to ranges of pixels and channels; `at` starts at `origin`."""

    def visit(grid: Any, pixels: Any, channels: Any, origin: int, arguments: Any) -> None:
        _, height, width, n_channels = grid
        n, y, x = pixels[0] // (height * width), pixels[0] // width % height, pixels[0] % width
        for pixel in range(*pixels):
            at, c = origin + pixel * n_channels, channels[0]
            while c + LANES <= channels[1]:
                formula(Place(n, y, x, c, at + c, LANES), *arguments)
                c += LANES
            if c < channels[1]:
                formula(Place(n, y, x, c, at + c, channels[1] - c), *arguments)
            x += 1
            if x == width:
                x, y = 0, y + 1
                if y == height:
                    y, n = 0, n + 1

    return helper(named(visit, formula.__name__))


@cache
def for_each_kernel(formula: Any) -> Any:
    """A team kernel of (grid, arguments)."""
    visit = over_pixels(formula)

    def for_each(part: int, n_parts: int, job: Any) -> None:
        grid, arguments = job
        pixels, channels = (0, grid[0] * grid[1] * grid[2]), (0, grid[3])
        if pixels[1] >= n_parts:
            pixels = share(part, n_parts, pixels[1])
        else:
            first, last = share(part, n_parts, whole_panels(grid[3]))
            channels = first * LANES, min(last * LANES, grid[3])
        visit(grid, pixels, channels, 0, arguments)

    return team_kernel(named(for_each, formula.__name__))


@cache
def sum_kernel(formula: Any) -> Any:
    """A team kernel that fills `totals`, (parts, 2, padded channels), with sums of `formula`."""

    def sum_terms(part: int, n_parts: int, job: Any) -> None:
        n_pixels, n_channels, like, totals, arguments = job
        first, last = share(part, n_parts, n_pixels)
        sums, others = totals[part, 0], totals[part, 1]
        for c in range(len(sums)):
            sums[c] = others[c] = 0
        for start in range(first, last, _CHUNK):
            for c in range(0, n_channels, LANES):
                total, other, span = filled(like, 0), filled(like, 0), n_channels - c
                for pixel in range(start, min(start + _CHUNK, last)):
                    terms = formula(Place(pixel, 0, 0, c, pixel * n_channels + c, span), *arguments)
                    total, other = total + terms[0], other + terms[1]
                store(sums, c, load(sums, c) + widen(total))
                store(others, c, load(others, c) + widen(other))

    return team_kernel(named(sum_terms, formula.__name__))


@cache
def ending_kernel(ending: Any) -> Any:
    """The kernel that adds up the parts of a `sum_kernel`, and hands each channel to `ending`."""

    def end_sums(n_channels: int, totals: Any, arguments: Any) -> None:
        for c in range(n_channels):
            total, other = 0.0, 0.0
            for part in range(len(totals)):
                total, other = total + totals[part, 0, c], other + totals[part, 1, c]
            ending(c, total, other, *arguments)

    return kernel(named(end_sums, ending.__name__))
