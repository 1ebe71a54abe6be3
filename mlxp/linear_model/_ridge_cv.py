"""Ridge that chooses its own penalty."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import StrOptions

from mlxp._backend import to_numpy
from mlxp._base import POSITIVE
from mlxp._sums import spectrum
from mlxp._sums.design import Design
from mlxp._sums.rows import Rows
from mlxp._sums.spectrum import FLOAT64
from mlxp.linear_model._base import LinearRegressor
from mlxp.linear_model._losses import SquaredError
from mlxp.linear_model._regression import Ridge

_MOST_CAREFUL = 4096  # sparse columns, whose Gram matrix is then factorised
_RESOLVED = 1e-9  # of the largest eigenvalue; above it, a Gram matrix's are right to seven digits


class RidgeCV(LinearRegressor):
    """`Ridge` with the best of some `alphas`, by leave-one-out errors from one factorisation.

    Parameters
    ----------
    alphas : array-like, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str or callable, optional
        The default is the negative mean squared error, or R² with `cv`.
    cv : int, splitter or iterable, optional
        Use these folds in place of leaving one row out.
    gcv_mode
        Accepted and unused.
    store_cv_results : bool, default=False
        Keep each row's squared error for each alpha, or its prediction if `scoring` is given.
    alpha_per_target : bool, default=False
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    alpha_, best_score_, cv_results_, coef_, intercept_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearRegressor._parameter_constraints,
        "alphas": ["array-like", POSITIVE],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
        "cv": ["cv_object"],
        "gcv_mode": [StrOptions({"auto", "svd", "eigen"}), None],
        "store_cv_results": ["boolean"],
        "alpha_per_target": ["boolean"],
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Rows) -> None:
        alphas = np.ravel(self.alphas).astype(float)
        allowed = np.isfinite(alphas) & (alphas > 0 if self.cv is None else alphas >= 0)
        if not (len(alphas) and allowed.all()):
            raise ValueError(f"alphas must be finite numbers above 0, but is {self.alphas}.")
        design = Design(rows, self.fit_intercept)
        choose = self._leave_one_out if self.cv is None else self._cross_validate
        scores, coef_for = choose(rows, design, alphas)
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        self.alpha_, self.best_score_ = alphas[best], scores[best, np.arange(len(best))]
        if len(best) == 1:
            self.alpha_, self.best_score_ = float(self.alpha_[0]), float(self.best_score_[0])
        self._keep_weights(design, coef_for(best), design.targets[0])

    def _leave_one_out(self, rows: Rows, design: Design, alphas: np.ndarray) -> tuple[Any, Any]:
        """Scores as (alphas, 1 or targets), and a function from the best of each to `coef`."""
        if rows.shape[0] < 2:
            raise ValueError("Leaving one row out needs at least 2, but X has 1 sample.")
        solve = _wide_errors if design.is_wide else _tall_errors
        errors, coefs = solve(design, alphas / design.total)  # (rows or columns, targets, alphas)
        weights = np.ones(len(errors)) if rows.weights is None else rows.weights
        if self.scoring is None:
            results = np.square(errors, out=errors)
            results *= weights[:, None, None]
            scores = -results.mean(axis=0).T
            scores = scores if self.alpha_per_target else scores.mean(axis=1, keepdims=True)
        else:
            results, y = rows.y.T[..., None] - errors, rows.y.T
            groups = (
                range(y.shape[1]) if self.alpha_per_target or y.shape[1] == 1 else [slice(None)]
            )
            score = partial(self._score_predictions, rows.weights)
            scores = np.array(
                [[score(own[:, k], y[:, k]) for k in groups] for own in np.moveaxis(results, 2, 0)]
            )
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if results.shape[1] == 1 else results
        return scores, lambda best: coefs[:, np.arange(coefs.shape[1]), best]

    def _score_predictions(self, weights: Any, predicted: np.ndarray, y: np.ndarray) -> float:
        options = {} if weights is None else {"sample_weight": weights}
        return check_scoring(_Echo(), self.scoring)(_Echo(), predicted, y, **options)

    def _cross_validate(self, rows: Rows, design: Design, alphas: np.ndarray) -> tuple[Any, Any]:
        if self.store_cv_results or self.alpha_per_target:
            raise ValueError("store_cv_results and alpha_per_target need cv=None.")
        ridge = partial(Ridge, fit_intercept=self.fit_intercept, backend=rows.backend.name)
        X, y = (
            rows.X if rows.is_sparse else to_numpy(rows.X),
            rows.y[0] if len(rows.y) == 1 else rows.y.T,
        )
        scorer, scores = check_scoring(ridge(), self.scoring), []

        def part(numbers: Any) -> tuple[Any, dict[str, Any]]:
            weights = {} if rows.weights is None else {"sample_weight": rows.weights[numbers]}
            return (X[numbers], y[numbers]), weights

        for fold in check_cv(self.cv).split(X, y):
            (train, of_train), (test, of_test) = map(part, fold)
            scores.append(
                [scorer(ridge(alpha).fit(*train, **of_train), *test, **of_test) for alpha in alphas]
            )
        return np.mean(scores, axis=0)[
            :, None
        ], lambda best: ridge(alphas[best]).fit(X, y, rows.weights)._weights()[0]


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def fit(self) -> None: ...

    def predict(self, predicted: np.ndarray) -> np.ndarray:
        return predicted


def _tall_errors(design: Design, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row's error without it is its residual over 1 - its leverage."""
    gram, (centre, _), frame = design.gram(FLOAT64), design.targets, design.frame(FLOAT64)
    values, vectors = spectrum.of_gram(gram)
    if values[-1] ** 2 + penalties.min() < _RESOLVED * values[0] ** 2:
        values, vectors = spectrum.careful(design, gram)
    zeros = np.zeros((len(gram), len(centre)))
    correlations = -vectors @ design.pull_back(SquaredError(centre), zeros, 0.0, frame)[1]
    inverses = 1 / (values[:, None] ** 2 + penalties)
    in_basis = (correlations[..., None] * inverses[:, None]).reshape(
        len(values), zeros.shape[1] * len(penalties)
    )
    shape = len(centre), len(penalties)

    def errors(block: Any) -> Any:
        put, Z = block.backend.asarray, block.less(frame.shift, FLOAT64).times(vectors.T)
        Z -= put(vectors @ frame.offset)[:, None]
        residuals = (block.y - put(centre)[:, None])[:, None] - (put(in_basis).T @ Z).reshape(
            *shape, -1
        )
        Z *= Z
        leverages = (put(inverses).T @ Z + design.centres) * block.shares(design.total)
        return (residuals / (1 - leverages)).transpose(2, 0, 1)

    assert isinstance(design.rows, Rows)
    found = design.rows.map(errors, shape, np.float64, cost=1 + 0.1 * len(gram), width=len(gram))
    return to_numpy(found), (vectors.T @ in_basis).reshape(-1, *shape)


def _wide_errors(design: Design, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a = (Z Zᵀ + penalty)⁻¹ y, a row's error without it is its a over that diagonal."""
    gram, roots = design.row_gram(FLOAT64), design.roots
    if design.centres:  # The intercept has no penalty, as if its eigenvalue were infinite.
        gram += roots[:, None] * roots * (2 * gram.trace() or 1.0)
    values, vectors = (part[int(design.centres) :] for part in spectrum.of_gram(gram))
    if (
        (not design.rows.is_sparse or design.shape[1] <= _MOST_CAREFUL)
        and len(values)
        and values[-1] ** 2 + penalties.min() < _RESOLVED * values[0] ** 2
    ):
        return _tall_errors(design, penalties)
    y = (design.whole.on_host(design.whole.y).T - design.targets[0]) * roots[:, None]
    inverses, shape = 1 / (values[:, None] ** 2 + penalties), (y.shape[1], len(penalties))
    duals = vectors.T @ ((vectors @ y)[..., None] * inverses[:, None]).reshape(
        len(values), np.prod(shape)
    )
    coefs = design.transposed_times(duals, FLOAT64)
    with np.errstate(invalid="ignore", divide="ignore"):
        errors = duals.reshape(-1, *shape) / ((vectors.T**2 @ inverses) * roots[:, None])[:, None]
    return np.where(roots[:, None, None] > 0, errors, 0), coefs.reshape(-1, *shape)
