"""Cut a grown tree back, to a number of leaves or by cost-complexity."""

import numpy as np

from mlxp.tree._structure import LEAF, Tree
from mlxp_kernels.cpu import tree_walks


def prune(tree: Tree, max_leaf_nodes: int | None, ccp_alpha: float) -> Tree:
    """Apply both limits.

    A node's split does not depend on when it is made, so the best splits of a larger tree are
    the tree that best-first growth would give.
    """
    if max_leaf_nodes is not None and tree.n_leaves > max_leaf_nodes:
        kept = tree_walks.best_first(tree.children_right, _risks(tree), int(max_leaf_nodes) - 1)
        tree = tree.with_splits(kept)
    if ccp_alpha > 0:
        links, alphas, _ = _weakest_links(tree)
        tree = tree.with_splits(_splits_outside(tree, links[alphas <= ccp_alpha]))
    return tree


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The alphas at which the tree shrinks, from 0, and the impurity of its leaves at each."""
    _, alphas, risks = _weakest_links(tree)
    return np.append(0.0, alphas), np.append(_risks(tree)[tree.children_left == LEAF].sum(), risks)


def _risks(tree: Tree) -> np.ndarray:
    return tree.impurity * (tree.weighted_n_node_samples / tree.weighted_n_node_samples[0])


def _weakest_links(tree: Tree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    links, alphas, risks = tree_walks.weakest_links(
        tree.children_right, tree.preorder.parents, _risks(tree)
    )
    # Rounding must not make an alpha negative, or smaller than the one before.
    return links, np.maximum.accumulate(np.maximum(alphas, 0)), risks


def _splits_outside(tree: Tree, collapsed: np.ndarray) -> np.ndarray:
    """Mark the splits that are neither in `collapsed` nor below one that is."""
    kept = tree.children_left != LEAF
    kept[collapsed] = False
    tree_walks.clear_below(tree.preorder.parents, kept)
    return kept
