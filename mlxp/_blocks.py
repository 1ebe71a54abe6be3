"""Stream the rows of a table through a backend, so that their number is not limited by it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from mlxp._backend import Backend, load_backend, owner_of

_BLOCK_VALUES = 2**25  # in or out; 256 MB of float64 fits any card


def row_blocks(backend: Backend, X: Any, n_results: int) -> Iterator[tuple[slice, Any]]:
    """Yield ranges of rows of `X` as dense arrays of the backend, each valid until the next.

    `n_results` is how many values the caller makes for a row.
    """
    n_rows, n_features = X.shape
    size = max(1, min(n_rows, _BLOCK_VALUES // max(n_features, n_results)))
    blocks = (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))
    if not sparse.issparse(X):
        yield from ((rows, backend.asarray(X[rows])) for rows in blocks)
        return
    # Only stored values are written and wiped, so a wide matrix costs no more than a narrow one.
    dense = backend.xp.zeros(size * n_features, X.dtype)
    for rows in blocks:
        starts = X.indptr[rows.start : rows.stop + 1]
        stored, n_block = slice(starts[0], starts[-1]), len(starts) - 1
        row_offsets = np.repeat(np.arange(n_block) * n_features, np.diff(starts))
        places = backend.asarray(row_offsets + X.indices[stored])
        dense[places] = backend.asarray(X.data[stored])
        yield rows, dense[: n_block * n_features].reshape(n_block, n_features)
        dense[places] = 0


def map_rows(backend: Backend, X: Any, n_results: int, function: Callable[[Any], Any]) -> Any:
    """Apply `function` to blocks of rows, and join its results on the device that `X` is on."""
    home = home_of(X)
    parts = [home.asarray(function(block)) for _, block in row_blocks(backend, X, n_results)]
    return parts[0] if len(parts) == 1 else home.xp.concatenate(parts)


def home_of(X: Any) -> Backend:
    """The backend whose arrays a caller who passed `X` gets back."""
    return load_backend(owner_of(X) or "numpy")
