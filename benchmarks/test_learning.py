"""Q-learning's steps a second, beside the loop that a textbook would give."""

import time

import numpy as np
import pytest

from mlxp.rl import GridWorld, QLearning, fit_together


def plain_loop(env, shape, episodes):
    rng, table, n_steps = np.random.default_rng(0), np.zeros(shape), 0
    for episode in range(episodes):
        state, epsilon, is_over = env.reset()[0], max(0.05, 1 - episode / (0.8 * episodes)), False
        while not is_over:
            explores = rng.random() < epsilon
            action = int(rng.integers(shape[1]) if explores else table[state].argmax())
            following, reward, ends, is_cut_off, _ = env.step(action)
            target = reward + 0.99 * table[following].max() * (not ends)
            table[state, action] += 0.1 * (target - table[state, action])
            state, is_over, n_steps = following, ends or is_cut_off, n_steps + 1
    return n_steps


def steps_a_second(train):
    start = time.perf_counter()
    return train() / (time.perf_counter() - start)


@pytest.mark.parametrize("name", ["grid", "Taxi-v4", "FrozenLake-v1"])
def test_steps(limit, backend, name):
    env = GridWorld(slip=0.2) if name == "grid" else pytest.importorskip("gymnasium").make(name)
    shape = QLearning().fit(env, 1).q_table_.shape
    plain = steps_a_second(lambda: plain_loop(env, shape, 1000))
    for n_agents, episodes in (1, 100_000), (4096 if backend == "cupy" else 64, 5000):
        agents = [QLearning(0.1, random_state=seed) for seed in range(n_agents)]
        ours = steps_a_second(
            lambda own=(agents, env, episodes): sum(
                a.episode_lengths_.sum() for a in fit_together(*own)
            )
        )
        title = f"a step of {n_agents} agents on {name}, {ours / plain:.0f}× a plain loop"
        limit(title, 1e9 / ours, 1e9 / plain / 100, "ns")
