"""Tabular reinforcement learning: how an agent acts, how it learns, and whole episodes of both.

An agent's values are (tables, states, actions). Double Q-learning has two tables, and the rest one.
Draws are numbered by the agent's step, so any path through the same experience learns the same.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import product
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.rng import random_bits, uniform

Q_LEARNING, DOUBLE_Q_LEARNING, SARSA = range(3)
_EXPLORE, _TABLE, _OUTCOME, _START, _N_DRAWS = range(5)  # what each of a step's draws is for


class Dynamics(NamedTuple):
    """Action a in state s has the outcomes from `firsts[s * actions + a]` to the next first.

    One more range follows the last, which holds the states that an episode may start in.
    """

    firsts: Any
    cumulative: Any  # probability, within a range
    states: Any
    rewards: Any
    ends: Any  # whether the episode ends there


class Learners(NamedTuple):
    """Agents side by side: the first axis of each array is the agent."""

    rules: Any
    gammas: Any
    keys: Any
    n_steps: Any
    values: Any
    alphas: Any  # (agents, episodes), like all that follow
    epsilons: Any
    returns: Any
    lengths: Any


@helper
def _best_action(values: Any, table: int, other: int, state: int, tie: float) -> int:
    """By the sum of two tables, which may be one. `tie`, from 0 to 1, picks among equals."""
    best, most, n_best = 0, -np.inf, 0
    for action in range(values.shape[2]):
        value = values[table, state, action] + values[other, state, action]
        n_best = 1 if value > most else n_best + (value == most)
        best, most = (action, value) if value > most else (best, most)
    for _ in range(np.int64(tie * n_best)):
        best += 1
        while values[table, state, best] + values[other, state, best] != most:
            best += 1
    return best


@helper
def choose(values: Any, rule: int, state: int, epsilon: float, key: int, step: int) -> int:
    """An epsilon-greedy action."""
    bits = random_bits(key, step * _N_DRAWS + _EXPLORE)
    share = (bits & 0xFFFFFF) * 2.0**-24
    if (bits >> 24) * 2.0**-39 < epsilon:
        return int(share * values.shape[2])
    return _best_action(
        values, 0, values.shape[0] - 1 if rule == DOUBLE_Q_LEARNING else 0, state, share
    )


@helper
def learn(values: Any, agent: Any, step: int, experience: Any, epsilon: float, chosen: int) -> int:
    """Q(s, a) += alpha (r + gamma Q(s', a') - Q(s, a)). Return the action to take next.

    Sarsa's a' is that next action, which is `chosen` unless that is negative. Q-learning's is the
    best. Double Q-learning updates one table, which picks a' for the other to value.
    """
    (rule, alpha, gamma, key), (state, action, reward, following, ends) = agent, experience
    table = other = 0
    if rule == DOUBLE_Q_LEARNING:
        table = random_bits(key, step * _N_DRAWS + _TABLE) & 1
        other = 1 - table
    if rule == SARSA and chosen < 0:
        chosen = choose(values, rule, following, epsilon, key, step + 1)
    valued = chosen if rule == SARSA else _best_action(values, table, table, following, 0.0)
    target = reward if ends else reward + product(gamma, values[other, following, valued])
    values[table, state, action] += product(alpha, target - values[table, state, action])
    return chosen if rule == SARSA else choose(values, rule, following, epsilon, key, step + 1)


@helper
def _outcome(world: Dynamics, cause: int, key: int, counter: int) -> int:
    at, last = world.firsts[cause], world.firsts[cause + 1] - 1
    if at < last:
        chance = uniform(key, counter)
        while at < last and world.cumulative[at] <= chance:
            at += 1
    return at


@helper
def play(world: Dynamics, team: Learners, i: int, episodes: Any, max_steps: int) -> None:
    """Agent i learns from a range of episodes. Running out of steps is not an ending."""
    values, step, key = team.values[i], team.n_steps[i], team.keys[i]
    for episode in range(episodes[0], episodes[1]):
        agent = team.rules[i], team.alphas[i, episode], team.gammas[i], key
        state = world.states[_outcome(world, len(world.firsts) - 2, key, step * _N_DRAWS + _START)]
        epsilon, first, total, ends = team.epsilons[i, episode], step, 0.0, False
        action = choose(values, agent[0], state, epsilon, key, step)
        while not ends and step - first < max_steps:
            at = _outcome(world, state * values.shape[2] + action, key, step * _N_DRAWS + _OUTCOME)
            reward, following, ends = world.rewards[at], world.states[at], world.ends[at]
            action = learn(
                values, agent, step, (state, action, reward, following, ends), epsilon, -1
            )
            state, step, total = following, step + 1, total + reward
        team.returns[i, episode], team.lengths[i, episode] = total, step - first
        step += 1  # The last action was drawn and not taken.
    team.n_steps[i] = step
