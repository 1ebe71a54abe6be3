"""Every estimator, small and seeded, for the tests that all must pass."""

from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mlxp import (
    cluster,
    decomposition,
    ensemble,
    linear_model,
    naive_bayes,
    neighbors,
    nn,
    preprocessing,
    svm,
    tree,
)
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
LINEAR = [
    linear_model.LinearRegression(),
    linear_model.Ridge(),
    linear_model.RidgeCV(),
    linear_model.Lasso(0.01, tol=1e-12),
    linear_model.ElasticNet(0.01, tol=1e-12),
    linear_model.LassoCV(alphas=5, tol=1e-12),
    linear_model.LogisticRegression(tol=1e-11, max_iter=1000),
    linear_model.GradientDescentRegressor(max_iter=60),
    linear_model.GradientDescentClassifier(max_iter=60),
    svm.LinearSVC(tol=1e-11, random_state=0),
]
BAYES = [naive_bayes.GaussianNB(), naive_bayes.MultinomialNB(), naive_bayes.BernoulliNB()]
TRANSFORMERS = [
    decomposition.PCA(),
    preprocessing.StandardScaler(),
    preprocessing.StandardScaler(with_mean=False),
    preprocessing.MinMaxScaler(),
    preprocessing.MeanNormalizer(),
    preprocessing.PolynomialFeatures(),
]
_ISOLATION = ensemble.IsolationForest(n_estimators=20, random_state=0)
ESTIMATORS = [
    *TREES,
    *NETWORKS,
    *PAIRWISE,
    *LINEAR,
    *BAYES,
    _ISOLATION,
    *TRANSFORMERS,
    neighbors.NearestNeighbors(),
]


def answer(model, X):
    """What a fitted estimator is mainly asked for."""
    if hasattr(model, "predict"):
        return model.predict(X)
    result = model.transform(X) if hasattr(model, "transform") else model.kneighbors(X)[1]
    return result.toarray() if hasattr(result, "toarray") else result


def with_weights(model, weights):
    """The last arguments of `fit`."""
    return [weights] if has_fit_parameter(model, "sample_weight") else []


def data_for(model, n_rows=60, n_features=4, **options):
    X, y = make_table(n_rows, n_features, 3 if is_classifier(model) else 0, **options)
    return X - X.min().round() + 1 if get_tags(model).input_tags.positive_only else X, y
