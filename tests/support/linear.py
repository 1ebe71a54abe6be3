"""Data for linear models, and least squares in exact arithmetic."""

from fractions import Fraction

import numpy as np
from scipy import sparse

FORMS = [np.asarray, sparse.csr_array]


def regression(n_rows, n_columns, n_targets=None, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n_rows, n_columns)) + 0.5) * (rng.random((n_rows, n_columns)) < density)
    coef = rng.normal(size=(n_columns, n_targets or 1)) * (np.arange(n_columns) < 8)[:, None]
    y = X @ coef + 3 + 0.3 * rng.normal(size=(n_rows, n_targets or 1))
    return X, y if n_targets else y[:, 0], rng.integers(0, 4, n_rows) / 2


def classification(n_rows, n_columns, n_classes, **options):
    X, y, weights = regression(n_rows, n_columns, n_classes, **options)
    noise = np.random.default_rng(1).gumbel(size=y.shape)
    return X, (y - y.mean(axis=0) + noise).argmax(axis=1), weights


def exact_ridge(X, y, alpha=0):
    """The intercept and coefficients, by elimination on the normal equations in fractions."""
    exact = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])
    table = exact(np.column_stack([np.ones(len(X)), X, y]))
    system = (table.T @ table)[:-1]
    for j in range(1, len(system)):
        system[j, j] += Fraction(alpha)
    for j in range(len(system)):
        system[j] /= system[j, j]
        others = np.arange(len(system)) != j
        system[others] -= np.outer(system[others, j], system[j])
    return system[:, -1].astype(float)


def weights_of(model):
    return np.append(model.intercept_, model.coef_)
