"""Tabular reinforcement learning."""

from mlxp.rl._agents import DoubleQLearning, QLearning, Sarsa, fit_together
from mlxp.rl._grid import GridWorld
from mlxp.rl._planning import Plan, value_iteration

__all__ = [
    "DoubleQLearning",
    "GridWorld",
    "Plan",
    "QLearning",
    "Sarsa",
    "fit_together",
    "value_iteration",
]
