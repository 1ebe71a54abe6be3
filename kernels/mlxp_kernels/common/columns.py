"""The ranked table that trees are grown on.

Each value is replaced by its rank among the distinct values of its column, the column's *levels*.
Nothing is lost, so one table serves exact and binned searches. A missing value is stored as
infinity: it is the last level of its column.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.jit import helper

# The fields of a row of `Columns.layout`.
WIDTH = 0  # bytes in a rank: 1, 2 or 4
FIRST_RANK = 1  # where the column starts in the array of that width
FIRST_LEVEL = 2
N_LEVELS = 3
MISSING_RANK = 4  # -1 if no value is missing
N_ENTRIES = 5  # sparse tables: how many rows have a stored rank
ZERO_RANK = 6  # sparse tables: the rank of all other rows
N_FIELDS = 7


class Columns(NamedTuple):
    """Column-major ranks, each column as narrow as its levels allow."""

    layout: Any
    ranks8: Any  # three views of one buffer
    ranks16: Any
    ranks32: Any
    levels32: Any  # the levels are in one of these two, and the other is empty
    levels64: Any
    entry_rows: Any  # sparse tables: the row of each element of ranks32, ascending in a column
    most_levels: int


def make_columns(xp: Any, layout: Any, ranks: Any, levels: Any, entry_rows: Any = None) -> Columns:
    """Assemble `Columns` from a uint32 buffer of ranks and float32 or float64 levels."""
    return Columns(
        layout,
        ranks.view(np.uint8),
        ranks.view(np.uint16),
        ranks,
        levels if levels.dtype == np.float32 else xp.empty(0, np.float32),
        levels if levels.dtype == np.float64 else xp.empty(0, np.float64),
        xp.empty(0, np.uint32) if entry_rows is None else entry_rows,
        int(layout[:, N_LEVELS].max()),
    )


def lay_out(n_levels: Any, has_missing: Any, n_rows: int, claimed: Any) -> Any:
    """The layout of dense columns that follow `claimed`, which it advances: [uint32s, levels]."""
    layout = np.zeros((len(n_levels), N_FIELDS), np.int64)
    widths = np.where(n_levels <= 1 << 8, 1, np.where(n_levels <= 1 << 16, 2, 4))
    sizes = np.array([(n_rows * widths + 3) // 4, n_levels])
    first_word, first_level = claimed[:, None] + sizes.cumsum(axis=1) - sizes
    claimed += sizes.sum(axis=1)
    layout[:, WIDTH], layout[:, FIRST_RANK] = widths, first_word * 4 // widths
    layout[:, N_LEVELS], layout[:, FIRST_LEVEL] = n_levels, first_level
    layout[:, MISSING_RANK] = np.where(has_missing, n_levels - 1, -1)
    return layout


@helper
def lower_bound(ascending: Any, start: Any, end: Any, value: Any) -> Any:
    """The first index in [start, end) whose element is at least `value`, or `end`."""
    low, high = np.int64(start), np.int64(end)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def rank_of(columns: Columns, feature: Any, row: Any) -> Any:
    """The rank of one value."""
    first, width = columns.layout[feature, FIRST_RANK], columns.layout[feature, WIDTH]
    if len(columns.entry_rows):
        end = first + columns.layout[feature, N_ENTRIES]
        entry = lower_bound(columns.entry_rows, first, end, row)
        if entry < end and columns.entry_rows[entry] == row:
            return np.int32(columns.ranks32[entry])
        return np.int32(columns.layout[feature, ZERO_RANK])
    if width == 1:
        return np.int32(columns.ranks8[first + row])
    if width == 2:
        return np.int32(columns.ranks16[first + row])
    return np.int32(columns.ranks32[first + row])


@helper
def level_of(columns: Columns, feature: Any, rank: Any) -> Any:
    """The value that a rank stands for, as a float64."""
    index = columns.layout[feature, FIRST_LEVEL] + rank
    if len(columns.levels32):
        return np.float64(columns.levels32[index])
    return columns.levels64[index]
