import re

import pytest
from matplotlib.image import imread

from mlxp import _backend
from mlxp.datasets._fashion_mnist import _DEBIAN_FOLDER
from tests.support.process import ROOT, python


@pytest.fixture
def run_example(request, tmp_path):
    backend = request.config.getoption("backend") or "numpy"
    return lambda name, *options: python(
        ROOT / "examples" / name, "--backend", backend, *options, cwd=tmp_path
    )


def accuracies(printed):
    return [float(number) for number in re.findall(r"accuracy:? ([\d.]+)", printed)]


def test_quickstart(run_example):
    printed = run_example("quickstart.py", "--rows", 4000)
    ours, theirs = accuracies(printed)
    assert ours > theirs - 0.02
    assert "class: setosa" in printed


def test_forest_on_a_synthetic_table(run_example, tmp_path):
    printed = run_example("train_forest.py", "--synthetic", 5000, 8, "--trees", 20, "--depth", 12)
    assert accuracies(printed)[0] > 0.75
    assert [imread(path).std() > 0 for path in tmp_path.glob("output/*.png")] == [True, True]


@pytest.mark.skipif(not _DEBIAN_FOLDER.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_forest_on_fashion_mnist(run_example):
    assert accuracies(run_example("train_forest.py"))[0] >= 0.872


@pytest.mark.skipif(not _DEBIAN_FOLDER.is_dir(), reason="needs Debian's dataset-fashion-mnist")
@pytest.mark.parametrize("model", ["cnn", "resnet"])
def test_networks_on_some_of_fashion_mnist(run_example, model, tmp_path):
    options = "--model", model, "--rows", 1000, "--epochs", 2, "--batch-size", 20
    assert accuracies(run_example("train_cnn.py", *options))[0] > 0.6
    assert [imread(path).std() > 0 for path in tmp_path.glob("output/*.png")] == [True, True]


@pytest.mark.skipif(not _DEBIAN_FOLDER.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_a_network_resumes_from_its_checkpoint(run_example):
    options = "--rows", 200, "--batch-size", 20, "--checkpoint", "net.mlxp", "--epochs"
    assert "Resuming" not in run_example("train_cnn.py", *options, 1)
    printed = run_example("train_cnn.py", *options, 3)
    assert "after epoch 1" in printed
    assert "Trained 2 epochs" in printed


def samples_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", r"0\.9"),
        ("docs/index.md", r"0\.9"),
        ("docs/learning.md", r"[12] 0\.[3-6]"),
        ("docs/saving.md", r"1\.0"),
        ("docs/dask.md", r"\[\["),
        ("docs/backends.md", "$"),
    ],
)
def test_the_manuals_samples(page, printed, tmp_path, monkeypatch, capsys):
    """The samples about networks have tests of their own."""
    pytest.importorskip("distributed" if "dask" in page else "mlxp")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_backend, "_registry", dict(_backend._registry))
    exec(samples_in(page), {})
    assert re.match(printed, capsys.readouterr().out)
