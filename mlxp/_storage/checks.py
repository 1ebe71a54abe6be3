"""What must hold of a model before a kernel may see it, since kernels trust shapes and indices."""

from numbers import Integral
from typing import Any

import numpy as np

from mlxp._base import Estimator
from mlxp.cluster import KMeans
from mlxp.neighbors._model import NeighborsModel
from mlxp.nn import _graph
from mlxp.nn._containers import check_dtype
from mlxp.nn._model import NetModel
from mlxp.rl._agents import Agent, DoubleQLearning
from mlxp.svm._model import SupportVectorModel
from mlxp.tree._structure import Tree
from mlxp_kernels.common.nodes import CHILD, NUMBER, TEST
from mlxp_kernels.common.pair_functions import PRECOMPUTED, RBF

_FLOATS = np.float32, np.float64


def check(value: Any) -> None:
    """Raise `ValueError` if an object is not sound. Those inside it have been checked."""
    if isinstance(value, Tree):
        _check_tree(value)
    if not (isinstance(value, Estimator) and value.__sklearn_is_fitted__()):
        return
    width = 1 if isinstance(value, Agent) else value.n_features_in_
    _require(isinstance(width, Integral) and int(width) > 0, "n_features_in_ must be a count")
    if hasattr(value, "tree_") or hasattr(value, "estimators_"):
        _check_trees(value)
    for kind, check_kind in _CHECKS.items():
        if isinstance(value, kind):
            value._validate_params()
            check_kind(value)


def _require(condition: Any, rule: str) -> None:
    if not condition:
        raise ValueError(f"{rule}.")


def _require_array(array: Any, name: str, dtypes: Any, *shape: int | None) -> None:
    """Of finite numbers, in C order. None in `shape` is any length."""
    fits = isinstance(array, np.ndarray) and array.ndim == len(shape) and array.dtype in dtypes
    fits = fits and all(
        wanted in (None, own) for wanted, own in zip(shape, array.shape, strict=True)
    )
    _require(fits and array.flags.c_contiguous, f"{name} has the wrong shape or type")
    _require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} must be finite")


def _within(indices: np.ndarray, low: int, end: int) -> bool:
    return not indices.size or bool(low <= indices.min() and indices.max() < end)


def _check_tree(tree: Tree) -> None:
    nodes, stats, table = tree.packed
    _require_array(nodes, "a tree's nodes", [np.int32], None, 4)
    _require_array(tree.n_classes, "a tree's n_classes", [np.int32, np.int64], None)
    _require(
        len(tree.n_classes) and _within(tree.n_classes, 1, 2**31), "a tree must predict something"
    )
    _require_array(table, "a tree's table", [np.float64], None, tree.n_classes.sum())
    _require(
        stats.shape == (len(nodes), 3) and stats.dtype == np.float64,
        "a tree's stats must match its nodes",
    )
    splits, tests = np.flatnonzero(nodes[:, CHILD]), nodes[:, TEST]
    left, numbers = nodes[splits, CHILD], nodes.view(np.float64)[splits, NUMBER]
    _require(_within(tests[splits] >> 1, 0, tree.n_features), "a tree tests a column that X lacks")
    _require(not np.isnan(numbers).any(), "a tree has a threshold of NaN")
    _require(
        _within(np.delete(tests, splits), -len(table), table.shape[1]),
        "a tree has a leaf outside its table",
    )
    _require(
        len(nodes) == 2 * len(splits) + 1 and _within(left, 1, len(nodes) - 1),
        "a tree has a child outside it",
    )
    ancestors = np.full(len(nodes), -1)
    ancestors[0], ancestors[left], ancestors[left + 1] = 0, splits, splits
    _require(ancestors.min() == 0, "a tree has a node with two parents")
    for _ in range(len(nodes).bit_length()):  # Each round looks twice as far up.
        if not ancestors.any():
            break
        ancestors = ancestors[ancestors]
    _require(not ancestors.any(), "a tree has a cycle")


def _check_trees(model: Any) -> None:
    trees = [own.tree_ for own in getattr(model, "estimators_", [model])]
    _require(trees and all(type(tree) is Tree for tree in trees), "a forest must hold trees")
    _require(
        {tree.n_features for tree in trees} == {model.n_features_in_},
        "a tree takes other columns than its model",
    )
    _require(
        len({tuple(tree.n_classes) for tree in trees}) == 1,
        "the trees of a forest must predict alike",
    )
    if bootstrap := getattr(model, "_bootstrap_", None):
        n_draws, n_rows, cumulative, guide = bootstrap
        _require(0 < n_draws <= 2**30 and 0 < n_rows < 2**31, "a bootstrap has an impossible size")
        _require_array(
            cumulative, "a bootstrap's chances", [np.float64], n_rows * bool(len(cumulative))
        )
        _require_array(guide, "a bootstrap's guide", [np.int64], None)
        ends_at_one = not len(cumulative) or (cumulative[-1] == 1 and len(guide))
        _require(
            ends_at_one and _within(guide, 0, n_rows), "a bootstrap could draw outside its rows"
        )


def _check_neighbours(model: Any) -> None:
    _require_array(
        model._rows_, "the training rows", _FLOATS, model.n_samples_fit_, model.n_features_in_
    )
    _require(len(model._rows_) and model._order_ > 0, "a search needs rows, and a positive order")


def _check_machine(model: Any) -> None:
    (function, space), (rows, starts, factors, outputs) = model._kernel_[:2], model._terms_
    is_known = function.kind in range(RBF, PRECOMPUTED + 1) and type(function.degree) is int
    _require(
        is_known and 0 <= function.degree < 2**63 and not space.is_angular,
        "the kernel is not known",
    )
    _require_array(model._offsets_, "the intercepts", [np.float64], None)
    _require_array(factors, "the dual coefficients", [np.float64], None, len(model.support_))
    _require_array(outputs, "the pairs", [np.int64], None, len(factors))
    _require_array(starts, "the classes' starts", [np.int64], len(outputs) + 1)
    is_ordered = (
        starts[0] == 0 and starts[-1] == factors.shape[1] and _within(starts, 0, starts[-1] + 1)
    )
    _require(
        is_ordered and (np.diff(starts) >= 0).all(),
        "the classes' starts must run through the vectors",
    )
    _require(outputs.size and _within(outputs, 0, len(model._offsets_)), "a pair has no intercept")
    if function.kind != PRECOMPUTED:
        _require_array(rows, "the support vectors", _FLOATS, factors.shape[1], model.n_features_in_)
        _require_array(space.centre, "the kernel's centre", [np.float64], model.n_features_in_)


def _check_centres(model: Any) -> None:
    centres = np.ascontiguousarray(model.cluster_centers_, float)
    _require_array(centres, "cluster_centers_", _FLOATS, None, model.n_features_in_)


def _check_network(model: Any) -> None:
    check_dtype(model._dtype_)
    for node in _graph.all_nodes(_graph.trace(model.net_, model.input_shape_)):
        _require(node.layer.weights or not node.declared, f"layer {node.position} has no weights")


def _check_agent(model: Any) -> None:
    spaces, n_tables = model._spaces_, 1 + isinstance(model, DoubleQLearning)
    _require(
        "_rule" not in vars(model) and min(*spaces.shape, spaces.n_actions) > 0,
        "an agent needs states and actions",
    )
    _require_array(
        model._values_, "the Q-table", [np.float64], n_tables, spaces.n_states, spaces.n_actions
    )


_CHECKS = {
    Agent: _check_agent,
    KMeans: _check_centres,
    NeighborsModel: _check_neighbours,
    NetModel: _check_network,
    SupportVectorModel: _check_machine,
}
