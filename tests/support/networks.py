"""Plain references for layers, in float64, and networks that cover every kernel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlxp import nn


def windows(x, size, strides, padding, fill):
    """(images, rows, columns, channels, window rows, window columns)"""
    size, strides = np.broadcast_to(size, 2), np.broadcast_to(strides, 2)
    if padding == "same":
        sides = np.array(x.shape[1:3])
        total = np.maximum((np.ceil(sides / strides).astype(int) - 1) * strides + size - sides, 0)
        pads = list(zip(total // 2, total - total // 2, strict=True))
    else:
        pads = [(p, p) for p in np.broadcast_to(0 if padding == "valid" else padding, 2)]
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    return sliding_window_view(padded, size, axis=(1, 2))[:, :: strides[0], :: strides[1]]


def reference(layer, x):
    """What `layer` predicts."""
    w = {name: array.astype(np.float64) for name, array in layer.weights.items()}
    match layer:
        case nn.Sequential():
            for inner in layer:
                x = reference(inner, x)
            return x
        case nn.Residual():
            return sum(reference(nn.Sequential(branch), x) for branch in layer.branches())
        case nn.Dense():
            return x @ w["kernel"] + w.get("bias", 0)
        case nn.Conv2D():
            patches = windows(x, layer.kernel_size, layer.strides, layer.padding, 0)
            return np.einsum("nyxcij,ijcf->nyxf", patches, w["kernel"], optimize=True) + w.get(
                "bias", 0
            )
        case nn.GlobalAvgPool2D():
            return x.mean(axis=(1, 2))
        case nn.MaxPool2D() | nn.AvgPool2D():
            cells = windows(
                x, layer.pool_size, layer.strides or layer.pool_size, layer.padding, np.nan
            )
            return (np.nanmax if isinstance(layer, nn.MaxPool2D) else np.nanmean)(
                cells, axis=(4, 5)
            )
        case nn.BatchNorm():
            deviation = np.sqrt(w["moving_variance"] + layer.epsilon)
            return (x - w["moving_mean"]) / deviation * w["gamma"] + w["beta"]
        case nn.Normalization():
            return (x - w["mean"]) / np.sqrt(w["variance"])
        case nn.Rescaling():
            return x * layer.scale + layer.offset
        case nn.ReLU():
            return np.maximum(x, 0)
        case nn.Sigmoid():
            return 1 / (1 + np.exp(-x))
        case nn.Tanh():
            return np.tanh(x)
        case nn.Flatten():
            return x.reshape(len(x), -1)
        case nn.Dropout() | nn.RandomFlip() | nn.RandomCrop(height=None, width=None):
            return x
    raise NotImplementedError(layer)


def with_random_weights(layers, shape, dtype=np.float64):
    net = nn.Sequential(layers).build(shape, dtype=dtype, random_state=0)
    rng = np.random.default_rng(0)
    net.set_weights([w + (w.ndim == 1) * rng.random(w.shape) / 2 for w in net.get_weights()])
    return net


def every_layer():
    """For images of shape (7, 6, 2)."""
    return nn.Sequential(
        [
            nn.Rescaling(0.5, [0.1, -0.2]),
            nn.Conv2D(3, (3, 2), padding="same"),
            nn.Tanh(),
            nn.MaxPool2D(2, padding="same"),
            nn.RandomFlip("horizontal_and_vertical"),
            nn.RandomCrop(padding=1),
            nn.Residual(
                [nn.Conv2D(4, 3, 2, 1, use_bias=False), nn.BatchNorm()], nn.Conv2D(4, 1, 2)
            ),
            nn.ReLU(),
            nn.MaxPool2D(2, 1, "same"),
            nn.AvgPool2D(2, 1, 1),
            nn.Sigmoid(),
            nn.Normalization(0.5, 0.25),
            nn.GlobalAvgPool2D(),
            nn.Dropout(0.25),
            nn.Dense(5),
            nn.BatchNorm(),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dense(3),
        ]
    )
