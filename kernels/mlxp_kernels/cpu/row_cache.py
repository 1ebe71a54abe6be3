"""The cache of kernel rows. The row that entered first leaves first, unless it is in use."""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.points import padded
from mlxp_kernels.cpu.simd import LANES


class RowCache(NamedTuple):
    """It may have no slots."""

    values: Any
    stride: int
    slots: Any  # of each variable, or -1
    owners: Any  # of each slot
    uses: Any  # the last round that needed each slot
    n_passed: Any  # one number: how many slots have been considered for a new row


def new_cache(n_variables: int, least_slots: int, dtype: Any, n_bytes: float) -> RowCache:
    """With as many slots as `n_bytes` allow, or none if that is too few."""
    stride = padded(n_variables) + LANES
    n_slots = min(n_variables, int(n_bytes / (stride * np.dtype(dtype).itemsize)))
    n_slots *= n_slots >= min(least_slots, n_variables)
    tables = np.full(n_variables, -1), np.full(n_slots, -1), np.full(n_slots, -1)
    return RowCache(np.empty(n_slots * stride, dtype), stride, *tables, np.zeros(1, np.int64))


@helper
def start_of(cache: RowCache, variable: int) -> int:
    """Where its row is."""
    return cache.slots[variable] * cache.stride


@helper
def reserve(cache: RowCache, variables: Any, turn: int, missing: Any) -> int:
    """Give each variable a slot. List the places of those that had none, and count them."""
    for i in variables:
        if cache.slots[i] >= 0:
            cache.uses[cache.slots[i]] = turn
    n_missing = 0
    for t in range(len(variables)):
        while cache.slots[variables[t]] < 0:
            slot = cache.n_passed[0] % len(cache.owners)
            cache.n_passed[0] += 1
            if cache.uses[slot] != turn:
                if cache.owners[slot] >= 0:
                    cache.slots[cache.owners[slot]] = -1
                cache.slots[variables[t]] = slot
                cache.owners[slot] = variables[t]
                cache.uses[slot] = turn
                missing[n_missing], n_missing = t, n_missing + 1
    return n_missing
