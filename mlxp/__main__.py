"""`python -m mlxp`: versions, backends, and why a backend is missing."""

import platform
from importlib import metadata

import mlxp
from mlxp._backend import backend_problems

_PACKAGES = [
    "numpy",
    "numba",
    "scipy",
    "scikit-learn",
    "numba-cuda",
    "cupy-cuda12x",
    "cupy-cuda13x",
]


def main() -> None:
    """Print the report."""
    print(f"mlxp {mlxp.__version__}, Python {platform.python_version()}, {platform.platform()}")
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            print(f"  {package} {found.version}")
    print("backends")
    for name, problem in backend_problems().items():
        print(f"  {name}: {problem or 'available'}")
    try:
        print(f"selected: {mlxp.get_backend()}")
    except (mlxp.BackendUnavailableError, ValueError) as error:
        print(f"selected: none. {error}")


if __name__ == "__main__":
    main()
