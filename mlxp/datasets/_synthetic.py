"""Generated data."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def make_stripes(
    n_samples: int = 100, *, size: int = 12, noise: float = 0.1, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Make square pictures of stripes, each with its own period and phase.

    Parameters
    ----------
    n_samples : int, default=100
    size : int, default=12
        The side of a picture.
    noise : float, default=0.1
        The standard deviation that is added to pixels of 0 and 1.
    random_state : int or RandomState, optional

    Returns
    -------
    X : float32 array of shape (n_samples, size, size, 1)
    y : int array of shape (n_samples,)
        0 for horizontal stripes, and 1 for vertical ones.
    """
    rng = check_random_state(random_state)
    y = rng.permutation(n_samples) % 2
    widths, phases = rng.randint(1, 3, (n_samples, 1)), rng.randint(4, size=(n_samples, 1))
    lines = (np.arange(size) + phases) // widths % 2
    X = np.where(y[:, None, None] == 1, lines[:, None, :], lines[:, :, None])
    return (X + rng.normal(0, noise, X.shape)).astype(np.float32)[..., None], y
