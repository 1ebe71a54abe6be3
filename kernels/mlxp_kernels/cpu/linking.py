"""Join fitted trees into a `Forest`. This runs on the host under every backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.forest import VOTE, Forest
from mlxp_kernels.common.nodes import CHILD, NUMBER, TEST, PackedTree
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.threads import run

_NAN_HIGH_HALF = 0x7FF80000
_NS_PER_NODE = 3.0


def link_trees(trees: Sequence[PackedTree], n_jobs: int | None) -> Forest:
    """Copy `trees` into one `Forest`."""
    n_columns = trees[0].table.shape[1]
    if any(tree.table.shape[1] != n_columns for tree in trees):
        raise ValueError("The trees of a forest must all predict the same classes or outputs.")
    # A vote cannot hold a regression value, so with one column every node gets a row of the table.
    n_rows = [len(tree.nodes if n_columns == 1 else tree.table) for tree in trees]
    roots, first_rows = np.cumsum([[0, *(len(tree.nodes) for tree in trees)], [0, *n_rows]], axis=1)
    nodes, table = np.empty((roots[-1], 4), np.int32), np.empty((first_rows[-1], n_columns))

    def link(i: int) -> None:
        source, wide = read_only(trees[i].nodes), read_only(trees[i].table)
        _link(source, source.view(np.float64), wide, nodes[roots[i] :], table, first_rows[i])

    run(link, range(len(trees)), n_jobs, _NS_PER_NODE * len(nodes))
    return Forest(nodes.ravel(), nodes.view(np.float64).ravel(), table, roots[:-1])


@kernel
def _link(source: Any, numbers: Any, wide: Any, nodes: Any, table: Any, first_row: int) -> None:
    for row in range(len(wide) * (table.shape[1] > 1)):
        for k in range(table.shape[1]):
            table[first_row + row, k] = wide[row, k]
    for node in range(len(source)):
        test, child = source[node, TEST], source[node, CHILD]
        vote, is_split = where(test < 0, test - first_row, test), child != 0
        if table.shape[1] == 1:
            vote = -1 - (first_row + node)
            table[first_row + node, 0] = wide[-1 - test, 0] if test < 0 else numbers[node, NUMBER]
        nodes[node, VOTE] = where(is_split, source[node, VOTE], vote)
        nodes[node, 1 - VOTE] = where(is_split, source[node, 1 - VOTE], _NAN_HIGH_HALF)
        nodes[node, TEST], nodes[node, CHILD] = test * is_split, 2 * where(is_split, child, node)
