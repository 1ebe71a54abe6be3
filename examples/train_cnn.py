"""Train a convolutional network on Fashion-MNIST."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mlxp
from mlxp import nn, optim
from mlxp.datasets import load_fashion_mnist


def cnn():
    return [
        *[nn.Conv2D(32, 3, padding="same"), nn.ReLU(), nn.MaxPool2D(2)],
        *[nn.Conv2D(64, 3, padding="same"), nn.ReLU(), nn.MaxPool2D(2)],
        *[nn.Flatten(), nn.Dropout(0.25), nn.Dense(128), nn.ReLU(), nn.Dropout(0.25), nn.Dense()],
    ]


def normalised(filters, size=3, strides=1):
    conv = nn.Conv2D(filters, size, strides, size // 2, use_bias=False, kernel_initializer="he")
    return [conv, nn.BatchNorm()]


def resnet():
    layers = [nn.RandomFlip(), nn.RandomCrop(padding=1), *normalised(32), nn.ReLU()]
    for filters, strides in (32, 1), (64, 2), (128, 2):
        body = [*normalised(filters, 3, strides), nn.ReLU(), *normalised(filters)]
        layers += [nn.Residual(body, normalised(filters, 1, 2) if strides > 1 else None), nn.ReLU()]
    return [*layers, nn.GlobalAvgPool2D(), nn.Dense()]


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def make_parser():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", help="numpy (the default), cupy or auto")
    parser.add_argument("--model", choices=["cnn", "resnet"], default="cnn")
    parser.add_argument("--epochs", type=positive, default=10)
    parser.add_argument("--batch-size", type=positive, default=128)
    parser.add_argument("--rows", type=positive, help="use only this many pictures of each set")
    parser.add_argument("--data", help="a folder with Fashion-MNIST's four files")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default="output", help="a folder for the pictures")
    return parser


def draw_curves(history):
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    (losses, scores), epochs = figure.subplots(1, 2), np.arange(len(history["loss"])) + 1
    losses.plot(epochs, history["loss"], "o-", label="Training, during the epoch")
    losses.plot(epochs, history["val_loss"], "s--", label="Test, after it")
    losses.set(title="Loss", ylabel="Cross-entropy")
    losses.legend()
    scores.plot(epochs, history["val_score"], "s--", color="C1")
    scores.set(title="Test accuracy", ylabel="Share correct")
    for ax in losses, scores:
        ax.set_xlabel("Epoch")
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.3)
    return figure


def draw_filters(kernel):
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    kernel = kernel / abs(kernel).max((0, 1, 2))
    axes = figure.subplots(4, 8, subplot_kw={"xticks": [], "yticks": []})
    for i, ax in enumerate(axes.flat):
        image = ax.imshow(kernel[:, :, 0, i], cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, ax=axes, label="Weight, over the filter's largest")
    figure.suptitle("The first layer's filters")
    return figure


def main():
    parser = make_parser()
    options = parser.parse_args()
    try:
        mlxp.set_backend(options.backend)
        options.output.mkdir(parents=True, exist_ok=True)
        data = load_fashion_mnist(options.data)
    except (mlxp.BackendUnavailableError, OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    X_train, y_train, X_test, y_test = (array[: options.rows] for array in data)

    model = nn.NetClassifier(
        [nn.Rescaling(1 / 255), *(cnn() if options.model == "cnn" else resnet())],
        optimizer=optim.AdamW(optim.CosineDecay(4e-3, warmup=0.1), weight_decay=0.05),
        epochs=options.epochs,
        batch_size=options.batch_size,
        random_state=options.seed,
        verbose=1,
    )
    print(f"Training on {mlxp.get_backend()}. The first run compiles the kernels.", flush=True)
    start = time.perf_counter()
    # The test set is only watched: nothing is chosen by it.
    model.fit(X_train, y_train, validation_data=(X_test, y_test))
    print(model.summary())
    print(f"Trained {options.epochs} epochs in {time.perf_counter() - start:.1f} s")
    print(f"Test accuracy: {model.score(X_test, y_test):.4f}")

    first = next(layer for layer in model.net_ if isinstance(layer, nn.Conv2D))
    for name, figure in [
        ("curves", draw_curves(model.history_)),
        ("filters", draw_filters(first.weights["kernel"])),
    ]:
        path = options.output / f"{options.model}_{name}.png"
        figure.savefig(path, dpi=110)
        print(f"Saved {path}")


if __name__ == "__main__":
    main()
