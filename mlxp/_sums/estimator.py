"""The base of the estimators that learn from sums over rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, TransformerMixin

from mlxp._base import Estimator, atomic_fit
from mlxp._labels import codes_among, encode_labels
from mlxp._sums.rows import Rows
from mlxp._sums.spectrum import blas_for
from mlxp._validation import check_table, check_target, check_weights, refuse_sparse


class SumsEstimator(Estimator):
    """A subclass fits in `_learn`, which sees its data only as a `Summable`."""

    _takes_sparse = True
    _takes_many_outputs = False

    def _learn(self, rows: Any) -> None:
        raise NotImplementedError

    def _learn_locally(self, rows: Rows) -> None:
        n_rows, width = rows.shape  # A wide table's products are left to BLAS's threads.
        with blas_for(width * (width < n_rows)):
            self._learn(rows)

    def _rows(self, X: Any, reset: bool = False) -> Rows:
        """`X`, whose values are checked as its blocks are read."""
        if not reset:
            self._check_fitted()
        self._refuse_sparse(X)
        return Rows(self._select_backend(X), check_table(self, X, reset=reset))

    def _refuse_sparse(self, X: Any) -> None:
        if not self._takes_sparse:
            refuse_sparse(type(self).__name__, X)

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, reset: bool = True, classes: Any = None
    ) -> Rows:
        """A classifier's rows get `classes`, or else those that are in `y`."""
        rows, classifies = self._rows(X, reset), isinstance(self, ClassifierMixin)
        if isinstance(self, SumsPredictor):
            dtype, is_single = (
                None if classifies else np.float64,
                not self._takes_many_outputs,
            )
            table = check_target(self, y, rows.shape[0], dtype, warn_of_column=is_single)
            if is_single and table.shape[1] > 1:
                raise ValueError(f"y should be a 1d array, got an array of shape {table.shape}.")
            if not classifies:
                self._y_is_flat_ = (
                    is_single or np.ndim(y if hasattr(y, "ndim") else np.asarray(y)) == 1
                )
                rows.y = np.ascontiguousarray(table.T)
            else:
                (found,), (codes,) = encode_labels(table, is_part=classes is not None)
                rows.y = codes if classes is None else codes_among(classes, found)[codes]
                rows.classes = found if classes is None else classes
        rows.weights = check_weights(sample_weight, rows.shape[0])
        return rows

    def _further_rows(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Rows:
        """The rows of a classifier's `partial_fit`."""
        known = getattr(self, "classes_", None)
        if classes is not None:
            (classes,), _ = encode_labels(
                check_target(self, classes, len(classes), None), is_part=True
            )
            if known is not None and not np.array_equal(classes, known):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the last call: {known!r}."
                )
        elif known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._training_rows(
            X, y, sample_weight, known is None, known if classes is None else classes
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.target_tags.multi_output = self._takes_many_outputs
        return tags


class SumsPredictor(SumsEstimator):
    """It learns from targets."""

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows of `X` and their targets, which may be weighted."""
        self._learn_locally(self._training_rows(X, y, sample_weight))
        return self


class SumsTransformer(TransformerMixin, SumsEstimator):
    """It keeps float32 as float32."""

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of `X`."""
        self._learn_locally(self._rows(X, reset=True))
        return self

    def _output_rows(self, X: Any, width: int | None) -> Rows:
        """Rows to transform back, which have this `width` or else that of the input."""
        self._check_fitted()
        self._refuse_sparse(X)
        table, width = check_table(None, X, reset=False), width or self.n_features_in_
        if table.shape[1] != width:
            raise ValueError(f"X has {table.shape[1]} features, but transform gives {width}.")
        return Rows(self._select_backend(X), table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def class_totals(rows: Any) -> np.ndarray:
    """The weight of each class."""
    return rows.total(_class_totals, len(rows.classes), cost=0.0)


def _class_totals(block: Any, n_classes: int) -> np.ndarray:
    return block.on_host(block.xp.bincount(block.y, weights=block.weights, minlength=n_classes))
