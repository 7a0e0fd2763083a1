"""Lanes: one cache line of floats as a single value in a kernel.

Numba leaves loops as short as a row of tag scores unvectorised, so the hot ones are written with
these. LLVM splits the value on processors with narrower registers. Indices count the array's
elements as if it were flat, and are not checked.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from spacy_nerstack.kernels.jit import inlined

LANES, DOUBLE_LANES = 16, 8  # Of float32, and of float64.
MAX_INT8_TERMS = 256
MAX_EXPONENT = 150.0
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def padded(width: int, lanes: int = LANES) -> int:
    return -(-width // lanes) * lanes


def aligned_rows(n_rows: int, width: int) -> np.ndarray:
    """Zeroed float32 rows that start on cache lines. NumPy's would each straddle two."""
    memory = np.zeros(n_rows * width + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + n_rows * width].reshape(n_rows, width)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, DOUBLE_LANES if dtype == types.float64 else LANES
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """Of the element that the first two arguments name, as a pointer to `kind`."""
    array = cgutils.create_struct_proxy(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), kind.as_pointer())


def _load(typing_context: Any, array: Any, index: Any) -> Any:
    """The lanes from array.flat[index] on. int8 becomes int16, for sums of MAX_INT8_TERMS."""
    lanes = _Lanes(types.int16 if array.dtype == types.int8 else array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), lanes.count)
        stored = builder.load(
            _address(context, builder, signature, arguments, kind), align=1, typ=kind
        )
        if array.dtype == types.int8:
            return builder.sext(stored, context.get_value_type(lanes))
        return stored

    return (lanes(array, types.int64), generate) if array.layout == "C" else None


def _zeros_for(typing_context: Any, array: Any) -> Any:
    """Zeros of the kind that `load` gives for this array."""
    lanes = _Lanes(types.int16 if array.dtype == types.int8 else array.dtype)
    return lanes(array), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


def _as_floats(typing_context: Any, lanes: Any) -> Any:
    floats = _Lanes(types.float32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if lanes == floats:
            return arguments[0]
        return builder.sitofp(arguments[0], context.get_value_type(floats))

    return floats(lanes), generate


def _store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], address, align=1)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.void(array, types.int64, lanes), generate) if fits else None


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start bringing array.flat[index] into the cache. An index out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # Read, keep, data.

    return types.void(array, types.int64), generate


def _broadcast(typing_context: Any, value: Any) -> Any:
    """The float in every lane."""
    lanes = _Lanes(value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = ir.Constant(context.get_value_type(lanes), None)
        for lane in range(lanes.count):
            result = builder.insert_element(result, arguments[0], _INT32(lane))
        return result

    return lanes(value), generate


def _lane_sum(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_element(arguments[0], _INT32(i)) for i in range(lanes.count)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:], strict=False))
        return terms[0]

    return lanes.dtype(lanes), generate


def _lane_exp(typing_context: Any, lanes: Any) -> Any:
    """exp of float64 lanes, to eight digits. -inf gives 0; the rest is held to +-MAX_EXPONENT.

    exp(x) = 2 ** k * exp(r) for the whole k nearest to x / ln 2, with Taylor's series for exp(r).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = x = arguments[0]
        doubles, wholes = x.type, ir.VectorType(_INT64, DOUBLE_LANES)

        def all_of(value: float, kind: Any = doubles) -> Any:
            return ir.Constant(kind, [value] * DOUBLE_LANES)

        def times_plus(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        for sign, limit in ((">", all_of(MAX_EXPONENT)), ("<", all_of(-MAX_EXPONENT))):
            x = builder.select(builder.fcmp_ordered(sign, x, limit), limit, x)
        # Adding 2 ** 52 rounds, and leaves k + 1023, the exponent field of 2 ** k, in the low bits.
        rounder = all_of(2.0**52 + 1023)
        rounded = times_plus(x, all_of(1 / math.log(2)), rounder)
        r = times_plus(builder.fsub(rounded, rounder), all_of(-math.log(2)), x)
        series = all_of(1 / math.factorial(7))
        for degree in reversed(range(7)):
            series = times_plus(series, r, all_of(1 / math.factorial(degree)))
        power = builder.shl(builder.bitcast(rounded, wholes), all_of(52, wholes))
        result = builder.fmul(series, builder.bitcast(power, doubles))
        is_zero = builder.fcmp_ordered("==", given, all_of(-math.inf))
        return builder.select(is_zero, all_of(0.0), result)

    return (lanes(lanes), generate) if lanes.dtype == types.float64 else None


def _define_operator(function: Any, instruction: str) -> None:
    def typed(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            # Fusing changes the rounding, and saved word clusters depend on that of float32.
            flags = ["contract"] if left.dtype == types.float64 else []
            name = instruction if left.dtype == types.int16 else f"f{instruction}"
            return getattr(builder, name)(*arguments, flags=flags)

        return left(left, right), generate

    apply: Any = intrinsic(typed)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants equal signatures.
        if isinstance(left, _Lanes) and left == right:
            return lambda left, right: apply(left, right)

    overload(function)(choose)


_define_operator(operator.add, "add")
_define_operator(operator.mul, "mul")
load: Any = intrinsic(_load)
zeros_for: Any = intrinsic(_zeros_for)
as_floats: Any = intrinsic(_as_floats)
store: Any = intrinsic(_store)
prefetch: Any = intrinsic(_prefetch)
broadcast: Any = intrinsic(_broadcast)
lane_sum: Any = intrinsic(_lane_sum)
lane_exp: Any = intrinsic(_lane_exp)


@inlined
def add_to(array: np.ndarray, index: int, lanes: Any) -> None:
    store(array, index, load(array, index) + lanes)


@inlined
def sum_of_rows(table: np.ndarray, rows: np.ndarray, first: int, last: int, lane: int) -> Any:
    """The sum of table[row, lane : lane + LANES] over rows[first:last]."""
    total = zeros_for(table)
    for i in range(first, last):
        total = total + load(table, rows[np.uint64(i)] * table.shape[1] + lane)
    return total
