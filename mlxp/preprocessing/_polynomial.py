"""Products of columns."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import _check_feature_names_in

from mlxp._base import WHOLE
from mlxp._sums.estimator import SumsTransformer

MOST_PRODUCTS = 2**24


class PolynomialFeatures(SumsTransformer):
    """Every product of the columns up to a degree: (a, b) becomes (1, a, b, a², ab, b²).

    Parameters
    ----------
    degree : int or (int, int), default=2
        The highest degree, or the lowest and the highest. There may be 2²⁴ products at most.
    interaction_only : bool, default=False
        Use no column twice in a product.
    include_bias : bool, default=True
    order : "C" or "F", default="C"
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    powers_, n_output_features_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SumsTransformer._parameter_constraints,
        "degree": [WHOLE, "array-like"],
        "interaction_only": ["boolean"],
        "include_bias": ["boolean"],
        "order": [StrOptions({"C", "F"})],
    }
    _takes_sparse = False

    def __init__(
        self,
        degree: Any = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: str = "C",
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, rows: Any) -> None:
        self.n_output_features_ = self._count_products()[1]
        rows.total(_check)

    def _degrees(self) -> tuple[int, int]:
        pair = (0, self.degree) if isinstance(self.degree, Integral) else tuple(self.degree)
        if (
            len(pair) != 2
            or not all(isinstance(n, Integral) for n in pair)
            or not 0 <= pair[0] <= pair[1]
        ):
            raise ValueError(
                f"degree must be a whole number, or two that do not fall, not {self.degree}."
            )
        most = min(pair[1], self.n_features_in_) if self.interaction_only else pair[1]
        return max(int(pair[0]), 1), int(most)

    def _count_products(self) -> tuple[int, int]:
        """How many there are of all degrees from 0, and how many of them are wanted."""
        (least, most), n = self._degrees(), self.n_features_in_
        n_made, n_wanted, count = 1, int(self.include_bias), 1
        for degree in range(1, most + 1):
            count = count * (n - degree + 1 if self.interaction_only else n + degree - 1) // degree
            n_made, n_wanted = n_made + count, n_wanted + count * (degree >= least)
            if n_made > MOST_PRODUCTS or most > MOST_PRODUCTS:
                raise ValueError(
                    f"degree={self.degree} makes more than {MOST_PRODUCTS:,} products of {n} "
                    "columns, which is the limit. Use a lower degree or fewer columns."
                )
        if not n_wanted:
            raise ValueError(f"degree={self.degree} with include_bias=False leaves no columns.")
        return n_made, n_wanted

    def _steps(self) -> Iterator[tuple[int, slice, slice]]:
        """From degree 2: a column, the earlier products that it multiplies, and where those go."""
        n = self.n_features_in_
        starts = list(range(1, n + 2))  # of the last degree's products, by their first column
        for _ in range(2, self._degrees()[1] + 1):
            end, following = starts[-1], [starts[-1]]
            for j in range(n):
                first = starts[j + bool(self.interaction_only)]
                following.append(following[-1] + end - first)
                if first < end:
                    yield j, slice(first, end), slice(*following[-2:])
            starts = following

    def _expand(self, xp: Any, columns: Any, combine: Any, identity: int) -> Any:
        """The wanted products of `columns`, which is (columns, rows), likewise."""
        n_made, n_wanted = self._count_products()
        made = xp.empty((max(n_made, 1 + len(columns)), columns.shape[1]), columns.dtype)
        made[1 : 1 + len(columns)] = columns
        for j, earlier, target in self._steps():
            combine(made[earlier], made[1 + j], out=made[target])
        wanted = made[n_made - n_wanted : n_made]
        if self.include_bias:
            wanted[0] = identity
        return wanted

    def transform(self, X: Any) -> Any:
        """The products of each row."""
        rows = self._rows(X)
        n_made, n_wanted = self._count_products()

        def expand(block: Any) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                products = self._expand(block.xp, block.X.T, block.xp.multiply, 1)
            if abs(block.X).max() > safe and not block.xp.isfinite(products).all():
                raise ValueError(f"The products of X overflow {rows.dtype}. Scale it down first.")
            return products.T

        safe = float(np.finfo(rows.dtype).max) ** (1 / (1 + self._degrees()[1]))
        return rows.map(expand, (n_wanted,), rows.dtype, width=n_made, order=self.order)

    @property
    def powers_(self) -> np.ndarray:
        """The power of each column in each product."""
        self._check_fitted()
        return self._expand(np, np.eye(self.n_features_in_, dtype=np.int64), np.add, 0)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as "a^2 b"."""
        powers, names = self.powers_, _check_feature_names_in(self, input_features)
        factors = (
            [f"{names[j]}^{row[j]}" if row[j] > 1 else f"{names[j]}" for j in np.flatnonzero(row)]
            for row in powers
        )
        return np.array([" ".join(own) or "1" for own in factors], object)


def _check(block: Any) -> int:
    block.check(allows_nan=False)
    return 0
