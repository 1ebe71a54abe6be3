"""Join fitted trees into a `Forest`. This runs on the host under every backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.forest import VOTE, Forest
from mlxp_kernels.common.nodes import CHILD, NUMBER, TEST, PackedTree
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.threads import run

_NAN_HIGH_HALF = 0x7FF80000
_NS_PER_NODE = 4.0
_TASK_NODES = 2**15  # stay in cache between the copy and the rewriting


def link_trees(trees: Sequence[PackedTree], n_jobs: int | None) -> Forest:
    """Copy `trees` into one `Forest`."""
    tables = [tree.table for tree in trees]
    if len({table.shape[1] for table in tables}) > 1:
        raise ValueError("The trees of a forest must all predict the same classes or outputs.")
    roots = np.cumsum([0, *(len(tree.nodes) for tree in trees)])
    wide, first_rows = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
    nodes = np.empty((roots[-1], 4), np.int32)
    numbers = nodes.view(np.float64)
    # A vote cannot hold a regression value, so with one column every node gets a row of the table.
    table = np.empty((len(nodes), 1)) if wide.shape[1] == 1 else wide
    size = max(1, _TASK_NODES * len(trees) // len(nodes))

    def link(first: int) -> None:
        last = min(first + size, len(trees))
        np.concatenate(
            [tree.nodes for tree in trees[first:last]], out=nodes[roots[first] : roots[last]]
        )
        _link(nodes, numbers, roots[first : last + 1], first_rows[first:], wide, table)

    run(link, range(0, len(trees), size), n_jobs, _NS_PER_NODE * len(nodes))
    return Forest(nodes.ravel(), numbers.ravel(), table, roots[:-1])


@kernel
def _link(nodes: Any, numbers: Any, roots: Any, first_rows: Any, wide: Any, table: Any) -> None:
    for tree in range(len(roots) - 1):
        for node in range(np.uint64(roots[tree]), np.uint64(roots[tree + 1])):
            test, child = nodes[node, TEST], nodes[node, CHILD]
            vote, is_split = where(test < 0, test - first_rows[tree], test), child != 0
            if table.shape[1] == 1:
                table[node, 0] = wide[-1 - vote, 0] if test < 0 else numbers[node, NUMBER]
                vote = -1 - np.int64(node)
            nodes[node, VOTE] = where(is_split, nodes[node, VOTE], vote)
            nodes[node, 1 - VOTE] = where(is_split, nodes[node, 1 - VOTE], _NAN_HIGH_HALF)
            nodes[node, TEST] = test * is_split
            nodes[node, CHILD] = 2 * where(is_split, child, np.int64(node) - roots[tree])
