"""Rounds on one dual problem: choose a working set, solve it, and update every residual.

Kernel rows are made only for variables that moved, and are summed while still in the processor's
cache. Rows of many columns cost more to make than to read, so those are kept in a `RowCache`.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.pair_functions import PairFunction
from mlxp_kernels.common.smo import Rules, is_free, round_goal
from mlxp_kernels.cpu import working_set
from mlxp_kernels.cpu.jit import aligned_zeros, inlined, kernel
from mlxp_kernels.cpu.pairwise import CHUNK, Block, add_rows, fill, new_block
from mlxp_kernels.cpu.points import Points, block_panels, pack, padded, room_for, stage
from mlxp_kernels.cpu.products import NS_PER_PRODUCT, whole_panels
from mlxp_kernels.cpu.row_cache import RowCache, new_cache, reserve, start_of
from mlxp_kernels.cpu.simd import LANES
from mlxp_kernels.cpu.team import ALL_PARTS, share, team_routine
from mlxp_kernels.cpu.threads import is_set, stop_flag
from mlxp_kernels.cpu.working_set import Variables

_CACHED_COLUMNS = 100  # and more
_WHOLE = 256  # a problem of this many variables is its own working set
_PACK, _FILL, _ADD = np.array([1, 2, 4])  # what a team does to some points
_WORTH_A_PART = 10_000.0  # nanoseconds
_DONE, _SHRINKS, _WANTS_CACHE, _PAUSES = range(4)
_PAUSE_STEPS = 2**20  # A small problem runs on the caller's thread, which must hear Ctrl-C.
_NEVER = 2**62
_WORTH_A_RETURN = 2_000_000  # kernel values that repay a return to Python
_READ_COST = 8  # of a cached value, in products


class Source(NamedTuple):
    """Where kernel values come from."""

    function: PairFunction
    space: Space
    X: Any
    dtype: Any
    cache_bytes: float


class _Workspace(NamedTuple):
    everyone: Points  # packed
    staged: Points  # the working set, twice
    packed: Points
    own: Variables
    K: Block
    chosen: Any
    picks: Any  # places in the working set
    starts: Any  # of the picks' rows in the cache
    changes: Any  # the picks' old values less their new ones
    scores: Any
    scratch: Any
    blocks: Block  # with a row of values for each member of the team


def advance(
    team: Any,
    source: Source,
    rows: Any,
    variables: Variables,
    pending: Any,
    rules: Rules,
    progress: Any,
) -> tuple[float, Any]:
    """Add steps and rounds to `progress`, and return the gap.

    If it stops because most variables have settled, it also returns the others, and else None.
    """
    n, depth = len(rows), len(source.space.centre)
    is_wide = depth >= _CACHED_COLUMNS
    width = _working_set_size(n, is_wide)
    work = _new_workspace(source, rows, width, len(team))
    # Narrow rows get a cache once they have been made about twice over, if it can hold most.
    fits = n * n * np.dtype(source.dtype).itemsize < 2 * source.cache_bytes
    most_rows = max(2 * n, _WORTH_A_RETURN // n) if fits and not is_wide else _NEVER
    cache = new_cache(n, 2 * width, source.dtype, source.cache_bytes * is_wide)
    while True:
        job = variables, pending, rules, progress, most_rows, stop_flag()
        gap, outcome = _advance(team, source[:2], work, cache, *job)
        if outcome == _DONE:
            return gap, None
        if outcome == _SHRINKS:
            return gap, np.flatnonzero((work.scores[:, :n] > 0).any(axis=0))
        if outcome == _WANTS_CACHE:
            cache, most_rows = new_cache(n, 2 * width, source.dtype, source.cache_bytes), _NEVER
        pending = np.zeros(n)


def _working_set_size(n_variables: int, is_wide: bool) -> int:
    """A cache gets the rows of a whole set, so a large one would make costly rows in vain."""
    if n_variables <= _WHOLE:
        return n_variables
    return (
        min(max(64, n_variables // 32), 256) if is_wide else min(max(128, n_variables // 12), 512)
    )


def _new_workspace(source: Source, rows: Any, width: int, n_members: int) -> _Workspace:
    X = source.X
    depth = len(source.space.centre)
    dtype = source.dtype
    stride = padded(width) + LANES
    everyone = room_for(X, len(rows), depth, dtype)
    reals = aligned_zeros(7 * stride, "f8").reshape(7, -1)
    everyone.rows[: len(rows)] = rows
    block = new_block(dtype, len(everyone.rows))
    blocks = aligned_zeros(n_members * max(len(block.values), LANES * padded(depth)), dtype)
    return _Workspace(
        everyone,
        room_for(X, width, depth, dtype),
        room_for(X, width, depth, dtype),
        Variables(*reals[:4]),
        Block(aligned_zeros(width * stride, dtype), np.arange(width) * stride),
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width, dtype),
        np.empty((2, len(everyone.rows)), np.float32),
        reals[4:],
        Block(blocks.reshape(n_members, -1), block.starts),
    )


def _pass_over(part: int, n_parts: int, job: Any) -> None:
    """For a share of the points `b`: pack them, fill the picks' rows, add those to `totals`."""
    tasks, (function, space), a, picks, b, count, out, changes, totals, blocks = job
    first, last = share(part, n_parts, whole_panels(count))
    first, last, own = first * LANES, min(last * LANES, count), blocks.values[part]
    if tasks & _PACK:
        pack(space, b, first, last, own)
    width, is_fused = LANES * block_panels(len(space.centre), own), tasks == _FILL | _ADD
    step = CHUNK if is_fused else max(1, len(picks))
    for left in range(first, last, width):
        right = min(left + width, last)
        block = Block(own, blocks.starts) if is_fused else Block(out.values[left:], out.starts)
        for top in range(0, len(picks), step):
            if tasks & _FILL:
                fill(function, space, a, picks[top : top + step], b, (left, right), block)
            if tasks & _ADD:
                add_rows(
                    block, changes[top : min(top + step, len(picks))], right - left, totals[left:]
                )


_pass_together = team_routine(_pass_over)


@inlined
def _run(team: Any, tasks: int, source: Any, work: _Workspace, n_picks: int, target: Any) -> None:
    b, count, out, totals = target
    depth = len(source[1].centre) if tasks != _ADD else 0
    cost = NS_PER_PRODUCT * count * (depth + 8) * (n_picks + 30 * (tasks & _PACK))
    n_parts = max(1, min(len(team), int(cost / _WORTH_A_PART), whole_panels(count)))
    job = (
        tasks,
        source,
        work.staged,
        work.picks[:n_picks],
        b,
        count,
        out,
        work.changes,
        totals,
        work.blocks,
    )
    _pass_together(ALL_PARTS, team, n_parts, job)


@kernel
def _advance(
    team: Any,
    source: Any,
    work: _Workspace,
    cache: RowCache,
    variables: Variables,
    pending: Any,
    rules: Rules,
    progress: Any,
    most_rows: int,
    stop: Any,
) -> tuple[float, int]:
    n, width, is_cached = len(pending), len(work.chosen), len(cache.owners) > 0
    everyone = work.everyone, n, Block(cache.values, work.starts), variables.residuals
    _run(team, _PACK, source, work, 0, everyone)
    count = 0
    for i in range(n):
        work.staged.rows[count], work.picks[count] = work.everyone.rows[i], count
        work.changes[count], count = -pending[i], count + (pending[i] != 0)
        if count and (count == width or i == n - 1) and not is_set(stop):
            stage(source[1], work.staged, count)
            _run(team, _FILL | _ADD, source, work, count, everyone)
        count *= count < width

    count, turn, n_rows, first_step = 0, 0, 0, progress[0]
    while True:
        best, least, squares = working_set.extremes(variables, n, rules.epsilon)
        goal = round_goal(rules, best - least, squares, progress[0], max(width, _WHOLE), width == n)
        if goal[1] == 0 or progress[1] >= rules.max_rounds or is_set(stop):
            return best - least, _DONE
        if n_rows > most_rows or progress[0] > first_step + _PAUSE_STEPS:
            return best - least, _WANTS_CACHE if n_rows > most_rows else _PAUSES
        if width < n:
            n_active = working_set.score(variables, n, rules.epsilon, best, least, work.scores)
            if 2 * n_active < n and turn > 1 and n_rows * n > _WORTH_A_RETURN:
                # A smaller problem makes its rows afresh, which a cache that is whole spares.
                is_whole = is_cached and cache.n_passed[0] <= len(cache.owners)
                if not is_whole or n_rows * _READ_COST > n_active * (len(source[1].centre) + 30):
                    return best - least, _SHRINKS
            count = working_set.select(n, work.scores, work.chosen, _keep_free(work, count))
        else:
            count = n
            for t in range(n):
                work.chosen[t] = t
        _gather(variables, work, count)
        stage(source[1], work.staged, count)
        if is_cached:
            n_missing = reserve(cache, work.chosen[:count], progress[1], work.picks)
            _locate(cache, work, n_missing)
            _run(team, _FILL, source, work, n_missing, everyone)
            _copy_from(cache, work, count)
        else:
            _run(
                team, _PACK | _FILL, source, work, count, (work.packed, count, work.K, everyone[3])
            )

        progress[0] += working_set.solve(work.own, count, work.K, rules.epsilon, goal, work.scratch)
        n_moved = _scatter(variables, work, count)
        _locate(cache, work, n_moved)
        _run(team, _ADD if is_cached else _FILL | _ADD, source, work, n_moved, everyone)
        progress[1], turn, n_rows = progress[1] + 1, turn + 1, n_rows + n_moved


@helper
def _keep_free(work: _Workspace, count: int) -> int:
    """Up to half of a set stays, so that two sets do not undo each other's work by turns."""
    own, n_kept = work.own, 0
    for t in range(count - 1, -1, -1):
        if is_free(own.beta[t], own.lower[t], own.upper[t]) and 2 * n_kept + 2 < len(work.chosen):
            work.picks[n_kept], n_kept = work.chosen[t], n_kept + 1
    for t in range(n_kept):
        work.chosen[t] = work.picks[n_kept - 1 - t]
    return n_kept


@helper
def _gather(variables: Variables, work: _Workspace, count: int) -> None:
    own = work.own
    for t in range(count):
        i, work.picks[t] = work.chosen[t], t
        work.staged.rows[t] = work.packed.rows[t] = work.everyone.rows[i]
        own.lower[t], own.upper[t] = variables.lower[i], variables.upper[i]
        own.beta[t], own.residuals[t] = variables.beta[i], variables.residuals[i]


@helper
def _scatter(variables: Variables, work: _Workspace, count: int) -> int:
    """Take the set's new values, and pick those that moved."""
    n_moved = 0
    for t in range(count):
        change = variables.beta[work.chosen[t]] - work.own.beta[t]
        variables.beta[work.chosen[t]] = work.own.beta[t]
        work.picks[n_moved], work.changes[n_moved], n_moved = t, change, n_moved + (change != 0)
    return n_moved


@helper
def _locate(cache: RowCache, work: _Workspace, n_picks: int) -> None:
    for t in range(n_picks):
        work.starts[t] = start_of(cache, work.chosen[work.picks[t]])


@helper
def _copy_from(cache: RowCache, work: _Workspace, count: int) -> None:
    for t in range(count):
        row = cache.values[start_of(cache, work.chosen[t]) :]
        into = work.K.values[work.K.starts[t] :]
        for u in range(count):
            into[u] = row[np.uint64(work.chosen[u])]
