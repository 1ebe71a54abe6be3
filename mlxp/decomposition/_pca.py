"""The PCA estimator."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from mlxp._base import COUNT, NOT_NEGATIVE, WHOLE
from mlxp._sums.design import Design
from mlxp._sums.estimator import SumsTransformer
from mlxp._validation import refuse_sparse
from mlxp.decomposition._components import principal_axes

_SOLVERS = {"auto", "full", "covariance_eigh", "arpack", "randomized"}


class PCA(ClassNamePrefixFeaturesOutMixin, SumsTransformer):
    """Project rows on the axes along which they vary most.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or a share of the variance to explain. The default keeps all.
    whiten : bool, default=False
        Scale each component to unit variance. One that has none gives zeros.
    svd_solver : str, default="auto"
        "auto" and "randomized" let a few axes of a table with over 1,000 rows and columns come
        from iterations. Any other of scikit-learn's names asks for a full decomposition.
    random_state : int or RandomState, optional
        Starts those iterations. The default is a fixed seed.
    copy, tol, iterated_power, n_oversamples, power_iteration_normalizer
        Accepted and unused.
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_
    noise_variance_, n_components_, n_samples_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SumsTransformer._parameter_constraints,
        "n_components": [COUNT, Interval(RealNotInt, 0, 1, closed="neither"), None],
        "copy": ["boolean"],
        "whiten": ["boolean"],
        "svd_solver": [StrOptions(_SOLVERS)],
        "tol": [NOT_NEGATIVE],
        "iterated_power": [StrOptions({"auto"}), WHOLE],
        "n_oversamples": [COUNT],
        "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: Any = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        n_rows, most = rows.shape[0], min(rows.shape)
        is_count = isinstance(self.n_components, Integral)
        if (count := int(self.n_components) if is_count else most) > most:
            raise ValueError(
                f"n_components={count} must be between 1 and min(n_samples, n_features)={most}."
            )
        design = Design(rows, centres=True)
        values, vectors = principal_axes(
            design, count, self.random_state or 0, self.svd_solver not in {"auto", "randomized"}
        )
        total, unbiased = design.squares.sum(), n_rows / max(n_rows - 1, 1)
        ratios = values**2 / (total or 1.0)
        if self.n_components is not None and not is_count:
            count = min(int(ratios.cumsum().searchsorted(self.n_components, "right")) + 1, most)
        values, dtype = values[:count], design.result_type
        self.components_ = np.ascontiguousarray(vectors[:count], dtype)
        self.explained_variance_ = (values**2 * unbiased).astype(dtype)
        self.explained_variance_ratio_ = ratios[:count].astype(dtype)
        self.singular_values_ = (values * n_rows**0.5).astype(dtype)
        self.mean_, self.n_components_, self.n_samples_ = design.centre.astype(dtype), count, n_rows
        left_over = max(total - values @ values, 0) * unbiased
        self.noise_variance_ = float(left_over / (most - count)) if count < most else 0.0
        self._is_far_ = design.is_far

    def _deviations(self) -> np.ndarray:
        """Of the components, or 0 where they are only rounding."""
        deviations = np.sqrt(self.explained_variance_)
        sizes = abs(self.components_) @ (deviations @ abs(self.components_))
        return deviations * (deviations > 4 * np.finfo(deviations.dtype).eps * sizes)

    def transform(self, X: Any) -> Any:
        """The components of each row."""
        rows, axes = self._rows(X), self.components_.T
        if self.whiten:
            axes = axes / np.where((deviations := self._deviations()) > 0, deviations, np.inf)
        shift = self.mean_ if self._is_far_ and not rows.is_sparse else None
        origin = self.mean_ @ axes.astype(float) * (shift is None)
        dtype, k = np.result_type(rows.dtype, axes.dtype), axes.shape[1]

        def project(block: Any) -> Any:
            scores = block.less(shift, dtype).project(axes)
            scores -= block.backend.asarray(origin, scores.dtype)
            return scores

        return rows.map(project, (k,), rows.dtype, cost=0.3 + 0.03 * k)

    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these components, and no others."""
        refuse_sparse("inverse_transform", X)
        rows, axes = self._output_rows(X, getattr(self, "n_components_", None)), self.components_
        axes = axes * self._deviations()[:, None] if self.whiten else axes

        def restore(block: Any) -> Any:
            put = block.backend.asarray
            return block.X @ put(axes) + put(self.mean_)

        return rows.map(restore, self.mean_.shape, rows.dtype, cost=0.03 * len(self.mean_))

    def get_covariance(self) -> np.ndarray:
        """The covariance under probabilistic PCA: the kept axes, and equal noise along the rest."""
        self._check_fitted()
        return self._with_eigenvalues(self.explained_variance_, self.noise_variance_)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance`."""
        variances, noise = self._variances_of_density()
        return self._with_eigenvalues(1 / variances, 1 / noise)

    def _with_eigenvalues(self, along_axes: np.ndarray, elsewhere: float) -> np.ndarray:
        matrix = self.components_.T * (along_axes - elsewhere) @ self.components_
        return matrix + elsewhere * np.eye(len(matrix), dtype=matrix.dtype)

    def _variances_of_density(self) -> tuple[np.ndarray, float]:
        self._check_fitted()
        noise = 1.0 if self.n_components_ == self.n_features_in_ else self.noise_variance_
        if not (noise and self.explained_variance_.all()):
            raise ValueError(
                "The covariance is singular, so there is no density. Keep fewer components."
            )
        return self.explained_variance_.astype(float), noise

    def score_samples(self, X: Any) -> Any:
        """The log-likelihood of each row under probabilistic PCA (Tipping and Bishop, 1999)."""
        (variances, noise), rows = self._variances_of_density(), self._rows(X)
        n_others = self.n_features_in_ - self.n_components_
        constant = np.log(2 * np.pi * variances).sum() + n_others * np.log(2 * np.pi * noise)

        def likelihood(block: Any) -> Any:
            put = block.backend.asarray
            gaps = put(block.X.toarray() if rows.is_sparse else block.X) - put(self.mean_, float)
            scores = gaps @ put(self.components_, float).T
            squares = (scores * scores) @ put(1 / variances)
            if n_others:
                gaps -= scores @ put(self.components_, float)
                squares += (gaps * gaps).sum(axis=1) / noise
            return (squares + constant) / -2

        return rows.map(likelihood, (), float, cost=2 + 0.1 * len(variances), width=rows.shape[1])

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
