"""Adding rows sixteen floats at a time. Numba leaves loops this short unvectorised."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # One cache line. LLVM splits it on processors with narrower registers.


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _add_scaled(
    typing_context: Any, target: Any, at: Any, source: Any, start: Any, factor: Any
) -> Any:
    """target.flat[at : at + LANES] += factor * source.flat[start : start + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        to, origin = (
            builder.bitcast(
                builder.gep(
                    cgutils.create_struct_proxy(signature.args[i])(
                        context, builder, arguments[i]
                    ).data,
                    [arguments[i + 1]],
                ),
                vector.as_pointer(),
            )
            for i in (0, 2)
        )
        factors = ir.Constant(vector, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        scaled = builder.fmul(builder.load(origin, align=4, typ=vector), factors)
        builder.store(builder.fadd(builder.load(to, align=4, typ=vector), scaled), to, align=4)

    if all(array.dtype == types.float32 and array.layout == "C" for array in (target, source)):
        return types.void(target, types.int64, source, types.int64, types.float32), generate
    return None


add_scaled: Any = intrinsic(_add_scaled)
