"""The samples of the manual run, and mistakes in a user's layer are caught."""

import re

import numpy as np
import pytest
from PIL import Image

import mlxp
from mlxp import nn
from mlxp.datasets import make_stripes
from tests.support.process import ROOT


def manual_sample(word):
    samples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/networks.md").read_text("utf-8"), re.S
    )
    names = {"nn": nn, "np": np, "optim": mlxp.optim}
    exec(next(sample for sample in samples if word in sample), names)
    return names


def test_the_manuals_layer_checks_and_trains(backend):
    layer = manual_sample("class PReLU")["PReLU"]
    X, y = make_stripes(200, random_state=0)
    model = nn.NetClassifier(
        [nn.Conv2D(4, 3), layer(), nn.Flatten(), nn.Dense()], epochs=30, random_state=0
    )
    assert model.fit(X, y).score(X, y) > 0.95
    assert (model.net_[1].weights["slope"] != 0.25).all()


def test_the_manuals_folder_of_jpegs(tmp_path, monkeypatch):
    for i, (image, label) in enumerate(zip(*make_stripes(40, random_state=0), strict=True)):
        path = tmp_path / "photos" / ["across", "down"][label] / f"{i}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((image[..., 0].clip(0, 1) * 255).astype(np.uint8)).save(path)
    monkeypatch.chdir(tmp_path)
    model = manual_sample("class Photos")["model"]
    assert model.classes_.tolist() == ["across", "down"]
    assert model.history_["loss"][-1] < model.history_["loss"][0]


class Scale(nn.Layer):
    def declare_weights(self, shape):
        return {"factor": (shape, 1.0)}

    def forward(self, x, context):
        return x * context.weights["factor"]

    def backward(self, x, y, dy, context):
        context.gradients["factor"] = (dy * x).sum(axis=0)
        return dy * context.weights["factor"]


class ForgetsTheFactor(Scale):
    def backward(self, x, y, dy, context):
        super().backward(x, y, dy, context)
        return dy


class ForgetsItsWeight(Scale):
    def backward(self, x, y, dy, context):
        return dy * context.weights["factor"]


class Shrinks(Scale):
    def forward(self, x, context):
        return x[:, :1]


class Doubled(nn.Dense):
    def forward(self, x, context):
        return super().forward(x, context) * -2


def test_a_gradient_may_be_assigned(backend):
    assert nn.check_gradients(Scale(), (4,)) < 1e-6


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [
        (ForgetsTheFactor(), AssertionError, "gradient of the input"),
        (ForgetsItsWeight(), AssertionError, "gradient of 'factor'"),
        (Shrinks(), ValueError, r"Shrinks\(\), forward gave shape \(3, 1\), where \(3, 4\)"),
    ],
)
def test_mistakes_are_named(backend, layer, error, message):
    with pytest.raises(error, match=message):
        nn.check_gradients(layer, (4,))


def test_a_subclass_is_not_fused(backend):
    net = nn.Sequential([Doubled(1, kernel_initializer=1), nn.ReLU()]).build((1,))
    assert net([[-1], [1]]).tolist() == [[2], [0]]
