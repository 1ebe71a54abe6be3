"""Turn a dense table into `Columns`: by hashing where a column has few levels, else by sorting."""

import threading
from typing import Any

import numpy as np

from mlxp_kernels.common import columns as col
from mlxp_kernels.common.columns import Columns, lay_out, make_columns
from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.jit import kernel, read_only
from mlxp_kernels.cpu.threads import run

_FEW = 256
_SLOT_BITS = 12  # sixteen slots for each level, so that probes seldom collide
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_VALUES = 2**19  # bounds a thread's scratch memory
_LINE_OF_COLUMNS = 16  # float32s in a cache line


def rank_columns(X: Any, rows: Any, n_jobs: int | None) -> Columns:
    """Rank `X[rows]`, of float32 or float64 in any memory order."""
    n_rows, n_features = len(rows), X.shape[1]
    layout = np.zeros((n_features, col.N_FIELDS), np.int64)
    # Sized for the worst case. Blocks claim what they need, and the rest is never touched.
    all_ranks = np.empty(n_rows * n_features, np.uint32)
    all_levels = np.empty(n_rows * n_features, X.dtype)
    views = all_ranks.view(np.uint8), all_ranks.view(np.uint16), all_ranks
    claimed, claiming = np.zeros(2, np.int64), threading.Lock()
    X = read_only(X)
    width = max(1, min(_BLOCK_VALUES // n_rows, max(_LINE_OF_COLUMNS // 2, n_features // 16)))

    def rank_block(first: int) -> None:
        block = layout[first : first + width]
        values = np.empty((len(block), n_rows))
        ranks = np.empty(values.shape, np.uint32)
        _copy_columns(X, rows, first, values)
        n_levels = np.empty(len(block), np.int64)
        _rank_few_levels(values, ranks, n_levels, *_hash_workspace())
        many = np.flatnonzero(n_levels == 0)
        if len(many):
            order = np.argsort(values if len(many) == len(block) else values[many], axis=1)
            _rank_sorted(values, many, order, ranks, n_levels, np.empty(n_rows))
        has_missing = values[np.arange(len(block)), n_levels - 1] == np.inf
        with claiming:
            block[:] = lay_out(n_levels, has_missing, n_rows, claimed)
        _store(block, ranks, values, *views, all_levels)

    run(rank_block, range(0, n_features, width), n_jobs, work=6.0 * n_rows * n_features)
    return make_columns(np, layout, all_ranks, all_levels)


def _hash_workspace() -> tuple[Any, Any, Any]:
    return (
        np.full(1 << _SLOT_BITS, np.nan),
        np.empty(1 << _SLOT_BITS, np.uint32),
        np.empty(_FEW, np.int64),
    )


@kernel
def _copy_columns(X: Any, rows: Any, first: int, values: Any) -> None:
    for i in range(len(rows)):
        row = X[rows[i], first:]
        for j in range(values.shape[0]):
            values[j, i] = row[j] + 0.0 if row[j] == row[j] else np.inf  # -0.0 + 0.0 is 0.0


@kernel
def _rank_few_levels(
    values: Any, ranks: Any, n_levels: Any, slot_levels: Any, slot_ranks: Any, taken: Any
) -> None:
    """Rank each column, and move its levels to its front. Past `_FEW` levels, count 0."""
    for j in range(values.shape[0]):
        column, slots, count = values[j], ranks[j], 0
        for i in range(len(column)):
            value = column[i]
            slot = (np.float64(value).view(np.uint64) * _SCATTER) >> np.uint64(64 - _SLOT_BITS)
            while slot_levels[slot] != value:
                if slot_levels[slot] == slot_levels[slot]:
                    slot = (slot + np.uint64(1)) & np.uint64(len(slot_levels) - 1)
                elif count == _FEW:
                    break
                else:
                    slot_levels[slot], taken[count] = value, slot
                    count += 1
            if slot_levels[slot] != value:
                n_levels[j] = 0
                break
            slots[i] = slot
        else:
            n_levels[j] = count
            for k in range(count):
                column[k] = slot_levels[taken[k]]
            for k in range(count):
                rank = 0
                for other in range(count):
                    rank += column[other] < column[k]
                slot_ranks[taken[k]] = rank
            for k in range(count):
                column[slot_ranks[taken[k]]] = slot_levels[taken[k]]
            for i in range(len(slots)):
                slots[i] = slot_ranks[slots[i]]
        for k in range(count):
            slot_levels[taken[k]] = np.nan


@kernel
def _rank_sorted(
    values: Any, which: Any, order: Any, ranks: Any, n_levels: Any, levels: Any
) -> None:
    """The same for the columns in `which`, given the order that sorts each."""
    for k in range(len(which)):
        j = which[k]
        rank, previous = -1, np.nan
        for i in order[k]:
            rank += values[j, i] != previous
            previous = levels[rank] = values[j, i]
            ranks[j, i] = rank
        n_levels[j] = rank + 1
        for i in range(rank + 1):
            values[j, i] = levels[i]


@kernel
def _store(
    layout: Any, ranks: Any, levels: Any, ranks8: Any, ranks16: Any, ranks32: Any, all_levels: Any
) -> None:
    for j in range(len(layout)):
        first, n_levels = layout[j, col.FIRST_RANK], layout[j, col.N_LEVELS]
        if layout[j, col.WIDTH] == 1:
            _copy(ranks[j], ranks8[first:])
        elif layout[j, col.WIDTH] == 2:
            _copy(ranks[j], ranks16[first:])
        else:
            _copy(ranks[j], ranks32[first:])
        _copy(levels[j, :n_levels], all_levels[layout[j, col.FIRST_LEVEL] :])


@helper
def _copy(source: Any, target: Any) -> None:
    for i in range(len(source)):
        target[i] = source[i]
