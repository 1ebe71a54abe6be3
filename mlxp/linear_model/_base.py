"""What fitted linear models share: `coef_`, `intercept_`, and predicting from them."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from mlxp._base import RegressorMixin
from mlxp._classification import ScoringClassifier
from mlxp._sums.design import Design
from mlxp._sums.estimator import SumsPredictor


class LinearModel(SumsPredictor):
    """Scores are X @ coef_.T + intercept_. Users may assign both."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SumsPredictor._parameter_constraints,
        "fit_intercept": ["boolean"],
    }
    coef_: Any
    intercept_: Any

    def _keep_weights(self, design: Design, coef: np.ndarray, intercept: Any) -> None:
        """Store a model of the centred table, with `coef` as (columns, outputs)."""
        self.coef_ = np.ascontiguousarray(coef.T, design.result_type)
        self.intercept_ = (intercept - self.coef_ @ design.centre).astype(design.result_type)
        if not (np.isfinite(self.coef_).all() and np.isfinite(self.intercept_).all()):
            raise ValueError("The coefficients overflow. Bring X and y to more ordinary scales.")

    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """`coef_` as (columns, outputs), and `intercept_` as (outputs,)."""
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else np.asarray(self.coef_)
        coef = coef.reshape(-1, coef.shape[-1]).T
        if len(coef) != self.n_features_in_:
            raise ValueError(f"coef_ has {len(coef)} columns, but X has {self.n_features_in_}.")
        return coef, np.zeros(coef.shape[1], coef.dtype) + self.intercept_

    def _earlier_weights(self, design: Design, n_outputs: int) -> np.ndarray | None:
        """Where a warm start begins, with the centred table's intercept as a last row."""
        if not hasattr(self, "coef_"):
            return None
        coef, intercept = self._weights()
        if coef.shape[1] != n_outputs:
            raise ValueError(
                f"warm_start needs the {coef.shape[1]} outputs of the earlier fit, not {n_outputs}."
            )
        return np.vstack([coef, (intercept + design.centre @ coef) * self.fit_intercept])

    def _map_scores(
        self,
        X: Any,
        finish: Callable[[Any, Any], Any],
        shape: Callable[[int], Any],
        dtype: Any = None,
    ) -> Any:
        """`finish(xp, scores)` for each block. `shape(outputs)` is that of a row's result."""
        rows, (coef, intercept) = self._rows(X), self._weights()
        real = np.result_type(rows.dtype, coef.dtype)
        coef = coef.astype(real, copy=False)

        def finished(block: Any) -> Any:
            scores = block.less(None, real).times(coef)
            scores += block.backend.asarray(intercept, scores.dtype)[:, None]
            return finish(block.xp, scores)

        k = coef.shape[1]
        return rows.map(finished, shape(k), dtype or real, cost=0.3 + 0.04 * k)

    def _scores(self, X: Any) -> Any:
        """(rows, outputs), or (rows,) if there is one output."""
        scores = self._map_scores(X, lambda xp, scores: scores.T, lambda k: (k,))
        return scores[:, 0] if scores.shape[1] == 1 else scores


class LinearRegressor(RegressorMixin, LinearModel):
    """With one-dimensional `y`, `coef_` is one-dimensional and `intercept_` is a number."""

    _takes_many_outputs = True
    _keeps_column = False  # of a `y` that has just one, in `coef_` and in predictions
    _y_is_flat_: bool

    def _keep_weights(self, design: Design, coef: np.ndarray, intercept: Any) -> None:
        super()._keep_weights(design, coef, intercept)
        if self._y_is_flat_ or (len(self.coef_) == 1 and not self._keeps_column):
            self.coef_ = self.coef_[0]
        if self._y_is_flat_ or not self.fit_intercept:
            self.intercept_ = self.intercept_[0]

    def predict(self, X: Any) -> Any:
        """X @ coef_.T + intercept_."""
        scores = self._scores(X)
        return scores.reshape(len(scores), -1) if np.ndim(self.coef_) == 2 else scores


class LinearClassifier(ScoringClassifier, LinearModel):
    """Two classes share one row of `coef_`, which scores the second."""

    def _keep_classes(self, rows: Any) -> int:
        """Store `classes_`, and return how many scores they need."""
        if len(rows.classes) < 2:
            raise ValueError(
                f"{type(self).__name__} needs at least 2 classes, but y has only one class: "
                f"{rows.classes.tolist()[0]!r}."
            )
        self.classes_ = rows.classes
        return 1 if len(rows.classes) == 2 else len(rows.classes)

    def decision_function(self, X: Any) -> Any:
        """The score of each class, or of the second if there are two."""
        return self._scores(X)

    def _from_scores(self, X: Any, finish: Callable[[Any, Any], Any], dtype: Any = None) -> Any:
        def with_both(xp: Any, scores: Any) -> Any:
            if len(scores) == 1:
                scores = xp.concatenate([xp.zeros_like(scores), scores])
            return finish(xp, scores)

        return self._map_scores(X, with_both, lambda k: () if dtype else (max(k, 2),), dtype)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        self._check_fitted()
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        self._check_fitted()
        self.coef_ = self._weights()[0].T
        return self
