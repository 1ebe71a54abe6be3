"""Every public method of every estimator that has a peer, on tables of many shapes.

Nothing should be slower than the fastest peer. The closing table lists the worst ratios first.
"""

import functools
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from benchmarks import tables
from benchmarks.timing import LIBRARIES, find_estimator

SEEDED = {"random_state": 0}
# Each has its options, and the most values that its slowest peer is given.
ESTIMATORS = {
    "tree.DecisionTreeClassifier": (SEEDED, 1e6),
    "tree.DecisionTreeRegressor": (SEEDED, 1e6),
    "ensemble.RandomForestClassifier": ({"n_estimators": 20, "n_jobs": -1, **SEEDED}, 2e6),
    "ensemble.RandomForestRegressor": ({"n_estimators": 10, "n_jobs": -1, **SEEDED}, 2e5),
    "ensemble.ExtraTreesClassifier": ({"n_estimators": 20, "n_jobs": -1, **SEEDED}, 2e6),
    "ensemble.ExtraTreesRegressor": ({"n_estimators": 10, "n_jobs": -1, **SEEDED}, 2e5),
    "ensemble.IsolationForest": (SEEDED, np.inf),
    "neighbors.KNeighborsClassifier": ({}, 2e6),
    "neighbors.KNeighborsRegressor": ({}, 2e6),
    "neighbors.NearestNeighbors": ({}, 2e6),
    "svm.SVC": ({}, 2e5),
    "svm.SVR": ({}, 2e5),
    "svm.LinearSVC": (SEEDED, np.inf),
    "linear_model.LinearRegression": ({}, np.inf),
    "linear_model.Ridge": ({}, np.inf),
    "linear_model.RidgeCV": ({}, 5e6),
    "linear_model.Lasso": ({"alpha": 0.01}, np.inf),
    "linear_model.ElasticNet": ({"alpha": 0.01}, np.inf),
    "linear_model.LassoCV": ({"alphas": 20, "eps": 0.01}, 5e6),
    "linear_model.LogisticRegression": ({}, np.inf),
    "naive_bayes.GaussianNB": ({}, np.inf),
    "naive_bayes.MultinomialNB": ({}, np.inf),
    "naive_bayes.BernoulliNB": ({}, np.inf),
    "cluster.KMeans": ({"max_iter": 30, **SEEDED}, 5e6),
    "decomposition.PCA": ({"n_components": 3}, np.inf),
    "neural_network.MLPClassifier": ({"max_iter": 3, **SEEDED}, 2e6),
    "neural_network.MLPRegressor": ({"max_iter": 3, **SEEDED}, 2e6),
    "preprocessing.StandardScaler": ({}, np.inf),
    "preprocessing.MinMaxScaler": ({}, np.inf),
    "preprocessing.PolynomialFeatures": ({}, np.inf),
}
METHODS = [
    "predict",
    "predict_proba",
    "decision_function",
    "score_samples",
    "transform",
    "kneighbors",
]
TABLES = {
    "150 × 4": (150, 4, np.float64),
    "5,000 × 20 frame": (5000, 20, np.float64),
    "5,000 × 300 float32": (5000, 300, np.float32),
    "200,000 × 10 float32": (200_000, 10, np.float32),
    "200,000 × 50": (200_000, 50, np.float64),
    "300 × 4,000": (300, 4000, np.float64),
    "words": None,
}
MOST_QUERIES = {"neighbors": 5000, "svm.SV": 2000}


@functools.lru_cache(maxsize=1)
def load(table):
    if table == "words":
        X, _, y, _ = tables.load(table)
        return X, y, y.astype(float)
    n_rows, n_columns, dtype = TABLES[table]
    X, y = make_classification(
        n_rows,
        n_columns,
        n_informative=min(n_columns - 1, 12),
        n_redundant=0,
        n_classes=3,
        random_state=7,
    )
    target = X[:, :3].sum(axis=1) + y + np.random.default_rng(7).normal(size=n_rows)
    return pd.DataFrame(X).add_prefix("x") if "frame" in table else X.astype(dtype), y, target


def seconds_for(call):
    """The least of the calls that fit in 30 ms, after one that warms up unless it is long."""
    times = []
    while len(times) < 2 or sum(times[1:]) < 0.03:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def is_too_much(name, table, X):
    if table == "words":
        return not name.endswith(
            ("LinearSVC", "Ridge", "Lasso", "LogisticRegression", "ialNB", "liNB", "Net")
        )
    return X.size > ESTIMATORS[name][1] or ("Polynomial" in name and X.shape[1] > 20)


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("table", TABLES)
def test_methods(compare, backend, table, name):
    X, labels, target = load(table)
    if is_too_much(name, table, X):
        pytest.skip("too much for a peer")
    n_queries = next((n for part, n in MOST_QUERIES.items() if part in name), X.shape[0])
    for library in LIBRARIES:
        if not (kind := find_estimator(library, name)):
            continue
        model = kind(**ESTIMATORS[name][0])
        X = abs(X) if get_tags(model).input_tags.positive_only else X
        calls = {"fit": functools.partial(model.fit, X, target if is_regressor(model) else labels)}
        for method in filter(functools.partial(hasattr, model), METHODS):
            calls[method] = functools.partial(getattr(model, method), X[:n_queries])
        first = getattr(model, list(calls)[1])
        calls["one row"] = functools.partial(first, X[:1])
        for method, call in calls.items():
            compare(f"{type(model).__name__} {method}, {table}", library, seconds_for(call))


@pytest.mark.parametrize("name", ["linear_model.LogisticRegression", "svm.SVC"])
def test_pipeline_in_a_grid_search(compare, backend, name):
    X, y, _ = load("5,000 × 20 frame")
    for library in LIBRARIES:
        scaler = find_estimator(library, "preprocessing.StandardScaler")
        scaler = scaler or find_estimator("scikit-learn", "preprocessing.StandardScaler")
        if kind := find_estimator(library, name):
            grid = {f"{kind.__name__.lower()}__C": [0.1, 1]}
            search = GridSearchCV(make_pipeline(scaler(), kind()), grid, cv=3)
            seconds = seconds_for(lambda search=search: clone(search).fit(X, y))
            compare(f"{kind.__name__} in a Pipeline in GridSearchCV", library, seconds)
