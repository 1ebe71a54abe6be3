"""The perceptrons: their defaults and their documentation."""

from typing import Any, ClassVar

from sklearn.utils._param_validation import StrOptions

from mlxp.neural_network._perceptron import Perceptron
from mlxp.nn._targets import NetClassification, NetRegression


class MLPClassifier(Perceptron, NetClassification):
    """A multi-layer perceptron that minimises cross-entropy.

    It computes in float32 where that holds `X`, and otherwise in float64.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(100,)
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        "lbfgs" takes all samples as one batch.
    alpha : float, default=0.0001
        The penalty is alpha / 2 times the squared `coefs_`, over the size of a batch.
    batch_size : int or "auto", default="auto"
        "auto" is 200, or all samples if there are fewer.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For "sgd": the first rate, that over (samples seen)**`power_t`, or a fifth of the last each
        time that progress stops.
    learning_rate_init : float, default=0.001
    max_iter : int, default=200
        The most epochs, or iterations of "lbfgs", which also stops after `max_fun` evaluations.
    tol, n_iter_no_change
        Training stops after more than `n_iter_no_change` epochs in a row that gain less than `tol`.
    early_stopping : bool, default=False
        Whether to judge by the score on `validation_fraction` of the samples, and keep the best.
    momentum, nesterovs_momentum, beta_1, beta_2, epsilon
        Those of `mlxp.optim.SGD` and `mlxp.optim.Adam`.
    shuffle, random_state, verbose, warm_start, backend
        As in `mlxp.nn.NetClassifier`.

    Attributes
    ----------
    net_ : mlxp.nn.Sequential
    coefs_, intercepts_ : list of ndarray
        The arrays are read-only. Put new ones in the lists to set the weights.
    classes_, loss_, best_loss_, loss_curve_, validation_scores_, best_validation_score_, t_
    n_iter_, n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())


class MLPRegressor(Perceptron, NetRegression):
    """A multi-layer perceptron that minimises half the "squared_error" or "poisson" deviance.

    The other parameters and the attributes are those of `MLPClassifier`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Perceptron._parameter_constraints,
        "loss": [StrOptions({"squared_error", "poisson"})],
    }

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())
