"""`abs`, `math.sqrt`, `math.exp` and `math.log` of vectors. LLVM would call libm for each lane."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.cpu.simd import LANES, Vector

_INT32 = ir.IntType(32)


def _instruction(function: Any, name: str) -> None:
    @intrinsic
    def apply(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = args[0].type
            full_name = f"llvm.{name}.v{LANES}{kind.element.intrinsic_name}"
            prototype = ir.FunctionType(kind, [kind])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, prototype, full_name), args
            )

        return vector(vector), emit

    @overload(function, target="cpu", strict=False, jit_options={"forceinline": True})
    def _of_vector(x: Any) -> Any:
        return (lambda x: apply(x)) if isinstance(x, Vector) else None


_instruction(abs, "fabs")
_instruction(math.sqrt, "sqrt")


@intrinsic
def _power_of_two(typing: Any, vector: Any) -> Any:
    """2**k, from a float whose lowest bits hold k plus the exponent's bias."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ints = ir.VectorType(ir.IntType(vector.lane.bitwidth), LANES)
        shift = ints([np.finfo(str(vector.lane)).nmant] * LANES)
        return builder.bitcast(builder.shl(builder.bitcast(args[0], ints), shift), args[0].type)

    return vector(vector), emit


@overload(math.exp, target="cpu", strict=False, jit_options={"forceinline": True})
def _exp_of_vector(x: Any) -> Any:
    """exp x = 2**k exp(x - k log 2), by its series. It saturates short of 0 and infinity."""
    if not isinstance(x, Vector):
        return None
    info = np.finfo(str(x.lane))
    n_terms, most = (7 if x.lane == types.float32 else 13), math.log(2) * (info.maxexp - 2)
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1
    # The first part has so few bits that its product with k is exact.
    high, low, to_bits = 0.693359375, -2.1219444005469058e-4, 1 / math.log(2)
    coefficients = tuple(1 / math.factorial(i) for i in range(n_terms, -1, -1))

    def exp(x: Any) -> Any:
        x = where(x > most, most, x)
        x = where(x < -most, -most, x)
        biased = x * to_bits + rounder
        r = x - (biased - rounder) * high - (biased - rounder) * low
        square = r * r  # Two short chains take less time than a long one.
        series = r * coefficients[0] + coefficients[1]
        for i in range(2, n_terms + 1, 2):
            series = series * square + (r * coefficients[i] + coefficients[i + 1])
        return series * _power_of_two(biased)

    return exp


@intrinsic
def _mantissa_and_exponent(typing: Any, vector: Any) -> Any:
    """m in [1/√2, √2) and e, such that m * 2**e is the (positive, normal) number."""
    width = vector.lane.bitwidth
    mantissa_bits = np.finfo(str(vector.lane)).nmant
    root_half = int(np.array(0.5**0.5, str(vector.lane)).view(f"int{width}"))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ints = ir.VectorType(ir.IntType(width), LANES)
        bits, shift = builder.bitcast(args[0], ints), ints([mantissa_bits] * LANES)
        exponent = builder.ashr(builder.sub(bits, ints([root_half] * LANES)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), args[0].type)
        exponent = builder.trunc(exponent, ir.VectorType(_INT32, LANES))
        parts = [mantissa, builder.sitofp(exponent, args[0].type)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(vector, 2)(vector), emit


@overload(math.log, target="cpu", strict=False)
def _log_of_vector(x: Any) -> Any:
    """log m = 2 atanh((m - 1) / (m + 1)), by its series. LLVM would call libm for each lane."""
    if not isinstance(x, Vector):
        return None
    n_terms = 5 if x.lane == types.float32 else 10
    log_of_two = math.log(2)

    def log(x: Any) -> Any:
        m, e = _mantissa_and_exponent(x)
        z = (m - 1) / (m + 1)
        series = z * 0
        for i in range(n_terms):
            series = series * (z * z) + 2 / (2 * (n_terms - i) - 1)
        return series * z + e * log_of_two

    return log
