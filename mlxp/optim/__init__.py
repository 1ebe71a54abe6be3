"""Optimizers, and schedules for their learning rates."""

from mlxp.optim._optimizers import SGD, Adam, AdamW, Optimizer
from mlxp.optim._schedules import CosineDecay, ExponentialDecay, Schedule, StepDecay

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "CosineDecay",
    "ExponentialDecay",
    "Optimizer",
    "Schedule",
    "StepDecay",
]
