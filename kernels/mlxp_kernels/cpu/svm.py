"""Solve dual problems on threads, setting aside for a time the variables that have settled."""

from typing import Any

import numpy as np

from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.pair_functions import PairFunction
from mlxp_kernels.common.smo import Duals, Rules
from mlxp_kernels.cpu import rounds
from mlxp_kernels.cpu.jit import read_only
from mlxp_kernels.cpu.pairwise import nanoseconds
from mlxp_kernels.cpu.team import assemble
from mlxp_kernels.cpu.threads import count_threads, run
from mlxp_kernels.cpu.working_set import Variables

_SHRUNKEN_GAIN = 0.001  # of the gap, before the variables that were set aside get another look


def solve_duals(
    function: PairFunction,
    space: Space,
    X: Any,
    duals: Duals,
    rules: Rules,
    dtype: Any,
    cache_bytes: float,
) -> None:
    """Solve every problem, with kernel values in `dtype`. All caches share `cache_bytes`."""
    sizes = np.diff(duals.starts).astype(float)
    costs = nanoseconds(sizes * sizes / 2, len(space.centre)) + 300 * sizes
    n_threads = count_threads(None, costs.sum())
    # Problems take a thread each, unless one is so large that all threads should share it.
    shares = costs.max() * n_threads > 0.7 * costs.sum()
    n_members = n_threads if shares else 1
    source = rounds.Source(
        function, space, read_only(X), dtype, cache_bytes * n_members / n_threads
    )

    def task(problem: int) -> None:
        own = slice(*duals.starts[problem : problem + 2])
        variables = Variables(
            duals.lower[own], duals.upper[own], duals.beta[own], duals.residuals[own]
        )
        variables.residuals[:] = duals.targets[own]
        progress = np.array([duals.n_steps[problem], 0])
        with assemble(n_members) as team:
            gap = _solve(team, source, duals.rows[own], variables, variables.beta, rules, progress)
        duals.n_steps[problem], duals.gaps[problem] = progress[0], gap

    run(task, np.argsort(-costs).tolist(), 1 if shares else None, costs.sum())


def _solve(
    team: Any,
    source: rounds.Source,
    rows: Any,
    variables: Variables,
    pending: Any,
    rules: Rules,
    progress: Any,
) -> float:
    """Return the last gap. `pending` is the part of β that the residuals do not yet reflect."""
    while True:
        gap, active = rounds.advance(team, source, rows, variables, pending, rules, progress)
        if active is None:
            return gap
        some = Variables(*(values[active] for values in variables))
        nearer = rules._replace(tol=max(rules.tol, _SHRUNKEN_GAIN * gap))
        _solve(team, source, rows[active], some, np.zeros(len(active)), nearer, progress)
        pending = np.zeros(len(rows))
        pending[active], variables.beta[active] = some.beta - variables.beta[active], some.beta
