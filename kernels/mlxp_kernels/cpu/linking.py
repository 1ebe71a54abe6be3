"""Join fitted trees into a `Forest`. This runs on the host under every backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.forest import Forest, make_forest
from mlxp_kernels.common.nodes import CHILD, NUMBER, TEST, PackedTree
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.threads import run

_NAN = 0x7FF8 << 48
_NS_PER_NODE = 4.0
_TASK_NODES = 2**15  # stay in cache between the copy and the rewriting


def link_trees(trees: Sequence[PackedTree], n_jobs: int | None) -> Forest:
    """Copy `trees` into one `Forest`."""
    tables = [tree.table for tree in trees]
    if len({table.shape[1] for table in tables}) > 1:
        raise ValueError("The trees of a forest must all predict the same classes or outputs.")
    roots = np.cumsum([0, *(len(tree.nodes) for tree in trees)])
    wide, first_rows = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
    n_nodes = roots[-1]
    # A vote cannot hold a regression value, so with one column every node gets a row of the table.
    table = np.empty((n_nodes, 1)) if wide.shape[1] == 1 else wide
    links, nan_goes_right = np.empty(2 * n_nodes, np.uint32), np.empty(n_nodes, np.bool_)
    forest = make_forest(np.empty(n_nodes), links, nan_goes_right, table, roots[:-1])
    size = max(1, _TASK_NODES * len(trees) // n_nodes)

    def link(first: int) -> None:
        nodes = np.concatenate([tree.nodes for tree in trees[first : first + size]])
        some_roots = roots[first : first + size + 1]
        _link(nodes, nodes.view(np.float64), some_roots, first_rows[first:], wide, forest)

    run(link, range(0, len(trees), size), n_jobs, _NS_PER_NODE * n_nodes)
    return forest


@kernel
def _link(nodes: Any, numbers: Any, roots: Any, first_rows: Any, wide: Any, forest: Forest) -> None:
    for tree in range(len(roots) - 1):
        for node in range(roots[tree + 1] - roots[tree]):
            source, at = np.uint64(roots[tree] - roots[0] + node), roots[tree] + node
            test, child = nodes[source, TEST], nodes[source, CHILD]
            vote, is_split = where(test < 0, test - first_rows[tree], test), child != 0
            if forest.table.shape[1] == 1:
                forest.table[at, 0] = wide[-1 - vote, 0] if test < 0 else numbers[source, NUMBER]
                vote = -1 - at
            leaf_threshold = np.int64(_NAN | (vote & 0xFFFFFFFF)).view(np.float64)
            forest.thresholds[at] = where(is_split, numbers[source, NUMBER], leaf_threshold)
            forest.links[2 * at] = (test >> 1) * is_split
            forest.links[2 * at + 1] = where(is_split, child, node)
            forest.nan_goes_right[at] = test & is_split
