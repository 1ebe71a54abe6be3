"""Every estimator works wherever scikit-learn's own do."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlxp.cluster import KMeans
from mlxp.ensemble import IsolationForest, RandomForestClassifier
from mlxp.linear_model import Ridge
from mlxp.svm import SVC, SVR
from mlxp.tree import _model
from tests.support.estimators import ESTIMATORS, answer, data_for


def expected_failures(model):
    """scikit-learn expects its own classes to fail the same checks."""
    if isinstance(model, Ridge):
        return {"check_non_transformer_estimators_n_iter": "a factorisation has no iterations"}
    if getattr(model, "bootstrap", False) or isinstance(model, KMeans | IsolationForest):
        reason = "weighted rows and repeated rows are drawn differently"
    elif isinstance(model, SVC | SVR):
        reason = "gamma='scale' ignores the weights, and solutions agree only within tol"
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(backend, estimator, check):
    check(estimator)


def test_pipeline_with_text_columns_in_a_parallel_grid_search():
    rng = np.random.default_rng(0)
    town = rng.integers(30, size=600)
    X = pd.DataFrame({"town": town.astype(str), "noise": rng.random(600)})
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    search = GridSearchCV(
        make_pipeline(encoder, RandomForestClassifier(20, random_state=0)),
        {"randomforestclassifier__max_depth": [1, None]},
        n_jobs=-1,
    ).fit(X, town % 2)
    assert search.best_params_ == {"randomforestclassifier__max_depth": None}
    assert search.best_score_ > 0.95


def test_permutation_importance_and_partial_dependence(backend, model):
    if not get_tags(model).target_tags.required or get_tags(model).input_tags.positive_only:
        pytest.skip("it cannot learn this target")
    X, y = data_for(model, 400, 5)
    importances = permutation_importance(model.fit(X, y), X, y, random_state=0).importances_mean
    assert importances.argmax() == 0
    display = PartialDependenceDisplay.from_estimator(
        model, X, [0], target=2, grid_resolution=5, ax=Figure().subplots()
    )
    curve = display.pd_results[0].average[-1]
    assert curve[-1] > curve[0] + 0.3


def test_copies_predict_alike(backend, model, tmp_path):
    X, y = data_for(model)
    expected = answer(model.fit(X, y), X)
    joblib.dump(model, tmp_path / "model")
    for twin in (
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        joblib.load(tmp_path / "model", mmap_mode="r"),
        clone(model).fit(X, y),
    ):
        np.testing.assert_array_equal(answer(twin, X), expected)
        if hasattr(model, "apply"):
            np.testing.assert_array_equal(twin.apply(X), model.apply(X))
            np.testing.assert_array_equal(twin.feature_importances_, model.feature_importances_)


def test_an_interrupted_fit_keeps_the_earlier_state(backend, tree_model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = data_for(tree_model)
    unfitted, expected = clone(tree_model), tree_model.fit(X, y).predict(X)
    with monkeypatch.context() as patch:
        patch.setattr(_model, "load_forest", interrupt)  # the last step of a fit
        for victim in tree_model, unfitted:
            with pytest.raises(KeyboardInterrupt):
                victim.fit(X[:, :2], y + 1)
    np.testing.assert_array_equal(tree_model.predict(X), expected)
    assert vars(unfitted).keys() == tree_model.get_params().keys()


def test_a_refit_forgets_the_earlier_column_names(model):
    X, y = data_for(model)
    model.fit(pd.DataFrame(X, columns=list("abcd")), y).fit(X, y)
    assert not hasattr(model, "feature_names_in_")
