"""Convolution by Winograd's minimal filtering (Lavin and Gray, 2016), on tiles of 6 × 6 pixels.

    z = Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A

A tile gives 4 × 4 outputs of a 3 × 3 filter, or 2 × 2 of a 5 × 5 one, for 36 products. Summed
over the channels, these are 36 matrix products, one for each *plane*. The gradients take the same
steps transposed.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from mlxp_kernels.common.jit import helper, named
from mlxp_kernels.cpu.jit import inlined, routine
from mlxp_kernels.cpu.products import Rows, line, multiply
from mlxp_kernels.cpu.simd import LANES, vector_address
from mlxp_kernels.cpu.staging import Stage
from mlxp_kernels.cpu.tile import Panels

SIDE = 6
N_PLANES = SIDE * SIDE
BLOCK_TILES = 48  # in one matrix product: a multiple of the register tile's rows
_POINTS = np.array([0.0, 1, -1, 2, -2])  # and infinity


def _evaluation(n_coefficients: int) -> np.ndarray:
    """The matrix that evaluates a polynomial at the points."""
    return np.vstack(
        [np.vander(_POINTS, n_coefficients, increasing=True), np.eye(n_coefficients)[-1]]
    )


# Interpolation, with its denominators moved to the filters, which are transformed less often.
_DENOMINATORS = np.array([4, -6, -6, 24, 24, 1])[:, None]
_B_T = (np.linalg.inv(_evaluation(SIDE)).T * _DENOMINATORS).round()


def _combine(builder: Any, matrix: np.ndarray, vectors: list[Any]) -> list[Any]:
    """`matrix @ vectors`. The columns of opposite points share their sum and difference."""

    def add(a: Any, b: Any, sign: float = 1) -> Any:
        return (builder.fadd if sign > 0 else builder.fsub)(a, b, flags=["contract"])

    def dot(weights: Any, terms: list[Any]) -> Any:
        pairs = sorted(zip(weights, terms, strict=True), key=lambda pair: pair[0] != 1)
        total = None
        for weight, term in pairs:
            if weight and (abs(weight) != 1 or (total is None and weight < 0)):
                weight, term = (
                    1,
                    builder.fmul(term, term.type([weight] * LANES), flags=["contract"]),
                )
            if weight:
                total = term if total is None else add(total, term, weight)
        return total

    if matrix.shape[1] == SIDE and len(matrix) < SIDE:
        matrix, vectors = matrix.copy(), list(vectors)
        for j in 1, 3:
            a, b = matrix[:, j].copy(), matrix[:, j + 1].copy()
            matrix[:, j], matrix[:, j + 1] = (a + b) / 2, (a - b) / 2
            vectors[j : j + 2] = [add(vectors[j], vectors[j + 1], sign) for sign in (1, -1)]
    return [dot(row, vectors) for row in matrix]


def _transform(matrix: np.ndarray, *, adds: bool = False) -> Any:
    """Make `transform(source, target)`: target = matrix @ source @ matrix.T, lane by lane.

    Both are squares of vectors, given as (array, start, row step, column step).
    """

    @intrinsic
    def transform(typing: Any, source: Any, target: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def address(which: int, i: int, j: int) -> Any:
                array, at, down, across = (builder.extract_value(args[which], k) for k in range(4))
                offset = builder.add(builder.mul(down, at.type(i)), builder.mul(across, at.type(j)))
                array_type, at = signature.args[which][0], builder.add(at, offset)
                return vector_address(context, builder, array_type, array, types.intp, at)

            inputs = range(matrix.shape[1])
            rows = [
                _combine(builder, matrix, [builder.load(address(0, i, j), align=1) for j in inputs])
                for i in inputs
            ]
            for j, column in enumerate(zip(*rows, strict=True)):
                for i, value in enumerate(_combine(builder, matrix, list(column))):
                    if adds:
                        value = builder.fadd(value, builder.load(address(1, i, j), align=1))
                    builder.store(value, address(1, i, j), align=1)

        return types.none(source, target), emit

    return transform


@helper
def plane_size(n_rows: int, width: int) -> int:
    """The extra vector keeps the planes of a tile from sharing one set of the cache."""
    return n_rows * width + LANES


def _tile_mover(transform: Any, stride: int, to_planes: bool, name: str) -> Any:
    """Make the routine that transforms a block of tiles between images and planes."""

    def move(images: Any, frame: Any, across: Any, tiles: Any, planes: Any) -> None:
        width, (n_down, n_across) = frame.pixel_stride, across
        size = plane_size(BLOCK_TILES, width)
        for tile in range(*tiles):
            n, y, x = tile // (n_down * n_across), tile // n_across % n_down, tile % n_across
            corner = n * frame.image_stride + stride * (y * frame.row_stride + x * width)
            for c in range(0, width, LANES):
                pixels = images, corner + c, frame.row_stride, width
                points = planes, (tile - tiles[0]) * width + c, SIDE * size, size
                if to_planes:
                    transform(pixels, points)
                else:
                    transform(points, pixels)

    return routine(named(move, f"{name}_{stride}"))


@helper
def count_tiles(window: Any) -> tuple[int, int]:
    """Down and across an image."""
    stride = SIDE + 1 - window.height
    return -(-window.out_height // stride), -(-window.out_width // stride)


@cache
def method(size: int) -> Any:
    """The four helpers of `direct`, for square filters of this size."""
    stride = SIDE + 1 - size
    a, g = _evaluation(stride), _evaluation(size) / _DENOMINATORS
    spread_inputs = _tile_mover(_transform(_B_T), stride, True, "spread_inputs")
    gather_outputs = _tile_mover(_transform(a.T), stride, False, "gather_outputs")
    spread_gradients = _tile_mover(_transform(a), stride, True, "spread_gradients")
    gather_gradients = _tile_mover(_transform(_B_T.T, adds=True), stride, False, "gather_gradients")
    spread_filter, gather_filter = _transform(g), _transform(g.T)

    @inlined
    def forward(stage: Stage, n_images: int, x: Any, filters: Any, z: Any, work: Any) -> None:
        counts, (v, m) = count_tiles(stage.shape.window), work
        n_tiles = n_images * counts[0] * counts[1]
        v_width, m_width = stage.inputs.pixel_stride, stage.outputs.pixel_stride
        for first in range(0, n_tiles, BLOCK_TILES):
            tiles = first, min(first + BLOCK_TILES, n_tiles)
            spread_inputs(x, stage.inputs, counts, tiles, v)
            _multiply_planes(
                tiles[1] - first, v, v_width, stage.shape.channels, filters, m, m_width
            )
            gather_outputs(z, stage.outputs, counts, tiles, m)

    @inlined
    def backward(
        stage: Stage, n_images: int, x: Any, filters: Any, dz: Any, dx: Any, sums: Any, work: Any
    ) -> None:
        counts, (v, m) = count_tiles(stage.shape.window), work
        n_tiles = n_images * counts[0] * counts[1]
        v_width, m_width = stage.inputs.pixel_stride, stage.outputs.pixel_stride
        for first in range(0, n_tiles, BLOCK_TILES):
            tiles = first, min(first + BLOCK_TILES, n_tiles)
            spread_gradients(dz, stage.outputs, counts, tiles, m)
            if len(sums):
                spread_inputs(x, stage.inputs, counts, tiles, v)
                _sum_planes(stage, tiles[1] - first, v, m, sums)
            if len(dx):
                _multiply_planes(
                    tiles[1] - first, m, m_width, stage.shape.filters, filters, v, v_width
                )
                gather_gradients(dx, stage.inputs, counts, tiles, v)

    @helper
    def transform_filters(taps: Any, tap_size: int, planes: Any, step: int) -> None:
        for i in range(0, tap_size, LANES):
            spread_filter((taps, i, size * tap_size, tap_size), (planes, i, SIDE * step, step))

    @helper
    def finish_gradient(stage: Stage, sums: Any, gradient: Any) -> None:
        step = plane_size(stage.shape.channels, stage.outputs.pixel_stride)
        tap_size = step - LANES
        for i in range(0, tap_size, LANES):
            gather_filter((sums, i, SIDE * step, step), (gradient, i, size * tap_size, tap_size))

    helpers = forward, backward, transform_filters, finish_gradient
    for function in helpers:
        function.__qualname__ = f"winograd_{size}_{function.__name__}"
    return SimpleNamespace(**{function.__name__: function for function in helpers})


@inlined
def _multiply_planes(
    n_tiles: int, a: Any, a_width: int, depth: int, filters: Any, c: Any, c_width: int
) -> None:
    for plane in range(N_PLANES):
        multiply(
            Rows(a[plane * plane_size(BLOCK_TILES, a_width) :], line(n_tiles, a_width)),
            line(depth, 1),
            Panels(filters[plane * plane_size(depth, c_width) :], LANES, depth * LANES),
            Rows(c[plane * plane_size(BLOCK_TILES, c_width) :], line(n_tiles, c_width)),
            c_width,
            False,
        )


@inlined
def _sum_planes(stage: Stage, n_tiles: int, v: Any, m: Any, sums: Any) -> None:
    channels = stage.shape.channels
    v_width = stage.inputs.pixel_stride
    width = stage.outputs.pixel_stride
    for plane in range(N_PLANES):
        multiply(
            Rows(v[plane * plane_size(BLOCK_TILES, v_width) :], line(channels, 1)),
            line(n_tiles, v_width),
            Panels(m[plane * plane_size(BLOCK_TILES, width) :], width, LANES),
            Rows(sums[plane * plane_size(channels, width) :], line(channels, width)),
            width,
            True,
        )
