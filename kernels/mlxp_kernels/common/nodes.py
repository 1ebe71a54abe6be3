"""The packed form of fitted trees.

A node is four int32s, so that one step down a tree touches one cache line. The first two are a
float64, read through a second view of the same array (`numbers`).

              NUMBER       TEST                           CHILD
    split     threshold    2 * feature + missing_right    the left child; the right one follows it
    leaf      value        the one column of that value   0
    wide leaf              -1 - its row in `table`        0

A leaf of one class, or of one regression output, needs no second look-up. Children count from
their tree's root. Nodes are in no promised order beyond that.
"""

from typing import Any, NamedTuple

from mlxp_kernels.common.jit import helper

NUMBER = 0  # in the float64 view
TEST, CHILD = 2, 3
START, END = 0, 1  # while a tree grows, a wide leaf keeps its range of rows in place of NUMBER
WEIGHT, IMPURITY, N_ROWS = 0, 1, 2  # the columns of `stats`


class PackedTree(NamedTuple):
    """One tree, on the host."""

    nodes: Any  # int32 (nodes, 4)
    stats: Any  # float64 (nodes, 3)
    table: Any  # float64 (wide leaves, columns of the prediction)


class PackedForest(NamedTuple):
    """What prediction needs of several trees, end to end, on a backend."""

    nodes: Any
    numbers: Any
    table: Any
    roots: Any  # int64: each tree's first node
    table_starts: Any  # int64: each tree's first row of `table`


@helper
def next_node(threshold: float, test: Any, child: Any, x: float) -> Any:
    """The child that a row with value `x` goes to."""
    return child + ((x > threshold) | ((x != x) & ((test & 1) == 1)))


@helper
def add_leaf(forest: PackedForest, tree: Any, leaf: Any, sums: Any, row: Any) -> None:
    """Add the prediction of `leaf`, an index into the whole forest, to a row of `sums`."""
    column = forest.nodes[leaf, TEST]
    if column >= 0:
        sums[row, column] += forest.numbers[leaf, NUMBER]
    else:
        table_row = forest.table_starts[tree] - 1 - column
        for k in range(sums.shape[1]):
            sums[row, k] += forest.table[table_row, k]
