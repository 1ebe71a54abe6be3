import copy
import errno
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model as peers
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline

import mlxp
from mlxp import nn
from mlxp._storage import codec, file
from mlxp._storage.classes import CLASSES
from mlxp.linear_model import Ridge, RidgeCV
from mlxp.neighbors import KNeighborsClassifier
from mlxp_kernels.common.nodes import CHILD, TEST
from tests.support.process import ROOT
from tests.support.saved_models import CODES, IMAGES, MODELS, X, answers, fitted

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlxp"


def assert_answers(model, expected):
    for found, own in zip(answers(model), expected, strict=True):
        if np.array(own).dtype.kind == "U":
            assert found == own
        else:
            np.testing.assert_allclose(found, own, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_whole_on_any_backend(backend, name, path):
    mlxp.save(model := fitted(name), path)
    loaded = mlxp.load(path)
    assert answers(loaded) == answers(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert codec.encode(loaded)[0] == codec.encode(model)[0]
    with mlxp.use_backend("numpy"):
        assert_answers(mlxp.load(path), answers(model))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("saved", sorted(VERSION_1.glob("*.mlxp")), ids=lambda path: path.stem)
def test_files_of_version_1_still_open(backend, saved):
    assert_answers(mlxp.load(saved), json.loads(saved.with_suffix(".json").read_text()))


def test_every_class_of_ours_is_in_a_file_of_version_1():
    stored = b"".join(path.read_bytes() for path in VERSION_1.glob("*.mlxp"))
    missing = {
        name for name in CLASSES if "." not in name and f'[\\"{name}\\",'.encode() not in stored
    }
    assert missing == {"Layer", "Optimizer", "Schedule"}


def test_it_is_a_safetensors_file(path):
    mlxp.save(Ridge(), path)
    with safetensors.safe_open(path, "numpy") as opened:
        assert opened.metadata()["version"] == "1"
    assert mlxp.load(path).fit(X, CODES).coef_.shape == (3,)


def test_training_resumes_exactly_from_a_checkpoint(backend, path):
    def stop_after_one(model, _):
        mlxp.save(model, path)
        return True

    whole = clone(MODELS["Network"]).set_params(epochs=3).fit(IMAGES, CODES)
    clone(whole).set_params(callback=stop_after_one).fit(IMAGES, CODES)
    resumed = mlxp.load(path).set_params(warm_start=True, epochs=2).fit(IMAGES, CODES)
    np.testing.assert_equal(resumed.net_.get_weights(), whole.net_.get_weights())
    assert resumed.history_ == whole.history_


class Doubling(nn.Layer):
    def forward(self, x, context):
        return 2 * x


def test_a_users_layer_loads_only_when_its_class_is_passed(path):
    mlxp.save(nn.Sequential([Doubling()]), path)
    with pytest.raises(ValueError, match=r"layers=\[Doubling\]"):
        mlxp.load(path)
    np.testing.assert_array_equal(mlxp.load(path, layers=[Doubling])(X), 2 * X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (peers.Ridge(), "sklearn's Ridge.*Use mlxp's own"),
        (make_pipeline(preprocessing.Binarizer(), Ridge()), r"Pipeline.steps\[0\].*Binarizer"),
        (make_pipeline(preprocessing.FunctionTransformer(), Ridge()), "FunctionTransformer"),
        (KNeighborsClassifier(weights=np.sqrt), "weights"),
        ([Ridge()], "list"),
    ],
)
def test_anything_else_is_refused_before_a_byte_is_written(model, message, path):
    with pytest.raises(TypeError, match=message):
        mlxp.save(model, path)
    assert not list(path.parent.iterdir())


def test_a_full_disk_leaves_the_earlier_file(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    mlxp.save(Ridge(1), path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        mlxp.save(Ridge(2), path)
    assert (mlxp.load(path).alpha, list(path.parent.iterdir())) == (1, [path])


def test_a_kill_leaves_the_earlier_file(path):
    mlxp.save(Ridge(1), path)
    script = "import os, sys, mlxp; os.fsync = lambda _: os._exit(9)\n"
    script += "mlxp.save(mlxp.linear_model.Ridge(2), sys.argv[1])"
    paths = os.pathsep.join([str(ROOT), str(ROOT / "kernels")])
    assert (
        subprocess.run(
            [sys.executable, "-c", script, path], env={**os.environ, "PYTHONPATH": paths}
        ).returncode
        == 9
    )
    assert mlxp.load(path).alpha == 1


def test_every_cut_and_every_changed_byte_is_noticed(path):
    content = (VERSION_1 / "Ridge.mlxp").read_bytes()
    for i in range(len(content)):
        for damaged in content[:i], content[:i] + bytes([content[i] ^ 1]) + content[i + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"truncated|damaged"):
                mlxp.load(path)
    for other, message in [
        (content + b"\0", "altered"),
        (content.replace(b'"version":"1"', b'"version":"2"'), "version 2.*newer"),
        (pickle.dumps(Ridge()), "not an mlxp file"),
    ]:
        path.write_bytes(other)
        with pytest.raises(ValueError, match=message):
            mlxp.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({(0, CHILD): 10**6}, "child outside"),
        ({(0, CHILD): -1}, "child outside"),
        ({(0, TEST): 6}, "column that X lacks"),
        ({(2, TEST): 3}, "outside its table"),
        ({(2, TEST): -99}, "outside its table"),
        ({(1, CHILD): 1}, "two parents"),
        ({(0, CHILD): 3, (1, CHILD): 1}, "cycle"),
    ],
)
def test_a_bad_tree_with_a_good_checksum_is_refused(changes, message, path):
    tree = mlxp.tree.DecisionTreeClassifier().fit(X, CODES)
    nodes = np.zeros((5, 4), np.int32)
    nodes[:2, CHILD] = 1, 3
    tree.tree_.packed = tree.tree_.packed._replace(nodes=nodes, stats=np.ones((5, 3)))
    description, arrays = codec.encode(tree)
    for place, value in changes.items():
        nodes[place] = value
    file.write(path, description, arrays)
    with pytest.raises(ValueError, match=message):
        mlxp.load(path)


def test_an_unknown_class_is_not_built(path):
    file.write(path, {"object": ["subprocess.Popen", {}]}, {})
    with pytest.raises(ValueError, match="not a known class"):
        mlxp.load(path)


def places_in(form):
    for key, item in form.items() if isinstance(form, dict) else enumerate(form):
        yield from places_in(item) if isinstance(item, dict | list) else [(form, key)]


@pytest.mark.parametrize(
    "name",
    [
        "RandomForestClassifier",
        "IsolationForest",
        "SVC",
        "KNeighborsClassifier",
        "KMeans",
        "GaussianNB",
        "Sarsa",
    ],
)
@given(st.data())
def test_no_altered_model_reaches_a_kernel_unchecked(name, data):
    """Under bounds checking, as in CI, a kernel's wild index is a bare IndexError."""
    description, arrays = copy.deepcopy(file.read(VERSION_1 / f"{name}.mlxp"))
    number, key = (
        data.draw(st.sampled_from([-7, 0, 1, 2, 1000])),
        data.draw(st.sampled_from(sorted(arrays))),
    )
    if (kind := data.draw(st.integers(0, 2))) == 0:
        form, at = data.draw(
            st.sampled_from([(f, k) for f, k in places_in(description) if type(f[k]) is int])
        )
        form[at] = number
    elif kind == 1:
        arrays[key] = np.ascontiguousarray(arrays[key][..., 1:] if number > 0 else arrays[key][1:])
    elif arrays[key].size:
        arrays[key].flat[data.draw(st.integers(0, arrays[key].size - 1))] = np.array(number).astype(
            arrays[key].dtype
        )
    try:
        outcome = answers(codec.decode(description, arrays, []))
    except Exception as error:
        outcome = str(error)
    assert outcome not in ("index is out of bounds", "A kernel failed.")


def test_pandas_values_and_splitters_in_a_pipeline(path):
    days = pd.date_range("2020-01-01", periods=3).date
    frame = pd.DataFrame(
        {"town": ["a", "b"] * 12, "band": pd.cut(X[:, 0], 3), "day": np.tile(days, 8)}
    )
    columns = make_column_transformer(
        (
            preprocessing.OrdinalEncoder(categories=[frame.town.unique()]),
            pd.Series([True, False, False]),
        ),
        (preprocessing.OneHotEncoder(), ["band", "day"]),
    )
    model = make_pipeline(columns, RidgeCV(cv=RepeatedKFold(n_splits=2, n_repeats=2))).fit(
        frame, CODES
    )
    mlxp.save(model, path)
    np.testing.assert_array_equal(mlxp.load(path).predict(frame), model.predict(frame))
