"""Networks beside PyTorch, from the same weights, and perceptrons beside scikit-learn too."""

from typing import NamedTuple

import numpy as np
import pytest
from sklearn import neural_network as scikit_learn

from benchmarks import tables
from examples.train_cnn import normalised, resnet
from mlxp import neural_network, nn


def block(filters, size=3, strides=1, pool=True):
    return [nn.Conv2D(filters, size, strides, size // 2), nn.ReLU(), *[nn.MaxPool2D(2)][:pool]]


def head(width):
    return [nn.Flatten(), nn.Dense(width), nn.ReLU(), nn.Dense(10)]


def stacked(filters):
    return [*normalised(filters), nn.ReLU(), *normalised(filters), nn.ReLU(), nn.MaxPool2D(2)]


class Case(NamedTuple):
    name: str
    layers: list
    n_steps: int  # in an epoch
    shape: tuple = (28, 28, 1)
    batch_size: int = 128
    epochs: int = 1

    def __str__(self):
        return f"{self.name}, {self.epochs * self.n_steps} steps of {self.batch_size}"


CNN = [*block(32), *block(64), *head(128)]
CASES = [
    Case("CNN", CNN, 110, batch_size=512),
    Case("CNN", CNN, 100),
    Case("MLP 784-256-10", head(256)[1:], 468, (784,), epochs=3),
    Case("5 × 5 filters", [*block(32, 5), *block(64, 5), *head(128)], 40),
    Case("odd channels", [*block(13), *block(37), *head(75)], 80),
    Case("stacked with BatchNorm", [*stacked(32), *stacked(64), *head(128)], 20),
    Case("stride 2", [*block(32, 3, 2, False), *block(64, 3, 2, False), *head(128)], 100),
    Case("64 × 64 colour", [*block(32), *block(64), *block(64), *head(128)], 20, (64, 64, 3), 64),
    Case("residual", [*resnet()[2:-1], nn.Dense(10)], 50),
]
LIBRARIES = ["mlxp", "PyTorch"]


def pictures(X, shape):
    X = X.reshape(-1, 28, 28, 1)
    if shape == (64, 64, 3):
        lines = np.arange(64) * 28 // 64
        X = X[:, lines][:, :, lines] ** np.float32([0.5, 1, 2])
    return np.ascontiguousarray(X).reshape(-1, *shape)


def make_model(library, case, backend, epochs):
    net = nn.Sequential(case.layers).build(case.shape, random_state=0)
    if library == "mlxp":
        return nn.NetClassifier(net, epochs=epochs, batch_size=case.batch_size, random_state=0)
    pytest.importorskip("torch")
    from benchmarks.torch_twin import TorchClassifier

    return TorchClassifier(net, epochs, case.batch_size, "cuda" if backend == "cupy" else "cpu")


@pytest.fixture(scope="module", params=CASES, ids=str)
def contest(request):
    case = request.param
    if case.batch_size == 512 and request.config.getoption("backend") != "cupy":
        pytest.skip("a size for GPUs")
    X_train, X_test, y_train, y_test = tables.load("fashion-mnist")
    n_rows = case.n_steps * case.batch_size
    train = pictures(X_train[:n_rows], case.shape), y_train[:n_rows]
    return case, train, (pictures(X_test[:2048], case.shape), y_test[:2048])


def test_outputs_match_pytorch(backend, contest):
    case, (X, y), _ = contest
    ours, theirs = (make_model(library, case, backend, 0).fit(X, y) for library in LIBRARIES)
    expected = theirs.decision_function(X[:64])
    np.testing.assert_allclose(ours.decision_function(X[:64]), expected, atol=1e-4 * expected.std())


@pytest.mark.parametrize("library", LIBRARIES)
def test_fit(benchmark, record, backend, contest, library):
    case, (X, y), (X_test, y_test) = contest
    model = make_model(library, case, backend, case.epochs)
    model.fit(X[: 3 * case.batch_size], y[: 3 * case.batch_size])
    benchmark.group = f"{case} fit"
    benchmark.pedantic(model.fit, (X, y), rounds=3)
    target = 1 if backend == "cupy" else 2
    record(f"{case}: fit", library, np.mean(model.predict(X_test) == y_test), target)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_rows", [1024, 1])
def test_predict(benchmark, record, backend, contest, n_rows, library):
    case, (X, y), (X_test, y_test) = contest
    model = make_model(library, case, backend, 0).fit(X, y)
    name = f"{case}: predict {n_rows:,} row{'s' * (n_rows > 1)}"
    benchmark.group, rounds = name, 5 if n_rows > 1 else 200
    benchmark.pedantic(model.predict, [X_test[:n_rows]], rounds=rounds, warmup_rounds=2)
    record(name, library, np.mean(model.predict(X_test[:256]) == y_test[:256]), 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("library", ["mlxp", "scikit-learn"])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("fashion-mnist", {"hidden_layer_sizes": 256, "batch_size": 128, "max_iter": 3}),
        ("real-100k-x-28-float64", {"hidden_layer_sizes": (64, 32), "max_iter": 5}),
        ("iris", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_perceptron(benchmark, record, backend, table, options, library):
    X_train, X_test, y_train, y_test = tables.load(table)
    module = neural_network if library == "mlxp" else scikit_learn
    model = module.MLPClassifier(**options, random_state=0).fit(X_train[::3], y_train[::3])
    benchmark.group = f"MLPClassifier {table}"
    benchmark.pedantic(model.fit, (X_train, y_train), rounds=3)
    record(f"MLPClassifier {table}: fit", library, model.score(X_test, y_test), 1)
