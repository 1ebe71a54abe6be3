"""The plain reference for trees: recompute every node, and try every split by brute force.

It judges a fitted tree and does not grow its own, because equally good splits may differ.
"""

import numpy as np
from sklearn.base import is_classifier

STRUCTURE = ["children_left", "children_right", "feature", "threshold", "missing_go_to_left"]
STATISTICS = ["value", "impurity", "n_node_samples", "weighted_n_node_samples"]


def make_table(n_rows, n_features, n_classes=3, *, n_levels=None, missing=0.0, seed=0):
    """Noisy data. With no classes the target is real; with levels the features are whole."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    y = X[:, 0] + X[:, -1] * X[:, n_features // 2] + 0.3 * rng.normal(size=n_rows)
    if n_classes:
        y = y.argsort().argsort() * n_classes // n_rows
    if n_levels:
        X = np.clip(np.round(X * n_levels / 4), -(n_levels // 2), (n_levels - 1) // 2)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def trees_of(model):
    return [tree.tree_ for tree in getattr(model, "estimators_", [model])]


def assert_same_trees(model, other):
    for tree, twin in zip(trees_of(model), trees_of(other), strict=True):
        for name in STRUCTURE:
            np.testing.assert_array_equal(getattr(tree, name), getattr(twin, name), name)
        for name in STATISTICS:
            np.testing.assert_allclose(getattr(tree, name), getattr(twin, name), 1e-9, 1e-12)


def goes_left(tree, node, X):
    x = X[:, tree.feature[node]]
    return np.where(np.isnan(x), tree.missing_go_to_left[node] == 1, x <= tree.threshold[node])


def find_leaves(tree, X):
    leaves = np.zeros(len(X), int)
    for node in np.flatnonzero(tree.children_left >= 0):
        here = leaves == node
        left = goes_left(tree, node, X[here].astype(np.float64))
        leaves[here] = np.where(left, tree.children_left[node], tree.children_right[node])
    return leaves


def _entropy(shares):
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum()


class Judge:
    """Checks a tree against the data and weights that it was grown on."""

    def __init__(self, model, X, y, weights=None):
        self.model, self.tree, self.X = model, model.tree_, np.asarray(X, np.float64)
        self.weights = np.ones(len(X)) if weights is None else np.asarray(weights, np.float64)
        outputs = np.reshape(y, (len(X), -1)).T
        self.n_outputs = len(outputs)
        if is_classifier(model):
            outputs = [output == label for output in outputs for label in np.unique(output)]
        self.targets = np.array(outputs, np.float64).T

    def mean(self, rows):
        return np.average(self.targets[rows], axis=0, weights=self.weights[rows])

    def impurity(self, rows):
        if self.model.criterion in {"gini", "squared_error"}:
            squares = ((self.targets[rows] - self.mean(rows)) ** 2).sum(axis=1)
            return np.average(squares, weights=self.weights[rows]) / self.n_outputs
        return _entropy(self.mean(rows)) / self.n_outputs

    def merit(self, rows, left, slack=0.0):
        """-inf for a split that breaks a limit by more than `slack`."""
        model, sides, total = self.model, (rows[left], rows[~left]), self.weights.sum()
        weights = np.array([self.weights[side].sum() for side in sides])
        too_light = weights.min() < (model.min_weight_fraction_leaf - slack) * total
        if min(map(len, sides)) < model.min_samples_leaf or too_light:
            return -np.inf
        shares = weights / weights.sum()
        gain = self.impurity(rows) - shares @ [self.impurity(side) for side in sides]
        least = model.min_impurity_decrease
        if least and gain * weights.sum() / total < least - slack:
            return -np.inf
        return gain / _entropy(shares) if model.criterion == "gain_ratio" else gain

    def best_merit(self, rows):
        merits = [-np.inf]
        for x in self.X[rows].T:
            for level in np.unique(x[~np.isnan(x)]):
                for left in [x <= level, ~(x > level)][: 1 + np.isnan(x).any()]:
                    merits.append(self.merit(rows, left, slack=-1e-7 * self.has_floors()))
        return max(merits)

    def has_floors(self):
        return self.model.min_impurity_decrease > 0 or self.model.min_weight_fraction_leaf > 0

    def check(self, *, exact_up_to=np.inf, tolerance=1e-9):
        """Nodes of up to `exact_up_to` rows must have the best split, or have none to take."""
        tree, model = self.tree, self.model
        waiting, n_seen = [(0, np.flatnonzero(self.weights), 0)], 0
        while waiting:
            node, rows, depth = waiting.pop()
            assert node == n_seen, "nodes must be in preorder"
            n_seen += 1
            value = tree.value[node][np.arange(tree.max_n_classes) < tree.n_classes[:, None]]
            np.testing.assert_allclose(value, self.mean(rows), 1e-9, 1e-12)
            np.testing.assert_allclose(tree.impurity[node], self.impurity(rows), 1e-8, 1e-12)
            np.testing.assert_allclose(tree.weighted_n_node_samples[node], self.weights[rows].sum())
            assert tree.n_node_samples[node] == len(rows)

            is_pure = (self.targets[rows] == self.targets[rows[0]]).all()
            must_stop = is_pure or depth == model.max_depth or len(rows) < model.min_samples_split
            is_exact = len(rows) <= exact_up_to
            if tree.children_left[node] < 0:
                assert must_stop or not is_exact or self.best_merit(rows) == -np.inf
                continue
            left = goes_left(tree, node, self.X[rows])
            merit = self.merit(rows, left, slack=1e-6)
            assert not must_stop
            assert merit > -np.inf
            if is_exact:
                assert merit >= self.best_merit(rows) - tolerance * max(1, self.impurity(rows))
            waiting.append((tree.children_right[node], rows[~left], depth + 1))
            waiting.append((tree.children_left[node], rows[left], depth + 1))
        assert n_seen == tree.node_count
