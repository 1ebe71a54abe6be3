"""Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf (Zalando Research, MIT licence)."""

import gzip
import hashlib
import os
import zlib
from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_file, get_data_home

FASHION_MNIST_CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)

_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
# Of the unpacked content, because Debian compresses the files afresh.
_SHA256 = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
_MOST_BYTES = 16 + 60_000 * 28 * 28


def load_fashion_mnist(
    folder: str | os.PathLike[str] | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Load 60,000 training and 10,000 test pictures of clothes, checked against their SHA-256.

    Parameters
    ----------
    folder : path, optional
        Holds the four IDX files, gzipped or not; nothing is then downloaded. The default is
        `$MLXP_FASHION_MNIST`, then Debian's `dataset-fashion-mnist`, then a download of 31 MB
        that is kept in scikit-learn's data home.

    Returns
    -------
    X_train, y_train, X_test, y_test : ndarray of uint8
        Pictures are (rows, 28, 28). Labels are positions in `FASHION_MNIST_CLASSES`.
    """
    folder = folder or os.environ.get("MLXP_FASHION_MNIST")
    if not folder and _DEBIAN_FOLDER.is_dir():
        folder = _DEBIAN_FOLDER
    X_train, y_train, X_test, y_test = (
        _parse(_read(Path(folder).expanduser(), name) if folder else _download(name))
        for name in _SHA256
    )
    return X_train, y_train, X_test, y_test


def _read(folder: Path, name: str) -> bytes:
    path = folder / name if (folder / name).is_file() else folder / f"{name}.gz"
    if not path.is_file():
        raise FileNotFoundError(f"{folder} has neither {name}.gz nor {name}.")
    try:
        with gzip.open(path) if path.suffix == ".gz" else open(path, "rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if hashlib.sha256(content).hexdigest() != _SHA256[name]:
        raise ValueError(f"{path} is damaged or is not Fashion-MNIST: its checksum is wrong.")
    return content


def _download(name: str) -> bytes:
    cache = Path(get_data_home(), "fashion-mnist")
    cache.mkdir(exist_ok=True)
    try:
        path = fetch_file(f"{_URL}{name}.gz", cache, f"{name}.gz", n_retries=1)
    except OSError as error:
        raise OSError(
            f"Could not download {_URL}{name}.gz ({error}). Name a folder that holds the four "
            "files, or install Debian's dataset-fashion-mnist."
        ) from error
    try:
        return _read(cache, name)
    except ValueError as error:
        path.unlink()
        raise ValueError(
            f"{error} It has been removed; call again to download it afresh."
        ) from error


def _parse(content: bytes) -> np.ndarray:
    """An IDX file is a magic number that ends in the rank, the big-endian shape, then the bytes."""
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape).copy()
