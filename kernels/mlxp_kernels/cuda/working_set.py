"""Choose and solve working sets. One block takes each problem, so all go side by side."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.smo import (
    BLOCKED,
    Duals,
    Rules,
    curvature,
    cutoff_search,
    fall,
    is_free,
    pair_gain,
    pair_step,
    rise,
    round_goal,
)
from mlxp_kernels.cuda.block import (
    block_max,
    block_min,
    block_scan,
    block_sum,
    thread_index,
    warp_max,
)
from mlxp_kernels.cuda.points import Groups
from mlxp_kernels.cuda.runtime import BLOCK, WARP, cuda, steps

MOST_VARIABLES = 1024  # in a working set, whose five numbers for each fill shared memory
_LOWER, _UPPER, _BETA, _RESIDUAL, _DIAGONAL = range(5)
_OWN = MOST_VARIABLES // BLOCK  # variables for each thread
_WARPS = BLOCK // WARP
_WORST = np.float32(-1e18)  # of the scores that choose a pair; its square is finite too
_PAST_GOAL = 0.999  # so that rounding cannot leave a set with no step


class Sets(NamedTuple):
    """Each problem's working set. A problem that is done has an empty one."""

    variables: Any  # (problems, width), counted from the first problem's first
    members: Groups  # their rows of X
    moved: Groups
    changes: Any  # the old value less the new one, for each of `moved.rows`
    goal_gaps: Any
    goal_steps: Any
    best_gains: Any


@helper
def _count_from(scores: Any, least: float) -> int:
    return block_sum(_count_own(scores, least))


@helper
def _count_own(scores: Any, least: float) -> Any:
    count = np.int64(0)
    for i in steps(thread_index(), len(scores), cuda.blockDim.x):
        count += scores[i] >= np.float32(least)
    return count


_cutoffs = cutoff_search(_count_from)


def select(duals: Duals, rules: Rules, sets: Sets, scores: Any) -> None:
    """Find each problem's gap and, unless it is done, its next set."""
    chosen = cuda.shared.array(MOST_VARIABLES, np.int64)
    p = cuda.blockIdx.x
    thread = cuda.threadIdx.x
    step = cuda.blockDim.x
    width = sets.variables.shape[1]
    start, end, count = duals.starts[p], duals.starts[p + 1], sets.members.counts[p]
    best, least, squares = -BLOCKED, BLOCKED, 0.0
    for i in steps(start + thread, end, step):
        gain, loss = _rates(duals, rules.epsilon, i)
        best = max(best, gain)
        least = min(least, loss)
        squares = squares + duals.beta[i] * duals.beta[i]
    best, least, squares = block_max(best), block_min(least), block_sum(squares)
    goal = round_goal(rules, best - least, squares, duals.n_steps[p], width, end - start <= width)

    if goal[1] == 0:
        count = 0
    elif end - start <= width:
        count = end - start
        for t in steps(thread, count, step):
            chosen[t] = start + t
    else:
        for i in steps(start + thread, end, step):
            gain, loss = _rates(duals, rules.epsilon, i)
            scores[0, i] = (gain - least) * (1 / (best - least))
            scores[1, i] = (best - loss) * (1 / (best - least))
        cuda.syncthreads()
        count = _keep_free(duals, sets.variables[p], count, scores, chosen)
        cuda.syncthreads()
        for side in range(2):
            values, quota = scores[side, start:end], count + (width - count) // (2 - side)
            for cutoff in _cutoffs(values, quota - count):
                n_own = _count_own(values, cutoff)
                at, n_all = block_scan(n_own)
                at, count = count + at - n_own, min(count + n_all, quota)
                for i in steps(start + thread, end, step):
                    if at < quota and scores[side, i] >= np.float32(cutoff):
                        chosen[at], scores[0, i], scores[1, i], at = i, 0, 0, at + 1
    cuda.syncthreads()
    for t in steps(thread, count, step):
        sets.variables[p, t], sets.members.rows[p * width + t] = chosen[t], duals.rows[chosen[t]]
    if thread == 0:
        sets.members.counts[p], duals.gaps[p] = count, best - least
        sets.goal_gaps[p], sets.goal_steps[p] = goal
        sets.best_gains[p] = best


@helper
def _rates(duals: Duals, epsilon: float, i: int) -> tuple[float, float]:
    beta, residual = duals.beta[i], duals.residuals[i]
    return residual + rise(beta, duals.upper[i], epsilon), residual + fall(
        beta, duals.lower[i], epsilon
    )


@helper
def _keep_free(duals: Duals, earlier: Any, count: int, scores: Any, chosen: Any) -> int:
    """Start the new set with the last free variables of the old one, up to half of it."""
    n_kept, most = 0, len(earlier) // 2 - 1
    for first in steps(0, count, cuda.blockDim.x):
        t, i, is_kept = count - 1 - first - cuda.threadIdx.x, 0, False
        if t >= 0:
            i = earlier[t]
            is_kept = is_free(duals.beta[i], duals.lower[i], duals.upper[i])
        rank, n_free = block_scan(np.int64(is_kept))
        if is_kept and n_kept + rank <= most:
            chosen[n_kept + rank - 1], scores[0, i], scores[1, i] = i, 0, 0
        n_kept = min(n_kept + n_free, most)
    return n_kept


@helper
def _tagged(score: Any, t: Any) -> Any:
    """A float32 with `t` in its last bits, so that a maximum tells where it was."""
    bits = np.float32(max(np.float32(score), _WORST)).view(np.int32)
    return np.int32(bits & -MOST_VARIABLES | t).view(np.float32)


@helper
def _tag_of(score: Any, count: Any) -> Any:
    return min(np.float32(score).view(np.int32) & (MOST_VARIABLES - 1), count - 1)


@helper
def _post(of_warps: Any, score: Any) -> None:
    """The first half of a maximum over the block. Several can share the barrier that follows."""
    score = warp_max(score)
    if thread_index() % WARP == 0:
        of_warps[thread_index() // WARP] = score


@helper
def _most(of_warps: Any) -> Any:
    score = of_warps[0]
    for warp in range(1, _WARPS):
        score = max(score, of_warps[warp])
    return score


@helper
def _fetch(row: Any, count: Any, own_values: Any) -> None:
    """Without a branch, so that the loads overlap."""
    for turn in range(_OWN):
        own_values[turn] = row[np.uint64(min(thread_index() + turn * _n_threads(), count - 1))]


@helper
def _n_threads() -> Any:
    return cuda.blockDim.x & 2047


def solve(duals: Duals, epsilon: float, sets: Sets, K: Any) -> None:
    """Take steps until each set's goal, and list the variables that moved.

    A step is a chain of latencies, so its pair is chosen in float32, by scores in units of the
    first gap that are measured from the last gain.
    """
    own = cuda.shared.array((5, MOST_VARIABLES), np.float64)
    leaders = cuda.shared.array((3, _WARPS), np.float32)
    row_i, row_j = cuda.local.array(_OWN, K.dtype), cuda.local.array(_OWN, K.dtype)
    losses = cuda.local.array(_OWN, np.float32)
    p, thread, stride, real = cuda.blockIdx.x, thread_index(), _n_threads(), K.dtype.type
    count, r, beta = sets.members.counts[p], own[_RESIDUAL], own[_BETA]
    for t in steps(thread, count, stride):
        v = sets.variables[p, t]
        own[_LOWER, t] = duals.lower[v]
        own[_UPPER, t] = duals.upper[v]
        own[_DIAGONAL, t] = K[p, t, t]
        beta[t], r[t] = duals.beta[v], duals.residuals[v]
    for turn in range(_OWN):
        row_i[turn] = row_j[turn] = 0
    if thread < 3 * _WARPS:
        leaders[thread // _WARPS, thread % _WARPS] = -np.inf
    cuda.syncthreads()

    n_steps, most_steps = 0, sets.goal_steps[p] if count else 0
    step, gain, per_gap = 0.0, sets.best_gains[p], 1 / duals.gaps[p]
    goal = np.float32(_PAST_GOAL * sets.goal_gaps[p] * per_gap)
    while n_steps < most_steps:
        best = least = _WORST
        for turn in range(_OWN):
            t = thread + turn * stride
            if t < count:
                r[t] += (np.float64(row_j[turn]) - row_i[turn]) * step
                ahead = r[t] - gain
                score = (ahead + rise(beta[t], own[_UPPER, t], epsilon)) * per_gap
                losses[turn] = (ahead + fall(beta[t], own[_LOWER, t], epsilon)) * per_gap
                best, least = max(best, _tagged(score, t)), max(least, -losses[turn])
        _post(leaders[0], best)
        _post(leaders[1], least)
        cuda.syncthreads()
        i = _tag_of(_most(leaders[0]), count)
        _fetch(K[p, i], count, row_i)
        earlier_gain, gain = gain, r[i] + rise(beta[i], own[_UPPER, i], epsilon)
        lead = np.float32((gain - earlier_gain) * per_gap)
        if not lead + _most(leaders[1]) >= goal:
            break

        best = _WORST
        for turn in range(_OWN):
            t = thread + turn * stride
            if t < count:
                curve = curvature(real(own[_DIAGONAL, i]), real(own[_DIAGONAL, t]), row_i[turn])
                best = max(best, _tagged(pair_gain(real(lead - losses[turn]), curve), t))
        _post(leaders[2], best)
        cuda.syncthreads()
        j = _tag_of(_most(leaders[2]), count)
        _fetch(K[p, j], count, row_j)
        step, risen, fallen = pair_step(
            max(gain - (r[j] + fall(beta[j], own[_LOWER, j], epsilon)), 0.0),
            curvature(own[_DIAGONAL, i], own[_DIAGONAL, j], np.float64(K[p, i, j])),
            beta[i],
            own[_UPPER, i],
            beta[j],
            own[_LOWER, j],
        )
        cuda.syncthreads()
        for turn in range(_OWN):
            t = thread + turn * stride
            if (t == i) | (t == j):
                beta[t] = risen if t == i else fallen
        n_steps += 1

    n_moved = 0
    for first in steps(0, count, stride):
        t, change = first + thread, 0.0
        if t < count:
            change = duals.beta[sets.variables[p, t]] - beta[t]
            duals.beta[sets.variables[p, t]] = beta[t]
        rank, n_more = block_scan(np.int64(change != 0))
        if change != 0:
            at = sets.moved.starts[p] + n_moved + rank - 1
            sets.moved.rows[at] = sets.members.rows[sets.members.starts[p] + t]
            sets.changes[at] = change
        n_moved += n_more
    if thread == 0:
        sets.moved.counts[p] = n_moved
        duals.n_steps[p] += n_steps
