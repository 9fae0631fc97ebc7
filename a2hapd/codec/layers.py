"""Network layers for kernels. `dense` is written as vector instructions, which numba's loops do not reach."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from a2hapd.compiled import Floats, kernel


def _type_dense(_: Any, weights: Any, inputs: Any, outputs: Any) -> Any:
    """`dense(weights, inputs, outputs)` sets `outputs = inputs @ weights[:-1] + weights[-1]`.

    `weights` is a float32 field of a struct, so that its shape is known when compiling. `inputs` and
    `outputs` are contiguous float64, and may be longer than needed.
    """
    count, width = weights.shape[0] - 1, weights.shape[1]
    stored, wide = ir.VectorType(ir.FloatType(), width), ir.VectorType(ir.DoubleType(), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix, source, target = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def row(index: Any) -> Any:
            start = builder.gep(matrix, [builder.mul(index, cgutils.intp_t(width))])
            return builder.fpext(builder.load(builder.bitcast(start, stored.as_pointer()), align=4), wide)

        total = cgutils.alloca_once_value(builder, row(cgutils.intp_t(count)))
        with cgutils.for_range(builder, cgutils.intp_t(count)) as loop:
            value = builder.load(builder.gep(source, [loop.index]))
            first = builder.insert_element(wide(ir.Undefined), value, cgutils.int32_t(0))
            repeated = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, width)(None))
            builder.store(builder.fadd(builder.load(total), builder.fmul(repeated, row(loop.index))), total)
        builder.store(builder.load(total), builder.bitcast(target, wide.as_pointer()), align=8)

    return types.void(weights, inputs, outputs), generate


dense = intrinsic(_type_dense)


@kernel
def activate(values: Floats) -> None:
    """Hard swish."""
    for i in range(len(values)):
        values[i] *= min(max(values[i] + 3.0, 0.0), 6.0) * (1 / 6)


@kernel
def mix(weights: Floats, vectors: Floats, total: Floats) -> None:
    """`total = weights @ vectors`; `weights` may be longer than needed."""
    x = y = z = 0.0
    for i in range(len(vectors)):
        x += weights[i] * vectors[i, 0]
        y += weights[i] * vectors[i, 1]
        z += weights[i] * vectors[i, 2]
    total[0], total[1], total[2] = x, y, z
