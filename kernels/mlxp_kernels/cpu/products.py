"""The parts of matrix products: packing B, and multiplying by it on the register tile."""

from typing import Any, NamedTuple

from mlxp_kernels.common.jit import helper
from mlxp_kernels.common.lanes import read, write
from mlxp_kernels.cpu.jit import routine
from mlxp_kernels.cpu.simd import LANES, store
from mlxp_kernels.cpu.tile import ROWS, Axis, Panels, register_tile

NS_PER_PRODUCT = 0.03  # of two numbers, on one core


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
