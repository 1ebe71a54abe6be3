import numpy as np
import pytest

import mlxp
from mlxp import nn
from mlxp._backend import select_backend
from mlxp.nn._graph import trace
from mlxp.nn._runner import Runner

IMAGES = np.tile(np.arange(1.0, 41).reshape(5, 4, 2), (400, 1, 1, 1))


def in_training(layer, x, step=0):
    nodes = trace(nn.Sequential([layer]), x.shape[1:])
    runner = Runner(nodes, x.shape[1:], x.dtype, select_backend(), training=True)
    return mlxp.to_numpy(runner.forward(mlxp.asarray(x), step))


def shares(images, candidates):
    return np.array([(images == candidate).all(axis=(1, 2, 3)).mean() for candidate in candidates])


def test_dropout_draws_are_independent(backend):
    first, second = (in_training(nn.Dropout(0.2), np.ones((300, 333)), step) for step in (0, 1))
    assert set(first.ravel()) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in second, np.roll(first, 1, axis=0), np.roll(first, 1, axis=1):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015


def test_flips_are_even(backend):
    image = IMAGES[0]
    candidates = image, image[:, ::-1], image[::-1], image[::-1, ::-1]
    for mode, expected in ("horizontal", [2, 2, 0, 0]), ("horizontal_and_vertical", [1] * 4):
        found = shares(in_training(nn.RandomFlip(mode), IMAGES), candidates)
        np.testing.assert_allclose(found, np.array(expected) / 4, rtol=0.3)


def test_crops_are_even_and_centred_in_prediction(backend):
    layer, padded = nn.RandomCrop(3, padding=(0, 1)), np.pad(IMAGES[0], [(0, 0), (1, 1), (0, 0)])
    crops = [padded[y : y + 3, x : x + 4] for y in range(3) for x in range(3)]
    found = shares(in_training(layer, IMAGES), crops)
    assert found.sum() == pytest.approx(1)
    assert found.min() > 0.06
    np.testing.assert_array_equal(nn.Sequential([layer])(IMAGES[:1])[0], crops[4])
