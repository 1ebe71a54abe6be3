"""Run episodes: in a kernel where the transition table is known, or else through `env.step`."""

import math
from typing import Any

from mlxp._backend import Backend
from mlxp.rl._environment import Spaces, dynamics_of, follows_table
from mlxp_kernels.common.learning import Dynamics, Learners
from mlxp_kernels.cpu.learning import choose_once, learn_once

_STRETCH = 2**20  # steps of one agent at a time, so that Ctrl-C and a display's watchdog are heard


def train(backend: Backend, env: Any, spaces: Spaces, team: Learners, max_steps: int) -> Learners:
    """Return the team, on the host, after all its episodes."""
    if not follows_table(env):
        for i in range(len(team.keys)):
            _step_through(env, spaces, team, i, max_steps)
        return team
    world = Dynamics(*map(backend.asarray, dynamics_of(env, spaces)))
    team, n_episodes = Learners(*map(backend.asarray, team)), team.epsilons.shape[1]
    stretch = max(1, _STRETCH // max_steps)
    for first in range(0, n_episodes, stretch):
        backend.kernels.play_episodes(
            world, team, (first, min(first + stretch, n_episodes)), max_steps
        )
    return Learners(*map(backend.to_numpy, team))


def _step_through(env: Any, spaces: Spaces, team: Learners, i: int, max_steps: int) -> None:
    values, step = team.values[i], int(team.n_steps[i])
    rule, gamma, key = int(team.rules[i]), float(team.gammas[i]), int(team.keys[i])
    for episode, epsilon in enumerate(team.epsilons[i].tolist()):
        agent = rule, float(team.alphas[i, episode]), gamma, key
        state = spaces.row_of(env.reset(seed=None if episode else key)[0])
        action, first, total = choose_once(values, rule, state, epsilon, key, step), step, 0.0
        ends = is_cut_off = False
        while not (ends or is_cut_off) and step - first < max_steps:
            seen, reward, ends, is_cut_off, _ = env.step(action + spaces.first_action)
            if not math.isfinite(reward):
                raise ValueError(f"The environment gave a reward of {reward}.")
            experience = state, action, float(reward), spaces.row_of(seen), bool(ends)
            action = learn_once(values, agent, step, experience, epsilon, -1)
            state, step, total = experience[3], step + 1, total + reward
        team.returns[i, episode], team.lengths[i, episode] = total, step - first
        step += 1
    team.n_steps[i] = step
