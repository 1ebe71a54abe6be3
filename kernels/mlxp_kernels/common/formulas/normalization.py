"""Fixed scaling, and batch normalisation (Ioffe and Szegedy, 2015).

The latter is y = (x - mean) * scale + beta, where scale = gamma / sqrt(variance + epsilon).
"""

import math
from typing import Any

from mlxp_kernels.common.formulas.activations import activate, gradient_before
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place, read, write


@helper
def scale_and_shift(
    place: Place, x: Any, mean: Any, scale: Any, shift: Any, kind: int, y: Any
) -> None:
    """y = activation((x - mean) * scale + shift), by channel."""
    c, span = place.c, place.span
    centred = read(x, place.at, span) - read(mean, c, span)
    write(y, place.at, span, activate(kind, centred * read(scale, c, span) + read(shift, c, span)))


@helper
def moments(place: Place, x: Any, origins: Any) -> Any:
    """The terms of the mean and variance, measured from a typical value so that none cancels."""
    deviation = read(x, place.at, place.span) - read(origins, place.c, place.span)
    return deviation, deviation * deviation


@helper
def keep_moments(
    c: Any, total: float, squares: float, count: int, origins: Any, mean: Any, variance: Any
) -> None:
    """The ending of `moments`."""
    offset = total / count
    mean[c], variance[c] = origins[c] + offset, max(squares / count - offset * offset, 0.0)


@helper
def find_scale(place: Place, gamma: Any, variance: Any, epsilon: Any, scale: Any) -> None:
    """Of each channel."""
    deviation = math.sqrt(read(variance, place.at, place.span) + epsilon)
    write(scale, place.at, place.span, read(gamma, place.at, place.span) / deviation)


@helper
def blend(place: Place, old: Any, keep: Any, new: Any, take: Any, blended: Any) -> None:
    """A step of a moving average."""
    at, span = place.at, place.span
    write(blended, at, span, read(old, at, span) * keep + read(new, at, span) * take)


@helper
def gradient_moments(place: Place, kind: int, y: Any, dy: Any, x: Any, mean: Any) -> Any:
    """The terms of the gradients of beta and gamma."""
    gradient = gradient_before(place, kind, y, dy)
    return gradient, gradient * (read(x, place.at, place.span) - read(mean, place.c, place.span))


@helper
def keep_gradients(
    c: Any, total: float, moment: float, variance: Any, epsilon: Any, share: Any, outputs: Any
) -> None:
    """The ending of `gradient_moments`. `share` is one row's part in the statistics."""
    d_beta, d_gamma, level, tilt = outputs
    spread = variance[c] + epsilon
    d_beta[c], d_gamma[c] = total, moment / math.sqrt(spread)
    level[c], tilt[c] = total * share, moment * share / spread


@helper
def undo_normalization(
    place: Place, kind: int, y: Any, dy: Any, x: Any, by_channel: Any, dx: Any
) -> None:
    """dx = scale * (gradient - level - tilt * (x - mean))."""
    mean, scale, level, tilt = by_channel
    c, span = place.c, place.span
    centred = read(x, place.at, span) - read(mean, c, span)
    rest = (
        gradient_before(place, kind, y, dy) - read(level, c, span) - read(tilt, c, span) * centred
    )
    write(dx, place.at, span, rest * read(scale, c, span))
