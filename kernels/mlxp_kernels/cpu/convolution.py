"""Convolution with its bias, activation and pooling, a few images at a time on each thread."""

from functools import cache
from typing import Any, NamedTuple

from mlxp_kernels.common.formulas.pooling import pool_max, unpool_apart
from mlxp_kernels.common.jit import helper, named
from mlxp_kernels.common.lanes import Place, read, write
from mlxp_kernels.common.scratch import Scratch
from mlxp_kernels.common.windows import Convolution, Frame, Window, packed_frame
from mlxp_kernels.cpu import direct, winograd
from mlxp_kernels.cpu.elementwise import for_each_kernel, over_pixels
from mlxp_kernels.cpu.jit import routine
from mlxp_kernels.cpu.products import NS_PER_PRODUCT, Strided, pack_panel, whole_panels
from mlxp_kernels.cpu.simd import LANES
from mlxp_kernels.cpu.staging import Stage, clear, copy_images
from mlxp_kernels.cpu.team import count_parts, share, team_kernel
from mlxp_kernels.cpu.winograd import BLOCK_TILES, N_PLANES, SIDE, plane_size

_TRANSFORM_COST = 10  # of one channel of one plane of a tile, in products


class _Plan(NamedTuple):
    stage: Stage
    filter_size: int  # for Winograd's method, or 0 for the direct one
    nanoseconds: float  # for an image


@cache
def _plan(shape: Convolution) -> _Plan:
    """The method does not depend on the batch, so neither does a row's rounding."""
    window, channels = shape.window, shape.channels
    wide_in, wide_out = (LANES * whole_panels(n) for n in (channels, shape.filters))
    n_down, n_across = window.out_height, window.out_width
    cost = n_down * n_across * window.height * window.width * channels * wide_out
    size, n_images, strides, side = 0, 1, (window.stride_y, window.stride_x), window[:2]
    if window[:4] in {(3, 3, 1, 1), (5, 5, 1, 1)}:
        down, across = winograd.count_tiles(window)
        per_tile = N_PLANES * (channels * wide_out + _TRANSFORM_COST * (wide_in + wide_out))
        if down * across * per_tile < cost:
            size, cost, channels = window.height, down * across * per_tile, wide_in
            n_images = max(1, BLOCK_TILES // (down * across))
            n_down, n_across, strides, side = down, across, (SIDE + 1 - size,) * 2, (SIDE, SIDE)
    inputs = packed_frame(
        max((n_down - 1) * strides[0] + side[0], window.top + shape.height),
        max((n_across - 1) * strides[1] + side[1], window.left + shape.width),
        channels,
    )
    step = strides[0] if size else 1
    room = packed_frame(n_down * step, n_across * step, wide_out)
    outputs = Frame(window.out_height, window.out_width, *room[2:])
    return _Plan(Stage(shape, n_images, inputs, outputs), size, NS_PER_PRODUCT * cost)


class Convolver:
    """The convolutions of an `Engine`."""

    team: Any
    dtype: Any
    _scratch: Scratch

    def _rows(self, name: Any, size: int) -> Any:
        """A row of scratch for each member of the team."""
        shape = len(self.team), LANES * (whole_panels(size) + 1) * (size > 0)
        return self._scratch.array(name, shape, self.dtype)

    def _workspace(self, plan: _Plan, outputs_name: Any) -> tuple[Any, Any, Any, Any]:
        stage, n_planes = plan.stage, N_PLANES * (plan.filter_size > 0)
        return (
            self._rows((stage.shape, "x"), stage.n_images * stage.inputs.image_stride),
            self._rows(outputs_name, stage.n_images * stage.outputs.image_stride),
            self._rows("v", n_planes * plane_size(BLOCK_TILES, stage.inputs.pixel_stride)),
            self._rows("m", n_planes * plane_size(BLOCK_TILES, stage.outputs.pixel_stride)),
        )

    def prepare_filters(self, shape: Convolution, weights: Any, keeper: Any) -> Any:
        """The filters as `convolve` wants them. They last until the next call for this `keeper`."""
        n_taps, channels, filters = len(weights) * weights.shape[1], shape.channels, shape.filters
        return self._prepare(
            shape, keeper, n_taps, channels, filters, Strided(weights.ravel(), filters, 1)
        )

    def _prepare(
        self,
        shape: Convolution,
        name: Any,
        n_taps: int,
        depth: int,
        n_columns: int,
        matrix: Strided,
    ) -> Any:
        size, width = _plan(shape).filter_size, LANES * whole_panels(n_columns)
        packed = self._scratch.array(
            "taps" if size else name, (n_taps * depth * width,), self.dtype
        )
        planes = (
            self._scratch.array(name, (N_PLANES * plane_size(depth, width),), self.dtype)
            if size
            else packed
        )
        n_parts = count_parts(self.team, len(planes) / 2, width // LANES)
        _kernels(size).prepare(
            self.team, n_parts, (matrix, n_taps, depth, n_columns, packed, planes)
        )
        return planes

    def convolve(
        self, shape: Convolution, x: Any, filters: Any, bias: Any, kind: int, y: Any, choices: Any
    ) -> None:
        """y = pool(activation(x * filters + bias)). `bias` and `choices` may be empty."""
        plan, ending = _plan(shape), (bias, kind, y.ravel(), choices.ravel())
        job = plan.stage, len(x), x.ravel(), filters, ending, self._workspace(plan, "z")
        n_parts = count_parts(self.team, plan.nanoseconds * len(x), len(x))
        _kernels(plan.filter_size).forward(self.team, n_parts, job)

    def convolve_backward(
        self, shape: Convolution, x: Any, weights: Any, dy: Any, choices: Any, dx: Any, dw: Any
    ) -> None:
        """Fill `dx` and `dw`, unless empty, from the gradient before the activation."""
        plan, (height, width, channels, n_filters) = _plan(shape), weights.shape
        stage, filters, wide = plan.stage, weights.ravel(), plan.stage.outputs.pixel_stride
        if dx.size:  # The direct method takes a whole row of the window at a time.
            n_taps = height * width if plan.filter_size else height
            n_columns = weights.size // (n_taps * n_filters)
            transposed = Strided(filters, 1, n_filters)
            filters = self._prepare(shape, "transposed", n_taps, n_filters, n_columns, transposed)
        parts = sums = self._rows("dw", dw.size // n_filters * wide)
        if plan.filter_size and dw.size:
            sums = self._rows("du", N_PLANES * plane_size(channels, wide))
        padded_dx = self._rows("dx", stage.n_images * stage.inputs.image_stride * (dx.size > 0))
        gradients = dy.ravel(), choices.ravel(), dx.ravel(), padded_dx, sums, parts
        # What no pooling window covers must stay zero, so each shape has its own memory for dz.
        job = stage, len(x), x.ravel(), filters, gradients, self._workspace(plan, (shape, "dz"))
        n_parts = count_parts(self.team, plan.nanoseconds * len(x), len(x))
        _kernels(plan.filter_size).backward(self.team, n_parts, job)
        if dw.size:
            grid = dw.size // n_filters, 1, 1, n_filters
            summing = grid, (parts[:n_parts], wide, dw.ravel())
            for_each_kernel(_add_parts)(
                self.team, count_parts(self.team, dw.size, grid[0]), summing
            )


@helper
def _add_parts(place: Place, parts: Any, width: int, total: Any) -> None:
    value = read(parts[0], place.n * width + place.c, LANES)
    for part in range(1, len(parts)):
        value += read(parts[part], place.n * width + place.c, LANES)
    write(total, place.at, place.span, value)


class _Kernels(NamedTuple):
    prepare: Any
    forward: Any
    backward: Any


@cache
def _kernels(filter_size: int) -> _Kernels:
    method: Any = winograd.method(filter_size) if filter_size else direct
    multiply_forward, multiply_backward = method.forward, method.backward
    transform_filters, finish_gradient = method.transform_filters, method.finish_gradient

    def prepare(part: int, n_parts: int, job: Any) -> None:
        matrix, n_taps, depth, n_columns, packed, planes = job
        n_panels, tap_size = whole_panels(n_columns), depth * LANES
        first, last = share(part, n_parts, n_panels)
        for panel in range(first, last):
            taps = packed[panel * n_taps * tap_size :]
            for tap in range(n_taps):
                corner = matrix.values[
                    tap * depth * n_columns + panel * LANES * matrix.column_step :
                ]
                columns = Strided(corner, matrix.row_step, matrix.column_step)
                pack_panel(columns, depth, n_columns - panel * LANES, taps[tap * tap_size :])
            step = plane_size(depth, n_panels * LANES)
            transform_filters(taps, tap_size, planes[panel * tap_size :], step)

    def forward(part: int, n_parts: int, job: Any) -> None:
        stage, n_images, x, filters, ending, (padded, z, v, m) = job
        first, last = share(part, n_parts, n_images)
        for start in range(first, last, stage.n_images):
            count = min(stage.n_images, last - start)
            copy_images(stage, count, x[start * (len(x) // n_images) :], padded[part], True)
            multiply_forward(stage, count, padded[part], filters, z[part], (v[part], m[part]))
            _finish(stage, start, count, z[part], ending)

    def backward(part: int, n_parts: int, job: Any) -> None:
        stage, n_images, x, filters, (dy, choices, dx, padded_dx, sums, dw), (padded, dz, v, m) = (
            job
        )
        first, last = share(part, n_parts, n_images)
        clear(sums[part])
        for start in range(first, last, stage.n_images):
            count, at = min(stage.n_images, last - start), start * (len(x) // n_images)
            _unfinish(stage, start, count, dy, (choices, dz[part]))
            copy_images(stage, count, x[at:], padded[part], True)
            clear(padded_dx[part])
            work = v[part], m[part]
            multiply_backward(
                stage, count, padded[part], filters, dz[part], padded_dx[part], sums[part], work
            )
            if len(dx):
                copy_images(stage, count, dx[at:], padded_dx[part], False)
        if len(sums[part]):
            finish_gradient(stage, sums[part], dw[part])

    jobs = prepare, forward, backward
    return _Kernels(*(team_kernel(named(job, f"filters_{filter_size}")) for job in jobs))


def _over_outputs(formula: Any) -> Any:
    """Make the routine that applies a pooling formula to some images' outputs.

    The two usual windows are passed as constants, so that their loops are unrolled.
    """
    visit = over_pixels(formula)

    def apply(stage: Stage, start: int, count: int, source: Any, others: Any) -> None:
        pool, filters = stage.shape.pool, stage.shape.filters
        height, width = pool.out_height, pool.out_width
        grid, origin = (count, height, width, filters), start * height * width * filters
        pixels, channels = (0, count * height * width), (0, filters)
        none = Window(1, 1, 1, 1, 0, 0, height, width, True)
        halving = Window(2, 2, 2, 2, 0, 0, height, width, True)
        if pool[:4] == none[:4]:
            visit(grid, pixels, channels, origin, (source, stage.outputs, none, *others))
        elif pool[:4] == halving[:4] and pool.fits:
            visit(grid, pixels, channels, origin, (source, stage.outputs, halving, *others))
        else:
            visit(grid, pixels, channels, origin, (source, stage.outputs, pool, *others))

    return routine(named(apply, formula.__name__))


_finish, _unfinish = _over_outputs(pool_max), _over_outputs(unpool_apart)
