"""The leading right singular vectors of a centred table, by the cheapest sound route."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils import check_random_state

from mlxp._sums import spectrum
from mlxp._sums.design import MOST_GRAM_COLUMNS, Design
from mlxp._sums.spectrum import FLOAT64, Spectrum

_MOST_PASSES = 16
_OVERSAMPLES = 10
_SETTLED = 1e-6  # a gain in the variance that is explained, as a share of it


def principal_axes(design: Design, count: int, seed: Any, exact: bool) -> Spectrum:
    """`count` axes. Unless `exact`, a few of a large table's may come from iterations."""
    side = design.shape[0] if design.is_wide else design.shape[1]
    is_few = side > max(1000, 4 * _MOST_PASSES * count) or (side > 2000 and side > 30 * count)
    if is_few and (not exact or side > MOST_GRAM_COLUMNS):
        found = _by_iteration(design, count, check_random_state(seed))
    else:
        found = (_of_wide if design.is_wide else _of_tall)(design, count)
    return _completed(found, count)


def _of_tall(design: Design, count: int) -> Spectrum:
    for dtype in spectrum.precisions(design):
        gram = design.gram(dtype)
        values, vectors = found = spectrum.of_gram(gram, count)
        # Rounding in the products, which goes with the columns' sizes, and in the eigenvalues.
        noise = np.finfo(dtype).eps * (vectors**2 @ design.gram_squares) + 1e-16 * values[0] ** 2
        n_varied = np.count_nonzero(design.squares)
        if (noise <= _accuracy(design) * values**2)[:n_varied].all():
            return found
    values, vectors = spectrum.careful(design, gram)
    return Spectrum(values[:count], vectors[:count])


def _of_wide(design: Design, count: int) -> Spectrum:
    count = min(count, design.shape[0] - 1)  # Centring takes one dimension away.
    for dtype in spectrum.precisions(design) if count else []:
        values, left = spectrum.of_gram(design.row_gram(dtype), count)
        noise = np.finfo(dtype).eps * values[0] ** 2 / 10
        sound = noise < _accuracy(design) * values**2
        if sound.all() or design.rows.is_sparse:
            vectors = design.transposed_times(left[sound].T / values[sound], dtype).T
            return Spectrum(values[sound], vectors)
    if design.rows.is_sparse:
        return Spectrum(np.empty(0), np.empty((0, design.shape[1])))
    _, values, vectors = np.linalg.svd(design.dense(), full_matrices=False)
    return Spectrum(values[:count], vectors[:count])


def _accuracy(design: Design) -> float:
    """The relative error that is allowed in a variance."""
    return 1e-7 if design.result_type == FLOAT64 else 1e-3


def _by_iteration(design: Design, count: int, rng: np.random.RandomState) -> Spectrum:
    """Block Krylov iteration (Musco and Musco, 2015), until the axes explain no more."""
    frame, width = design.frame(design.quick_type), count + _OVERSAMPLES
    basis = np.empty((_MOST_PASSES * width, design.shape[1]))
    small, explained = np.zeros((len(basis), len(basis))), 0.0
    fresh = rng.standard_normal((width, design.shape[1]))
    for end in range(width, len(basis) + 1, width):
        known = basis[: end - width]
        for _ in range(2):  # Once leaves too much of the known directions, if little else is left.
            fresh = _orthonormal(fresh - fresh @ known.T @ known)
        basis[end - width : end] = fresh
        fresh = design.gram_times(fresh.T, frame).T
        small[end - width : end, :end] = fresh @ basis[:end].T
        values, rotation = spectrum.of_gram(small[:end, :end], count)
        earlier, explained = explained, values @ values
        if explained - earlier <= _SETTLED * explained:
            break
    return Spectrum(values, rotation @ basis[:end])


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    return linalg.qr(vectors.T, mode="economic", check_finite=False)[0].T


def _completed(found: Spectrum, count: int) -> Spectrum:
    """Add axes of no variance up to `count`, and make each one's largest element positive."""
    values, vectors = found
    if n_missing := count - len(values):
        extra = np.random.default_rng(0).standard_normal((n_missing, vectors.shape[1]))
        for _ in range(2):
            extra = _orthonormal(extra - extra @ vectors.T @ vectors)
        values, vectors = np.append(values, np.zeros(n_missing)), np.vstack([vectors, extra])
    sizes = abs(vectors)
    largest = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    return Spectrum(values, vectors * np.sign(vectors[np.arange(count), largest])[:, None])
