"""The exact answer, where the transition table is known."""

from typing import Any, NamedTuple

import numpy as np

from mlxp.rl._environment import dynamics_of, has_table, spaces_of


class Plan(NamedTuple):
    """The best expected return from each state, an action that gets it, and the return of each."""

    values: np.ndarray
    policy: np.ndarray
    q_table: np.ndarray


def value_iteration(
    env: Any, gamma: float = 0.99, *, tol: float = 1e-12, max_iter: int = 100_000
) -> Plan:
    """Solve Bellman's equation, without regard to any time limit.

    Parameters
    ----------
    env : GridWorld, or a Gymnasium environment with a transition table `P`
    gamma : float, default=0.99
    tol : float, default=1e-12
        Stop once no value changes by more than this share of the largest.
    max_iter : int, default=100_000
    """
    if not 0 <= gamma <= 1:
        raise ValueError(f"gamma must be from 0 to 1, not {gamma}.")
    spaces = spaces_of(env)
    if not has_table(env):
        raise ValueError("value_iteration needs a transition table, env.P, that no wrapper alters.")
    world, values = dynamics_of(env, spaces), np.zeros(spaces.n_states)
    chances = np.diff(world.cumulative, prepend=0)
    chances[world.firsts[:-1]] = world.cumulative[world.firsts[:-1]]
    states, policy = np.arange(len(values)), np.zeros(len(values), np.intp)
    for _ in range(max_iter):
        returns = chances * (world.rewards + gamma * np.where(world.ends, 0, values[world.states]))
        q_table = np.add.reduceat(returns, world.firsts[:-1])[:-1].reshape(len(values), -1)
        earlier, values = values, q_table.max(axis=1)
        # Without discount, a step towards the goal ties with waiting. The first to win stays.
        is_beaten = q_table[states, policy] < values - tol * abs(values).max()
        policy = np.where(is_beaten, q_table.argmax(axis=1), policy)
        if abs(values - earlier).max() <= tol * abs(values).max():
            return Plan(values, policy + spaces.first_action, q_table)
    raise ValueError(f"The values did not settle in {max_iter:,} sweeps. Use a smaller gamma.")
