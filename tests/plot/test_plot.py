import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

import mlxp
from mlxp import nn, plot
from mlxp.linear_model import GradientDescentRegressor, Ridge
from mlxp.preprocessing import StandardScaler
from mlxp.rl import GridWorld, value_iteration
from mlxp.svm import SVC
from mlxp.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.support.trees import make_table

X, CODES = make_table(40, 2, 2)
NAMES = ["$5 to $10", r"_a $\frac$"]
NET = nn.Sequential([nn.Conv2D(5, 3), nn.ReLU()]).build((6, 6, 1), random_state=0)
PLOTS = {
    "decision_regions": lambda put: (SVC().fit(put(X), CODES), put(X), put(CODES)),
    "regression_fit": lambda put: (Ridge().fit(put(X[:, :1]), CODES), put(X[:, 0]), put(CODES)),
    "loss_curve": lambda put: (put(X[:, 0]),),
    "learning_curve": lambda put: ({"a": put(X[:, 0])},),
    "descent_path": lambda put: (
        GradientDescentRegressor(keep_history=True).fit(X, CODES),
        put(X),
        put(CODES),
    ),
    "regularization_path": lambda put: (put([1, 2]), put(X)),
    "importances": lambda put: (put(X[:, 0]),),
    "tree": lambda put: (DecisionTreeRegressor().fit(put(X), X),),
    "filters": lambda put: (NET,),
    "feature_maps": lambda put: (NET, put(np.ones((6, 6, 1)))),
    "value_map": lambda put: (put(value_iteration(GridWorld()).q_table), GridWorld()),
}


def drawn_text(ax):
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return file.getvalue()


@pytest.mark.parametrize("name", plot.__all__)
def test_it_draws_device_arrays_on_labelled_axes(device, name):
    ax = Figure().subplots()
    assert (
        getattr(plot, name)(*PLOTS[name](lambda array: mlxp.asarray(array, backend=device)), ax=ax)
        is ax
    )
    assert ax.has_data()
    assert all(label and label in drawn_text(ax) for label in (ax.get_xlabel(), ax.get_ylabel()))


def test_labels_are_drawn_as_typed():
    frame, labels = pd.DataFrame(X, columns=NAMES), np.array(NAMES)[CODES]
    tree = DecisionTreeClassifier().fit(frame, labels)
    for draw, arguments in [
        (plot.decision_regions, (tree, frame, labels)),
        (plot.importances, (tree,)),
        (plot.tree, (tree,)),
        (plot.loss_curve, (dict.fromkeys(NAMES, (2, 1)),)),
    ]:
        text = drawn_text(draw(*arguments, ax=Figure().subplots()))
        assert all(name in text for name in NAMES)


def test_support_vectors_are_ringed_where_their_rows_are():
    model = make_pipeline(StandardScaler(), SVC()).fit(9 * X, CODES)
    ax = plot.decision_regions(model, 9 * X, CODES, ax=Figure().subplots())
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), 9 * X[model[-1].support_])
    with pytest.raises(ValueError, match="2 columns"):
        plot.decision_regions(model, X[:, :1])
