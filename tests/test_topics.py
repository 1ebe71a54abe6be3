"""Each topic's example shows the effect that it is about."""

import runpy
import sys

import pytest
from matplotlib.image import imread

from tests.support.process import ROOT

approx = pytest.approx
EFFECTS = {
    "descriptive_statistics": lambda f: [
        f["With 41, mean and median"][0] > f["Seven ages, mean and median"][0] + 2,
        f["With 41, mean and median"][1] == f["Seven ages, mean and median"][1],
    ],
    "arrays": lambda f: [
        f["A product"] == [58, 64, 139, 154],
        f["Shear, then rotation"] != f["Rotation, then shear"],
    ],
    "linear_regression": lambda f: [
        f["Closed form"] == approx([3.5, 20], rel=0.03),
        f["Descent"] == approx(f["Closed form"], rel=0.01),
        f["Steps"][0] > 10 * f["Steps"][1],
    ],
    "logistic_regression": lambda f: [
        f["Precision"] == sorted(f["Precision"]),
        f["Recall"] == sorted(f["Recall"])[::-1],
        f["Accuracy on circles, degree 1"][0] < 0.6 < 0.95 < f["Accuracy on circles, degree 2"][0],
    ],
    "network": lambda f: [
        f["The same from zero"][0] < 0.6 < f["Logistic"][0] < 0.9 < 0.97 < f["2-8-1"][0]
    ],
    "regularisation": lambda f: [
        f["λ = 0,"][0] < f["λ = 0.01"][0] < f["λ = 1"][0],
        f["λ = 0,"][1] > f["λ = 0.01"][1] < f["λ = 1"][1],
        f["Zeros"][0] > f["Zeros"][1] == 0,
    ],
    "optimizers": lambda f: [f["SGD"][0] > 100 * max(f["Momentum"] + f["Adam"])],
    "convolution": lambda f: [f["Test accuracy"][0] > 0.98],
    "neighbours": lambda f: [
        f["x0 times 100"][0] + 0.1 < f["x0 times 100"][1],
        1 < f["Best k"][0] < 101,
        f["Nearest"][0] < 0.1 < 0.8 < f["Nearest"][1],
    ],
    "naive_bayes": lambda f: [
        f["Moons"][0] < 0.9 < min(f["Equal"] + f["Unequal"]),
        f["Chance that 'report"][0] < 0.1 < 0.9 < f["Chance that 'win"][0],
    ],
    "decision_tree": lambda f: [
        f["Depth 12"][0] == 1,
        f["Depth 1,"][1] < f["Depth 12"][1] < f["Pruned"][1],
    ],
    "forest": lambda f: [
        f["Test and"][0] < f["Test error of a tree"][0],
        f["Test and"][0] == approx(f["Test and"][1], abs=0.03),
        f["Importance"][0] > 0.6,
    ],
    "svm": lambda f: [
        f["C = 0.1"][0] > 3 * f["C = 1000"][0],
        f["Linear"][0] + 0.05 < min(f["Cubic"] + f["RBF, test"]),
        f["RBF, gamma = 0.05"] < f["RBF, gamma = 2"] > f["RBF, gamma = 100"],
    ],
    "q_learning": lambda f: [
        f["Learned"] == approx([0.9**5] * 2, abs=1e-3),
        f["Slippery start, Q"][0]
        > f["Slippery start, exact"][0] + 0.15
        > f["Slippery start, Double"][0],
        f["Cliff, Sarsa"] > f["Cliff, QLearning"],
    ],
    "unsupervised": lambda f: [
        f["Agreement"][0] > 0.9,
        f["Variance"][0] > 0.4,
        f["Found"][0] >= 11,
    ],
    "csv_pipeline": lambda f: [f["Test accuracy"][0] > f["Test accuracy"][1] + 0.2],
}


class Figures(dict):
    """The printed numbers, by the start of their line."""

    def __missing__(self, start):
        (line,) = (line for line in self["lines"] if line.startswith(start))
        return [float(number) for number in line.rpartition(": ")[2].split(",")]


@pytest.mark.parametrize("topic", runpy.run_path(str(ROOT / "examples" / "gallery.py"))["TOPICS"])
def test_it_shows_its_effect(request, topic, tmp_path, monkeypatch, capsys):
    backend = request.config.getoption("backend") or "numpy"
    monkeypatch.setattr(sys, "argv", [topic, "--backend", backend, "--output", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / f"{topic}.py"))
    printed = capsys.readouterr().out
    assert all(EFFECTS[topic](Figures(lines=printed.splitlines()))), printed
    assert imread(tmp_path / f"{topic}.png").std() > 0
