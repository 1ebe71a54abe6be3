"""The form in which trees predict: end to end, and arranged for a step without branches.

Nodes are laid out as in `nodes`, and addressed by their *place*: the index of their threshold in
the float64 view of their tree. CHILD is a place. A leaf is its own child, tests feature 0 and
has a NaN for a threshold, so a row that has reached it stays. The low half of that NaN is the
leaf's VOTE: a class, or -1 - its row in the table.
"""

import sys
from typing import Any, NamedTuple

from mlxp_kernels.common.jit import helper

VOTE = 0 if sys.byteorder == "little" else 1


class Forest(NamedTuple):
    """What prediction needs of several trees, on a backend."""

    words: Any  # int32, four to a node
    numbers: Any  # the same memory as float64
    table: Any  # float64 (rows, columns of the prediction)
    roots: Any  # int64: each tree's first node


@helper
def goes_right(x: float, threshold: float, test: Any, may_be_nan: bool) -> Any:
    """Which side a value takes."""
    return (x > threshold) | (may_be_nan & (x != x) & ((test & 1) == 1))


@helper
def add_vote(table: Any, vote: Any, sums: Any, row: Any) -> None:
    """Add a leaf's prediction to a row of `sums`."""
    if vote >= 0:
        sums[row, vote] += 1
    else:
        for k in range(sums.shape[1]):
            sums[row, k] += table[-1 - vote, k]
