"""Train a convolutional network on Fashion-MNIST."""

import time
from pathlib import Path

import numpy as np
from common import make_parser, positive, save, start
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


def options_parser():
    parser = make_parser(__doc__)
    parser.add_argument("--model", choices=["cnn", "resnet"], default="cnn")
    parser.add_argument("--epochs", type=positive, default=10)
    parser.add_argument("--batch-size", type=positive, default=128)
    parser.add_argument("--rows", type=positive, help="use only this many pictures of each set")
    parser.add_argument("--data", help="a folder with Fashion-MNIST's four files")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", type=Path, help="saved after each epoch, and resumed from")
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


def make_model(options):
    return nn.NetClassifier(
        [nn.Rescaling(1 / 255), *(cnn() if options.model == "cnn" else resnet())],
        optimizer=optim.AdamW(optim.CosineDecay(4e-3, warmup=0.1), weight_decay=0.05),
        batch_size=options.batch_size,
        warm_start=True,
        random_state=options.seed,
        verbose=1,
    )


def main():
    options = start(parser := options_parser())
    try:
        data = load_fashion_mnist(options.data)
        resumes = options.checkpoint and options.checkpoint.exists()
        model = mlxp.load(options.checkpoint) if resumes else make_model(options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    X_train, y_train, X_test, y_test = (array[: options.rows] for array in data)

    n_done = len(model.history_["loss"]) if resumes else 0
    model.set_params(epochs=max(options.epochs - n_done, 0))
    if resumes:
        print(f"Resuming {options.checkpoint} after epoch {n_done}, with its network and settings")
    if options.checkpoint:
        model.set_params(callback=lambda trained, _: mlxp.save(trained, options.checkpoint))
    print(f"Training on {mlxp.get_backend()}. The first run compiles the kernels.", flush=True)
    began = time.perf_counter()
    # The test set is only watched: nothing is chosen by it.
    model.fit(X_train, y_train, validation_data=(X_test, y_test))
    print(model.summary())
    print(f"Trained {model.epochs} epochs in {time.perf_counter() - began:.1f} s")
    print(f"Test accuracy: {model.score(X_test, y_test):.4f}")

    first = next(layer for layer in model.net_ if isinstance(layer, nn.Conv2D))
    for name, figure in [
        ("curves", draw_curves(model.history_)),
        ("filters", draw_filters(first.weights["kernel"])),
    ]:
        save(figure, options, f"{options.model}_{name}")


if __name__ == "__main__":
    main()
