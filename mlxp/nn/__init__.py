"""Neural networks. Images are channels-last, and each layer infers the size of its input."""

from mlxp.nn._checking import check_gradients
from mlxp.nn._classes import NetClassifier, NetRegressor
from mlxp.nn._containers import Residual, Sequential
from mlxp.nn._elementwise import Flatten, ReLU, Sigmoid, Tanh
from mlxp.nn._layer import Context, Layer
from mlxp.nn._linear import Conv2D, Dense
from mlxp.nn._normalization import BatchNorm, Normalization, Rescaling
from mlxp.nn._pooling import AvgPool2D, GlobalAvgPool2D, MaxPool2D
from mlxp.nn._random import Dropout, RandomCrop, RandomFlip

__all__ = [
    "AvgPool2D",
    "BatchNorm",
    "Context",
    "Conv2D",
    "Dense",
    "Dropout",
    "Flatten",
    "GlobalAvgPool2D",
    "Layer",
    "MaxPool2D",
    "NetClassifier",
    "NetRegressor",
    "Normalization",
    "RandomCrop",
    "RandomFlip",
    "ReLU",
    "Rescaling",
    "Residual",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "check_gradients",
]
