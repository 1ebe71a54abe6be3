"""Matrix products on the register tile."""

from typing import Any, NamedTuple

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import read, write
from mlxp_kernels.cpu.jit import routine
from mlxp_kernels.cpu.simd import LANES, store
from mlxp_kernels.cpu.team import count_parts, share, team_kernel
from mlxp_kernels.cpu.tile import ROWS, Axis, Panels, register_tile

NS_PER_PRODUCT = 0.03  # of two numbers, on one core
_BLOCK_DEPTH, _BLOCK_COLUMNS = 512, 64  # of B at a time, which stays in the second-level cache
PACKED_SIZE = _BLOCK_DEPTH * _BLOCK_COLUMNS


class Rows(NamedTuple):
    """The rows of a matrix in a flat array."""

    values: Any
    starts: Axis


class Strided(NamedTuple):
    """A matrix in a flat array."""

    values: Any
    row_step: int
    column_step: int


@helper
def line(length: Any, step: Any) -> Axis:
    """An axis of one run."""
    return Axis(1, 0, length, step)


@helper
def whole_panels(n_columns: Any) -> Any:
    """How many panels hold these columns."""
    return (n_columns + LANES - 1) // LANES


@helper
def _store_sums(state: Any, i: int, panel: int, sums: Any) -> None:
    c, starts, n_rows, n_columns, adds = state
    if i < n_rows:
        at, span = starts[i] + panel * LANES, n_columns - panel * LANES
        write(c, at, span, sums + read(c, at, span) if adds else sums)


_tile = register_tile(_store_sums)


@helper
def _next_starts(axis: Axis, cursor: Any, n_left: int) -> Any:
    """The next `ROWS` positions, and the cursor after them. Past the end, the last repeats."""
    at, j = cursor
    step = axis.step
    if j + ROWS < axis.length:
        starts = at, at + step, at + 2 * step, at + 3 * step, at + 4 * step, at + 5 * step
        return starts, (at + ROWS * step, j + ROWS)
    b = _advance(axis, cursor, n_left > 1)
    c = _advance(axis, b, n_left > 2)
    d = _advance(axis, c, n_left > 3)
    e = _advance(axis, d, n_left > 4)
    f = _advance(axis, e, n_left > 5)
    return (at, b[0], c[0], d[0], e[0], f[0]), _advance(axis, f, True)


@helper
def _advance(axis: Axis, cursor: Any, moves: bool) -> Any:
    at, j = cursor
    if j + moves == axis.length:
        return at + axis.jump - j * axis.step, 0
    return at + moves * axis.step, j + moves


@routine
def multiply(a: Rows, depth: Axis, b: Panels, c: Rows, n_columns: int, adds: bool) -> None:
    """c = a @ b, or c += a @ b."""
    n_rows, n_panels = a.starts.n_runs * a.starts.length, whole_panels(n_columns)
    in_a = in_c = (0, 0)
    for n_left in range(n_rows, 0, -ROWS):
        rows, in_a = _next_starts(a.starts, in_a, n_left)
        targets, in_c = _next_starts(c.starts, in_c, n_left)
        panel, state = 0, (c.values, targets, n_left, n_columns, adds)
        while panel < n_panels:
            panel = _tile(a.values, rows, depth, b, panel, n_panels, state)


@routine
def pack_panel(b: Strided, depth: int, n_columns: int, panel: Any) -> None:
    """Copy up to `LANES` columns of `b` into one panel, padded with zeros."""
    if b.column_step == 1:
        for k in range(depth):
            store(panel, k * LANES, read(b.values, k * b.row_step, n_columns))
        return
    for j in range(LANES):
        column, lane = b.values[j * b.column_step :], panel[j:]
        for k in range(depth):
            lane[abs(k * LANES)] = column[abs(k * b.row_step)] if j < n_columns else 0


def matmul(team: Any, packed: Any, a: Any, b: Any, out: Any) -> None:
    """out = a @ b. `a` and `b` are contiguous or transposed; `packed` has a row for each member."""
    (m, k), n = a.shape, b.shape[1]
    # A small batch is bound by reading B, as if it had more rows.
    n_parts = count_parts(team, NS_PER_PRODUCT * (m + ROWS) * n * k, max(m // ROWS, n // LANES))
    _matmul(team, n_parts, (_strided(a), _strided(b), out.ravel(), m, n, k, packed))


def _strided(matrix: Any) -> Strided:
    n_rows, n_columns = matrix.shape
    steps = (n_columns, 1) if matrix.flags.c_contiguous else (1, n_rows)
    return Strided(matrix.ravel("K"), *steps)


@helper
def _matmul_part(part: int, n_parts: int, arguments: Any) -> None:
    a, b, c, m, n, k, packed = arguments
    (top, bottom), (first, last) = (0, m), (0, whole_panels(n))
    # Parts that divide the rows all pack the same B, so divide the columns if they divide well.
    if last % n_parts == 0 or last >= 4 * n_parts or m < ROWS * n_parts:
        first, last = share(part, n_parts, last)
    else:
        top, bottom = share(part, n_parts, m)
    in_place = m <= 2 * ROWS and b.column_step == 1 and n % LANES == 0
    n_blocks = (k + _BLOCK_DEPTH - 1) // _BLOCK_DEPTH
    for block in range(n_blocks):
        start, end = share(block, n_blocks, k)
        depth = end - start
        rows = Rows(
            a.values[top * a.row_step + start * a.column_step :], line(bottom - top, a.row_step)
        )
        for left in range(first * LANES, last * LANES, _BLOCK_COLUMNS):
            n_columns = min(_BLOCK_COLUMNS, last * LANES - left, n - left)
            corner = b.values[start * b.row_step + left * b.column_step :]
            panels = Panels(corner, b.row_step, LANES)
            if not in_place:
                panels = Panels(packed[part], LANES, depth * LANES)
                for j in range(0, n_columns, LANES):
                    columns = Strided(corner[j * b.column_step :], b.row_step, b.column_step)
                    pack_panel(columns, depth, n_columns - j, panels.values[j * depth :])
            results = Rows(c[top * n + left :], line(bottom - top, n))
            multiply(rows, line(depth, a.column_step), panels, results, n_columns, block > 0)


_matmul = team_kernel(_matmul_part)
