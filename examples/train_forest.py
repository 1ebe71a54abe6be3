"""Train a random forest on Fashion-MNIST, or on a synthetic table of any size."""

import time

import numpy as np
from common import make_parser, positive, save, start
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay

import mlxp
from mlxp.datasets import FASHION_MNIST_CLASSES, load_fashion_mnist
from mlxp.ensemble import RandomForestClassifier


def options_parser():
    parser = make_parser(__doc__)
    parser.add_argument("--trees", type=positive, default=100)
    parser.add_argument("--depth", type=positive, help="the deepest a tree may grow")
    parser.add_argument("--synthetic", type=positive, nargs=2, metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--data", help="a folder with Fashion-MNIST's four files")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scheduler", help="the address of a Dask scheduler to train on")
    return parser


def synthetic_table(n_rows, n_columns, rng):
    """Four classes, by the signs of two noisy functions of the first six columns."""
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    a, b, c, d, e, f = (X[:, j % n_columns] for j in range(6))
    signals = np.array([a + b * c, np.sin(2 * d) + e / 2 - f / 4])
    return X, np.array([1, 2]) @ (signals + rng.normal(0, 0.2, signals.shape) > 0)


def load(options):
    """Return the training set, the test set and the names of the classes."""
    if options.synthetic:
        (n_rows, n_columns), rng = options.synthetic, np.random.default_rng(options.seed)
        return *(synthetic_table(n, n_columns, rng) for n in (n_rows, 10_000)), list("ABCD")
    X_train, y_train, X_test, y_test = load_fashion_mnist(options.data)
    train, test = (X_train.reshape(-1, 784), y_train), (X_test.reshape(-1, 784), y_test)
    return train, test, FASHION_MNIST_CLASSES


def draw_confusion(y_true, y_predicted, names):
    figure = Figure(figsize=(7.5, 6.5), layout="constrained")
    ConfusionMatrixDisplay.from_predictions(
        y_true,
        y_predicted,
        labels=range(len(names)),
        display_labels=names,
        xticks_rotation="vertical" if len(names) > 4 else "horizontal",
        values_format="d",
        cmap="Blues",
        colorbar=False,
        ax=figure.subplots(),
    ).ax_.set_title("Test rows by true and predicted class")
    return figure


def draw_importances(importances, is_picture):
    figure = Figure(figsize=(6.5, 5.2), layout="constrained")
    ax, meaning = figure.subplots(), "Share of the decrease in impurity"
    if is_picture:
        figure.colorbar(ax.imshow(importances.reshape(28, 28)), label=meaning)
        ax.set(title="Importance of each pixel", xlabel="Column", ylabel="Row")
    else:
        ax.bar(range(len(importances)), importances)
        ax.locator_params(axis="x", integer=True)
        ax.set(title="Importance of each column", xlabel="Column", ylabel=meaning)
    return figure


def fit_on_cluster(forest, X, y, address):
    import dask.array
    from distributed import Client

    with Client(address) as client:
        print(f"Workers: {len(client.nthreads())}")
        mlxp.dask.fit(forest, dask.array.from_array(X, chunks=(20_000, -1)), y)


def main():
    options = start(parser := options_parser())
    try:
        (X_train, y_train), (X_test, y_test), names = load(options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")

    print(f"{len(X_train):,} rows and {X_train.shape[1]:,} columns on {mlxp.get_backend()}")
    print("Loading the kernels (the first run compiles them)", flush=True)
    RandomForestClassifier(1).fit(X_test[:1000], y_test[:1000]).predict(X_test[:1000])

    forest = RandomForestClassifier(
        options.trees, max_depth=options.depth, random_state=options.seed, verbose=1
    )
    began = time.perf_counter()
    if options.scheduler:
        fit_on_cluster(forest, X_train, y_train, options.scheduler)
    else:
        forest.fit(X_train, y_train)
    print(f"Trained {options.trees} trees in {time.perf_counter() - began:.2f} s")
    predicted = forest.predict(X_test)
    print(f"Test accuracy: {np.mean(predicted == y_test):.4f}")

    for name, figure in [
        ("confusion", draw_confusion(y_test, predicted, names)),
        ("importances", draw_importances(forest.feature_importances_, not options.synthetic)),
    ]:
        save(figure, options, f"forest_{name}")


if __name__ == "__main__":
    main()
