"""The product of two whole matrices, in blocks that suit the caches.

Word counts, one-hot columns and ReLU can leave A mostly zero. Its zeros are then skipped.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import filled, read, write
from mlxp_kernels.common.scratch import Scratch
from mlxp_kernels.cpu.jit import routine
from mlxp_kernels.cpu.products import (
    NS_PER_PRODUCT,
    Rows,
    Strided,
    line,
    multiply,
    pack_panel,
    whole_panels,
)
from mlxp_kernels.cpu.simd import LANES, lane_numbers, load, store_chosen
from mlxp_kernels.cpu.team import count_parts, share, team_kernel
from mlxp_kernels.cpu.tile import ROWS, Panels

_COLUMNS = 4 * LANES  # of B at a time
_DEPTH = 512  # rows of B at a time: they stay in the second-level cache
_LISTED_BYTES = 24_000  # of B at a time when zeros are skipped: they stay in the first level
_LISTED_ROWS = 256  # of A at a time
_LIST_SIZE = _LISTED_ROWS * (_LISTED_BYTES // (4 * _COLUMNS)) + LANES
_PROBES = 200  # values of A that tell how full it is
# Four AVX-512 sums cannot hide the latency of their additions, so skipping gains less there.
_MOST_FULL = 0.15 if binding.get_host_cpu_features().get("avx512f") else 0.3


class _Workspace(NamedTuple):
    """A row for each member of the team."""

    packed: Any
    values: Any  # those of a block of A that are not zero, row after row
    depths: Any  # their columns
    ends: Any  # of each row's


def matmul(team: Any, scratch: Scratch, a: Any, b: Any, out: Any) -> None:
    """out = a @ b. `a` and `b` are contiguous or transposed."""
    (m, k), n, size = a.shape, b.shape[1], len(team)
    reals = scratch.array("blocks", (size, _DEPTH * _COLUMNS + _LIST_SIZE), out.dtype)
    ints = scratch.array("lists", (size, _LISTED_ROWS + _LIST_SIZE), np.int32)
    # A small batch is bound by reading B, as if it had more rows.
    n_parts = count_parts(team, NS_PER_PRODUCT * (m + ROWS) * n * k, max(m // ROWS, n // LANES))
    layouts = a.flags.c_contiguous, b.flags.c_contiguous
    _matmul(team, n_parts, (a.ravel("K"), b.ravel("K"), out.ravel(), layouts, m, n, k, reals, ints))


def _matmul_part(part: int, n_parts: int, arguments: Any) -> None:
    a_values, b_values, c, layouts, m, n, k, reals, ints = arguments
    a = Strided(a_values, k, 1) if layouts[0] else Strided(a_values, 1, m)
    b = Strided(b_values, n, 1) if layouts[1] else Strided(b_values, 1, k)
    own, split = reals[part], _DEPTH * _COLUMNS
    space = _Workspace(
        own[:split], own[split:], ints[part][_LISTED_ROWS:], ints[part][:_LISTED_ROWS]
    )
    skips = n >= _COLUMNS and (m < ROWS // 2 or _fullness(a_values) < _MOST_FULL)

    rows, columns, n_panels = (0, m), (0, n), whole_panels(n)
    # Parts that divide the rows all pack the same B, and those that divide the columns all read A.
    if m < ROWS * n_parts or (m < n and (n_panels % n_parts == 0 or n_panels >= 4 * n_parts)):
        first, last = share(part, n_parts, n_panels)
        columns = first * LANES, min(last * LANES, n)
    else:
        rows = share(part, n_parts, m)

    most_depth = _LISTED_BYTES // (c.itemsize * _COLUMNS) if skips else _DEPTH
    n_blocks, height = (k + most_depth - 1) // most_depth, _LISTED_ROWS if skips else m
    for top in range(rows[0], rows[1], height):
        n_rows = min(height, rows[1] - top)
        for block in range(n_blocks):
            start, end = share(block, n_blocks, k)
            some_a, depth = _from(a, top, start), end - start
            if skips:
                _list_values(some_a, n_rows, depth, space)
            for left in range(columns[0], columns[1], _COLUMNS):
                width, some_b = min(_COLUMNS, columns[1] - left), _from(b, start, left)
                panels = Panels(some_b.values, b.row_step, LANES)
                if n_rows > 2 * ROWS or b.column_step != 1 or width < _COLUMNS:
                    panels = _packed(some_b, depth, width, space.packed)
                results = Rows(c[top * n + left :], line(n_rows, n))
                if skips:
                    _multiply_listed(space, panels, results, width, block > 0)
                else:
                    lines = Rows(some_a.values, line(n_rows, a.row_step))
                    multiply(lines, line(depth, a.column_step), panels, results, width, block > 0)


@helper
def _from(matrix: Strided, row: int, column: int) -> Strided:
    corner = matrix.values[row * matrix.row_step + column * matrix.column_step :]
    return Strided(corner, matrix.row_step, matrix.column_step)


@helper
def _packed(b: Strided, depth: int, n_columns: int, room: Any) -> Panels:
    for j in range(0, n_columns, LANES):
        pack_panel(_from(b, 0, j), depth, n_columns - j, room[j * depth :])
    return Panels(room, LANES, depth * LANES)


@helper
def _fullness(values: Any) -> float:
    count, at, leap = 0, 0, int(0.618 * len(values))  # The golden ratio falls into no pattern.
    for _ in range(_PROBES):
        count += values[at] != 0
        at += leap - len(values) * (at + leap >= len(values))
    return count / _PROBES


@routine
def _list_values(a: Strided, n_rows: int, depth: int, space: _Workspace) -> None:
    end = 0
    for i in range(n_rows):
        row = a.values[i * a.row_step :]
        if a.column_step == 1:
            for k in range(0, depth, LANES):
                values = read(row, k, depth - k)
                store_chosen(space.depths, end, lane_numbers() + k, values != 0)
                end = store_chosen(space.values, end, values, values != 0)
        else:
            for k in range(depth):
                value = row[np.uint64(k * a.column_step)]
                space.values[np.uint64(end)], space.depths[np.uint64(end)] = value, k
                end += value != 0
        space.ends[i] = end


@routine
def _multiply_listed(space: _Workspace, b: Panels, c: Rows, n_columns: int, adds: bool) -> None:
    start = np.uint32(0)
    for i in range(c.starts.length):
        s0 = s1 = s2 = s3 = filled(c.values, 0)
        end = np.uint32(space.ends[i])
        for entry in range(start, end):
            value, at = space.values[entry], space.depths[entry] * b.step
            s0 += load(b.values, at) * value
            s1 += load(b.values, at + b.jump) * value
            s2 += load(b.values, at + 2 * b.jump) * value
            s3 += load(b.values, at + 3 * b.jump) * value
        row, start = c.values[i * c.starts.step :], end
        _store(row, 0, n_columns, s0, adds)
        _store(row, LANES, n_columns, s1, adds)
        _store(row, 2 * LANES, n_columns, s2, adds)
        _store(row, 3 * LANES, n_columns, s3, adds)


@helper
def _store(row: Any, at: int, end: int, sums: Any, adds: bool) -> None:
    if at < end:
        write(row, at, end - at, sums + read(row, at, end - at) if adds else sums)


_matmul = team_kernel(_matmul_part)
