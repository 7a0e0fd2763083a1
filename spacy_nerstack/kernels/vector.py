"""Adding rows sixteen floats at a time. Numba leaves loops this short unvectorised."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # One cache line. LLVM splits it on processors with narrower registers.


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def aligned_rows(n_rows: int, width: int) -> np.ndarray:
    """Zeroed float32 rows that start on cache lines. NumPy's would each straddle two."""
    memory = np.zeros(n_rows * width + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + n_rows * width].reshape(n_rows, width)


def _add_scaled(
    typing_context: Any, target: Any, at: Any, source: Any, start: Any, factor: Any
) -> Any:
    """target.flat[at : at + LANES] += factor * source.flat[start : start + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def load(i: int) -> tuple[Any, Any]:
            array = cgutils.create_struct_proxy(signature.args[i])(context, builder, arguments[i])
            lanes = ir.VectorType(context.get_data_type(signature.args[i].dtype), LANES)
            place = builder.bitcast(builder.gep(array.data, [arguments[i + 1]]), lanes.as_pointer())
            return place, builder.load(place, align=1, typ=lanes)

        (place, total), (_, added) = load(0), load(2)
        if source.dtype == types.int8:
            added = builder.sitofp(added, total.type)
        factors = ir.Constant(total.type, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        builder.store(builder.fadd(total, builder.fmul(added, factors)), place, align=1)

    contiguous = target.layout == source.layout == "C"
    if contiguous and target.dtype == types.float32 and source.dtype in (types.float32, types.int8):
        return types.void(target, types.int64, source, types.int64, types.float32), generate
    return None


add_scaled: Any = intrinsic(_add_scaled)
