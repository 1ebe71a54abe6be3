"""Every estimator, small and seeded, for the tests that all must pass."""

from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from mlxp import cluster, ensemble, neighbors, nn, svm, tree
from mlxp.neural_network import MLPClassifier, MLPRegressor
from mlxp.optim import Adam
from tests.support.trees import make_table

TREES = [
    tree.DecisionTreeClassifier(random_state=0),
    tree.DecisionTreeRegressor(random_state=0),
    ensemble.RandomForestClassifier(5, random_state=0),
    ensemble.RandomForestRegressor(5, random_state=0),
    ensemble.ExtraTreesClassifier(5, random_state=0),
    ensemble.ExtraTreesRegressor(5, random_state=0),
]
# In float64 and one batch, weights and repeated rows train alike, as scikit-learn's checks demand.
_TRAINING = {"optimizer": Adam(0.03), "epochs": 40, "batch_size": 500, "dtype": "float64"}
NETWORKS = [
    nn.NetClassifier(**_TRAINING, random_state=0),
    nn.NetRegressor(**_TRAINING, random_state=0),
    MLPClassifier(20, learning_rate_init=0.03, max_iter=40, random_state=0),
    MLPRegressor(hidden_layer_sizes=20, learning_rate_init=0.03, max_iter=40, random_state=0),
]
PAIRWISE = [
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsRegressor(weights="distance"),
    svm.SVC(),
    svm.SVR(),
    cluster.KMeans(3, n_init=2, random_state=0),
]
ESTIMATORS = TREES + NETWORKS + PAIRWISE  # each predicts
OTHERS = [neighbors.NearestNeighbors()]


def with_weights(model, weights):
    """The last arguments of `fit`."""
    return [weights] if has_fit_parameter(model, "sample_weight") else []


def data_for(model, n_rows=60, n_features=4, **options):
    return make_table(n_rows, n_features, 3 if is_classifier(model) else 0, **options)
