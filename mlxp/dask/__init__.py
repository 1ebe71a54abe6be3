"""Fit and predict on Dask arrays and dataframes. It needs the `dask` extra."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'mlxp.dask needs Dask. Install mlxp-learn with its dask extra: `pip install ".[dask]"` in '
        "a checkout."
    ) from error

from mlxp.dask._fitting import fit
from mlxp.dask._prediction import predict, predict_proba, transform

__all__ = ["fit", "predict", "predict_proba", "transform"]
