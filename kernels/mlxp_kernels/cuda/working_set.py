"""Choose and solve working sets. One block takes each problem, so all go side by side."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import tag_of, tagged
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
from mlxp_kernels.cuda.block import block_max, block_min, block_scan, block_sum
from mlxp_kernels.cuda.points import Groups
from mlxp_kernels.cuda.runtime import cuda

MOST_VARIABLES = 1024  # in a working set, whose five numbers for each fill shared memory
_LOWER, _UPPER, _BETA, _RESIDUAL, _DIAGONAL = range(5)


class Sets(NamedTuple):
    """Each problem's working set. A problem that is done has an empty one."""

    variables: Any  # (problems, width), counted from the first problem's first
    members: Groups  # their rows of X
    moved: Groups
    changes: Any  # the old value less the new one, for each of `moved.rows`
    goal_gaps: Any
    goal_steps: Any


@helper
def _count_from(scores: Any, least: float) -> int:
    return block_sum(_count_own(scores, least))


@helper
def _count_own(scores: Any, least: float) -> Any:
    count = np.int64(0)
    for i in range(cuda.threadIdx.x, len(scores), cuda.blockDim.x):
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
    for i in range(start + thread, end, step):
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
        for t in range(thread, count, step):
            chosen[t] = start + t
    else:
        for i in range(start + thread, end, step):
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
                for i in range(start + thread, end, step):
                    if at < quota and scores[side, i] >= np.float32(cutoff):
                        chosen[at], scores[0, i], scores[1, i], at = i, 0, 0, at + 1
    cuda.syncthreads()
    for t in range(thread, count, step):
        sets.variables[p, t], sets.members.rows[p * width + t] = chosen[t], duals.rows[chosen[t]]
    if thread == 0:
        sets.members.counts[p], duals.gaps[p] = count, best - least
        sets.goal_gaps[p], sets.goal_steps[p] = goal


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
    for first in range(0, count, cuda.blockDim.x):
        t, i, is_kept = count - 1 - first - cuda.threadIdx.x, 0, False
        if t >= 0:
            i = earlier[t]
            is_kept = is_free(duals.beta[i], duals.lower[i], duals.upper[i])
        rank, n_free = block_scan(np.int64(is_kept))
        if is_kept and n_kept + rank <= most:
            chosen[n_kept + rank - 1], scores[0, i], scores[1, i] = i, 0, 0
        n_kept = min(n_kept + n_free, most)
    return n_kept


def solve(duals: Duals, epsilon: float, sets: Sets, K: Any) -> None:
    """Take steps until each set's goal, and list the variables that moved."""
    own = cuda.shared.array((5, MOST_VARIABLES), np.float64)
    p, thread, stride, real = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x, K.dtype.type
    count, r, beta = sets.members.counts[p], own[_RESIDUAL], own[_BETA]
    for t in range(thread, count, stride):
        v = sets.variables[p, t]
        own[_LOWER, t] = duals.lower[v]
        own[_UPPER, t] = duals.upper[v]
        own[_DIAGONAL, t] = K[p, t, t]
        beta[t], r[t] = duals.beta[v], duals.residuals[v]

    n_steps, step, i, j, goal = 0, 0.0, 0, 0, (sets.goal_gaps[p], sets.goal_steps[p])
    while n_steps < goal[1] and count > 0:
        best, least = -BLOCKED, BLOCKED
        for t in range(thread, count, stride):
            r[t] += (np.float64(K[p, j, t]) - K[p, i, t]) * step
            best = max(best, tagged(r[t] + rise(beta[t], own[_UPPER, t], epsilon), t))
            least = min(least, r[t] + fall(beta[t], own[_LOWER, t], epsilon))
        i, least = min(tag_of(block_max(best)), count - 1), block_min(least)
        cuda.syncthreads()
        gain = r[i] + rise(beta[i], own[_UPPER, i], epsilon)
        if not gain - least >= goal[0]:
            break

        best = -1.0
        for t in range(thread, count, stride):
            gap = real(gain - (r[t] + fall(beta[t], own[_LOWER, t], epsilon)))
            curve = curvature(real(own[_DIAGONAL, i]), real(own[_DIAGONAL, t]), K[p, i, t])
            best = max(best, tagged(np.float64(pair_gain(gap, curve)), t))
        j = min(tag_of(block_max(best)), count - 1)
        step, risen, fallen = pair_step(
            gain - (r[j] + fall(beta[j], own[_LOWER, j], epsilon)),
            curvature(own[_DIAGONAL, i], own[_DIAGONAL, j], np.float64(K[p, i, j])),
            beta[i],
            own[_UPPER, i],
            beta[j],
            own[_LOWER, j],
        )
        cuda.syncthreads()
        if thread == i % stride:
            beta[i] = risen
        if thread == j % stride:
            beta[j] = fallen
        n_steps += 1

    n_moved = 0
    for first in range(0, count, stride):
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
