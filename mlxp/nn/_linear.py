"""The layers that multiply by a kernel and add a bias."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from mlxp.nn._elementwise import gradient_before_activation
from mlxp.nn._layer import Context, Layer, Shape
from mlxp.nn._pooling import choices_for
from mlxp.nn._shapes import as_image, slide, whole
from mlxp_kernels.common.formulas.activations import IDENTITY, add_and_activate
from mlxp_kernels.common.windows import Convolution, Window, each_pixel


@dataclass(eq=False, repr=False)
class _Linear(Layer):
    _: KW_ONLY
    use_bias: bool = True
    kernel_initializer: Any = "xavier"
    bias_initializer: Any = "zeros"

    def _kernel_and_bias(self, *shape: int) -> dict[str, tuple[Shape, Any]]:
        bias = {"bias": (shape[-1:], self.bias_initializer)} if self.use_bias else {}
        return {"kernel": (shape, self.kernel_initializer), **bias}


@dataclass(eq=False, repr=False)
class Dense(_Linear):
    """y = x @ kernel + bias, with a kernel of shape (inputs, units).

    Parameters
    ----------
    units : int, optional
        The width. A network's last `Dense` may leave it out, and take it from `y`.
    use_bias : bool, default=True
    kernel_initializer, bias_initializer : str, number, array or callable
        "xavier" (the kernel's default), "he", "zeros" (the bias's), the values themselves, or a
        function of the shape and a NumPy `Generator`.
    """

    units: int | None = None

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) != 1:
            raise ValueError("it takes flat rows of shape (features,), so put Flatten() before it")
        if self.units is None:
            raise ValueError("only the last Dense of a fitted network can do without a width")
        return (whole(self.units, "units"),)

    def declare_weights(self, shape: Shape) -> dict[str, tuple[Shape, Any]]:
        return self._kernel_and_bias(*shape, *self.output_shape(shape))

    def forward(self, x: Any, context: Context) -> Any:
        y, bias = context.output(x), context.weights.get("bias", context.nothing)
        context.engine.matmul(x, context.weights["kernel"], y)
        if bias.size or context.activation != IDENTITY:
            grid, flat = (len(y), 1, 1, y.shape[1]), y.ravel()
            context.engine.for_each(
                add_and_activate, grid, flat, bias, True, context.activation, flat
            )
        return y

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        dz, dx = gradient_before_activation(context.activation, y, dy, context), None
        if context.learns:
            context.engine.matmul(x.T, dz, context.gradients["kernel"])
        if context.needs_input_gradient:
            dx = context.buffer("dx", x.shape)
            context.engine.matmul(dz, context.weights["kernel"].T, dx)
        return dx


@dataclass(eq=False, repr=False)
class Conv2D(_Linear):
    """Cross-correlation with a kernel of shape (height, width, input channels, filters).

    Parameters
    ----------
    filters : int
        The channels of the output.
    kernel_size : int or (int, int)
    strides : int or (int, int), default=1
    padding : "valid", "same", int or (int, int), default="valid"
        No zeros, enough to give ceil(side / stride) outputs, or this many on each side.
    use_bias, kernel_initializer, bias_initializer
        As in `Dense`.
    """

    filters: int
    kernel_size: int | tuple[int, int]
    strides: int | tuple[int, int] = 1
    padding: str | int | tuple[int, int] = "valid"

    def window(self, shape: Shape) -> Window:
        """How the kernel slides over an input of `shape`."""
        return slide(shape, self.kernel_size, self.strides, self.padding)

    def output_shape(self, shape: Shape) -> Shape:
        window = self.window(shape)
        return window.out_height, window.out_width, whole(self.filters, "filters")

    def declare_weights(self, shape: Shape) -> dict[str, tuple[Shape, Any]]:
        return self._kernel_and_bias(*self.window(shape)[:2], as_image(shape)[2], int(self.filters))

    def forward(self, x: Any, context: Context) -> Any:
        saved, engine, y = context.saved, context.engine, context.output(x)
        if "shape" not in saved:
            window = self.window(context.input_shape)
            pool = context.pool or each_pixel(window.out_height, window.out_width)
            saved["shape"] = Convolution(*as_image(context.input_shape), y.shape[-1], window, pool)
        if context.training or "filters" not in saved:
            saved["filters"] = engine.prepare_filters(
                saved["shape"], context.weights["kernel"], id(context)
            )
        bias = context.weights.get("bias", context.nothing)
        choices = choices_for(y, context.pool, context)
        engine.convolve(saved["shape"], x, saved["filters"], bias, context.activation, y, choices)
        return y

    def backward(self, x: Any, y: Any, dy: Any, context: Context) -> Any:
        dz = gradient_before_activation(context.activation, y, dy, context)
        dx = context.buffer("dx", x.shape) if context.needs_input_gradient else context.nothing
        dw = context.gradients["kernel"] if context.learns else context.nothing
        kernel, choices = context.weights["kernel"], choices_for(y, context.pool, context)
        context.engine.convolve_backward(context.saved["shape"], x, kernel, dz, choices, dx, dw)
        return dx
