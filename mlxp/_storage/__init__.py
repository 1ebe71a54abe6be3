"""Saving and loading. `file` holds the bytes, `codec` the objects, and `checks` vets them."""

import os
from collections.abc import Iterable
from typing import Any

Path = str | os.PathLike[str]


def save(model: Any, path: Path) -> None:
    """Write an estimator, network, agent or pipeline to one file, which replaces any earlier one.

    If it fails, or the process is killed, the earlier file is left whole.

    Raises
    ------
    TypeError
        If the model holds anything that a file cannot, such as a function. It is named.
    """
    from mlxp._storage import codec, file

    file.write(path, *codec.encode(model))


def load(path: Path, *, layers: Iterable[type] = ()) -> Any:
    """Read what `save` wrote. It runs no code from the file, and builds only known classes.

    Parameters
    ----------
    path : str or path
    layers : iterable of classes
        Your own subclasses of `mlxp.nn.Layer` that the file holds.

    Raises
    ------
    ValueError
        If the file is damaged or altered, or its format is newer than this version's.
    """
    from mlxp._storage import codec, file

    description, arrays = file.read(path)
    try:
        return codec.decode(description, arrays, layers)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(
            f"{os.fspath(path)} does not hold a model that can be loaded: {error}"
        ) from error
