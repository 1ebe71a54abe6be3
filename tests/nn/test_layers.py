"""Layers against worked examples, plain references and central differences."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mlxp import nn
from mlxp.nn import _runner
from mlxp.nn._graph import trace
from mlxp.nn._stages import Stage, fuse
from mlxp_kernels.cpu import convolution
from tests.support.networks import every_layer, reference, with_random_weights


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape)


def assert_matches_reference(net, x, tolerance=1e-10):
    """The outputs, and the gradients along a random direction."""
    expected = reference(net, x)
    np.testing.assert_allclose(net(x), expected, tolerance, tolerance)
    dy, weights = noise(*expected.shape), net.get_weights()
    dx, gradients = net.gradients(x, dy)
    directions = [noise(*w.shape) * g.any() for w, g in zip(weights, gradients, strict=True)]
    x_direction, sides = noise(x.size + 1)[1:].reshape(x.shape), []
    for step in 1e-8, -1e-8:
        net.set_weights([w + step * d for w, d in zip(weights, directions, strict=True)])
        sides.append(reference(net, x + step * x_direction))
    slope = sum(
        (g * d).sum() for g, d in zip([dx, *gradients], [x_direction, *directions], strict=True)
    )
    assert slope == pytest.approx(((sides[0] - sides[1]) * dy).sum() / 2e-8, rel=1e-5, abs=1e-4)


def test_the_worked_convolution(backend):
    net = nn.Sequential(
        [nn.Conv2D(1, 2, kernel_initializer=np.eye(2)[..., None, None], bias_initializer=0.5)]
    )
    image = [[[1, 2, 3], [4, 5, 6]]]
    assert net.build((2, 3))(image).ravel().tolist() == [6.5, 8.5]
    dx, (kernel, bias) = net.gradients(image, [[[[1], [0]]]])
    assert kernel.squeeze().tolist() == [[1, 2], [4, 5]]
    assert bias.tolist() == [1]
    assert dx.tolist() == [[[1, 0, 0], [0, 1, 0]]]


def test_the_worked_sizes(backend):
    sides = [nn.Conv2D(1, 3, *how).output_shape((12, 12, 1))[0] for how in [(1, 0), (1, 1), (2, 1)]]
    assert sides == [10, 12, 6]
    assert nn.Sequential([nn.Conv2D(64, 3)]).build((8, 8, 3))[0].weights["kernel"].size == 1728
    net = nn.Sequential([nn.Conv2D(1, 3, kernel_initializer=1), nn.MaxPool2D(2)]).build((12, 12))
    lit = net(np.eye(144).reshape(144, 12, 12))[:, 0, 0, 0].reshape(12, 12) > 0
    assert lit[:4, :4].all()
    assert lit.sum() == 16


sizes = st.integers(1, 5) | st.tuples(st.integers(1, 4), st.integers(1, 4))
steps = st.sampled_from([1, 1, 2, 3, (2, 1)])
paddings = st.sampled_from(["valid", "same", 1, (0, 2)])
widths = st.sampled_from([1, 2, 3, 15, 16, 17, 35])
pools = st.builds(nn.MaxPool2D, sizes, st.none() | steps, st.sampled_from(["valid", "same"]))


def fitting(layers, shape):
    try:
        trace(nn.Sequential(layers), shape)
    except ValueError:
        assume(False)
    return with_random_weights(layers, shape)


@given(
    st.builds(nn.Conv2D, widths, sizes, steps, paddings, use_bias=st.booleans()),
    st.lists(pools | st.sampled_from([nn.ReLU(), nn.Tanh(), nn.Sigmoid()]), max_size=2),
    st.tuples(st.integers(1, 3), st.integers(5, 11), st.integers(1, 11), widths),
)
def test_any_convolution(backend, conv, after, shape):
    assert_matches_reference(fitting([conv, *after], shape[1:]), noise(*shape))


@given(
    st.sampled_from([nn.MaxPool2D, nn.AvgPool2D]),
    st.tuples(sizes, st.none() | steps, paddings),
    st.tuples(st.integers(1, 3), st.integers(5, 9), st.integers(1, 9), widths),
)
def test_any_pooling(backend, kind, arguments, shape):
    assert_matches_reference(fitting([kind(*arguments)], shape[1:]), noise(*shape))


@given(
    st.sampled_from([1, 5, 13, 70]), st.sampled_from([1, 7, 600]), st.sampled_from([1, 16, 67, 130])
)
def test_any_dense(backend, n_rows, n_inputs, units):
    assert_matches_reference(
        with_random_weights([nn.Dense(units)], (n_inputs,)), noise(n_rows, n_inputs)
    )


@pytest.mark.parametrize(
    ("size", "padding", "shape"),
    [
        (3, "same", (9, 14, 14, 32)),
        (3, "valid", (2, 37, 30, 21)),
        (3, 3, (53, 5, 3, 45)),
        (5, "same", (3, 9, 12, 19)),
        (5, (0, 1), (2, 21, 20, 32)),
    ],
)
@pytest.mark.parametrize("after", [[], [nn.ReLU(), nn.MaxPool2D(2)]], ids=["plain", "pooled"])
def test_winograds_method(size, padding, shape, after, monkeypatch):
    plans, plan = [], convolution._plan
    monkeypatch.setattr(convolution, "_plan", lambda shape: plans.append(plan(shape)) or plans[-1])
    layers = [nn.Conv2D(37, size, padding=padding), *after]
    assert_matches_reference(with_random_weights(layers, shape[1:]), noise(*shape))
    assert {plan.filter_size for plan in plans} == {size}


def test_float32_is_close_to_the_reference(backend):
    layers = [
        nn.Conv2D(32, 3),
        nn.ReLU(),
        nn.Conv2D(40, 3),
        nn.Tanh(),
        nn.MaxPool2D(),
        nn.Flatten(),
        nn.Dense(9),
    ]
    net, x = with_random_weights(layers, (16, 16, 3), np.float32), noise(30, 16, 16, 3)
    assert net(x).dtype == np.float32
    np.testing.assert_allclose(net(x), reference(net, x), atol=3e-5)


def test_a_window_too_large_for_a_byte(backend):
    assert_matches_reference(
        with_random_weights([nn.MaxPool2D(17)], (17, 17, 2)), noise(4, 17, 17, 2)
    )


def test_every_layer_in_prediction(backend):
    assert_matches_reference(with_random_weights([every_layer()], (7, 6, 2)), noise(5, 7, 6, 2))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (every_layer(), (7, 6, 2)),
        (nn.Dense(4), (3,)),
        (nn.Conv2D(17, 3, padding="same"), (8, 8, 18)),
        (nn.BatchNorm(), (19,)),
        (nn.BatchNorm(), (5, 4, 3)),
        (nn.RandomCrop(3, 4, padding=(0, 2)), (6, 5, 2)),
        (nn.Residual(nn.Dense(3)), (3,)),
        *((layer, (5, 6, 3)) for layer in [nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.Dropout(0.5)]),
        *((layer, (5, 6, 3)) for layer in [nn.MaxPool2D(), nn.AvgPool2D(), nn.RandomFlip()]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_gradients_in_training_match_central_differences(backend, layer, shape):
    assert nn.check_gradients(layer, shape) < 1e-6


def test_fused_layers_match_unfused_ones(backend, monkeypatch):
    net, x = with_random_weights([every_layer()], (7, 6, 2)), noise(6, 7, 6, 2)
    nodes = trace(net, (7, 6, 2))
    assert len(fuse(nodes)) == len(nodes) - 4

    def results():
        model = nn.NetClassifier(net, epochs=2, batch_size=4, dtype="float64", random_state=0)
        return [model.fit(x, np.arange(6) % 3).predict_proba(x), *model.net_.get_weights()]

    fused = results()
    monkeypatch.setattr(_runner, "fuse", lambda nodes: [Stage(n, n.output_shape) for n in nodes])
    for found, expected in zip(fused, results(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("layer", [nn.Sigmoid(), nn.Tanh()], ids=repr)
def test_activations_saturate(backend, layer):
    x = np.array([[-3e38, -100, -20, -1, 0, 1e-3, 20, 100, 3e38]])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(nn.Sequential([layer])(x), reference(layer, x), atol=2e-7)


def test_initialisers():
    def kernel(initializer):
        net = nn.Sequential([nn.Conv2D(80, 3, kernel_initializer=initializer)])
        return net.build((5, 5, 20), random_state=0).get_weights()[0]

    assert kernel("he").var() == pytest.approx(2 / 180, rel=0.05)
    assert kernel("xavier").var() == pytest.approx(2 / (180 + 720), rel=0.05)
    assert not kernel("zeros").any()
    assert (kernel(lambda shape, rng: np.full(shape, 3)) == 3).all()


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        ([nn.ReLU(), nn.Dense(3)], (5, 5, 1), r"Layer 1, Dense\(3\).*\(5, 5, 1\).*Flatten"),
        ([nn.Conv2D(2, 7)], (5, 5, 1), r"Conv2D\(2, 7\).*\(5, 5, 1\).*\(7, 7\) is larger"),
        ([nn.Conv2D(2, 3)], (784,), r"\(784,\).*\(height, width, channels\)"),
        ([nn.Conv2D(2, 3, padding="same")], (3, 32, 32), r"channels-first.*\(32, 32, 3\)"),
        ([nn.Conv2D(2, 3)], (1, 28, 28), "channels-first"),
        ([nn.Residual(nn.Dense(4))], (3,), r"\(4,\) and its shortcut \(3,\)"),
        ([nn.Residual([nn.ReLU(), nn.Dense(0)])], (3,), r"Layer 0.0.1.*at least 1, not 0"),
        ([nn.Dense(), nn.Dense(2)], (3,), "without a width"),
        ([nn.Conv2D(2, 3, strides=0)], (5, 5, 1), "strides must be"),
        ([nn.Conv2D(2, 3, padding="full")], (5, 5, 1), "padding"),
        ([nn.MaxPool2D(2, padding=2)], (5, 5, 1), "smaller than its window"),
        ([nn.RandomCrop(9)], (5, 5, 1), "larger than"),
        ([nn.Dropout(1)], (3,), "below 1"),
        ([nn.Rescaling([1, 2])], (3,), r"\(3,\) of them"),
        ([nn.Dense(2, kernel_initializer="lecun")], (3,), "lecun"),
        ([nn.Dense(3)] * 2, (3,), "twice"),
        ([nn.Sequential([nn.Dense(2)]).build((4,))], (3,), r"\(3, 2\).*\(4, 2\)"),
    ],
)
def test_a_layer_that_does_not_fit_is_named(layers, shape, message):
    with pytest.raises(ValueError, match=message):
        nn.Sequential(layers).build(shape)


def test_weights_are_set_whole_or_not_at_all():
    net = nn.Sequential([nn.Dense(2), nn.BatchNorm()]).build((3,))
    before = net.get_weights()
    assert [w.shape for w in before] == [(3, 2), *[(2,)] * 5]
    for bad, message in [(np.ones(3), "shape"), ([np.nan, 1], "NaN")]:
        with pytest.raises(ValueError, match=message):
            net.set_weights([*(w + 1 for w in before[:-1]), bad])
    with pytest.raises(ValueError, match="read-only"):
        net[0].weights["bias"][0] = 1
    np.testing.assert_equal(net.get_weights(), before)


def test_summary():
    net = nn.Sequential([nn.Rescaling(1 / 255), nn.Conv2D(4, 3, padding="same"), nn.BatchNorm()])
    assert net.summary((8, 8, 1)).splitlines() == [
        "   layer                         output     weights",
        "   input                         (8, 8, 1)",
        "0  Rescaling(0.003921)           (8, 8, 1)",
        "1  Conv2D(4, 3, padding='same')  (8, 8, 4)       40",
        "2  BatchNorm()                   (8, 8, 4)       16",
        "56 weights, 48 of them trainable",
    ]
