"""The register tile: the inner loop of every matrix product, with an ending of the caller's choice.

A tile is `ROWS` rows of A times as many columns of B as the vector registers hold. Each step along
the depth loads a row of B, and multiplies it by one element of each row of A (Goto and van de
Geijn, 2008).
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mlxp_kernels.cpu.simd import LANES, Vector

ROWS = 6


class Axis(NamedTuple):
    """Positions in a flat array, in runs: run r's j-th is at `r * jump + j * step`.

    This lets a matrix be the patches of an image without copying them.
    """

    n_runs: int
    jump: int
    length: int
    step: int


class Panels(NamedTuple):
    """B, in panels of `LANES` columns. Whole panels are read, so the last must be padded."""

    values: Any
    step: int  # from a row to the next
    jump: int  # from a panel to the next


def register_row_bytes(triple: str, features: str) -> int:
    """How much of a row of the tile fits: four registers where there are 32, else two."""
    if "+avx512f" in features:
        return 4 * 64
    if triple.startswith(("aarch64", "arm64")):
        return 4 * 16
    return 2 * 32 if "+avx" in features else 2 * 16


def _vector_call(builder: Any, name: str, *operands: Any) -> Any:
    vector = operands[0].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    prototype = ir.FunctionType(vector, [vector] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), operands)


def _add_product(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _vector_call(builder, "fmuladd", a, b, total)


def add_paired_products(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """The step for int32 that each hold two int16. On x86 it does twice a float32 step's work."""
    count = 2 * a.type.count
    shorts, ints = ir.VectorType(ir.IntType(16), count), ir.VectorType(ir.IntType(32), count)
    products = builder.mul(*(builder.sext(builder.bitcast(v, shorts), ints) for v in (a, b)))
    even, odd = (
        builder.shuffle_vector(products, products, a.type([*range(first, count, 2)]))
        for first in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


def add_gap(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """The step that makes a tile of Manhattan distances."""
    return builder.fadd(total, _vector_call(builder, "fabs", builder.fsub(a, b)))


def keep_widest_gap(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """The step that makes a tile of Chebyshev distances."""
    gap = _vector_call(builder, "fabs", builder.fsub(a, b))
    return builder.select(builder.fcmp_ordered(">", gap, total), gap, total)


def register_tile(ending: Any, row_bytes: int | None = None, step: Any = None) -> Any:
    """Make `tile(a, rows, depth, b, panel, n_panels, state)`, which returns the next panel.

    It multiplies the rows of `a` that start at the tuple `rows`, along the `Axis` `depth`, by one
    or more of the `Panels` `b`. Then it calls the helper `ending(state, i, panel, sums)` with the
    vector of each row i and panel, while that is still in registers. A `step` takes the place
    of the multiply-add.
    """

    @intrinsic
    def tile(
        typing: Any, a: Any, rows: Any, depth: Any, b: Any, panel: Any, n_panels: Any, state: Any
    ) -> Any:
        ending_type = typing.resolve_value_type(ending)
        call = ending_type.get_call_type(
            typing, (state, types.intp, types.intp, Vector(a.dtype)), {}
        )

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            triple, _, features = context.codegen().magic_tuple()
            row_lanes = 8 * (row_bytes or register_row_bytes(triple, features)) // a.dtype.bitwidth
            index, first = context.get_value_type(types.intp), args[4]
            a_data = context.make_array(a)(context, builder, args[0]).data
            b_values, b_step, b_jump = cgutils.unpack_tuple(builder, args[3])
            b_data = context.make_array(b[0])(context, builder, b_values).data
            starts = [builder.gep(a_data, [row]) for row in cgutils.unpack_tuple(builder, args[1])]
            axis = cgutils.unpack_tuple(builder, args[2])
            finish = context.get_function(ending_type, call)
            following = cgutils.alloca_once(builder, index)

            def emit_panels(width: int) -> None:
                panels = [builder.add(first, index(p)) for p in range(width)]
                columns = [builder.gep(b_data, [builder.mul(p, b_jump)]) for p in panels]
                sums = _whole_panels(
                    builder, step or _add_product, starts, axis, columns, b_step, row_lanes
                )
                for i in range(ROWS):
                    for p, vector in zip(panels, sums[i], strict=True):
                        finish(builder, [args[6], index(i), p, vector])
                builder.store(builder.add(first, index(width)), following)

            def emit_widest(width: int) -> None:
                if width <= 1:
                    return emit_panels(1)
                fits = builder.icmp_signed("<=", builder.add(first, index(width)), args[5])
                with builder.if_else(fits) as (then, otherwise):
                    with then:
                        emit_panels(width)
                    with otherwise:
                        return emit_widest(width // 2)

            emit_widest(row_lanes // LANES)
            return builder.load(following)

        return types.intp(a, rows, depth, b, types.intp, types.intp, state), emit

    return tile


def _whole_panels(
    builder: Any, fold: Any, rows: Any, depth: Any, columns: Any, b_step: Any, row_lanes: int
) -> list[list[Any]]:
    """The sums of each row and panel. A panel too wide for the registers takes several passes."""
    if row_lanes >= LANES:
        return _sum_products(builder, fold, rows, depth, columns, b_step, LANES)
    pieces: list[list[Any]] = [[] for _ in rows]
    for lane in range(0, LANES, row_lanes):
        column = builder.gep(columns[0], [b_step.type(lane)])
        sums = _sum_products(builder, fold, rows, depth, [column], b_step, row_lanes)
        pieces = [earlier + new for earlier, new in zip(pieces, sums, strict=True)]
    return [[_joined(builder, row)] for row in pieces]


def _joined(builder: Any, pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    low, high = (
        _joined(builder, half) for half in (pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :])
    )
    count = 2 * low.type.count
    return builder.shuffle_vector(low, high, ir.VectorType(ir.IntType(32), count)([*range(count)]))


def _sum_products(
    builder: Any, fold: Any, rows: Any, depth: Any, columns: Any, b_step: Any, lanes: int
) -> list[list[Any]]:
    n_runs, jump, length, step = depth
    vector = ir.VectorType(rows[0].type.pointee, lanes)
    everywhere = ir.VectorType(ir.IntType(32), lanes)(None)
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
    zero = step.type(0)
    with (
        _loop(builder, n_runs, (zero, zero), (jump, builder.mul(length, b_step))) as run_starts,
        _loop(builder, length, run_starts, (step, b_step)) as (a_at, b_at),
    ):
        b_row = [
            builder.load(builder.bitcast(builder.gep(column, [b_at]), vector.as_pointer()), align=1)
            for column in columns
        ]
        for row, row_sums in zip(rows, sums, strict=True):
            element = builder.load(builder.gep(row, [a_at]))
            element = builder.insert_element(vector(ir.Undefined), element, step.type(0))
            element = builder.shuffle_vector(element, element, everywhere)
            for b, total in zip(b_row, row_sums, strict=True):
                builder.store(fold(builder, element, b, builder.load(total)), total)
    return [[builder.load(total) for total in row_sums] for row_sums in sums]


@contextlib.contextmanager
def _loop(builder: Any, count: Any, starts: Any, steps: Any) -> Iterator[list[Any]]:
    """Run at least once, advancing some offsets. Unrolling would only slow the short loops."""
    before, body = builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    counters = [builder.phi(count.type) for _ in (count, *starts)]
    yield counters[1:]
    for counter, start, step in zip(
        counters, (count, *starts), (count.type(-1), *steps), strict=True
    ):
        counter.add_incoming(start, before)
        counter.add_incoming(builder.add(counter, step), builder.block)
    after, module = builder.append_basic_block(), builder.module
    repeat = builder.cbranch(builder.icmp_signed(">", counters[0], count.type(1)), body, after)
    rule = module.add_metadata(["llvm.loop.unroll.disable"])
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = hints, rule  # LLVM knows a loop's hints by their naming themselves first.
    repeat.set_metadata("llvm.loop", hints)
    builder.position_at_end(after)
