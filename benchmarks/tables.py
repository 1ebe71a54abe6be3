"""The data that the benchmarks run on, each as (X_train, X_test, y_train, y_test)."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest
from scipy import signal, sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer

from mlxp.datasets import load_fashion_mnist


def split(X, y, n_train):
    return X[:n_train], X[n_train:], y[:n_train], y[n_train:]


def fashion_mnist(n_train=60_000):
    try:
        X_train, y_train, X_test, y_test = load_fashion_mnist()
    except OSError as error:
        pytest.skip(str(error))
    X_train, X_test = (X.reshape(len(X), -1) / np.float32(255) for X in (X_train[:n_train], X_test))
    return X_train, X_test, y_train[:n_train], y_test


def uci(name, n_train):
    path = Path(os.environ.get("MLXP_DATA") or "data", f"{name}.npz")
    if not path.exists():
        pytest.skip(f"{path} is missing; docs/performance.md says how to make it")
    with np.load(path) as table:
        return split(table["X"], table["y"], n_train)


def clusters(n_train, n_features, n_classes=2, dtype=np.float32, n_test=20_000):
    X, y = datasets.make_classification(
        n_train + n_test,
        n_features,
        n_informative=min(n_features // 2, 20),
        n_redundant=n_features // 7,
        n_classes=n_classes,
        n_clusters_per_class=4 if n_classes == 2 else 1,
        flip_y=0.05,
        random_state=0,
    )
    return split(X.astype(dtype), y, n_train)


def binary_columns():
    X_train, X_test, y_train, y_test = clusters(50_000, 100, n_classes=5)
    return (X_train > 0).astype(np.float32), (X_test > 0).astype(np.float32), y_train, y_test


def friedman(n_train, n_features, dtype=np.float32):
    X, y = datasets.make_friedman1(n_train + 10_000, n_features, noise=1, random_state=0)
    return split(X.astype(dtype), y, n_train)


def one_hot():
    """Eight columns of 500 categories each, some far more common than others."""
    rng = np.random.default_rng(0)
    codes = (500 * rng.random((30_000, 8)) ** 3).astype(np.int32) + 500 * np.arange(
        8, dtype=np.int32
    )
    starts = np.arange(0, codes.size + 1, 8, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(codes.size), codes.ravel(), starts))
    return split(X, X @ rng.normal(size=X.shape[1]) > 0, 20_000)


def uniform(n_train, n_features, n_test):
    X = np.random.default_rng(0).random((n_train + n_test, n_features), np.float32)
    return split(X, X[:, 0] > X[:, 1], n_train)


def wide():
    """Neighbouring columns are correlated, and fifty of them matter."""
    rng = np.random.default_rng(0)
    X = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(600, 20_000)))
    return split(X, X[:, ::400] @ rng.normal(size=50) + rng.normal(size=600), 500)


def words():
    """TF-IDF of documents on eight topics, which each favour some of 30,000 words."""
    rng = np.random.default_rng(0)
    topics, (n_rows, length, n_words) = rng.integers(8, size=22_000), (22_000, 120, 30_000)
    drawn = (n_words ** rng.random((n_rows, length))).astype(np.int32) - 1
    drawn = np.where(
        rng.random(drawn.shape) < 0.06, (drawn + 97 * topics[:, None]) % n_words, drawn
    )
    starts = np.arange(0, drawn.size + 1, length, dtype=np.int32)
    counts = sparse.csr_matrix((np.ones(drawn.size), drawn.ravel().astype(np.int32), starts))
    counts.sum_duplicates()
    return split(TfidfTransformer().fit_transform(counts), topics, 20_000)


def iris():
    X, y = datasets.load_iris(return_X_y=True)
    return X, X, y, y


_TABLES = {
    "fashion-mnist": fashion_mnist,
    "fashion-mnist-20k": lambda: fashion_mnist(20_000),
    "letter": lambda: uci("letter", 16_000),
    "shuttle": lambda: uci("shuttle", 43_500),
    "real-100k-x-28": lambda: clusters(100_000, 28),
    "real-100k-x-28-float64": lambda: clusters(100_000, 28, dtype=np.float64),
    "real-1m-x-64": lambda: clusters(1_000_000, 64),
    "100-classes-30k-x-40": lambda: clusters(30_000, 40, n_classes=100),
    "binary-50k-x-100": binary_columns,
    "one-hot-20k-x-4000": one_hot,
    "friedman-50k-x-20": lambda: friedman(50_000, 20),
    "uniform-500k-x-3": lambda: uniform(500_000, 3, 50_000),
    "uniform-50k-x-100": lambda: uniform(50_000, 100, 5000),
    "wide-500-x-20k": wide,
    "words": words,
    "iris": iris,
}


@lru_cache(maxsize=1)
def load(name):
    return _TABLES[name]()
