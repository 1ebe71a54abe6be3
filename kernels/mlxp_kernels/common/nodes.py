"""The form in which trees are grown and kept.

A node is four int32s. The first two are a float64, read through a second view of the same array
(`numbers`).

              NUMBER       TEST                           CHILD
    split     threshold    2 * feature + missing_right    the left child; the right one follows it
    leaf      value        the one column of that value   0
    wide leaf              -1 - its row in `table`        0

A leaf of one class, or of one regression output, takes no row of the table. The root comes first;
the other nodes are in no promised order.
"""

from itertools import pairwise
from typing import Any, NamedTuple

NUMBER = 0  # in the float64 view
TEST, CHILD = 2, 3
START, END = 0, 1  # while a tree grows, a wide leaf keeps its range of rows in place of NUMBER
WEIGHT, IMPURITY, N_ROWS = 0, 1, 2  # the columns of `stats`


class PackedTree(NamedTuple):
    """One tree, on the host."""

    nodes: Any  # int32 (nodes, 4)
    stats: Any  # float64 (nodes, 3)
    table: Any  # float64 (wide leaves, columns of the prediction)


def split_batch(
    nodes: Any, stats: Any, table: Any, node_ends: Any, table_ends: Any
) -> list[PackedTree]:
    """Views of trees that lie end to end."""
    ranges = zip(
        pairwise([0, *node_ends.tolist()]), pairwise([0, *table_ends.tolist()]), strict=True
    )
    return [PackedTree(nodes[a:b], stats[a:b], table[c:d]) for (a, b), (c, d) in ranges]
