"""Sixteen-lane vectors for Numba, on LLVM's portable vector types.

LLVM maps one to a register under AVX-512, two under AVX2 and four on Arm. Vectors take Python's
operators and the functions of `common.arithmetic`; a scalar operand fills every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from mlxp_kernels.common.arithmetic import TAG_BITS, difference, product, real, tagged, where
from mlxp_kernels.common.jit import helper

LANES = 16
ALL_LANES = 2**LANES - 1
_INT32 = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `LANES` numbers or booleans."""

    def __init__(self, lane: Any) -> None:
        self.lane = lane
        super().__init__(f"Vector({lane})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.lane).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _indices(values: Any) -> Any:
    return ir.Constant(ir.VectorType(_INT32, LANES), list(values))


def _convert(builder: Any, value: Any, old: Any, new: Any, result: Any) -> Any:
    if old == new or (old.bitwidth == new.bitwidth and type(old) is type(new)):
        return value
    if isinstance(old, types.Integer):
        return (builder.sitofp if old.signed else builder.uitofp)(value, result)
    if isinstance(new, types.Integer):
        return builder.fptosi(value, result)
    return (builder.fpext if old.bitwidth < new.bitwidth else builder.fptrunc)(value, result)


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return _convert(builder, value, given.lane, wanted.lane, context.get_value_type(wanted))
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    lane = context.cast(builder, value, given, wanted.lane)
    first = builder.insert_element(blank, lane, _INT32(0))
    return builder.shuffle_vector(first, blank, _indices([0] * LANES))


def _common_vector(*operands: Any) -> Vector | None:
    vectors = {operand for operand in operands if isinstance(operand, Vector)}
    if vectors == {Vector(types.float32), Vector(types.float64)}:
        return Vector(types.float64)
    return vectors.pop() if len(vectors) == 1 else None


def _define(function: Any, on_ints: Any, on_floats: Any, *, compares: bool = False) -> None:
    """Make a binary function work lane by lane. The two emitters take a builder and operands."""

    def result_type(a: Any, b: Any) -> Vector | None:
        vector = _common_vector(a, b)
        return Vector(types.boolean) if vector and compares else vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector: Any = _common_vector(*signature.args)
        a, b = (as_vector(context, builder, args[i], signature.args[i], vector) for i in (0, 1))
        return (on_floats if isinstance(vector.lane, types.Float) else on_ints)(builder, a, b)

    type_callable(function)(lambda context: result_type)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(emit)


def _comparison(method: str, symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, method)(symbol, a, b)


def _fusing(method: str) -> Callable[..., Any]:
    """An operation that may become part of a fused multiply-add."""
    return lambda builder, a, b: getattr(builder, method)(a, b, flags=["contract"])


_Builder = ir.IRBuilder
for _function, _on_ints, _on_floats in [
    (operator.add, _Builder.add, _fusing("fadd")),
    (operator.iadd, _Builder.add, _fusing("fadd")),
    (operator.sub, _Builder.sub, _fusing("fsub")),
    (difference, _Builder.sub, _Builder.fsub),
    (operator.mul, _Builder.mul, _fusing("fmul")),
    (product, _Builder.mul, _Builder.fmul),
    (operator.truediv, None, _Builder.fdiv),
    (operator.and_, _Builder.and_, None),
    (operator.or_, _Builder.or_, None),
    (operator.xor, _Builder.xor, None),
    (operator.lshift, _Builder.shl, None),
    (operator.rshift, _Builder.ashr, None),
]:
    _define(_function, _on_ints, _on_floats)
for _function, _symbol in [
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.eq, "=="),
    (operator.ge, ">="),
    (operator.gt, ">"),
]:
    _on_ints, _on_floats = _comparison("icmp_signed", _symbol), _comparison("fcmp_ordered", _symbol)
    _define(_function, _on_ints, _on_floats, compares=True)
_on_ints, _on_floats = _comparison("icmp_signed", "!="), _comparison("fcmp_unordered", "!=")
_define(operator.ne, _on_ints, _on_floats, compares=True)


@type_callable(where)
def _type_where(context: Any) -> Any:
    def result_type(condition: Any, if_true: Any, if_false: Any) -> Vector | None:
        if not isinstance(condition, Vector):
            return None
        return _common_vector(if_true, if_false) or Vector(if_true)

    return result_type


@lower_builtin(where, Vector, types.Any, types.Any)
def _emit_where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    result = signature.return_type
    choices = (as_vector(context, builder, args[i], signature.args[i], result) for i in (1, 2))
    return builder.select(args[0], *choices)


@type_callable(real)
def _type_real(context: Any) -> Any:
    floats = {Vector(types.int32): Vector(types.float32)}
    return lambda amount: floats.get(amount, amount) if isinstance(amount, Vector) else None


@lower_builtin(real, Vector)
def _emit_real(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if signature.args[0] == signature.return_type:
        return args[0]
    return builder.sitofp(args[0], context.get_value_type(signature.return_type))


@type_callable(tagged)
def _type_tagged(context: Any) -> Any:
    return lambda values, first: values if values == Vector(types.float64) else None


@lower_builtin(tagged, Vector, types.Integer)
def _emit_tagged(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The lanes count up from the index, which is a multiple of `LANES`."""
    first = as_vector(context, builder, args[1], signature.args[1], Vector(types.int64))
    bits = builder.and_(builder.bitcast(args[0], first.type), first.type([~TAG_BITS] * LANES))
    tags = builder.or_(first, first.type([*range(LANES)]))
    return builder.bitcast(builder.or_(bits, tags), args[0].type)


def vector_address(
    context: Any, builder: Any, array_type: Any, value: Any, start_type: Any, start: Any
) -> Any:
    array = context.make_array(array_type)(context, builder, value)
    start = context.cast(builder, start, start_type, types.intp)
    if context.enable_boundscheck:
        for index in start, builder.add(start, start.type(LANES - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]`, of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(
            vector_address(context, builder, array, args[0], start, args[1]), align=1
        )

    return Vector(array.dtype)(array, start), emit


@intrinsic
def take(typing: Any, array: Any, indices: Any, start: Any) -> Any:
    """`array[indices[start : start + LANES]]`; unsigned integers come as int32.

    Plain loads, since gather instructions are slower on most processors that have them.
    """
    result = Vector(array.dtype if isinstance(array.dtype, types.Float) else types.int32)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        block = vector_address(context, builder, indices, args[1], start, args[2])
        block = builder.bitcast(block, context.get_value_type(indices.dtype).as_pointer())
        vector = ir.Constant(context.get_value_type(Vector(array.dtype)), ir.Undefined)
        for lane in map(_INT32, range(LANES)):
            index = builder.load(builder.gep(block, [lane]))
            index = context.cast(builder, index, indices.dtype, types.intp)
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, index, source.nitems)
            vector = builder.insert_element(
                vector, builder.load(builder.gep(source.data, [index])), lane
            )
        wanted = context.get_value_type(result)
        return vector if vector.type == wanted else builder.zext(vector, wanted)

    return result(array, indices, start), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """`array.flat[start : start + LANES] = value`, of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = as_vector(context, builder, args[2], value, Vector(array.dtype))
        builder.store(
            vector, vector_address(context, builder, array, args[0], start, args[1]), align=1
        )

    return types.none(array, start, value), emit


@intrinsic
def store_chosen(typing: Any, array: Any, start: Any, vector: Any, chosen: Any) -> Any:
    """Store the chosen lanes side by side, and return where they end. `LANES` are overwritten."""
    half = LANES // 2  # AVX2 permutes eight lanes at most.
    bits = np.arange(1 << half)[:, None] >> np.arange(half) & 1
    orders = np.argsort(1 - bits, axis=1, kind="stable").astype(np.uint8).tobytes()

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = context.insert_const_bytes(builder.module, orders, "lane_orders")
        table = builder.bitcast(table, ir.VectorType(ir.IntType(8), half).as_pointer())
        end = context.cast(builder, args[1], start, types.intp)
        vector_address(context, builder, array, args[0], types.intp, end)  # for its bounds check
        data = context.make_array(array)(context, builder, args[0]).data
        for first in 0, half:
            lanes = ir.VectorType(_INT32, half)(list(range(first, first + half)))
            values, mask = (builder.shuffle_vector(v, v, lanes) for v in args[2:])
            mask = builder.zext(builder.bitcast(mask, ir.IntType(half)), end.type)
            order = builder.zext(builder.load(builder.gep(table, [mask]), align=1), lanes.type)
            packed = values
            for lane in map(_INT32, range(half)):
                value = builder.extract_element(values, builder.extract_element(order, lane))
                packed = builder.insert_element(packed, value, lane)
            target = builder.bitcast(builder.gep(data, [end]), packed.type.as_pointer())
            builder.store(packed, target, align=1)
            end = builder.add(end, builder.ctpop(mask))
        return end

    return types.intp(array, start, vector, chosen), emit


@intrinsic
def full_like(typing: Any, array: Any, value: Any) -> Any:
    """A vector, or a number in every lane, in the element type of `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vector(context, builder, args[1], value, signature.return_type)

    return Vector(array.dtype)(array, value), emit


@intrinsic
def widen(typing: Any, vector: Any) -> Any:
    """Float lanes as float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], vector, signature.return_type)

    return Vector(types.float64)(vector), emit


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ... 15 as int32."""
    return Vector(types.int32)(), lambda *_: _indices(range(LANES))


@intrinsic
def lane_bits(typing: Any, chosen: Any) -> Any:
    """A number with bit i set if lane i is true."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(chosen), emit


@helper
def first_lanes(count: int) -> int:
    """The `lane_bits` of the first `count` lanes, or of all."""
    return (1 << min(count, LANES)) - 1


@intrinsic
def first_lane(typing: Any, bits: Any) -> Any:
    """The lowest that is set in some `lane_bits`. `bits & (bits - 1)` clears it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@intrinsic
def running_sum(typing: Any, vector: Any) -> Any:
    """Each lane plus all lanes before it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(vector.lane, types.Float) else builder.add
        sums, zeros = args[0], ir.Constant(args[0].type, None)
        for step in 1, 2, 4, 8:
            moved = _indices(range(LANES - step, 2 * LANES - step))
            sums = add(sums, builder.shuffle_vector(zeros, sums, moved))
        return sums

    return vector(vector), emit


@intrinsic
def last_lane(typing: Any, vector: Any) -> Any:
    """The last lane, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.shuffle_vector(args[0], args[0], _indices([LANES - 1] * LANES))

    return vector(vector), emit


def _reduction(on_ints: str, on_floats: str) -> Any:
    """A function from a vector without NaN to a scalar."""

    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lane, is_float = args[0].type.element, isinstance(vector.lane, types.Float)
            name = f"{on_floats if is_float else on_ints}.v{LANES}{lane.intrinsic_name}"
            operands = [lane(0), *args] if name.startswith("fadd") else args
            prototype = ir.FunctionType(lane, [operand.type for operand in operands])
            function = cgutils.get_or_insert_function(
                builder.module, prototype, f"llvm.vector.reduce.{name}"
            )
            return builder.call(
                function, operands, fastmath=["reassoc", "nnan", "nsz"] if is_float else []
            )

        return vector.lane(vector), emit

    return intrinsic(reduce)


smallest = _reduction("smin", "fmin")
largest = _reduction("smax", "fmax")
lane_sum = _reduction("add", "fadd")  # in any order
any_lane = _reduction("or", "")
