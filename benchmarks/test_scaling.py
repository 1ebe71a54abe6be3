"""Time and memory for each family at one size, and at ten times the rows.

Memory is the peak of what a fit and a prediction of 10,000 rows allocate, beside `X`.
"""

import time
import tracemalloc

import numpy as np
import pytest

from benchmarks import tables
from benchmarks.timing import find_estimator
from tests.support.estimators import answer

# Each has its options, its rows, and the power of the rows that its time must go with.
FAMILIES = {
    "ensemble.RandomForestClassifier": ({"n_estimators": 50}, 100_000, 1.2),
    "tree.DecisionTreeClassifier": ({}, 100_000, 1.4),
    "ensemble.IsolationForest": ({}, 100_000, 1),
    "neighbors.KNeighborsClassifier": ({}, 100_000, 1),
    "cluster.KMeans": ({"n_clusters": 64, "max_iter": 30}, 100_000, 1),
    "svm.SVC": ({}, 20_000, 2),
    "neural_network.MLPClassifier": ({"max_iter": 3}, 100_000, 1),
    "linear_model.LogisticRegression": ({}, 100_000, 1),
    "linear_model.Lasso": ({"alpha": 0.003}, 100_000, 1),
    "linear_model.Ridge": ({}, 100_000, 1),
    "decomposition.PCA": ({"n_components": 5}, 100_000, 1),
    "naive_bayes.GaussianNB": ({}, 100_000, 1),
    "preprocessing.StandardScaler": ({}, 100_000, 1),
}
SLACK = 1.6  # for data that has outgrown a cache


@pytest.fixture(scope="module")
def table():
    X, X_test, y, _ = tables.clusters(1_000_000, 28, n_test=10_000)
    return X, y, X_test


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_ten_times_the_rows(limit, backend, table, name):
    (options, n_rows, power), (X, y, X_test), figures = FAMILIES[name], table, []
    for size in n_rows // 4, n_rows, 10 * n_rows:  # The first loads the kernels.
        tracemalloc.start()
        start = time.perf_counter()
        answer(find_estimator("mlxp", name)(**options).fit(X[:size], y[:size]), X_test)
        figures.append([time.perf_counter() - start, tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    (seconds, megabytes), larger = np.array(figures[1:])
    limit(
        f"{name}, {seconds:.3g} s at {n_rows:,} rows; at ten times",
        larger[0],
        SLACK * 10**power * seconds,
        "s",
    )
    limit(
        f"{name}, {megabytes:.3g} MB at {n_rows:,} rows; at ten times",
        larger[1],
        12 * megabytes,
        "MB",
    )
