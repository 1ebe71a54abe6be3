"""Episodes of reinforcement learning, a thread to an agent; and single steps for Python loops."""

from typing import Any

from mlxp_kernels.common.learning import Dynamics, Learners, choose, learn, play
from mlxp_kernels.cpu.jit import kernel
from mlxp_kernels.cpu.threads import run

_NS_PER_STEP = 20


def play_episodes(
    world: Dynamics, team: Learners, episodes: tuple[int, int], max_steps: int
) -> None:
    """Each agent learns from a range of episodes."""
    work = _NS_PER_STEP * len(team.keys) * (episodes[1] - episodes[0]) * min(max_steps, 20)
    run(lambda i: _play(world, team, i, episodes, max_steps), range(len(team.keys)), None, work)


@kernel
def _play(world: Dynamics, team: Learners, i: int, episodes: Any, max_steps: int) -> None:
    play(world, team, i, episodes, max_steps)


@kernel
def choose_once(values: Any, rule: int, state: int, epsilon: float, key: int, step: int) -> int:
    """`choose`."""
    return choose(values, rule, state, epsilon, key, step)


@kernel
def learn_once(
    values: Any, agent: Any, step: int, experience: Any, epsilon: float, chosen: int
) -> int:
    """`learn`."""
    return learn(values, agent, step, experience, epsilon, chosen)
