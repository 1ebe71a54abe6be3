"""Solve dual problems in rounds of four launches and one sync, however many problems there are.

No kernel row is kept: a device makes one about as fast as it would read it.
"""

from typing import Any

import numpy as np

from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.pair_functions import PairFunction
from mlxp_kernels.common.smo import Duals, Rules
from mlxp_kernels.cuda import working_set
from mlxp_kernels.cuda.pairwise import add_sums, fill
from mlxp_kernels.cuda.points import Groups, stage
from mlxp_kernels.cuda.runtime import BLOCK, WARP, Device

_MOST_VARIABLES, _LEAST_VARIABLES = working_set.MOST_VARIABLES, 16  # in a working set
_SELECTING_THREADS = 512
_SET_BYTES = 2**29  # for all kernel matrices: a fixed budget keeps a fit repeatable


def solve_duals(
    device: Device,
    function: PairFunction,
    space: Space,
    X: Any,
    duals: Duals,
    rules: Rules,
    dtype: Any,
    cache_bytes: float,
) -> None:
    """Solve every problem, with kernel values in `dtype`. `duals` is on the host."""
    xp, sizes, points = device.xp, np.diff(duals.starts), stage(device, space, X, dtype)
    n_problems, most = len(sizes), int(sizes.max())
    room = min(_SET_BYTES, device.free_bytes() // 2) // (n_problems * np.dtype(dtype).itemsize)
    width = min(most, _MOST_VARIABLES, max(_LEAST_VARIABLES, int(room**0.5)))

    on_device = Duals(*map(xp.asarray, duals._replace(residuals=duals.targets)))
    everyone = Groups(on_device.rows, on_device.starts, xp.asarray(sizes))
    source = device, function, space.scale
    if len(support := np.flatnonzero(duals.beta)):
        starts = support.searchsorted(duals.starts)
        known = Groups(*map(xp.asarray, [duals.rows[support], starts, np.diff(starts)]))
        add_sums(
            *source,
            points,
            (known, xp.asarray(-duals.beta[support], dtype)),
            everyone,
            most,
            on_device.residuals,
        )

    def new_groups() -> Groups:
        return Groups(
            xp.zeros(n_problems * width, np.int64),
            xp.arange(n_problems) * width,
            xp.zeros(n_problems, np.int64),
        )

    sets = working_set.Sets(
        xp.zeros((n_problems, width), np.int64),
        new_groups(),
        new_groups(),
        xp.zeros(n_problems * width, dtype),
        xp.zeros(n_problems),
        xp.zeros(n_problems, np.int64),
        xp.zeros(n_problems),
    )
    K = xp.empty((n_problems, width, width), dtype)
    scores = xp.empty((2, len(duals.rows)), np.float32)
    for turn in range(rules.max_rounds + 1):
        device.launch(
            working_set.select,
            n_problems,
            _threads(most // 8, _SELECTING_THREADS),
            on_device,
            rules,
            sets,
            scores,
        )
        if turn == rules.max_rounds or not device.to_numpy(sets.members.counts).any():
            break
        fill(*source, (points, sets.members), (points, sets.members), K)
        device.launch(
            working_set.solve,
            n_problems,
            _threads(width // 2, BLOCK),
            on_device,
            rules.epsilon,
            sets,
            K,
        )
        add_sums(*source, points, (sets.moved, sets.changes), everyone, most, on_device.residuals)
    for host, result in zip(duals[-4:], on_device[-4:], strict=True):
        host[:] = device.to_numpy(result)


def _threads(wanted: int, most: int) -> int:
    return min(most, max(WARP, wanted // WARP * WARP))
