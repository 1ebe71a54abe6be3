"""What `SVC` and `SVR` share: their parameters, their fitted layout and their decision values."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions

from mlxp._backend import Backend, owner_of
from mlxp._base import Estimator
from mlxp._blocks import dense_blocks, map_rows
from mlxp._validation import check_points, check_queries
from mlxp.svm._kernel import Kernel, make_kernel
from mlxp.svm._solver import Settings, Solution
from mlxp_kernels.common.pair_functions import PRECOMPUTED, Expansion, combine

_POSITIVE = [Interval(Real, 0, None, closed="neither")]


class SupportVectorModel(Estimator):
    """Its decision values are sums of kernel values with some of the training rows."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid", "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": _POSITIVE,
        "C": [Interval(Real, 0, None, closed="right")],
        "shrinking": ["boolean"],
        "cache_size": _POSITIVE,
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
    }
    _kernel_: Kernel
    _terms_: Expansion
    _offsets_: np.ndarray  # the intercepts in the kernel's space

    def _start_fit(self, X: Any) -> tuple[Backend, Any]:
        """Return the backend, and the table on it that the kernel reads."""
        backend, X = self._select_backend(X), check_points(self, X)
        self.shape_fit_, self._function_ = X.shape, self.kernel if callable(self.kernel) else None
        if self._function_:
            self._rows_ = np.array(backend.to_numpy(X) if owner_of(X) else X)
            X = self._apply_function(backend, self._rows_)
        name, X = "precomputed" if self._function_ else self.kernel, backend.asarray(X)
        self._kernel_ = make_kernel(backend, X, name, self.gamma, self.degree, self.coef0)
        self._is_linear_ = name == "linear"
        return backend, X

    def _apply_function(self, backend: Backend, rows: np.ndarray) -> Any:
        assert self._function_ is not None
        K = self._function_(rows, self._rows_)
        K = np.ascontiguousarray(K.toarray() if sparse.issparse(K) else K, np.float64)
        if K.shape != (len(rows), len(self._rows_)) or not np.isfinite(K).all():
            raise ValueError(
                f"The kernel must give finite values of shape {(len(rows), len(self._rows_))}, "
                f"but gave shape {K.shape} or NaN."
            )
        return backend.asarray(K)

    def _settings(self, epsilon: float) -> Settings:
        return Settings(epsilon, self.tol, self.max_iter, self.cache_size)

    def _keep_solution(
        self, backend: Backend, X: Any, terms: Expansion, solution: Solution
    ) -> None:
        """`terms.rows` holds row numbers. This sets all attributes but the signed ones."""
        if not (np.isfinite(terms.factors).all() and np.isfinite(solution.intercepts).all()):
            raise ValueError("The dual coefficients are not finite. Scale X and y, or lower C.")
        self.support_ = terms.rows.astype(np.int32)
        self.n_support_ = np.diff(terms.starts).astype(np.int32)
        self.support_vectors_ = np.empty((0, 0))
        if self._kernel_.function.kind != PRECOMPUTED:
            self.support_vectors_ = backend.to_numpy(X[backend.asarray(terms.rows)])
        self._terms_ = terms._replace(rows=self.support_vectors_)
        self._offsets_ = solution.intercepts
        self._needs_float64_ = not (
            solution.float32_errors.max() < self.tol and abs(terms.factors).max(initial=0) < 1e30
        )
        self.dual_coef_, self.intercept_ = terms.factors, solution.intercepts
        if self._is_linear_:
            centre = self._kernel_.space.centre
            self._coef_ = combine(np, (self.support_vectors_ - centre).T, self._terms_).T
            self.intercept_ = self.intercept_ - (self._coef_ * centre).sum(axis=1)
        gap = float(solution.gaps.max())
        self.fit_status_ = int(not gap < self.tol)
        if self.verbose:
            print(f"{solution.n_steps.sum():,} steps, {len(self.support_):,} support vectors")
        if self.fit_status_:
            warnings.warn(
                f"Solver terminated early, after {solution.n_steps.max():,} steps (max_iter="
                f"{self.max_iter}), with a KKT gap of {gap:.3g} and not tol={self.tol}. Consider "
                "scaling X, for example with StandardScaler, or lowering C.",
                ConvergenceWarning,
                stacklevel=4,
            )

    @property
    def coef_(self) -> np.ndarray:
        """For a linear kernel, the weight of each feature in each decision value."""
        if self.kernel != "linear" or not hasattr(self, "_coef_"):
            raise AttributeError("coef_ is only available when fitted with a linear kernel")
        coef = self._coef_.view()
        coef.flags.writeable = False
        return coef

    def _map_decisions(self, X: Any, conclude: Callable[[Backend, Any], Any]) -> Any:
        """Apply `conclude` to the decision values of each block of rows."""
        self._check_fitted()
        backend, X = self._select_backend(X), check_queries(self, X)
        n_results = max(4 * len(self._offsets_), self.shape_fit_[0] * bool(self._function_))
        return map_rows(
            backend,
            X,
            n_results,
            lambda rows: conclude(backend, self._decide(backend, rows)),
            dense_blocks,
        )

    def _decide(self, backend: Backend, rows: Any) -> Any:
        (function, space), xp, to_backend = self._kernel_[:2], backend.xp, backend.asarray
        if self._is_linear_:
            sums = (rows - to_backend(space.centre)) @ to_backend(self._coef_.T)
        elif function.kind == PRECOMPUTED:
            rows = (
                self._apply_function(backend, backend.to_numpy(rows)) if self._function_ else rows
            )
            terms = self._terms_._replace(factors=to_backend(self._terms_.factors))
            sums = combine(xp, rows[:, to_backend(self.support_)], terms)
        else:
            sums = self._sum_kernels(backend, rows, self._needs_float64_)
        return sums + to_backend(self._offsets_)

    def _sum_kernels(self, backend: Backend, rows: Any, in_float64: bool) -> Any:
        (function, space), kernels = self._kernel_[:2], backend.kernels
        terms = self._cache.get(
            backend, None, lambda: Expansion(*map(backend.asarray, self._terms_))
        )
        dtype = np.dtype(np.float64) if in_float64 else kernels.bulk_type(rows.dtype)
        sums = kernels.kernel_sums(function, space, rows, terms, dtype)
        if backend.xp.isfinite(sums).all():
            return sums
        if dtype == np.float64:
            raise ValueError("The kernel's values overflow. Is X scaled as it was in `fit`?")
        return self._sum_kernels(backend, rows, in_float64=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise, tags.input_tags.sparse = self.kernel == "precomputed", True
        return tags
