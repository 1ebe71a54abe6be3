"""Sequential passes over one fitted tree. They run on the host under every backend.

Except in `preorder`, nodes are numbered as scikit-learn numbers them: a node, its left subtree,
then its right subtree. So the left child of node `t` is `t + 1`, and `right[t]` is -1 at a leaf.
"""

import heapq
from typing import Any

import numpy as np

from mlxp_kernels.common.nodes import CHILD
from mlxp_kernels.cpu.jit import allocating_kernel


@allocating_kernel
def preorder(nodes: Any) -> tuple[Any, Any, Any]:
    """For each node in preorder: its index in the packed `nodes`, its parent and its depth."""
    order, parents, depths = np.empty((3, len(nodes)), np.int64)
    stack: list[Any] = [(0, -1, 0)]
    for t in range(len(nodes)):
        order[t], parents[t], depths[t] = stack.pop()
        child = np.int64(nodes[order[t], CHILD])
        if child:
            stack.append((child + 1, np.int64(t), depths[t] + 1))
            stack.append((child, np.int64(t), depths[t] + 1))
    return order, parents, depths


@allocating_kernel
def average_upwards(right: Any, weights: Any, values: Any) -> None:
    """Give each split the weighted mean of its children's values."""
    for t in range(len(right) - 1, -1, -1):
        if right[t] >= 0:
            total = weights[t + 1] + weights[right[t]]
            left_share, right_share = weights[t + 1] / total, weights[right[t]] / total
            for k in range(values.shape[1]):
                values[t, k] = left_share * values[t + 1, k] + right_share * values[right[t], k]


@allocating_kernel
def list_paths(parents: Any, leaves: Any, path_ends: Any) -> Any:
    """The nodes from the root to each leaf, end to end."""
    paths = np.empty(path_ends[-1], np.int64)
    for i in range(len(leaves)):
        t, at = leaves[i], path_ends[i]
        while t >= 0:
            at -= 1
            paths[at], t = t, parents[t]
    return paths


@allocating_kernel
def best_first(right: Any, risks: Any, n_splits: int) -> Any:
    """Mark the splits that growing by greatest decrease of risk makes first."""
    chosen = np.zeros(len(right), np.bool_)
    frontier = [(0.0, 0)]
    while frontier and n_splits:
        t = heapq.heappop(frontier)[1]
        if right[t] < 0:
            continue
        chosen[t], n_splits = True, n_splits - 1
        for child in t + 1, right[t]:
            if right[child] >= 0:
                heapq.heappush(
                    frontier, (risks[child + 1] + risks[right[child]] - risks[child], child)
                )
    return chosen


@allocating_kernel
def weakest_links(right: Any, parents: Any, risks: Any) -> tuple[Any, Any, Any]:
    """Minimal cost-complexity pruning (Breiman et al., 1984), all the way to the root.

    Return the node that each step makes a leaf, the step's alpha, and the risk of the tree after.
    """
    leaf_risks, n_leaves = risks.copy(), np.ones(len(right), np.int64)
    heap: list[Any] = [(0.0, 0)][:0]  # Numba needs an element to learn the type from.
    for t in range(len(right) - 1, -1, -1):
        if right[t] >= 0:
            leaf_risks[t] = leaf_risks[t + 1] + leaf_risks[right[t]]
            n_leaves[t] = n_leaves[t + 1] + n_leaves[right[t]]
            heapq.heappush(heap, ((risks[t] - leaf_risks[t]) / (n_leaves[t] - 1), np.int64(t)))
    sizes, n_steps = 2 * n_leaves - 1, 0
    links = np.empty(len(heap), np.int64)
    alphas = np.empty(len(heap))
    tree_risks = np.empty(len(heap))
    while n_leaves[0] > 1:
        queued, t = heapq.heappop(heap)
        if n_leaves[t] == 1:
            continue
        alpha = (risks[t] - leaf_risks[t]) / (n_leaves[t] - 1)
        if alpha > queued:  # Pruning below a node only strengthens it, so it can wait till now.
            heapq.heappush(heap, (alpha, t))
            continue
        rise, lost, above, below = risks[t] - leaf_risks[t], n_leaves[t] - 1, t, t + 1
        while below < t + sizes[t]:
            step = sizes[below] if n_leaves[below] == 1 else 1
            n_leaves[below], below = 1, below + step
        while above >= 0:
            leaf_risks[above] += rise
            n_leaves[above] -= lost
            above = parents[above]
        links[n_steps], alphas[n_steps], tree_risks[n_steps] = t, alpha, leaf_risks[0]
        n_steps += 1
    return links[:n_steps], alphas[:n_steps], tree_risks[:n_steps]


@allocating_kernel
def clear_below(parents: Any, marks: Any) -> None:
    """Unmark every node that has an unmarked ancestor."""
    for t in range(1, len(parents)):
        marks[t] &= marks[parents[t]]
