"""Every estimator, small and seeded, for the tests that all must pass."""

from sklearn.base import is_classifier

from mlxp import ensemble, tree
from tests.support.trees import make_table

ESTIMATORS = [
    tree.DecisionTreeClassifier(random_state=0),
    tree.DecisionTreeRegressor(random_state=0),
    ensemble.RandomForestClassifier(5, random_state=0),
    ensemble.RandomForestRegressor(5, random_state=0),
    ensemble.ExtraTreesClassifier(5, random_state=0),
    ensemble.ExtraTreesRegressor(5, random_state=0),
]


def data_for(model, n_rows=60, n_features=4, **options):
    return make_table(n_rows, n_features, 3 if is_classifier(model) else 0, **options)
