"""Singular values and vectors of a `Design`.

They come from a Gram matrix where that is accurate enough, and from slower routes where not.
Factorising is always LAPACK's work on the host, which reports what it cannot do.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from mlxp._sums.design import Design
from mlxp_kernels.cpu.threads import serial_blas

_TINY, _LARGE = 8, 1024
FLOAT64 = np.dtype(np.float64)
_RESOLVED = 1e-13  # the least eigenvalue, beside the largest, that a float64 Gram matrix shows


class Spectrum(NamedTuple):
    """Falling singular values, and their right singular vectors as rows."""

    values: np.ndarray
    vectors: np.ndarray


def precisions(design: Design) -> list[Any]:
    """The types to try a Gram matrix in, quickest first."""
    return list(dict.fromkeys([design.quick_type, FLOAT64]))


def blas_for(side: int) -> Any:
    """The context for factorising a matrix.

    BLAS's threads gain little on a small one, and then spin beside the next pass, or beside each
    other, since NumPy and SciPy each have their own.
    """
    return serial_blas() if _TINY < side < _LARGE else contextlib.nullcontext()


def of_gram(gram: np.ndarray, count: int | None = None) -> Spectrum:
    """The spectrum of any Z whose Gram matrix this is, or its `count` largest values."""
    size = len(gram)
    if count is None or 8 * count > size:
        values, vectors = np.linalg.eigh(gram)
    else:
        with blas_for(size):
            values, vectors = linalg.eigh(gram, subset_by_index=(size - count, size - 1))
    return Spectrum(np.sqrt(np.maximum(values[::-1][:count], 0)), vectors.T[::-1][:count])


def column_scales(design: Design) -> np.ndarray:
    """The length of each column of Z, or 1 where that is 0."""
    return np.sqrt(np.where(design.squares > 0, design.squares, 1))


def equilibrated(design: Design, cutoff: float, gram: np.ndarray | None = None) -> Spectrum:
    """The spectrum of Z over its `column_scales`, without values below `cutoff` of the largest.

    `gram` may be the design's, in float64.
    """
    scales = column_scales(design)
    if design.is_wide and not design.rows.is_sparse:
        _, values, vectors = np.linalg.svd(design.dense() / scales, full_matrices=False)
    else:
        gram = design.gram(FLOAT64) if gram is None else gram
        values, vectors = of_gram(gram / scales / scales[:, None])
        least = np.sqrt(_RESOLVED) * values[0]
        if cutoff * values[0] < least and values[-1] < 1e3 * least:
            # A second pass sees the table whitened by the first, so its Gram matrix hides nothing.
            values = np.maximum(values, least)
            second = of_gram(design.gram_in_basis(vectors.T / values / scales[:, None]))
            root = (second.values[:, None] * second.vectors * values) @ vectors
            _, values, vectors = np.linalg.svd(root)
    rank = np.count_nonzero(values > cutoff * values[0])
    return Spectrum(values[:rank], vectors[:rank] * (design.squares > 0))


def careful(design: Design, gram: np.ndarray | None = None) -> Spectrum:
    """The spectrum of Z as far as its rank, however unlike the scales of its columns."""
    values, vectors = equilibrated(design, _RESOLVED, gram)
    scales = column_scales(design)
    found = _of_root(values[:, None] * vectors * scales, scales)
    if 0 < len(values) < np.count_nonzero(design.squares) and scales.max() > 1e6 * scales.min():
        # Rounding in large dependent columns can swamp small ones. The inverse root has none of it.
        with np.errstate(all="ignore"):
            lengths = design.gram_in_basis(found.vectors.T / found.values).diagonal()
        if not np.allclose(lengths, 1, atol=1e-3):
            inverse = _of_root(vectors / values[:, None] / scales, 1 / scales)
            return Spectrum(1 / inverse.values[::-1], inverse.vectors[::-1])
    return found


def _of_root(root: np.ndarray, sizes: np.ndarray) -> Spectrum:
    order = np.argsort(-sizes)  # LAPACK keeps small values if large columns come first.
    right, values, _ = linalg.svd(root[:, order].T, full_matrices=False)
    return Spectrum(values, right.T[:, np.argsort(order)])
