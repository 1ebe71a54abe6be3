import gzip
import hashlib

import numpy as np
import pytest

from mlxp.datasets import _fashion_mnist, load_fashion_mnist

PICTURES = np.arange(2 * 28 * 28).astype(np.uint8).reshape(2, 28, 28)
LABELS = np.array([9, 0], np.uint8)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A tiny data set in a folder, which also stands in for the download site."""
    folder, sums = tmp_path / "source", {}
    folder.mkdir()
    for name in _fashion_mnist._SHA256:
        content = idx(PICTURES if "images" in name else LABELS)
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
        sums[name] = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(_fashion_mnist, "_SHA256", sums)
    monkeypatch.setattr(_fashion_mnist, "_URL", folder.as_uri().replace("//", "//localhost") + "/")
    monkeypatch.setattr(_fashion_mnist, "_DEBIAN_FOLDER", tmp_path / "absent")
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
    monkeypatch.delenv("MLXP_FASHION_MNIST", raising=False)
    return folder


def assert_is_the_data(arrays):
    np.testing.assert_equal(list(arrays), [PICTURES, LABELS] * 2)


def test_a_named_folder_may_be_gzipped_or_not(source):
    packed = next(source.iterdir())
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    assert_is_the_data(load_fashion_mnist(source))
    packed.with_suffix("").unlink()
    with pytest.raises(FileNotFoundError, match=packed.name):
        load_fashion_mnist(source)


def test_a_download_is_kept(source):
    assert_is_the_data(load_fashion_mnist())
    source.rename(source.with_name("gone"))
    assert_is_the_data(load_fashion_mnist())


@pytest.mark.parametrize("damage", [lambda good: good[:-9], lambda _: gzip.compress(b"other")])
def test_a_damaged_download_is_refused_and_not_kept(source, damage):
    path = next(source.iterdir())
    good = path.read_bytes()
    path.write_bytes(damage(good))
    for folder in source, None:
        with pytest.raises(ValueError, match="damaged"):
            load_fashion_mnist(folder)
    path.write_bytes(good)
    assert_is_the_data(load_fashion_mnist())


@pytest.mark.skipif(not _fashion_mnist._DEBIAN_FOLDER.is_dir(), reason="needs Debian's package")
def test_the_real_files():
    X_train, y_train, X_test, y_test = load_fashion_mnist()
    assert (X_train.shape, X_test.shape) == ((60_000, 28, 28), (10_000, 28, 28))
    assert np.bincount(np.append(y_train, y_test)).tolist() == [7000] * 10
