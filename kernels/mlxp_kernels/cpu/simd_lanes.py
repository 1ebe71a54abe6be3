"""The functions of `common.lanes`, on vectors."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from mlxp_kernels.common.lanes import counting_from, filled, read, write
from mlxp_kernels.cpu.simd import LANES, Vector, as_vector, full_like, load, store

_ON_THE_CPU: dict[str, Any] = {
    "target": "cpu",
    "strict": False,
    "jit_options": {"forceinline": True},
}


def _masked(context: Any, builder: Any, array_type: Any, args: Any, value: Any = None) -> Any:
    """Load the first lanes, or store `value` to them, and touch no memory beyond."""
    array, at, span = context.make_array(array_type)(context, builder, args[0]), args[1], args[2]
    if context.enable_boundscheck:
        for index in at, builder.add(at, builder.sub(span, span.type(1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector, counts = context.get_value_type(Vector(array_type.dtype)), Vector(types.int32)
    spans = as_vector(context, builder, span, types.intp, counts)
    mask = builder.icmp_signed("<", spans.type([*range(LANES)]), spans)
    operands = [
        builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer()),
        ir.IntType(32)(1),
        mask,
    ]
    verb, result = ("load", vector) if value is None else ("store", ir.VoidType())
    operands = [*operands, vector(None)] if value is None else [value, *operands]
    name = f"llvm.masked.{verb}.v{LANES}{vector.element.intrinsic_name}.p0"
    prototype = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), operands)


@intrinsic
def _load_some(typing: Any, array: Any, at: Any, span: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _masked(context, builder, array, args)

    return Vector(array.dtype)(array, types.intp, types.intp), emit


@intrinsic
def _store_some(typing: Any, array: Any, at: Any, span: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = as_vector(context, builder, args[3], value, Vector(array.dtype))
        _masked(context, builder, array, args, vector)

    return types.none(array, types.intp, types.intp, value), emit


@intrinsic
def _wide_lane_numbers(typing: Any) -> Any:
    return Vector(types.int64)(), lambda *_: ir.VectorType(ir.IntType(64), LANES)([*range(LANES)])


@overload(read, **_ON_THE_CPU)
def _read(array: Any, at: Any, span: Any) -> Any:
    return lambda array, at, span: load(array, at) if span >= LANES else _load_some(array, at, span)


@overload(write, **_ON_THE_CPU)
def _write(array: Any, at: Any, span: Any, value: Any) -> Any:
    def write_lanes(array: Any, at: Any, span: Any, value: Any) -> None:
        if span >= LANES:
            store(array, at, value)
        else:
            _store_some(array, at, span, value)

    return write_lanes


@overload(filled, **_ON_THE_CPU)
def _filled(array: Any, number: Any) -> Any:
    return lambda array, number: full_like(array, number)


@overload(counting_from, **_ON_THE_CPU)
def _counting_from(start: Any) -> Any:
    return lambda start: _wide_lane_numbers() + start
