"""The centred, weighted table that linear models and PCA work on. It is never formed.

With X the rows, s their shares of the total weight and c the centre, Z = √s (X - c).
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mlxp._sums.blocks import DenseBlock
from mlxp._sums.moments import Moments, block_moments, column_moments
from mlxp._sums.rows import Rows, Summable

MOST_GRAM_COLUMNS = 2**15  # 8 GB of float64
_FAR = {4: 32.0, 8: 1e5}  # standard deviations from zero at which products must subtract first
_NEAR = 3.0  # standard deviations, within which even a Gram matrix can be centred afterwards
_FLOAT32_RANGE = 2.0**30  # of magnitudes either side of 1, so that sums of squares fit
_SMALL = 2**15  # values, below which float32 saves no time
_GRAM_ROWS = 4096  # make adding a block's matrix to the total cheap beside computing it


class Frame(NamedTuple):
    """How blocks are made ready for products."""

    dtype: Any
    shift: np.ndarray | None  # what they subtract from X
    offset: Any  # the rest of the centre
    total: float


class Design:
    """Making one checks the values. Without `centres`, c is zero."""

    def __init__(self, rows: Summable, centres: bool) -> None:
        self.rows, self.centres, self.shape = rows.resident(), centres, rows.shape
        self.moments = moments = column_moments(self.rows).group(0).check_variance()
        self.total = float(moments.weight[0])
        if not 0 < self.total < np.inf:
            raise ValueError(
                "The sample and class weights must sum to a finite number above zero, but sum to "
                f"{self.total}."
            )
        self.centre = moments.mean if centres else np.zeros_like(moments.mean)
        self.squares = _mean_squares(moments, centres, "X")  # of each column of Z
        self._magnitudes, self._constant = [self.squares], np.flatnonzero(self.squares == 0)
        self.is_far = centres and _is_far(moments, rows.dtype)

    @cached_property
    def target_moments(self) -> Moments:
        """Of the targets of a regression."""
        return self.rows.total(_target_moments, cost=0.0).group(0).check_variance("y")

    @cached_property
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre of each regression target, and its mean square about that."""
        moments = self.target_moments
        squares = _mean_squares(moments, self.centres, "y")
        self._magnitudes.append(squares)
        return moments.mean * self.centres, squares

    @property
    def is_wide(self) -> bool:
        """Whether Z Zᵀ can be had, and is smaller than Zᵀ Z."""
        return isinstance(self.rows, Rows) and self.shape[0] <= self.shape[1]

    @property
    def result_type(self) -> Any:
        """That of X, unless float32 coefficients could not predict."""
        squares = np.concatenate(self._magnitudes)
        fits = (squares < _FLOAT32_RANGE**2) & ((squares == 0) | (squares > _FLOAT32_RANGE**-2))
        return self.rows.dtype if fits.all() and not self.is_far else np.dtype(np.float64)

    @property
    def quick_type(self) -> Any:
        """The type for products that need not be exact."""
        is_small = self.shape[0] * self.shape[1] < _SMALL
        return np.dtype(np.float64) if is_small or self.rows.is_sparse else self.result_type

    def frame(self, dtype: Any) -> Frame:
        """For products in `dtype`."""
        shift = self._shift(dtype) if self.is_far and not self.rows.is_sparse else None
        return Frame(
            dtype, shift, self.centre if shift is None else self.centre - shift, self.total
        )

    @property
    def gram_squares(self) -> np.ndarray:
        """The size of what a Gram matrix sums for each column, which its rounding goes with."""
        return self.squares + (self.centre - self._shift(np.float64)) ** 2

    def _shift(self, dtype: Any) -> np.ndarray:
        if (self.centre**2 <= _NEAR**2 * self.squares).all():
            return 0 * self.centre
        if self.rows.is_sparse:  # A column with zeros cannot lie far from zero.
            return self.centre * ((self.moments.low > 0) | (self.moments.high < 0))
        return self.centre.astype(dtype).astype(np.float64)

    def pull_back(
        self, loss: Callable[..., Any], coef: np.ndarray, intercept: Any, frame: Frame
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean of a loss of (X - c) @ coef + intercept, and its gradients for those two.

        `loss(xp, scores, y)` gives each row's losses and slopes, and may overwrite `scores`.
        """
        k, intercept = coef.shape[1], intercept - frame.offset @ coef
        arguments = loss, coef.astype(frame.dtype, copy=False), intercept, frame._replace(offset=0)
        hints = {"cost": 0.4 + 0.08 * k, "width": 3 * k, "n_sums": coef.size}
        losses, gradient, slopes = self.rows.total(block_pull_back, *arguments, **hints)
        if self.centres:
            gradient -= frame.offset[:, None] * slopes
        gradient[self._constant] = 0
        return losses, gradient, slopes

    def gram_times(self, coef: np.ndarray, frame: Frame) -> np.ndarray:
        """Zᵀ Z @ coef, in one pass."""
        return self.pull_back(_as_slopes, coef, 0.0, frame)[1]

    def gram(self, dtype: Any, columns: Any = slice(None), n_known: int = 0) -> np.ndarray:
        """Zᵀ Z for some columns of Z, without its first `n_known` columns."""
        shift = self._shift(dtype)
        offset = (self.centre - shift)[columns]
        check_gram_size(width := len(offset))
        hints = {
            "cost": 0.5 + 0.02 * width * (width - n_known) / self.shape[1],
            "least_rows": min(_GRAM_ROWS, 8 * width),
            "n_sums": width * width,
        }
        gram = self.rows.total(_gram, shift, dtype, self.total, columns, n_known, **hints)
        gram -= offset[:, None] * offset[n_known:]
        return gram

    def gram_in_basis(self, basis: np.ndarray) -> np.ndarray:
        """The Gram matrix of Z @ basis, in float64."""
        width = basis.shape[1]
        frame = self.frame(np.dtype(np.float64))
        if not self.rows.is_sparse:
            frame = frame._replace(shift=self.centre, offset=0 * self.centre)
        return self.rows.total(_gram_in_basis, basis, frame, cost=0.1 * width, width=width)

    # A wide table is one block, and has a few more products.

    @cached_property
    def whole(self) -> Any:
        """All rows."""
        assert isinstance(self.rows, Rows)
        return self.rows.block(0, self.shape[0])

    @cached_property
    def roots(self) -> np.ndarray:
        """√s."""
        weights = self.whole.weights
        weights = np.ones(self.shape[0]) if weights is None else self.whole.on_host(weights)
        return np.sqrt(weights / self.total)

    def row_gram(self, dtype: Any) -> np.ndarray:
        """Z Zᵀ."""
        check_gram_size(self.shape[0])
        gram = self.whole.row_gram(self._shift(dtype), dtype, self.total)
        if self.centres:  # The rest of the centre is projected out.
            means = gram @ self.roots
            means -= self.roots * (means @ self.roots / 2)
            gram -= means[:, None] * self.roots + self.roots[:, None] * means
        return gram

    def transposed_times(self, values: np.ndarray, dtype: Any) -> np.ndarray:
        """Zᵀ @ values, for `values` of shape (rows, outputs)."""
        frame, values = self.frame(dtype), values.T * self.roots
        sums = self.whole.less(frame.shift, dtype).transposed_times(
            self.whole.backend.asarray(values)
        )
        return sums - frame.offset[:, None] * values.sum(axis=1)

    def times(self, coef: np.ndarray, dtype: Any) -> np.ndarray:
        """Z @ coef."""
        frame = self.frame(dtype)
        scores = self.whole.on_host(self.whole.less(frame.shift, dtype).times(coef))
        return (scores.T - frame.offset @ coef) * self.roots[:, None]

    def dense(self) -> np.ndarray:
        """Z itself, on the host, for a table that is not sparse."""
        return (self.whole.on_host(self.whole.X) - self.centre) * self.roots[:, None]


def check_gram_size(width: int) -> None:
    """Refuse a square matrix that is too large to factorise."""
    if width > MOST_GRAM_COLUMNS:
        raise ValueError(
            f"This needs a matrix of {width:,} × {width:,}, and the limit is "
            f"{MOST_GRAM_COLUMNS:,} a side. Use fewer columns."
        )


def _mean_squares(moments: Moments, centres: bool, name: str) -> np.ndarray:
    if centres:
        return moments.variance
    with np.errstate(over="ignore"):
        about_zero = moments._replace(variance=moments.variance + moments.mean**2)
    return about_zero.check_variance(name).variance


def _is_far(moments: Moments, dtype: Any) -> bool:
    """A constant column counts only if it is larger than all others vary."""
    spread = np.sqrt(np.where(moments.variance > 0, moments.variance, moments.variance.max()))
    return bool((abs(moments.mean) > _FAR[dtype.itemsize] * spread).any())


def _target_moments(block: Any) -> Moments:
    return block_moments(DenseBlock(block.backend, block.y.T, None, block.weights), 1, False)


def block_pull_back(block: Any, loss: Any, coef: Any, intercept: Any, frame: Frame) -> Any:
    """One block's part of `Design.pull_back`, without the frame's offset."""
    block = block.less(frame.shift, frame.dtype)
    scores = block.times(coef)
    scores += block.backend.asarray(intercept, scores.dtype)[:, None]
    losses, slopes = loss(block.xp, scores, block.y)
    scale = shares = block.shares(frame.total)
    if block.weights is not None:
        losses, slopes, scale = losses * shares, slopes * shares.astype(slopes.dtype), 1.0
    return (
        block.on_host(losses.sum(axis=-1, dtype=np.float64)) * scale,
        block.transposed_times(slopes) * scale,
        block.on_host(slopes.sum(axis=1)) * scale,
    )


def _as_slopes(xp: Any, scores: Any, y: Any) -> tuple[Any, Any]:
    return scores, scores


def _gram(block: Any, *arguments: Any) -> np.ndarray:
    return block.gram(*arguments)


def _gram_in_basis(block: Any, basis: np.ndarray, frame: Frame) -> np.ndarray:
    Z = block.less(frame.shift, frame.dtype).times(basis)
    Z -= block.backend.asarray(frame.offset @ basis)[:, None]
    Z *= block.shares(frame.total) ** 0.5
    return block.on_host(Z @ Z.T)
