"""Networks on the CUDA kernels, against the plain reference and against the CPU's."""

import numpy as np
import pytest
from sklearn.base import clone

import mlxp
from mlxp import nn, optim
from mlxp._backend import load_backend
from mlxp.neural_network import MLPClassifier, MLPRegressor
from mlxp_kernels.common.formulas.normalization import keep_moments, moments
from tests.support.networks import every_layer, reference, with_random_weights
from tests.support.standin import counts

IMAGES = np.random.default_rng(0).normal(size=(12, 7, 6, 2)).astype(np.float32)
LABELS = np.arange(12) % 3


def assert_trains_as_the_cpu(backend, model, X, y):
    cpu, cuda = (
        clone(model).set_params(backend=b, random_state=0).fit(X, y) for b in ("numpy", backend)
    )
    for found, expected in zip(cuda.net_.get_weights(), cpu.net_.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)
    np.testing.assert_allclose(cuda.predict(X), cpu.predict(X), atol=1e-4)


def test_every_layer_trains_as_on_the_cpu(cuda_backend):
    optimizer = optim.SGD(0.05, 0.9, nesterov=True, weight_decay=0.1, clip_norm=0.5)
    model = nn.NetClassifier(every_layer(), optimizer=optimizer, epochs=1, batch_size=7)
    assert_trains_as_the_cpu(cuda_backend, model, IMAGES, LABELS)


@pytest.mark.parametrize(
    "model",
    [
        nn.NetRegressor([nn.Normalization(), nn.Dense()], optimizer=optim.AdamW(0.1), epochs=2),
        MLPClassifier(3, max_iter=2),
        MLPRegressor("poisson", 3, max_iter=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_each_estimator_trains_as_on_the_cpu(cuda_backend, model):
    assert_trains_as_the_cpu(cuda_backend, model, IMAGES[:, 0, :, 0], LABELS % 2)


@pytest.mark.parametrize("most_values", [2**26, 700], ids=["whole", "in chunks"])
def test_convolution_in_float64(cuda_backend, most_values, monkeypatch):
    monkeypatch.setattr("mlxp_kernels.cuda.convolution._MOST_VALUES", most_values)
    layers = [
        nn.Conv2D(5, (2, 3), (1, 2), (2, 1)),
        nn.MaxPool2D(2, 3),
        nn.Conv2D(3, 2, padding="same"),
    ]
    net, x = with_random_weights(layers, (7, 6, 2)), IMAGES[:5].astype(float)
    y = reference(net, x)
    dx, gradients = net.gradients(x, y)
    with mlxp.use_backend(cuda_backend):
        np.testing.assert_allclose(net(x), y)
        found = net.gradients(x, y)
    for array, expected in zip([found[0], *found[1]], [dx, *gradients], strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(150, 37), (1500, 3), (2200, 32), (1, 1)], ids=str)
def test_sums_over_several_slices_and_partial_tiles(cuda_backend, shape):
    backend = load_backend(cuda_backend)
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    flat, (mean, variance) = backend.asarray(x.ravel()), backend.xp.zeros((2, shape[1]), np.float32)
    ending = keep_moments, len(x), flat, mean, variance
    backend.kernels.Engine(np.float32).sum_channels(*shape, (moments, flat, flat), ending)
    np.testing.assert_allclose(backend.to_numpy(mean), x.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(backend.to_numpy(variance), x.var(axis=0), atol=1e-5)


@pytest.mark.cuda
def test_a_step_makes_no_sync_or_array_and_one_optimizer_launch(emulator):
    seen = []
    optimizer = optim.Adam(lambda step: seen.append(counts.copy()) or 0.01)
    model = nn.NetClassifier(
        every_layer(), optimizer=optimizer, epochs=1, batch_size=3, backend="emulated"
    )
    model.fit(IMAGES[:9], LABELS[:9])
    step = seen[2] - seen[1]
    assert sum(count for name, count in step.items() if name.startswith("for_each_adam")) == 1
    assert step["kernels"] <= 75
    kernels = "kernels", "for_each_", "sum_terms_", "end_sums_"
    assert {name for name in step if not name.startswith(kernels)} == {
        "dot",
        "fill",
        "ravel",
        "reshape",
    }
