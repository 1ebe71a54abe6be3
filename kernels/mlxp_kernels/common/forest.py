"""The form in which trees predict: end to end, and arranged for a step without branches.

A row moves to `child + (x[feature] > threshold)`. A leaf is its own child, and tests feature 0
against a NaN, so a row that has reached it stays. The low half of that NaN is the leaf's *vote*: a
class, or -1 - its row in the table.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.jit import helper

LOW_HALF = 0 if sys.byteorder == "little" else 1


class Forest(NamedTuple):
    """What prediction needs of several trees, on a backend."""

    thresholds: Any  # float64 (nodes,)
    halves: Any  # the same memory as int32
    links: Any  # uint32, two to a node: the feature, and the left child counted from the root
    nan_goes_right: Any  # bool (nodes,)
    table: Any  # float64 (rows, columns of the prediction)
    roots: Any  # int64: each tree's first node


def make_forest(thresholds: Any, links: Any, nan_goes_right: Any, table: Any, roots: Any) -> Forest:
    """Assemble a `Forest` from the arrays of any backend."""
    return Forest(thresholds, thresholds.view(np.int32), links, nan_goes_right, table, roots)


@helper
def goes_right(forest: Forest, node: Any, x: Any) -> Any:
    """Whether a value takes a split's right branch. `node` counts from the start of the forest."""
    return x > forest.thresholds[node] if x == x else forest.nan_goes_right[node]


@helper
def add_vote(table: Any, vote: Any, sums: Any, row: Any) -> None:
    """Add a leaf's prediction to a row of `sums`."""
    if vote >= 0:
        sums[row, vote] += 1
    else:
        for k in range(sums.shape[1]):
            sums[row, k] += table[-1 - vote, k]
