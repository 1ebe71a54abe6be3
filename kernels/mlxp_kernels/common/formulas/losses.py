"""Losses, a row to a call. Each stores the row's weighted loss and its gradient.

`rows` says where each row of the batch is in `targets`, `weights` and `losses`.
"""

import math
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import ONE, ZERO
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import Place

SOFTMAX, LOGISTIC, SQUARED, POISSON = range(4)

_NEGLIGIBLE = np.float32(-46)  # e**-46 is 1e-20: smaller gradients would breed subnormal numbers


@helper
def _exp_or_zero(z: Any) -> Any:
    return ZERO if z < _NEGLIGIBLE else math.exp(z)


@helper
def softmax_loss(
    place: Place, z: Any, width: int, rows: Any, truth: Any, share: Any, losses: Any, dz: Any
) -> None:
    """Cross-entropy, log Σ exp(z) - z[label]. `truth` holds the labels and the weights."""
    row, first = rows[place.n], place.n * width
    label, weight = truth[0][row], truth[1][row]
    largest, total = z[first], z.dtype.type(0)
    for at in range(first, first + width):
        largest = max(largest, z[at])
    for at in range(first, first + width):
        dz[at] = _exp_or_zero(z[at] - largest)
        total += dz[at]
    for at in range(first, first + width):
        dz[at] = (dz[at] / total - (ONE if at == first + label else ZERO)) * (weight * share)
    losses[row] = weight * (np.float64(largest) - z[first + label] + math.log(total))


@helper
def separate_losses(
    place: Place,
    z: Any,
    width: int,
    rows: Any,
    truth: Any,
    share: Any,
    losses: Any,
    dz: Any,
    kind: int,
) -> None:
    """The sum over the outputs of the logistic loss, ½(z - t)², or half the Poisson deviance."""
    row, loss = rows[place.n], 0.0
    weight = truth[1][row]
    for k in range(width):
        output, target = z[place.n * width + k], truth[0][row * width + k]
        if kind == LOGISTIC:
            odds = _exp_or_zero(-abs(output))
            predicted = (ONE if output > ZERO else odds) / (ONE + odds)
            loss += max(output, ZERO) - output * target + math.log1p(odds)
        elif kind == POISSON:
            predicted = math.exp(output)
            loss += predicted - target + (target * (math.log(target) - output) if target else ZERO)
        else:
            predicted = output
            loss += 0.5 * np.float64(output - target) ** 2
        dz[place.n * width + k] = (predicted - target) * (weight * share)
    losses[row] = weight * loss
