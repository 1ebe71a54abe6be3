"""Data for examples and benchmarks."""

from mlxp.datasets._fashion_mnist import FASHION_MNIST_CLASSES, load_fashion_mnist
from mlxp.datasets._synthetic import make_stripes

__all__ = ["FASHION_MNIST_CLASSES", "load_fashion_mnist", "make_stripes"]
