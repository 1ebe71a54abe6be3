"""Episodes of reinforcement learning, a thread to an agent."""

from typing import Any

from mlxp_kernels.common.learning import Dynamics, Learners, play
from mlxp_kernels.cuda.runtime import WARP, Device, cuda

_BLOCKS = 2048  # to make before agents share a warp, where each waits for the longest episode


def play_episodes(
    device: Device, world: Dynamics, team: Learners, episodes: tuple[int, int], max_steps: int
) -> None:
    """As on the CPU."""
    per_block = min(-(-len(team.keys) // _BLOCKS), WARP)
    n_blocks = -(-len(team.keys) // per_block)
    device.launch(_play, n_blocks, WARP, world, team, per_block, episodes, max_steps)


def _play(world: Dynamics, team: Learners, per_block: int, episodes: Any, max_steps: int) -> None:
    i = cuda.blockIdx.x * per_block + cuda.threadIdx.x
    if cuda.threadIdx.x < per_block and i < len(team.keys):
        play(world, team, i, episodes, max_steps)
