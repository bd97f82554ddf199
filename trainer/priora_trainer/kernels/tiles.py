"""Blocks of a matrix held in vector registers, for use inside kernels. The rules of `vectors` apply."""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from priora.jit import vectors
from priora.jit.vectors import INT32_IR, LANES, VECTOR_IR, address_of, intrinsic, vector

# A tile is HEIGHT vectors that stay in registers. AVX-512 has room for 32 vectors, the others for 8.
HEIGHT = LANES if "+avx512f" in (numba.config.CPU_FEATURES or get_host_cpu_features()) else 4
_tile = types.UniTuple(vector, HEIGHT)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any, axis: int, count: int) -> Any:
    """The addresses of `count` vectors, from `array[index]` on, each one step further along `axis`."""
    first = builder.bitcast(address_of(context, builder, signature, arguments, LANES), cgutils.voidptr_t)
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    stride = builder.extract_value(array.strides, axis % signature.args[0].ndim)
    addresses = (builder.gep(first, [builder.mul(stride, stride.type(step))]) for step in range(count))
    return [builder.bitcast(address, VECTOR_IR.as_pointer()) for address in addresses]


@intrinsic
def zero_tile(_: Any) -> Any:
    return _tile(), lambda context, *_: context.get_constant_null(_tile)


@intrinsic
def add_outer(_: Any, array: Any, index: Any, row: Any, tile: Any) -> Any:
    """The tile plus the outer product of HEIGHT numbers, from `array[index]` on, and the vector `row`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = address_of(context, builder, signature, arguments, HEIGHT)
        numbers = [builder.load(builder.gep(first, [INT32_IR(step)])) for step in range(HEIGHT)]
        column = vectors.as_vectors(context, builder, [types.float32] * HEIGHT, numbers)
        sums = [
            vectors.call(builder, f"llvm.fmuladd.v{LANES}f32", VECTOR_IR, number, arguments[2], held)
            for number, held in zip(column, cgutils.unpack_tuple(builder, arguments[3]), strict=True)
        ]
        return context.make_tuple(builder, _tile, sums)

    return _tile(array, index, vector, _tile), emit


@intrinsic
def add_tile_to(_: Any, array: Any, index: Any, tile: Any) -> Any:
    """Add the tile to the part of a matrix whose top left corner is `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments, -2, HEIGHT)
        for address, held in zip(addresses, cgutils.unpack_tuple(builder, arguments[2]), strict=True):
            builder.store(builder.fadd(builder.load(address, align=4), held), address, align=4)

    return types.void(array, index, _tile), emit


@intrinsic
def move_to_lanes(_: Any, source: Any, corner: Any, target: Any, start: Any) -> Any:
    """Transpose `source[0:16, i, j:j + 16]` into `target[k, j:j + 16, 0:16]`, and leave zeros behind."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sources = _addresses(context, builder, signature, arguments, 0, LANES)
        rows = [builder.load(address, align=4) for address in sources]
        half = LANES // 2
        zips = [[at for i in range(low, low + half) for at in (i, i + LANES)] for low in (0, half)]
        # Interleaving the upper half of the rows with the lower, log₂ LANES times, transposes them.
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], ir.VectorType(INT32_IR, LANES)(order))
                for i in range(half)
                for order in zips
            ]
        targets = _addresses(context, builder, types.void(target, start), arguments[2:], -2, LANES)
        for emptied, address, row in zip(sources, targets, rows, strict=True):
            builder.store(VECTOR_IR(None), emptied, align=4)
            builder.store(row, address, align=4)

    return types.void(source, corner, target, start), emit
