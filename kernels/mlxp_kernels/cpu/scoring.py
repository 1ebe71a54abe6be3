"""Score the cuts of a node from their left sums, sixteen at a time."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.arithmetic import NEGATIVE_INFINITY, where
from mlxp_kernels.common.criteria import channel_gain, split_merit
from mlxp_kernels.common.growth import NO_RANK, Rules, Targets
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.simd import LANES, full_like, largest, load, smallest
from mlxp_kernels.cpu.summary import Node
from mlxp_kernels.cpu.workspace import MAX_CUTS, Workspace


class Split(NamedTuple):
    """A way to divide a node. A merit of -inf means that there is none."""

    merit: float
    feature: Any
    cut: Any
    missing_left: bool
    threshold: float  # of a random cut


class Leaders(NamedTuple):
    """The best split that each lane has seen. Updating them takes no branch."""

    merits: Any
    tags: Any  # the lower tag wins a tie, then the lower cut
    cuts: Any


@helper
def no_leaders(space: Workspace) -> Leaders:
    """Where a search starts."""
    return Leaders(
        full_like(space.scores, -np.inf), full_like(space.cuts, 0), full_like(space.cuts, 0)
    )


@helper
def winner(leaders: Leaders) -> tuple[float, Any, Any]:
    """The merit, tag and cut of the best leader."""
    merit = largest(leaders.merits)
    tag = smallest(where(leaders.merits == merit, leaders.tags, NO_RANK))
    cut = smallest(where((leaders.merits == merit) & (leaders.tags == tag), leaders.cuts, NO_RANK))
    return np.float64(merit), np.int64(tag), np.int64(cut)


@helper
def score_cuts(
    targets: Targets,
    rules: Rules,
    node: Node,
    space: Workspace,
    n_cuts: Any,
    low: Any,
    tag: Any,
    leaders: Leaders,
) -> Leaders:
    """Score `space.left` for those of `space.cuts` that are at least `low`. Tags must not fall."""
    n_kinds, left = len(space.entries.amounts), space.left
    n_channels, n_dense = node.n_segments * n_kinds, len(targets.values)
    # The targets are the weights of the segments, or else the kinds after the weight.
    first, count, step = (1, n_dense, 1) if n_dense else (0, node.n_segments, n_kinds)
    weight = full_like(left, node.weight)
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
        lower = (merits == leaders.merits) & (leaders.tags == tag) & (cuts < leaders.cuts)
        wins = (merits > leaders.merits) | lower
        leaders = Leaders(
            where(wins, merits, leaders.merits),
            where(wins, np.int32(tag), leaders.tags),
            where(wins, cuts, leaders.cuts),
        )
    return leaders
