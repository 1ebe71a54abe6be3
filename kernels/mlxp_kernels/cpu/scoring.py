"""Score the cuts of a node from their left sums, sixteen at a time."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY, where
from mlxp_kernels.common.criteria import channel_gain, split_merit
from mlxp_kernels.common.growth import NO_RANK, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.simd import LANES, any_lane, full_like, largest, load, smallest
from mlxp_kernels.cpu.summary import Node
from mlxp_kernels.cpu.workspace import MAX_CUTS, Workspace


class Split(NamedTuple):
    """A way to divide a node. A merit of -inf means that there is none."""

    merit: float
    feature: int
    cut: int
    missing_left: bool
    threshold: float  # of a random cut


@helper
def best_cut(
    targets: Targets,
    rules: Rules,
    node: Node,
    space: Workspace,
    n_cuts: Any,
    low: Any,
    rival: float,
) -> tuple[float, Any]:
    """Score `space.left`. Return the best merit, if it beats `rival`, and its lowest cut.

    Cuts below `low` do not count.
    """
    n_kinds, left = len(space.entries.amounts), space.left
    n_channels, n_dense = node.n_segments * n_kinds, len(targets.values)
    # The targets are the weights of the segments, or else the kinds after the weight.
    first, count, step = (1, n_dense, 1) if n_dense else (0, node.n_segments, n_kinds)
    weight = full_like(left, node.weight)
    best_merits, best_cuts = full_like(space.scores, -np.inf), load(space.cuts, 0)
    for c in range(0, n_cuts, LANES):
        left_weight = load(left, c)
        for segment in range(1, node.n_segments):
            left_weight += load(left, segment * n_kinds * MAX_CUTS + c)
        terms = full_like(space.scores, 0)
        for k in range(count):
            channel = first + k * step
            total = full_like(left, space.totals[channel])
            terms += channel_gain(
                rules.criterion, load(left, channel * MAX_CUTS + c), total, left_weight, weight
            )
        merits = split_merit(
            rules.criterion, terms, left_weight, weight, node.least_weight, node.least_gain
        )
        cuts = load(space.cuts, c)
        merits = where(cuts >= low, merits, NEGATIVE_INFINITY)
        if rules.min_samples_leaf > 1:
            n_left = full_like(left, 0)
            for channel in range(n_kinds - 1, n_channels, n_kinds):
                n_left += load(left, channel * MAX_CUTS + c)
            least = rules.min_samples_leaf
            enough = (n_left >= least) & (n_left <= node.n_rows - least)
            merits = where(enough, merits, NEGATIVE_INFINITY)
        best_cuts = where((merits == best_merits) & (cuts < best_cuts), cuts, best_cuts)
        best_cuts = where(merits > best_merits, cuts, best_cuts)
        best_merits = where(merits > best_merits, merits, best_merits)
    if not any_lane(best_merits > rival):
        return -np.inf, 0
    merit = largest(best_merits)
    return np.float64(merit), np.int64(smallest(where(best_merits == merit, best_cuts, NO_RANK)))
