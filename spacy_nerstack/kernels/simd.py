"""Working on rows sixteen floats at a time. Numba leaves loops this short unvectorised."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # One cache line. LLVM splits it on processors with narrower registers.
_FLOATS, _INT32 = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def aligned_rows(n_rows: int, width: int) -> np.ndarray:
    """Zeroed float32 rows that start on cache lines. NumPy's would each straddle two."""
    memory = np.zeros(n_rows * width + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + n_rows * width].reshape(n_rows, width)


class _Code:
    """Writes the instructions of one intrinsic, whose arguments it knows by their places."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.arguments = signature.args, arguments

    def array(self, i: int) -> Any:
        proxy = cgutils.create_struct_proxy(self.types[i])
        return proxy(self.context, self.builder, self.arguments[i])

    def address(self, i: int, index: Any, kind: Any) -> Any:
        return self.builder.bitcast(
            self.builder.gep(self.array(i).data, [index]), kind.as_pointer()
        )

    def load(self, i: int, index: Any) -> Any:
        kind = ir.VectorType(self.context.get_data_type(self.types[i].dtype), LANES)
        lanes = self.builder.load(self.address(i, index, kind), align=1, typ=kind)
        return lanes if kind == _FLOATS else self.builder.sitofp(lanes, _FLOATS)

    def store(self, i: int, index: Any, lanes: Any) -> None:
        self.builder.store(lanes, self.address(i, index, _FLOATS), align=1)

    def plus_scaled(self, total: Any, added: Any, factor: Any) -> Any:
        factors = ir.Constant(_FLOATS, None)
        for lane in range(LANES):
            factors = self.builder.insert_element(factors, factor, _INT32(lane))
        return self.builder.fadd(total, self.builder.fmul(added, factors))


def _can_add(target: Any, source: Any) -> bool:
    contiguous = target.layout == source.layout == "C"
    return (
        contiguous and target.dtype == types.float32 and source.dtype in (types.float32, types.int8)
    )


def _add_scaled(
    typing_context: Any, target: Any, at: Any, source: Any, start: Any, factor: Any
) -> Any:
    """target.flat[at : at + LANES] += factor * source.flat[start : start + LANES]"""

    def generate(*given: Any) -> None:
        code = _Code(*given)
        _, at, _, start, factor = code.arguments
        code.store(0, at, code.plus_scaled(code.load(0, at), code.load(2, start), factor))

    signature = types.void(target, types.int64, source, types.int64, types.float32)
    return (signature, generate) if _can_add(target, source) else None


def _add_several(
    typing_context: Any,
    target: Any,
    at: Any,
    source: Any,
    lane: Any,
    rows: Any,
    first: Any,
    last: Any,
    factor: Any,
) -> Any:
    """`add_scaled` from source[row, lane:] for each of rows[first:last], summed in a register."""

    def generate(*given: Any) -> None:
        code = _Code(*given)
        builder, (_, at, _, lane, _, first, last, factor) = code.builder, code.arguments
        total = cgutils.alloca_once_value(builder, code.load(0, at))
        width = builder.extract_value(code.array(2).shape, 1)
        with cgutils.for_range(builder, last, start=first) as loop:
            row = builder.sext(builder.load(code.address(4, loop.index, _INT32)), width.type)
            added = code.load(2, builder.add(builder.mul(row, width), lane))
            builder.store(code.plus_scaled(builder.load(total), added, factor), total)
        code.store(0, at, builder.load(total))

    index = types.int64
    signature = types.void(target, index, source, index, rows, index, index, types.float32)
    return (signature, generate) if _can_add(target, source) and rows == types.int32[::1] else None


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start bringing array.flat[index] into the cache. An index out of bounds does no harm."""

    def generate(*given: Any) -> None:
        code = _Code(*given)
        address = code.address(0, code.arguments[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
        code.builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # Read, keep, data.

    return types.void(array, types.int64), generate


add_scaled: Any = intrinsic(_add_scaled)
add_several: Any = intrinsic(_add_several)
prefetch: Any = intrinsic(_prefetch)
