"""What one value adds to the sums that a column's mean, variance and extremes come from."""

from typing import Any

from mlxp_kernels.common.arithmetic import ZERO, where
from mlxp_kernels.common.jit import helper

# The first axis of the sums. A gap is a value less its column's centre.
WEIGHT, GAPS, SQUARES, LOW, HIGH = range(5)
N_SUMS = 5


@helper
def with_value(sums: Any, x: Any, centre: Any, weight: Any) -> Any:
    """The five `sums` after one more value. NaN is passed over."""
    gap = where(x == x, x - centre, ZERO)
    return (
        sums[WEIGHT] + where(x == x, weight, 0.0),
        sums[GAPS] + gap * weight,
        sums[SQUARES] + gap * weight * gap,
        where(x < sums[LOW], x, sums[LOW]),
        where(x > sums[HIGH], x, sums[HIGH]),
    )
