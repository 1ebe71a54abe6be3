"""Trees and forests beside scikit-learn and scikit-learn-intelex, each on every core."""

from typing import NamedTuple

import pytest

from benchmarks import tables
from benchmarks.timing import LIBRARIES, measure


class Case(NamedTuple):
    estimator: str
    table: str
    n_trees: int | None
    fit_target: float
    predict_target: float = 2
    gpu_only: bool = False

    def __str__(self):
        size = f"({self.n_trees})" if self.n_trees else ""
        return f"{self.estimator}{size} {self.table}"


CASES = [
    Case("RandomForestClassifier", "real-1m-x-64", 100, 50, gpu_only=True),
    Case("RandomForestClassifier", "fashion-mnist", 30, 3),
    Case("RandomForestClassifier", "letter", 100, 3),
    Case("RandomForestClassifier", "shuttle", 100, 3),
    Case("RandomForestClassifier", "real-100k-x-28", 50, 3),
    Case("RandomForestClassifier", "real-100k-x-28-float64", 50, 3),
    Case("RandomForestClassifier", "100-classes-30k-x-40", 50, 3),
    Case("RandomForestClassifier", "binary-50k-x-100", 50, 3),
    Case("RandomForestClassifier", "one-hot-20k-x-4000", 30, 1, 1),
    Case("RandomForestClassifier", "iris", 100, 1, 1),
    Case("RandomForestRegressor", "friedman-50k-x-20", 30, 3),
    Case("ExtraTreesRegressor", "friedman-50k-x-20", 30, 3),
    Case("ExtraTreesClassifier", "real-100k-x-28", 50, 3),
    Case("ExtraTreesClassifier", "letter", 100, 3),
    Case("DecisionTreeClassifier", "fashion-mnist-20k", None, 5, 1),
    Case("DecisionTreeClassifier", "real-100k-x-28", None, 5, 1),
    Case("DecisionTreeRegressor", "friedman-50k-x-20", None, 5, 1),
    Case("DecisionTreeClassifier", "iris", None, 1, 1),
]


def make_model(library, case):
    if library == "intelex" and not case.n_trees:
        pytest.skip("intelex has no single tree")
    module = pytest.importorskip(f"{LIBRARIES[library]}.{'ensemble' if case.n_trees else 'tree'}")
    forest_parameters = {"n_estimators": case.n_trees, "n_jobs": -1} if case.n_trees else {}
    return getattr(module, case.estimator)(random_state=0, **forest_parameters)


@pytest.fixture(
    scope="module",
    params=[(case, library) for case in CASES for library in LIBRARIES],
    ids=lambda pair: f"{pair[0]}-{pair[1]}",
)
def contest(request):
    """A case, a library, its model and the data. The model that is timed in `fit` then predicts."""
    case, library = request.param
    if case.gpu_only and request.config.getoption("backend") != "cupy":
        pytest.skip("a size for GPUs")
    return case, library, make_model(library, case), tables.load(case.table)


def test_fit(benchmark, record, backend, contest):
    case, library, model, (X_train, X_test, y_train, y_test) = contest
    measure(benchmark, f"{case} fit", model.fit, X_train, y_train)
    record(f"{case}: fit", library, model.score(X_test, y_test), case.fit_target)


@pytest.mark.parametrize("n_rows", [None, 1], ids=["all", "one"])
def test_predict(benchmark, record, backend, contest, n_rows):
    case, library, model, (X_train, X_test, y_train, y_test) = contest
    if not hasattr(model, "n_features_in_"):
        model.fit(X_train, y_train)
    rows, name = X_test[:n_rows], f"{case}: predict {'1 row' if n_rows else f'{X_test.shape[0]:,}'}"
    measure(benchmark, name, model.predict, rows)
    target = 5 if n_rows and case.predict_target > 1 else case.predict_target
    record(name, library, model.score(X_test, y_test), target)
