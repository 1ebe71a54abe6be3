"""Plain references for neighbours, k-means and support vector machines, all in float64."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist

AWKWARD = {
    "plain": lambda X: X,
    "float32": np.float32,
    "ties": lambda X: X.round(),
    "tenths": lambda X: X.round(1),
    "far from the origin": lambda X: X + 3e9,
    "far in float32": lambda X: np.float32(X + 3e4),
    "far from each other": lambda X: X + 1e9 * (np.arange(len(X)) % 3)[:, None],
    "outliers": lambda X: X * np.where(np.arange(len(X)) % 97, 1, 1e45)[:, None],
    "uneven columns": lambda X: X * 10.0 ** (4 - 3 * (np.arange(X.shape[1]) % 4)),
    "huge float32": lambda X: np.float32(X * 1e36),
    "tiny float32": lambda X: np.float32(X * 1e-36),
    "sorted": lambda X: np.sort(X, axis=0),
    "constant": np.ones_like,
}


def awkward(kind, n_rows, n_columns, seed=0):
    return AWKWARD[kind](np.random.default_rng(seed).normal(size=(n_rows, n_columns)))


def distances(queries, X, p=2):
    """Summed in order, which decides the last bit in rows of under 64 columns."""
    gaps = abs(np.float64(queries)[:, None] - np.float64(X))
    return gaps.max(axis=2) if p == np.inf else (gaps**p).cumsum(axis=2)[..., -1] ** (1 / p)


def assert_nearest(found, matrix):
    rows = matrix.argsort(axis=1, kind="stable")[:, : found[1].shape[1]]
    np.testing.assert_array_equal(found[1], rows)
    np.testing.assert_allclose(found[0], np.take_along_axis(matrix, rows, axis=1), rtol=1e-13)


def lloyd(X, centres, weights, n_iter):
    for _ in range(n_iter):
        labels = distances(X, centres).argmin(axis=1)
        centres = [
            np.average(np.float64(X)[labels == c], 0, weights[labels == c])
            for c in range(len(centres))
        ]
    return np.array(centres), distances(X, centres).argmin(axis=1)


def kernel_matrix(model, A, B):
    A, B = np.float64(A), np.float64(B)
    gamma = 1 / (B.shape[1] * B.var()) if model.gamma == "scale" else model.gamma
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    shifted = gamma * A @ B.T + model.coef0
    return {"linear": A @ B.T, "poly": shifted**model.degree, "sigmoid": np.tanh(shifted)}[
        model.kernel
    ]


def problems(model, y, weights):
    """Each machine's rows, targets, bounds and β, read from scikit-learn's layout."""
    factors = np.zeros((len(model.dual_coef_), len(y)))
    factors[:, model.support_] = model.dual_coef_
    if not hasattr(model, "classes_"):
        yield np.arange(len(y)), y, -model.C * weights, model.C * weights, factors[0]
        return
    codes = model.classes_.searchsorted(y)
    for a, b in itertools.combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((codes == a) | (codes == b))
        signs = np.where(codes[rows] == a, 1.0, -1.0) * (-1 if len(model.classes_) == 2 else 1)
        limits = signs * model.C * (weights * model.class_weight_[codes])[rows]
        beta = np.where(codes[rows] == a, factors[b - 1, rows], factors[a, rows])
        yield rows, signs, np.minimum(limits, 0), np.maximum(limits, 0), beta


def objectives(model, K, y, weights):
    epsilon = getattr(model, "epsilon", 0)
    return [
        beta @ K[np.ix_(rows, rows)] @ beta / 2 - targets @ beta + epsilon * abs(beta).sum()
        for rows, targets, _, _, beta in problems(model, y, weights)
    ]


def assert_optimal(model, K, y, weights=None):
    """The KKT conditions hold within `tol`, at the model's own intercepts."""
    weights, epsilon = np.ones(len(y)) if weights is None else weights, getattr(model, "epsilon", 0)
    for problem, intercept in zip(problems(model, y, weights), model.intercept_, strict=True):
        rows, targets, lower, upper, beta = problem
        assert ((lower <= beta) & (beta <= upper)).all()
        assert abs(beta.sum()) <= 1e-10 * abs(beta).sum()
        errors = targets - K[np.ix_(rows, rows)] @ beta - intercept
        best = (errors + np.where(beta < 0, epsilon, -epsilon))[beta < upper].max()
        least = (errors + np.where(beta > 0, -epsilon, epsilon))[beta > lower].min()
        assert max(best - least, best, -least) < model.tol
