"""How a solver tells that it stopped short."""

import os
import warnings

from sklearn.exceptions import ConvergenceWarning


def warn_unconverged(name: str, n_iter: int) -> None:
    """Warn at the caller of `fit`."""
    warnings.warn(
        f"{name} did not converge in {n_iter} iterations. Raise max_iter or tol, scale the "
        "columns, or penalise more.",
        ConvergenceWarning,
        skip_file_prefixes=(os.path.dirname(os.path.dirname(__file__)),),
    )
