"""Data as users hold it gives the result of clean data, and bad data gets a clear error."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

import mlxp
from mlxp.ensemble import RandomForestClassifier, RandomForestRegressor
from mlxp.linear_model import LinearRegression
from mlxp.neighbors import KNeighborsRegressor
from mlxp.tree import DecisionTreeRegressor
from tests.support.estimators import answer, data_for, with_weights
from tests.support.trees import make_table


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def with_duplicate_entries(X):
    halves = sparse.csr_matrix(X / 2)
    return sparse.csr_matrix((halves.data.repeat(2), halves.indices.repeat(2), 2 * halves.indptr))


FORMS = {
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "mixed frame": lambda X: pd.DataFrame(X).astype({0: "uint8", 1: "Float32", 2: object}),
    "categories": lambda X: pd.DataFrame(X).astype("category"),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "float16": lambda X: X.astype(np.float16),
    "object": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": read_only,
    "masked": np.ma.asarray,
    "sparse": sparse.lil_array,
    "duplicate entries": with_duplicate_entries,
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_as_they_come(backend, model, form):
    X, y = data_for(model, n_levels=9)
    X += 4
    given = FORMS[form](X)
    if sparse.issparse(given) and not get_tags(model).input_tags.sparse:
        with pytest.raises((TypeError, ValueError), match="sparse"):
            model.fit(given, y)
        return
    if form in {"uint8", "float16"}:
        X = X.astype(np.float32)  # Some compute in the precision of their input.
    expected = answer(clone(model).fit(X, y), X[::-1] + 0.25)
    assert_same(answer(model.fit(given, y), X[::-1] + 0.25), expected)
    assert_same(answer(model, given), answer(model, X))


def assert_same(found, expected):
    """The order of a sum may depend on the layout."""
    np.testing.assert_allclose(found, expected, atol=1e-9 if found.itemsize == 8 else 1e-4, rtol=0)


def test_booleans_are_zeros_and_ones(backend, model):
    X, y = data_for(model)
    X = np.median(X) < X
    expected = answer(clone(model).fit(np.float32(X), y), np.float32(X))
    np.testing.assert_array_equal(answer(model.fit(X, y), X), expected)


def test_input_is_never_modified(backend, model):
    X, y = data_for(model, missing=0.1 * get_tags(model).input_tags.allow_nan)
    arrays = X, y, *with_weights(model, np.arange(60.0))
    copies = [array.copy() for array in arrays]
    answer(model.fit(*arrays), X)
    np.testing.assert_equal(list(arrays), copies)


def test_missing_values_in_every_spelling(backend, tree_model):
    X, y = data_for(tree_model, missing=0.2)
    expected = clone(tree_model).fit(X, y).predict(X)
    nones = np.where(np.isnan(X), None, X)
    masked = np.ma.array(np.nan_to_num(X), mask=np.isnan(X))
    objects = pd.DataFrame(np.where(np.isnan(X), pd.NA, X))
    for given in pd.DataFrame(X).astype("Float64"), nones, nones.tolist(), masked, objects:
        np.testing.assert_array_equal(tree_model.fit(given, y).predict(given), expected)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-7, 40, 900]),
        np.array([-7, 40, 900], np.int32),
        np.array([2**63 + 1, 2**63 + 2, 3], np.uint64),
        np.array([2.0, -1.0, 5.0]),
        np.array([True, False, True]),
        np.array(["né", "007", "NA"]),
        np.array(["b", "a", "c"], object),
        pd.Categorical(["low", "mid", "high"], ["unused", "low", "mid", "high"]),
        pd.array(["x", "y", "z"], "string"),
        pd.array([3, 1, 2], "Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_given(backend, labels):
    codes = np.arange(60) % 3
    X, y = codes[:, None], labels[codes]
    for given in y, pd.Series(y), pd.DataFrame({"y": y}):
        predicted = RandomForestClassifier(5, random_state=0).fit(X, given).predict(X)
        assert predicted.tolist() == y.tolist()
        assert predicted.dtype.kind in np.asarray(y).dtype.kind.replace("U", "UO")


@pytest.mark.parametrize(
    "pair",
    [
        np.array([1e-9, 3e-9]),
        np.array([1.8e9, 1.8e9 + 1]),
        np.array([1, np.nextafter(np.float32(1), 2)], np.float32),
        np.array([1, np.nextafter(1, 2)]),
        np.array([3.0e38, 3.2e38], np.float32),
        np.array([-1.7e308, 1.7e308]),
        np.array([0, 5e-324]),
    ],
    ids=str,
)
def test_close_and_extreme_values_are_separated(backend, tree_model, pair):
    if "bootstrap" in tree_model.get_params():
        tree_model.set_params(bootstrap=False)
    assert tree_model.fit(pair[:, None], [0, 1]).predict(pair[:, None]).tolist() == [0, 1]


@pytest.mark.parametrize(("offset", "step"), [(50_000, 2), (3e15, 1), (0, 1e-200), (0, 1e150)])
def test_regression_survives_offsets_and_scales(backend, offset, step):
    X = np.arange(100)[:, None] % 2
    y = offset + step * X[:, 0]
    tree = DecisionTreeRegressor().fit(X, y)
    assert tree.tree_.impurity.tolist() == pytest.approx([step * step / 4, 0, 0], rel=1e-12)
    np.testing.assert_array_equal(tree.predict(X), y)
    np.testing.assert_allclose(RandomForestRegressor(4).fit(X, y).predict(X), y, rtol=1e-15)


def test_an_outlier_does_not_hide_fine_structure(backend):
    X = np.arange(200)[:, None]
    y = np.append(1e-6 * (np.arange(199) > 99), 1e12)
    forest = RandomForestRegressor(3, bootstrap=False).fit(X, y)
    np.testing.assert_allclose(forest.predict(X), y, rtol=1e-12)


def test_a_class_with_no_weight_is_never_predicted(backend, tree_model):
    X = np.array([[0], [1], [4], [5], [8], [9]]).repeat(5, axis=0)
    y, weights = np.repeat([0, 1, 2], 10), np.repeat([0, 1, 1], 10)
    assert tree_model.fit(X, y, weights).predict(X[:15]).tolist() == [1] * 15


@pytest.mark.parametrize("scale", [1e-290, 1e290])
def test_the_scale_of_the_weights_does_not_matter(backend, tree_model, scale):
    X, y = data_for(tree_model)
    weights = 2.0 ** (np.arange(60) % 3)
    expected = clone(tree_model).fit(X, y, weights).predict(X)
    scale = 2.0 ** np.round(np.log2(scale))
    np.testing.assert_allclose(tree_model.fit(X, y, weights * scale).predict(X), expected)


def replaced(array, value, dtype=float):
    array = array.astype(dtype)
    array.flat[-1] = value
    return array


BAD_FITS = {
    "0 sample": lambda X, y: (X[:0], y[:0]),
    "0 feature": lambda X, y: (X[:, :0], y),
    "Reshape your data": lambda X, y: (X[:, 0], y),
    "X contains infinity": lambda X, y: (replaced(X, -np.inf), y),
    "Complex": lambda X, y: (X + 1j, y),
    "X has 60 rows and y has 59": lambda X, y: (X, y[1:]),
    "y contains NaN": lambda X, y: (X, replaced(y, np.nan)),
    "y is None": lambda X, y: (X, None),
    "sample_weight.shape": lambda X, y: (X, y, np.ones(3)),
    "Negative": lambda X, y: (X, y, replaced(np.ones(60), -1)),
    "sample_weight contains NaN": lambda X, y: (X, y, replaced(np.ones(60), np.nan)),
    "zero": lambda X, y: (X, y, np.zeros(60)),
    "Column 3 of X holds text.*'red'.*OneHotEncoder": lambda X, y: (replaced(X, "red", object), y),
    "Column 'town' of X holds text": lambda X, y: (pd.DataFrame({"x": X[:, 0], "town": "Ely"}), y),
    "Column 'day' of X holds dates": lambda X, y: (
        pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)}),
        y,
    ),
}


def bad_arguments(model, message):
    arguments = BAD_FITS[message](*data_for(model))
    ignores_y = not get_tags(model).target_tags.required and "y " in message
    if ignores_y or len(arguments) > 2 + len(with_weights(model, None)):
        pytest.skip("it does not use that argument")
    return arguments


@pytest.mark.parametrize("message", BAD_FITS)
def test_a_bad_fit_names_its_cause_and_keeps_the_earlier_model(backend, model, message):
    X, y = data_for(model)
    expected = answer(model.fit(X[:, :2], y), X[:, :2])
    with pytest.raises(ValueError, match=message):
        model.fit(*bad_arguments(model, message))
    np.testing.assert_array_equal(answer(model, X[:, :2]), expected)


@pytest.mark.parametrize("message", list(BAD_FITS)[:6])
def test_bad_device_arrays_get_the_same_errors(device, model, message):
    X, y = bad_arguments(model, message)
    with pytest.raises(ValueError, match=message):
        model.fit(mlxp.asarray(X, backend=device), y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 60), "Unknown label type"),
        (np.array(["a", None] * 30), "missing label"),
        (pd.Series(["a", None] * 30), "missing label"),
        (["a", np.nan] * 30, "missing label"),
        (np.array(["a", 1] * 30, object), "one type"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier().fit(make_table(60, 2)[0], y)


def test_bad_predictions(backend, model):
    X, y = data_for(model)
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(NotFittedError):
        answer(model, X)
    with pytest.raises(ValueError, match=r"X has 3 features.*expecting 4"):
        answer(model.fit(X, y), X[:, :3])
    form = sparse.csr_array if get_tags(model).input_tags.sparse else np.asarray
    with pytest.raises(ValueError, match="infinity"):
        answer(model, form(replaced(X, np.inf)))
    with pytest.raises(ValueError, match="same order"):
        answer(model.fit(frame, y), frame[list("bacd")])


@pytest.mark.filterwarnings(
    "ignore:A column-vector y"
)  # which some estimators give, as scikit-learn's do
def test_a_column_of_targets_is_one_output(backend, model):
    X, y = data_for(model)
    if not hasattr(model, "predict"):
        pytest.skip("it predicts nothing")
    keeps_column = isinstance(model, KNeighborsRegressor | LinearRegression)  # as scikit-learn's
    assert model.fit(X, y[:, None]).predict(X).shape == ((60, 1) if keeps_column else (60,))
    assert not is_classifier(model) or model.classes_.tolist() == [0, 1, 2]


def test_a_sparse_matrix_with_a_wild_index_is_refused(model):
    X, y = data_for(model)
    X = sparse.csr_matrix(X)
    X.indices[5] = 10**6
    with pytest.raises((TypeError, ValueError), match=r"indices|sparse"):
        model.fit(X, y)
