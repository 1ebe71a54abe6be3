"""Neighbours, k-means and support vector machines beside their peers, each on every core."""

from typing import NamedTuple

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from benchmarks import tables
from benchmarks.timing import LIBRARIES, estimator, measure_call
from mlxp.neighbors import KNeighborsClassifier
from mlxp.svm import SVC


class Case(NamedTuple):
    table: str
    target: float
    n_train: int | None = None
    n_test: int | None = None
    dtype: str = "float32"
    options: tuple = ()
    gpu_only: bool = False

    def __str__(self):
        rows = [f"{self.n_train:,} rows"] if self.n_train else []
        options = [f"{name}={value}" for name, value in self.options]
        return ", ".join([self.table, *rows, *options, *[self.dtype][: self.dtype != "float32"]])

    def load(self, backend):
        if self.gpu_only and backend != "cupy":
            pytest.skip("a size for GPUs")
        X_train, X_test, y_train, y_test = tables.load(self.table)
        X_train, X_test = X_train[: self.n_train], X_test[: self.n_test]
        arrays = X_train.astype(self.dtype), X_test.astype(self.dtype)
        return *arrays, y_train[: self.n_train], y_test[: self.n_test]


NEIGHBOURS = [
    Case("real-1m-x-64", 2, gpu_only=True),
    Case("fashion-mnist", 3, n_test=2000),
    Case("fashion-mnist", 3, n_test=2000, dtype="float64"),
    Case("real-100k-x-28", 2, n_test=10_000),
    Case("real-100k-x-28", 2, n_test=10_000, dtype="float64"),
    Case("uniform-500k-x-3", 2),
    Case("uniform-50k-x-100", 2),
    Case("letter", 2),
    Case("shuttle", 2),
    Case("iris", 1, dtype="float64"),
]
CLUSTERS = [
    Case("fashion-mnist", 2, options=(("n_clusters", 64),)),
    Case("fashion-mnist", 2, options=(("n_clusters", 64), ("init", "k-means++"))),
    Case("real-100k-x-28", 2, dtype="float64", options=(("n_clusters", 100),)),
    Case("uniform-500k-x-3", 2, options=(("n_clusters", 8),)),
    Case("letter", 2, options=(("n_clusters", 26),)),
    Case("iris", 1, dtype="float64", options=(("n_clusters", 3), ("init", "k-means++"))),
]
MACHINES = [
    ("SVC", Case("real-1m-x-64", 200, 50_000, 2000, gpu_only=True)),
    ("SVC", Case("fashion-mnist", 3, 10_000, 2000)),
    ("SVC", Case("letter", 3)),
    ("SVC", Case("shuttle", 3, 20_000, 4000)),
    ("SVC", Case("real-100k-x-28", 3, 20_000, 4000)),
    ("SVC", Case("real-100k-x-28", 3, 20_000, 4000, "float64")),
    ("SVC", Case("real-100k-x-28", 3, 10_000, 4000, options=(("C", 100),))),
    ("SVR", Case("friedman-50k-x-20", 2, 15_000, 4000)),
    ("SVC", Case("iris", 1, dtype="float64")),
]


def votes_of(y, rows):
    classes, codes = np.unique(y, return_inverse=True)
    return classes[(codes[rows][..., None] == np.arange(len(classes))).sum(axis=1).argmax(axis=1)]


def with_faiss(X, y, queries):
    index = pytest.importorskip("faiss").IndexFlatL2(X.shape[1])
    index.add(X)
    return votes_of(y, index.search(queries, 5)[1])


def with_pytorch(X, y, queries):
    torch = pytest.importorskip("torch")
    X, chunks = torch.from_numpy(X).cuda(), torch.from_numpy(queries).cuda().split(1024)
    rows = [torch.cdist(chunk, X).topk(5, largest=False).indices for chunk in chunks]
    return votes_of(y, torch.cat(rows).cpu().numpy())


@pytest.mark.parametrize("library", [*LIBRARIES, "FAISS", "PyTorch"])
@pytest.mark.parametrize("case", NEIGHBOURS, ids=str)
def test_neighbours(benchmark, record, backend, case, library):
    if library != "mlxp" and (library == "PyTorch") != case.gpu_only:
        pytest.skip("PyTorch is the peer on a GPU")
    if library == "FAISS" and (case.dtype != "float32" or case.table == "uniform-500k-x-3"):
        pytest.skip("FAISS's exact search has no float64 and no tree")
    X, queries, y, expected = case.load(backend)
    if case.gpu_only:
        queries, expected = np.tile(queries, (5, 1)), np.tile(expected, 5)

    def classify():
        if library in LIBRARIES:
            return (
                estimator(library, "neighbors.KNeighborsClassifier")(n_jobs=-1)
                .fit(X, y)
                .predict(queries)
            )
        return (with_faiss if library == "FAISS" else with_pytorch)(X, y, queries)

    name = f"kNN {case}: fit and predict {len(queries):,}"
    record(name, library, np.mean(measure_call(benchmark, name, classify) == expected), case.target)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("case", CLUSTERS, ids=str)
def test_kmeans(benchmark, record, backend, case, library):
    """Quality is the share of the variance that the clusters explain."""
    X, options, name = case.load(backend)[0], dict(case.options), f"KMeans {case}: fit"
    options.setdefault("init", X[: options["n_clusters"]])
    model = estimator(library, "cluster.KMeans")(**options, max_iter=30, random_state=0)
    inertia = measure_call(benchmark, name, lambda: model.fit(X).inertia_)
    record(name, library, 1 - inertia / (len(X) * X.var(axis=0, dtype=float).sum()), case.target)


@pytest.fixture(
    scope="module",
    params=[(*machine, library) for machine in MACHINES for library in LIBRARIES],
    ids=lambda values: " ".join(map(str, values)),
)
def machine(request):
    """The model that is timed in `fit` then predicts."""
    kind, case, library = request.param
    return f"{kind} {case}", case, library, estimator(library, f"svm.{kind}")(**dict(case.options))


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_support_vector_machines(benchmark, record, backend, machine, method):
    name, case, library, model = machine
    X, X_test, y, y_test = case.load(backend)
    if method == "fit":
        measure_call(
            benchmark,
            name := f"{name}: fit",
            lambda: model.fit(X, y),
            case.gpu_only and library != "mlxp",
        )
    else:
        model = model if hasattr(model, "support_") else model.fit(X, y)
        measure_call(
            benchmark, name := f"{name}: predict {len(X_test):,}", lambda: model.predict(X_test)
        )
    record(
        name,
        library,
        model.score(X_test, y_test),
        case.target if method == "fit" else min(case.target, 2),
    )


@pytest.mark.parametrize(
    ("model", "published"),
    [(SVC(C=10), 0.897), (KNeighborsClassifier(weights="distance"), 0.852)],
    ids=["SVC", "neighbours"],
)
def test_the_fashion_mnist_paper(limit, backend, model, published):
    X_train, X_test, y_train, y_test = tables.load("fashion-mnist")
    scaler = StandardScaler().fit(X_train)
    accuracy = model.fit(scaler.transform(X_train), y_train).score(scaler.transform(X_test), y_test)
    limit(
        f"{model} scores {accuracy:.4f}, and differs from the paper",
        100 * abs(accuracy - published),
        1,
        "points",
    )
    assert accuracy == pytest.approx(published, abs=0.01)
