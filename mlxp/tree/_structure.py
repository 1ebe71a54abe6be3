"""A fitted tree in scikit-learn's layout, unpacked when it is first looked at."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mlxp_kernels.common.nodes import CHILD, IMPURITY, N_ROWS, NUMBER, TEST, WEIGHT, PackedTree
from mlxp_kernels.cpu import tree_walks

LEAF = -1  # in `children_left` and `children_right`
UNDEFINED = -2  # in `feature` and `threshold`


class _Preorder(NamedTuple):
    packed_index: np.ndarray
    parents: np.ndarray
    depths: np.ndarray
    node_id: np.ndarray  # of each packed node


def _view(compute: Any) -> Any:
    """A cached array. It is read-only, because writing to it would not change the predictions."""

    def read_only(tree: "Tree") -> np.ndarray:
        array = compute(tree)
        array.flags.writeable = False
        return array

    read_only.__doc__ = compute.__doc__
    return cached_property(read_only)


class Tree:
    """The `tree_` of an estimator: parallel arrays, with the root at 0 and nodes in preorder.

    A row goes left if `x[feature] <= threshold`, or is NaN and `missing_go_to_left`.
    """

    def __init__(self, packed: PackedTree, n_features: int, n_classes: np.ndarray) -> None:
        self.packed = packed
        self.n_features = n_features
        self.n_classes = n_classes  # of each output; 1 in regression

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("packed", "n_features", "n_classes")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Tree.__init__(self, **state)

    @property
    def node_count(self) -> int:
        """The number of nodes."""
        return len(self.packed.nodes)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return (self.node_count + 1) // 2

    @property
    def n_outputs(self) -> int:
        """The number of outputs."""
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        """The most classes in any output."""
        return int(self.n_classes.max())

    @property
    def max_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self.preorder.depths.max())

    @cached_property
    def preorder(self) -> _Preorder:
        """How this layout's node ids relate to the packed nodes."""
        order, parents, depths = tree_walks.preorder(np.array(self.packed.nodes))
        node_id = np.empty_like(order)
        node_id[order] = np.arange(len(order))
        return _Preorder(order, parents, depths, node_id)

    def _field(self, array: np.ndarray, column: int) -> np.ndarray:
        return np.asarray(array)[self.preorder.packed_index, column]

    def _children(self, side: int) -> np.ndarray:
        child = self._field(self.packed.nodes, CHILD)
        return np.where(child > 0, self.preorder.node_id.take(child + side, mode="clip"), LEAF)

    def _at_splits(self, values: np.ndarray, at_leaves: int) -> np.ndarray:
        return np.where(self.children_left == LEAF, at_leaves, values)

    @_view
    def children_left(self) -> np.ndarray:
        """Each node's left child, or -1."""
        return self._children(0)

    @_view
    def children_right(self) -> np.ndarray:
        """Each node's right child, or -1."""
        return self._children(1)

    @_view
    def feature(self) -> np.ndarray:
        """The column that each node tests, or -2."""
        return self._at_splits(self._field(self.packed.nodes, TEST) >> 1, UNDEFINED).astype(np.intp)

    @_view
    def threshold(self) -> np.ndarray:
        """Each node's threshold in the units of `X`, or -2."""
        return self._at_splits(self._field(self.packed.nodes.view(np.float64), NUMBER), UNDEFINED)

    @_view
    def missing_go_to_left(self) -> np.ndarray:
        """1 where NaN goes left."""
        return self._at_splits(~self._field(self.packed.nodes, TEST) & 1, 0).astype(np.uint8)

    @_view
    def impurity(self) -> np.ndarray:
        """Each node's impurity, averaged over the outputs."""
        return self._field(self.packed.stats, IMPURITY)

    @_view
    def n_node_samples(self) -> np.ndarray:
        """How many distinct training rows reached each node."""
        return self._field(self.packed.stats, N_ROWS).astype(np.intp)

    @_view
    def weighted_n_node_samples(self) -> np.ndarray:
        """The weight of the training rows that reached each node."""
        return self._field(self.packed.stats, WEIGHT)

    @_view
    def value(self) -> np.ndarray:
        """Each node's class shares or mean, as (nodes, outputs, classes)."""
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        value[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = self._predictions()
        return value

    def _predictions(self) -> np.ndarray:
        """`value` with the outputs side by side and no padding."""
        predictions = np.zeros((self.node_count, self.packed.table.shape[1]))
        column, is_leaf = self._field(self.packed.nodes, TEST), self.children_left == LEAF
        narrow, wide = is_leaf & (column >= 0), column < 0
        numbers = self._field(self.packed.nodes.view(np.float64), NUMBER)
        predictions[narrow, column[narrow]] = numbers[narrow]
        predictions[wide] = self.packed.table[-1 - column[wide]]
        tree_walks.average_upwards(self.children_right, self.weighted_n_node_samples, predictions)
        return predictions

    def compute_node_depths(self) -> np.ndarray:
        """Each node's depth, counting the root as 1."""
        return self.preorder.depths + 1

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Each feature's total decrease of impurity."""
        nodes, stats = self.packed.nodes, self.packed.stats
        splits = np.flatnonzero(nodes[:, CHILD])
        left, risks = nodes[splits, CHILD], stats[:, WEIGHT] * stats[:, IMPURITY]
        decrease = np.maximum(risks[splits] - risks[left] - risks[left + 1], 0)
        totals = np.bincount(nodes[splits, TEST] >> 1, decrease, minlength=self.n_features)
        return totals / (totals.sum() or 1.0) if normalize else totals / stats[0, WEIGHT]

    def paths_to(self, leaves: np.ndarray) -> sparse.csr_matrix:
        """A row for each of `leaves`, with a 1 for every node on the way to it."""
        ends = np.cumsum(self.preorder.depths[leaves] + 1)
        paths = tree_walks.list_paths(self.preorder.parents, np.ascontiguousarray(leaves), ends)
        shape = (len(leaves), self.node_count)
        return sparse.csr_matrix((np.ones_like(paths), paths, np.append(0, ends)), shape=shape)

    def with_splits(self, kept: np.ndarray) -> "Tree":
        """The subtree with only the splits marked in `kept`, whose ancestors must be marked too."""
        splits = np.flatnonzero(kept)
        children = np.column_stack([splits + 1, self.children_right[splits]])
        ids = np.append(0, children)  # The j-th split's children land at 2j + 1 and 2j + 2.
        source, is_leaf = self.preorder.packed_index[ids], ~kept[ids]
        nodes, table = self.packed.nodes[source], self._predictions()[ids[is_leaf]]
        nodes[:, CHILD] = np.where(is_leaf, 0, 2 * np.searchsorted(splits, ids) + 1)
        nodes[is_leaf, TEST] = -1 - np.arange(len(table))
        return Tree(
            PackedTree(nodes, self.packed.stats[source], table), self.n_features, self.n_classes
        )
