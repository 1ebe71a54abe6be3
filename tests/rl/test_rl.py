import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from mlxp.rl import DoubleQLearning, GridWorld, QLearning, Sarsa, fit_together, value_iteration

KINDS = [QLearning, DoubleQLearning, Sarsa]
DOWN, RIGHT = GridWorld.DOWN, GridWorld.RIGHT


@pytest.fixture
def gym():
    return pytest.importorskip("gymnasium")


def worth(agent, env, gamma=0.99):
    """The exact value of the agent's policy from each start, and of the best policy."""
    inner, policy = env.unwrapped, agent.policy_
    moves, rewards = np.zeros((len(policy), len(policy))), np.zeros(len(policy))
    for state, action in enumerate(policy):
        for chance, following, reward, ends in inner.P[state][action]:
            moves[state, following] += chance * (not ends)
            rewards[state] += chance * reward
    values = np.linalg.solve(np.eye(len(policy)) - gamma * moves, rewards)
    starts = inner.initial_state_distrib > 0
    return values[starts], value_iteration(env, gamma).values[starts]


def test_the_worked_example(backend):
    grid, agent = GridWorld(), QLearning(alpha=0.5, gamma=0.9)
    above, goal = grid.state(2, 3), grid.state(3, 3)
    assert [agent.update(above, DOWN, 1, goal, True).q_table_[above, DOWN] for _ in "ab"] == [
        0.5,
        0.75,
    ]
    assert agent.update(above - 1, RIGHT, 0, above, False).q_table_[above - 1, RIGHT] == 0.3375
    exact = value_iteration(grid, 0.9).values
    assert_allclose(exact[[above, above - 1, 0]], [1, 0.9, 0.9**5])
    agent.set_params(random_state=0).fit(grid, episodes=2000)
    assert agent.q_table_[0].max() == pytest.approx(0.9**5)
    assert agent.predict((2, 3)) == agent.predict(above) == agent.predict([[2, 3]])[0] == DOWN


def test_sarsa_learns_from_the_action_it_takes():
    agent = Sarsa(alpha=1, gamma=1, n_states=3, n_actions=2, random_state=0)
    agent.update(1, 0, -5, 2, True).update(1, 1, 7, 2, True)
    assert agent.update(0, 0, 1, 1, False, next_action=0).q_table_[0, 0] == -4
    for _ in range(20):
        assert agent.update(0, 0, 0, 1, False).q_table_[0, 0] == [-5, 7][agent.act(1)]


class Stepped(GridWorld):
    def step(self, action):
        return super().step(action)


@pytest.mark.parametrize("kind", KINDS)
def test_the_kernel_and_the_loop_learn_alike(backend, kind):
    ours, looped = (
        kind(random_state=0).fit(world("S.#\n.T.\n..G", max_steps=9), 200)
        for world in (GridWorld, Stepped)
    )
    for name in "q_table_", "returns_", "episode_lengths_":
        assert_array_equal(getattr(ours, name), getattr(looped, name))
    assert ours.episode_lengths_.max() == 9


@pytest.mark.parametrize("world", [GridWorld, Stepped])
def test_a_time_limit_is_not_an_ending(backend, world):
    agent = QLearning(alpha=1, gamma=0.5, random_state=0).fit(
        world("S", step_cost=1, max_steps=1), 500
    )
    assert_allclose(agent.q_table_, -2)


def test_ties_are_broken_at_random(backend):
    agent = QLearning(epsilon=0, random_state=0).fit(GridWorld("S...G", max_steps=1000), 1)
    assert agent.returns_ == [1]


def test_side_by_side_on_cuda_each_learns_as_alone(cuda_backend):
    grid = GridWorld("S.T\n.SG", slip=0.3, max_steps=12)
    team = [
        kind(alpha=1 / (2 + i), random_state=i, backend=cuda_backend)
        for i, kind in enumerate(KINDS)
    ]
    for agent in fit_together(team, grid, 25):
        assert_array_equal(
            agent.q_table_, clone(agent).set_params(backend="numpy").fit(grid, 25).q_table_
        )


@pytest.mark.parametrize("name", ["Taxi-v4", "CliffWalking-v1"])
def test_it_finds_the_optimal_policy(backend, gym, name):
    env = gym.make(name)
    for agent in fit_together([QLearning(random_state=seed) for seed in range(3)], env):
        assert_allclose(*worth(agent, env))


def test_it_comes_close_on_a_slippery_lake(backend, gym):
    env = gym.make("FrozenLake-v1")
    for agent in fit_together([QLearning(random_state=seed) for seed in range(5)], env):
        found, best = worth(agent, env)
        assert found > 0.9 * best


def test_wrappers_and_other_discrete_spaces_are_honoured(gym):
    env = gym.wrappers.TransformReward(
        gym.make("FrozenLake-v1", is_slippery=False), lambda r: 10 * r
    )
    assert QLearning(random_state=0).fit(env, 1000).returns_.max() == 10
    with pytest.raises(ValueError, match="no wrapper"):
        value_iteration(env)
    cards = QLearning(random_state=0).fit(gym.make("Blackjack-v1"), 2000)
    assert cards.predict((20, 10, 0)) == 0


def test_bad_calls_name_their_cause_and_keep_the_agent(gym):
    agent = QLearning(random_state=0).fit(GridWorld(), 50)
    table = agent.q_table_.copy()
    for call, message in [
        (lambda: agent.fit(gym.make("CartPole-v1")), "Discrete observation space.*Box"),
        (lambda: agent.fit(GridWorld(), 0), "episodes"),
        (lambda: agent.predict([3, -1]), "outside"),
        (lambda: agent.predict(0.5), "whole numbers"),
        (lambda: agent.update(0, 4, 1, 1, False), "actions"),
        (lambda: agent.update(0, 1, 1, 16, False), "outside"),
        (lambda: agent.update(0, 1, np.nan, 1, False), "finite"),
        (lambda: GridWorld("S.\n..."), "Row 1 .* 3 cells"),
        (lambda: GridWorld("S?"), r"'\?'"),
        (lambda: GridWorld(".G"), "no start"),
        (lambda: value_iteration(GridWorld("S", step_cost=1), 1, max_iter=50), "settle"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_array_equal(agent.q_table_, table)


def test_sarsa_passes_the_cliff_in_a_short_run(backend, gym):
    for agent in fit_together(
        [Sarsa(random_state=s) for s in range(4)], gym.make("CliffWalking-v1"), 500
    ):
        assert np.median(agent.returns_[-20:]) > -25


def test_without_discount_the_exact_policy_still_arrives():
    policy, (state, _) = value_iteration(grid := GridWorld(), 1).policy, grid.reset()
    for _ in range(6):
        state, reward, *_ = grid.step(policy[state])
    assert reward == 1
