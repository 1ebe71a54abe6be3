"""Linear models, naive Bayes and PCA beside their peers.

A fit's quality is its objective over scikit-learn's, negated, so that higher is better; or else
its score on the test rows.
"""

import functools

import numpy as np
import pytest
from scipy.special import log_softmax

from benchmarks import tables
from benchmarks.timing import LIBRARIES, estimator, measure_call

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def penalty(model, l1_ratio):
    w = model.coef_.astype(float)
    return l1_ratio * abs(w).sum() + (1 - l1_ratio) * (w * w).sum() / 2


def scores_of(model, X):
    return X @ model.coef_.T.astype(float) + model.intercept_


def logistic(model, X, y):
    scores = scores_of(model, X)
    scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    own = log_softmax(scores, axis=1)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return penalty(model, model.l1_ratio) - (model.C or 1) * own.sum()


def hinge(model, X, y):
    signs = np.where(y[:, None] == model.classes_[-len(model.coef_) :], 1, -1)
    gaps = np.maximum(1 - signs * scores_of(model, X), 0) ** (1 + (model.loss != "hinge"))
    return penalty(model, 0) + (model.intercept_**2).sum() / 2 + model.C * gaps.sum()


def lasso(model, X, y):
    return np.mean((y - scores_of(model, X)) ** 2) / 2 + model.alpha * penalty(model, 1)


def ridge(model, X, y):
    return np.sum((y - scores_of(model, X)) ** 2) + 2 * model.alpha * penalty(model, 0)


def unexplained(model, X, y):
    return 1 - model.explained_variance_ratio_.sum()


FITS = [
    ("linear_model.LogisticRegression", {}, "fashion-mnist-20k", logistic, 2),
    ("linear_model.LogisticRegression", {}, "real-100k-x-28-float64", logistic, 2),
    ("linear_model.LogisticRegression", {}, "letter", logistic, 2),
    ("linear_model.LogisticRegression", {"C": 10}, "words", logistic, 1),
    (
        "linear_model.LogisticRegression",
        {"l1_ratio": 1, "solver": "liblinear"},
        "one-hot-20k-x-4000",
        logistic,
        1,
    ),
    ("linear_model.Lasso", {"alpha": 0.003}, "fashion-mnist-20k", lasso, 3),
    ("linear_model.Lasso", {"alpha": 0.05}, "wide-500-x-20k", lasso, 3),
    ("linear_model.Lasso", {"alpha": 3e-4}, "words", lasso, 1),
    ("linear_model.Ridge", {}, "fashion-mnist", ridge, 1.3),
    ("linear_model.Ridge", {}, "wide-500-x-20k", ridge, 1),
    ("linear_model.Ridge", {}, "words", ridge, 1),
    ("decomposition.PCA", {"n_components": 50}, "fashion-mnist", unexplained, 1.3),
    ("decomposition.PCA", {"n_components": 20}, "wide-500-x-20k", unexplained, 1),
    ("svm.LinearSVC", {}, "real-100k-x-28-float64", hinge, 1),
    ("svm.LinearSVC", {}, "words", hinge, 1),
    ("svm.LinearSVC", {"loss": "hinge"}, "words", hinge, 1),
    ("naive_bayes.GaussianNB", {}, "fashion-mnist", None, 5),
    ("naive_bayes.MultinomialNB", {}, "words", None, 1),
]


@functools.cache
def reference(index):
    name, options, table, objective, _ = FITS[index]
    X, _, y, _ = tables.load(table)
    return objective(estimator("scikit-learn", name)(**options).fit(X, y), X, y)


def title(index):
    name, options, table, *_ = FITS[index]
    return f"{name.partition('.')[2]}({', '.join(f'{k}={v}' for k, v in options.items())}), {table}"


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("index", range(len(FITS)), ids=title)
def test_fit(benchmark, record, backend, index, library):
    name, options, table, objective, target = FITS[index]
    (X, X_test, y, y_test), model = tables.load(table), estimator(library, name)(**options)
    measure_call(benchmark, case := f"fit {title(index)}", lambda: model.fit(X, y))
    quality = (
        -objective(model, X, y) / reference(index) if objective else model.score(X_test, y_test)
    )
    record(case, library, quality, target)


@pytest.mark.parametrize("library", LIBRARIES)
def test_gaussian_prediction(benchmark, record, backend, library):
    X, X_test, y, y_test = tables.load("fashion-mnist")
    model, case = (
        estimator(library, "naive_bayes.GaussianNB")().fit(X, y),
        "predict GaussianNB, fashion-mnist",
    )
    record(
        case,
        library,
        np.mean(measure_call(benchmark, case, lambda: model.predict(X_test)) == y_test),
        5,
    )
