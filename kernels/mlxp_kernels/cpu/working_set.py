"""Choose the variables that violate the KKT conditions most, and solve for them."""

from typing import Any, NamedTuple

from mlxp_kernels.common.arithmetic import tag_of, tagged, where
from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read
from mlxp_kernels.common.smo import (
    BLOCKED,
    curvature,
    cutoff_search,
    fall,
    pair_gain,
    pair_step,
    rise,
)
from mlxp_kernels.cpu.jit import routine
from mlxp_kernels.cpu.pairwise import Block
from mlxp_kernels.cpu.points import padded
from mlxp_kernels.cpu.simd import (
    LANES,
    first_lane,
    lane_bits,
    lane_numbers,
    lane_sum,
    largest,
    load,
    smallest,
    store,
    widen,
)


class Variables(NamedTuple):
    """Those of a problem, or of its working set."""

    lower: Any
    upper: Any
    beta: Any
    residuals: Any


@helper
def rates(own: Variables, count: int, at: int, epsilon: float) -> tuple[Any, Any]:
    """The gains of raising sixteen variables, and the losses of lowering them."""
    beta, residuals = read(own.beta, at, count - at), read(own.residuals, at, count - at)
    return (
        residuals + rise(beta, read(own.upper, at, count - at), epsilon),
        residuals + fall(beta, read(own.lower, at, count - at), epsilon),
    )


@routine
def extremes(own: Variables, count: int, epsilon: float) -> tuple[float, float, float]:
    """The best gain, the least loss, and the sum of β²."""
    best = filled(own.beta, -BLOCKED)
    least = filled(own.beta, BLOCKED)
    squares = filled(own.beta, 0)
    for at in range(0, count, LANES):
        (gains, losses), beta = rates(own, count, at, epsilon), read(own.beta, at, count - at)
        best, least = where(gains > best, gains, best), where(losses < least, losses, least)
        squares += beta * beta
    return largest(best), smallest(least), lane_sum(squares)


@helper
def _count_from(scores: Any, least: float) -> int:
    counts = filled(scores, 0)
    for at in range(0, len(scores), LANES):
        counts += where(load(scores, at) >= least, filled(scores, 1), 0)
    return int(lane_sum(counts))


_cutoffs = cutoff_search(_count_from)


@routine
def score(
    own: Variables, count: int, epsilon: float, best: float, least: float, scores: Any
) -> int:
    """Fill in each variable's violation in each direction, and count those that have one."""
    counts = lane_numbers() * 0
    for at in range(0, count, LANES):
        gains, losses = rates(own, count, at, epsilon)
        store(scores[0], at, (gains - least) * (1 / (best - least)))
        store(scores[1], at, (best - losses) * (1 / (best - least)))
        counts = where((load(scores[0], at) > 0) | (load(scores[1], at) > 0), counts + 1, counts)
    return lane_sum(counts)


@routine
def select(count: int, scores: Any, chosen: Any, n_kept: int) -> int:
    """Fill `chosen` after its first `n_kept`, and return how many it holds."""
    n_chosen = n_kept
    for i in range(n_kept):
        scores[0, chosen[i]] = scores[1, chosen[i]] = 0
    for side in range(2):
        values = scores[side][: padded(count)]
        end = n_chosen + (len(chosen) - n_chosen) // (2 - side)
        for cutoff in _cutoffs(values, end - n_chosen):
            for at in range(0, count, LANES):
                lanes = lane_bits(load(values, at) >= cutoff)
                while lanes and n_chosen < end:
                    i = chosen[n_chosen] = at + first_lane(lanes)
                    scores[0, i] = scores[1, i] = 0
                    lanes, n_chosen = lanes & (lanes - 1), n_chosen + 1
    return n_chosen


@routine
def solve(own: Variables, count: int, K: Block, epsilon: float, goal: Any, scratch: Any) -> int:
    """Take steps until the gap or their number reaches `goal`, and return that number."""
    r, beta, rises, falls, diagonal = own.residuals, own.beta, scratch[0], scratch[1], scratch[2]
    for t in range(padded(count)):
        rises[t], falls[t], diagonal[t] = -BLOCKED, BLOCKED, 0
        if t < count:
            rises[t] = rise(beta[t], own.upper[t], epsilon)
            falls[t] = fall(beta[t], own.lower[t], epsilon)
            diagonal[t] = K.values[K.starts[t] + t]
        else:
            r[t] = 0
            for row in range(count):
                K.values[K.starts[row] + t] = 0

    step, row_i, row_j = 0.0, K.values, K.values
    for n_steps in range(goal[1]):
        best, least = filled(r, -BLOCKED), filled(r, BLOCKED)
        for t in range(0, count, LANES):
            residuals = load(r, t) + (widen(load(row_j, t)) - load(row_i, t)) * step
            store(r, t, residuals)
            gains, losses = tagged(residuals + load(rises, t), t), residuals + load(falls, t)
            best, least = where(gains > best, gains, best), where(losses < least, losses, least)
        i = min(tag_of(largest(best)), count - 1)
        gain, row_i = r[i] + rises[i], K.values[K.starts[i] :]
        if not gain - smallest(least) >= goal[0]:
            return n_steps

        best = filled(r, -1)
        for t in range(0, count, LANES):
            curve = curvature(diagonal[i], load(diagonal, t), load(row_i, t))
            gains = tagged(pair_gain(gain - (load(r, t) + load(falls, t)), curve), t)
            best = where(gains > best, gains, best)
        j = min(tag_of(largest(best)), count - 1)
        curve, row_j = curvature(diagonal[i], diagonal[j], row_i[j]), K.values[K.starts[j] :]
        step, beta[i], beta[j] = pair_step(
            gain - (r[j] + falls[j]), curve, beta[i], own.upper[i], beta[j], own.lower[j]
        )
        for t in i, j:
            rises[t] = rise(beta[t], own.upper[t], epsilon)
            falls[t] = fall(beta[t], own.lower[t], epsilon)
    return goal[1]
