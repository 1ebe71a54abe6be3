"""Four ways to fill `space.left` with each channel's sum to the left of each cut."""

from typing import Any

import numpy as np

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.simd import (
    LANES,
    full_like,
    lane_numbers,
    lane_sum,
    last_lane,
    load,
    running_sum,
    store,
)
from mlxp_kernels.cpu.workspace import MAX_CUTS, RADIX_BITS, Entries, Workspace

_HALF = np.uint64(32)
_ZERO, _ONE = np.uint32(0), np.uint64(1)


@helper
def bin_edges(space: Workspace, first: Any, shift: Any, n_cuts: Any) -> None:
    """Put a cut at the top of each bin of 2**shift ranks from `first`."""
    edges = ((lane_numbers() + 1) << shift) + (first - 1)
    for c in range(0, n_cuts, LANES):
        store(space.cuts, c, edges)
        edges += LANES << shift


@helper
def by_masking(entries: Entries, n_segments: int, space: Workspace, cut: Any, lane: Any) -> None:
    """Compare sixteen rows at once with a single cut, whose sums go to one lane."""
    start, at = np.int64(0), lane
    for segment in range(n_segments):
        end = np.int64(entries.ends[segment])
        for kind in range(len(entries.amounts)):
            amounts = entries.amounts[kind]
            sums = full_like(amounts, 0)
            for i in range(start, end, LANES):
                goes_left = (load(entries.ranks, i) <= cut) & (lane_numbers() < end - i)
                sums = where(goes_left, sums + load(amounts, i), sums)
            space.left[np.uint64(at)] = lane_sum(sums)
            at += MAX_CUTS
        start = end


@helper
def by_comparison(entries: Entries, n_segments: int, space: Workspace, n_cuts: Any) -> None:
    """Compare every row with sixteen cuts at once. Best when either is few."""
    ranks, amounts = entries.ranks, entries.amounts
    for c in range(0, n_cuts, LANES):
        cuts, start, at = load(space.cuts, c), _ZERO, c
        for segment in range(n_segments):
            end = entries.ends[segment]
            for kind in range(len(amounts)):
                # Two sums, because one addition takes longer than a row does.
                even, odd, i = full_like(amounts, 0), full_like(amounts, 0), np.uint64(start)
                while i + _ONE < end:
                    even = where(cuts >= ranks[i], even + amounts[kind, i], even)
                    odd = where(cuts >= ranks[i + _ONE], odd + amounts[kind, i + _ONE], odd)
                    i += _ONE + _ONE
                last = where(i < end, amounts[kind, i], amounts.dtype.type(0))
                store(space.left, at, where(cuts >= ranks[i], even + last, even) + odd)
                at += MAX_CUTS
            start = end


@helper
def by_histogram(
    entries: Entries, n_segments: int, space: Workspace, first: Any, shift: Any, n_cuts: Any
) -> None:
    """Add each row to its bin, then sum along the bins."""
    for i in range(0, entries.ends[n_segments - 1], LANES):
        store(space.bins, i, (load(entries.ranks, i) - first) >> shift)
    start, at = _ZERO, 0
    for segment in range(n_segments):
        end = entries.ends[segment]
        for kind in range(len(entries.amounts)):
            histogram, amounts = space.left[at:], entries.amounts[kind]
            for c in range(0, n_cuts, LANES):
                store(histogram, c, 0)
            for i in range(start, end):
                histogram[np.uint32(space.bins[i])] += amounts[i]
            at += MAX_CUTS
        start = end
    for channel in range(n_segments * len(entries.amounts)):
        _accumulate(space, channel, n_cuts, 0)


@helper
def _accumulate(space: Workspace, channel: Any, n_cuts: Any, start: Any) -> None:
    carry = full_like(space.left, start)
    for at in range(channel * MAX_CUTS, channel * MAX_CUTS + n_cuts, LANES):
        sums = running_sum(load(space.left, at))
        store(space.left, at, sums + carry)
        carry += last_lane(sums)


@helper
def sort_entries(entries: Entries, n_segments: int, space: Workspace, first: Any, last: Any) -> Any:
    """Radix-sort the entries, and return the row of `space.sort_keys` that they end up in.

    A key is (rank - first) << 32 | position.
    """
    n_entries = entries.ends[n_segments - 1]
    keys, spare = space.sort_keys[0][:n_entries], space.sort_keys[1][:n_entries]
    start = _ZERO
    for segment in range(n_segments):
        for i in range(start, entries.ends[segment]):
            keys[i] = np.uint64(entries.ranks[i] - first) << _HALF | np.uint64(i)
            space.segment_of[i] = segment
        start = entries.ends[segment]
    n_bits, widest = 1, 6
    while (last - first) >> n_bits:
        n_bits += 1
    while widest < RADIX_BITS and 1 << widest < n_entries:  # no more counters than keys
        widest += 1
    n_passes = -(-n_bits // widest)
    width = -(-n_bits // n_passes)
    counts, mask = space.digit_counts[: 1 << width], np.uint64((1 << width) - 1)
    for digit in range(n_passes):
        shift, total = np.uint64(32 + digit * width), 0
        for d in range(len(counts)):
            counts[d] = 0
        for key in keys:
            counts[key >> shift & mask] += 1
        for d in range(len(counts)):
            counts[d], total = total, total + counts[d]
        for key in keys:
            place = counts[key >> shift & mask]
            spare[place], counts[key >> shift & mask] = key, place + 1
        keys, spare = spare, keys
    for channel in range(n_segments * len(entries.amounts)):
        space.carried[channel] = 0
    return n_passes & 1


@helper
def by_sorted_window(
    entries: Entries, n_segments: int, space: Workspace, keys: Any, first: Any
) -> tuple[int, int]:
    """Give each of the next distinct ranks a bin. Return the keys used and the cuts made."""
    n_kinds = len(entries.amounts)
    for at in range(0, n_segments * n_kinds * MAX_CUTS, LANES):
        store(space.left, at, 0)
    n_used, cut, previous = 0, 0, keys[0] >> _HALF
    for key in keys:
        cut += key >> _HALF != previous
        if cut == MAX_CUTS:
            cut -= 1
            break
        previous, position = key >> _HALF, np.uint32(key)
        space.cuts[cut] = np.int64(previous) + first
        at = cut + (space.segment_of[position] * n_kinds * MAX_CUTS if n_segments > 1 else 0)
        space.left[np.uint64(at)] += entries.amounts[0, position]
        if n_kinds > 1:  # Few trees have more, and a loop costs as much as the sums.
            space.left[np.uint64(at + MAX_CUTS)] += entries.amounts[1, position]
        for kind in range(2, n_kinds):
            space.left[np.uint64(at + kind * MAX_CUTS)] += entries.amounts[kind, position]
        n_used += 1
    store(space.cuts, cut, space.cuts[cut])  # Lanes past the last cut repeat it.
    for channel in range(n_segments * n_kinds):
        _accumulate(space, channel, cut + 1, space.carried[channel])
        space.carried[channel] = space.left[channel * MAX_CUTS + cut]
    return n_used, cut + 1
