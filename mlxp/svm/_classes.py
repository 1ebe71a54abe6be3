"""The support vector estimators."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from mlxp._backend import Backend
from mlxp._base import ClassifierMixin, RegressorMixin, atomic_fit
from mlxp._labels import decode_labels, encode_labels, given_class_weights
from mlxp._validation import check_target, check_weights
from mlxp.svm._model import SupportVectorModel
from mlxp.svm._pairs import against_the_rest, count_votes, solve_pairs
from mlxp.svm._solver import solve
from mlxp_kernels.common.pair_functions import Expansion

_MOST_CLASSES = 4096


class SVC(ClassifierMixin, SupportVectorModel):
    """A support vector classifier, with one machine for each pair of classes.

    For probabilities, wrap it in scikit-learn's `CalibratedClassifierCV(..., ensemble=False)`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of margin violation. Sample and class weights multiply it.
    kernel : "rbf", "linear", "poly", "sigmoid", "precomputed" or callable, default="rbf"
        exp(-γ‖x - z‖²), x·z, (γ x·z + coef0)^degree, or tanh(γ x·z + coef0). With "precomputed",
        `X` holds the values with each training row. A callable makes those from two NumPy arrays.
    degree : int, default=3
    gamma : "scale", "auto" or float, default="scale"
        "auto" is 1 / n_features, and "scale" divides that by `X.var()`.
    coef0 : float, default=0.0
    tol : float, default=1e-3
        The most that a pair of rows may violate the KKT conditions.
    cache_size : float, default=200
        The most megabytes of kernel rows to keep, over all threads.
    class_weight : dict or "balanced", optional
    verbose : bool, default=False
    max_iter : int, default=-1
        The most steps for a pair. With -1 it is 50 million, or 100 a row if that is more. Stopping
        short of `tol` gives a `ConvergenceWarning`.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        A value for each class, or for each pair.
    break_ties : bool, default=False
        Whether a tied vote goes by the decision values, and not to the first class.
    shrinking, random_state
        Accepted and unused.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        In scikit-learn's layout.
    classes_, class_weight_, fit_status_, n_iter_, shape_fit_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SupportVectorModel._parameter_constraints,
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the dual problem of each pair of classes."""
        backend, X = self._start_fit(X)
        [self.classes_], [codes] = encode_labels(_one_output(self, y, len(X), None))
        n_classes = len(self.classes_)
        if n_classes < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        self.class_weight_ = self._weigh_classes(codes)
        bounds = _bounds(self.C, sample_weight, self.class_weight_[codes])
        if np.count_nonzero(np.bincount(codes, bounds > 0)) < 2:
            raise ValueError("Fewer than two classes have rows whose weight is not zero.")

        if n_classes > _MOST_CLASSES:
            raise ValueError(
                f"SVC solves for every pair of at most {_MOST_CLASSES:,} classes, but y has "
                f"{n_classes:,}. Use LinearSVC or a forest."
            )

        settings = self._settings(epsilon=0)
        terms, solution = solve_pairs(
            codes,
            n_classes,
            bounds,
            lambda problems: solve(backend, self._kernel_, X, problems, settings),
        )
        if n_classes == 2:  # Then the second class is the positive one.
            terms = terms._replace(factors=-terms.factors)
            solution = solution._replace(intercepts=-solution.intercepts)
        self.n_iter_ = solution.n_steps
        self._keep_solution(backend, X, terms, solution)
        return self

    def _weigh_classes(self, codes: np.ndarray) -> np.ndarray:
        n_classes = len(self.classes_)
        if isinstance(self.class_weight, dict):
            return given_class_weights(
                self.class_weight, [self.classes_], np.arange(n_classes)[None]
            )
        return (
            len(codes) / (n_classes * np.bincount(codes))
            if self.class_weight
            else np.ones(n_classes)
        )

    def decision_function(self, X: Any) -> Any:
        """With two classes, a value that is positive for the second. Else see the parameters."""

        def conclude(backend: Backend, decisions: Any) -> Any:
            if len(self.classes_) == 2:
                return decisions[:, 0]
            is_raw = self.decision_function_shape == "ovo"
            return (
                decisions if is_raw else against_the_rest(backend, self._terms_.outputs, decisions)
            )

        return self._map_decisions(X, conclude)

    def predict(self, X: Any) -> Any:
        """The class that wins most of its pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

        def conclude(backend: Backend, decisions: Any) -> Any:
            if len(self.classes_) == 2:
                return (decisions[:, 0] > 0).astype(np.int64)
            if self.break_ties:
                return against_the_rest(backend, self._terms_.outputs, decisions).argmax(axis=1)
            return count_votes(backend, self._terms_.outputs, decisions > 0).argmax(axis=1)

        codes = self._map_decisions(X, conclude)
        return decode_labels(self.classes_, codes)


class SVR(RegressorMixin, SupportVectorModel):
    """Support vector regression: errors within `epsilon` cost nothing, and further ones `C` a unit.

    The other parameters and the attributes are those of `SVC`, less the ones about classes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SupportVectorModel._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the dual problem."""
        backend, X = self._start_fit(X)
        y = _one_output(self, y, len(X), np.float64)[:, 0]
        bounds = _bounds(self.C, sample_weight, np.ones(len(X)))
        rows = np.flatnonzero(bounds)
        offset = np.partition(y[rows], len(rows) // 2)[len(rows) // 2]  # so that nothing cancels
        problem = np.array([0, len(rows)]), rows, y[rows] - offset, -bounds[rows], bounds[rows]
        solution = solve(backend, self._kernel_, X, problem, self._settings(self.epsilon))
        support = np.flatnonzero(solution.beta)
        layout = (
            np.array([0, len(support)]),
            solution.beta[None, support],
            np.zeros((1, 1), np.int64),
        )
        self.n_iter_ = int(solution.n_steps[0])
        solution = solution._replace(intercepts=solution.intercepts + offset)
        self._keep_solution(backend, X, Expansion(rows[support], *layout), solution)
        return self

    def predict(self, X: Any) -> Any:
        """The predicted target of each row."""
        return self._map_decisions(X, lambda _, decisions: decisions[:, 0])


def _one_output(estimator: Any, y: Any, n_rows: int, dtype: Any) -> np.ndarray:
    y = check_target(estimator, y, n_rows, dtype, warn_of_column=True)
    if y.shape[1] > 1:
        raise ValueError(f"y should be a 1d array, got an array of shape {y.shape} instead.")
    return y


def _bounds(C: float, sample_weight: Any, weights: np.ndarray) -> np.ndarray:
    """Each row's C, which is 0 without weight even if C is infinite."""
    if (given := check_weights(sample_weight, len(weights))) is not None:
        weights = weights * given
    return np.multiply(weights, C, out=np.zeros(len(weights)), where=weights > 0)
