import numpy as np
import pytest
from sklearn import tree as peer

from mlxp.ensemble import RandomForestClassifier
from mlxp.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from tests.support.trees import make_table


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 0},
        {"max_depth": 1, "spacing": 2, "decimals": 4},
        {"feature_names": ["größe $", "a <= b"], "show_weights": True},
        {"class_names": ["x", "y", "z"]},
    ],
    ids=str,
)
def test_text_is_scikit_learns(n_classes, options):
    X, y = make_table(300, 2, n_classes)
    X, weights = X.astype(np.float32), np.random.default_rng(0).random(300)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    limits = {"max_depth": 4, "min_samples_leaf": 20}
    theirs = getattr(peer, kind.__name__)(**limits).fit(X, y, weights)
    assert export_text(kind(**limits).fit(X, y, weights), **options) == peer.export_text(
        theirs, **options
    )


def test_a_lone_leaf():
    assert export_text(DecisionTreeClassifier().fit([[0], [1]], ["a", "a"])) == "|--- class: a\n"


def test_wrong_arguments_are_named():
    forest = RandomForestClassifier(1).fit(*make_table(20, 2))
    with pytest.raises(TypeError, match="estimators_"):
        export_text(forest)
    with pytest.raises(ValueError, match="feature_names must contain 2"):
        export_text(forest.estimators_[0], feature_names=["a"])
