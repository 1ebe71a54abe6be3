"""Convolution as a matrix product whose rows are read in place from the padded images."""

from typing import Any

from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.jit import inlined
from mlxp_kernels.cpu.products import Rows, line, multiply
from mlxp_kernels.cpu.simd import LANES
from mlxp_kernels.cpu.staging import Stage
from mlxp_kernels.cpu.tile import Axis, Panels


@helper
def _axes(stage: Stage) -> tuple[Axis, Axis]:
    """Where each patch of an image starts, and where each element of a patch is."""
    window, frame = stage.shape.window, stage.inputs
    down, across = window.stride_y * frame.row_stride, window.stride_x * frame.pixel_stride
    return (
        Axis(window.out_height, down, window.out_width, across),
        Axis(window.height, frame.row_stride, window.width * frame.pixel_stride, 1),
    )


@helper
def _count(axis: Axis) -> int:
    return axis.n_runs * axis.length


@inlined
def forward(stage: Stage, n_images: int, x: Any, filters: Any, z: Any, work: Any) -> None:
    """z = patches @ filters."""
    (patches, elements), width = _axes(stage), stage.outputs.pixel_stride
    panels = Panels(filters, LANES, _count(elements) * LANES)
    for n in range(n_images):
        results = Rows(z[n * stage.outputs.image_stride :], line(_count(patches), width))
        image = x[n * stage.inputs.image_stride :]
        multiply(Rows(image, patches), elements, panels, results, width, False)


@inlined
def backward(
    stage: Stage, n_images: int, x: Any, filters: Any, dz: Any, dx: Any, sums: Any, work: Any
) -> None:
    """sums += patches.T @ dz, and each row of dx's patches += dz @ that row's filters.T."""
    (patches, elements), width = _axes(stage), stage.outputs.pixel_stride
    tap_size = stage.shape.filters * LANES
    for n in range(n_images):
        gradients, image = dz[n * stage.outputs.image_stride :], n * stage.inputs.image_stride
        if len(sums):
            results = Rows(sums, line(_count(elements), width))
            panels = Panels(gradients, width, LANES)
            multiply(Rows(x[image:], elements), patches, panels, results, width, True)
        for row in range(elements.n_runs if len(dx) else 0):
            multiply(
                Rows(gradients, line(_count(patches), width)),
                line(stage.shape.filters, 1),
                Panels(filters[row * tap_size :], LANES, elements.n_runs * tap_size),
                Rows(dx[image + row * elements.jump :], patches),
                elements.length,
                True,
            )


@helper
def transform_filters(taps: Any, size: int, planes: Any, plane_size: int) -> None:
    """Packed filters are already as `forward` and `backward` want them."""


@helper
def finish_gradient(stage: Stage, sums: Any, gradient: Any) -> None:
    """`sums` is the gradient's own memory."""
