import inspect

import numpy as np
import pytest
from sklearn import neural_network as peer
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from mlxp.neural_network import MLPClassifier, MLPRegressor
from tests.support.trees import make_table


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_the_parameters_are_scikit_learns(kind):
    ours, theirs = kind(), getattr(peer, kind.__name__)()
    assert ours.get_params() == {**theirs.get_params(), "backend": None}
    assert list(inspect.signature(kind).parameters)[:-1] == list(
        inspect.signature(type(theirs)).parameters
    )


@pytest.mark.parametrize(
    ("kind", "n_classes", "options"),
    [
        (MLPClassifier, 3, {"solver": "sgd"}),
        (MLPClassifier, 2, {"solver": "sgd", "activation": "tanh", "nesterovs_momentum": False}),
        (MLPClassifier, 3, {"activation": "logistic", "epsilon": 1e-14}),
        (MLPClassifier, 3, {"solver": "lbfgs", "activation": "tanh"}),
        (MLPRegressor, 0, {"solver": "sgd", "activation": "identity"}),
        (MLPRegressor, 4, {"solver": "sgd", "loss": "poisson"}),
    ],
    ids=str,
)
def test_from_the_same_weights_it_trains_as_scikit_learn_does(backend, kind, n_classes, options):
    X, y = make_table(60, 4, n_classes)
    options = {
        "hidden_layer_sizes": (7, 5),
        "alpha": 0.5,
        "batch_size": 20,
        "shuffle": False,
        **options,
    }
    ours = kind(**options, max_iter=1, warm_start=True, random_state=0).fit(X, y)
    theirs = getattr(peer, kind.__name__)(
        **options, max_iter=1, warm_start=True, random_state=0
    ).fit(X, y)
    ours.coefs_, ours.intercepts_ = theirs.coefs_.copy(), theirs.intercepts_.copy()
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    for model in ours, theirs:
        model.set_params(max_iter=4).fit(X, y)
    for found, expected in zip(ours.coefs_, theirs.coefs_, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=0.01)
    for name in "n_layers_", "n_outputs_", "out_activation_", "t_":
        assert getattr(ours, name) == getattr(theirs, name)


def test_digits_with_early_stopping(backend):
    X, y = load_digits(return_X_y=True)
    options, scores = {"early_stopping": True, "learning_rate_init": 0.01}, []
    for kind in peer.MLPClassifier, MLPClassifier:
        models = [kind(**options, random_state=seed).fit(X[::2] / 16, y[::2]) for seed in range(6)]
        scores.append(np.mean([model.score(X[1::2] / 16, y[1::2]) for model in models]))
    assert scores[1] > scores[0] - 0.01
    model = models[0]
    assert model.best_validation_score_ == max(model.validation_scores_)
    assert model.n_iter_ == len(model.loss_curve_) == np.argmax(model.validation_scores_) + 12


def test_the_rate_adapts_and_an_unconverged_fit_warns():
    X, y = make_table(60, 4)
    stalled = {"solver": "sgd", "tol": 9, "n_iter_no_change": 1}
    assert MLPClassifier(**stalled).fit(X, y).n_iter_ == 3
    assert MLPClassifier(**stalled, learning_rate="adaptive").fit(X, y).n_iter_ == 3 + 5 * 2
    model = MLPClassifier(**stalled, learning_rate="invscaling").fit(X, y)
    assert model.optimizer_.learning_rate == pytest.approx(0.001 / 181**0.5)
    with pytest.warns(ConvergenceWarning, match="Maximum iterations") as caught:
        MLPClassifier(max_iter=2).fit(X, y)
    assert caught[0].filename == __file__


def test_the_precision_is_that_of_the_input():
    X, y = make_table(20, 2)
    for dtype in np.float32, np.float64:
        assert MLPClassifier(max_iter=1).fit(X.astype(dtype), y).coefs_[0].dtype == dtype
