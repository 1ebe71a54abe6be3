import numpy as np
import pytest

import mlxp
from mlxp import optim


def path(optimizer, gradients, start=0.0):
    w, visited = mlxp.asarray(np.full(np.shape(gradients[0]), start)), []
    for gradient in gradients:
        optimizer.step(w, gradient)
        visited.append(mlxp.to_numpy(w).copy())
    return np.array(visited)


def test_momentum_tends_to_ten_times_the_gradient(backend):
    velocities = -np.diff(path(optim.SGD(1, momentum=0.9), [1.0] * 200), prepend=0)
    assert velocities[[0, 1, 2, -1]] == pytest.approx([1, 1.9, 2.71, 10])


@pytest.mark.parametrize("gradient", [100, 0.001])
def test_adams_first_step_is_the_learning_rate(backend, gradient):
    assert path(optim.Adam(0.1), [gradient]) == pytest.approx([-0.1], rel=1e-4)


@pytest.mark.parametrize("kind", ["nesterov", "adam", "adamw"])
def test_steps_follow_the_formulas(backend, kind):
    gradients = np.random.default_rng(0).normal(size=(20, 3, 7))
    w, m, v, expected = 1.0, 0.0, 0.0, []
    for t, g in enumerate(gradients, 1):
        g, rate = g * min(1, 4.5 / np.linalg.norm(g)), 0.1 / t
        g, w = (g, w * (1 - rate * 0.3)) if kind == "adamw" else (g + 0.3 * w, w)
        if kind == "nesterov":
            m = 0.9 * m + g
            w = w - rate * (g + 0.9 * m)
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            w = w - rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        expected.append(w)
    optimizer = {
        "nesterov": optim.SGD(momentum=0.9, nesterov=True),
        "adam": optim.Adam(),
        "adamw": optim.AdamW(),
    }[kind]
    optimizer.set_params(
        learning_rate=lambda step: 0.1 / (step + 1), weight_decay=0.3, clip_norm=4.5
    )
    np.testing.assert_allclose(path(optimizer, gradients, 1.0), expected)


def test_a_list_of_strided_arrays_is_updated_in_place():
    table, bias = np.zeros((2, 4), np.float32), np.zeros(1)
    optim.SGD(0.5).step([table[:, ::2], bias], [[[2, 4], [6, 8]], [1]])
    assert (table.tolist(), bias.tolist()) == ([[-1, 0, -2, 0], [-3, 0, -4, 0]], [-0.5])


def test_a_bad_step_changes_nothing():
    w, optimizer = np.zeros(2), optim.Adam(1)
    for parameters, gradients, error, message in [
        (w, [1, np.nan], ValueError, "NaN"),
        (w, [1], ValueError, "shapes"),
        (np.zeros(2, int), [1, 1], TypeError, "floats"),
    ]:
        with pytest.raises(error, match=message):
            optimizer.step(parameters, gradients)
    optimizer.step(w, [1, -1])
    assert w == pytest.approx([-1, 1])
    with pytest.raises(ValueError, match="has stepped arrays"):
        optimizer.step(np.zeros(3), np.zeros(3))
    with pytest.raises(ValueError, match="learning_rate"):
        optim.SGD(-1).step(w, w)


def test_schedules():
    assert [optim.StepDecay(8, 2, 0.5)(step) for step in range(5)] == [8, 8, 4, 4, 2]
    assert optim.ExponentialDecay(8, 2, 0.25)(1) == 4
    cosine = optim.CosineDecay(1, steps=8, warmup=0.5, final=0.2)
    assert [cosine(step) for step in (0, 3, 4, 6, 8, 99)] == pytest.approx(
        [0.25, 1, 1, 0.6, 0.2, 0.2]
    )
    with pytest.raises(ValueError, match="steps must be given"):
        optim.CosineDecay(1)(0)
