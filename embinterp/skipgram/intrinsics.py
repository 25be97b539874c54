"""LLVM intrinsics for Numba: float32 SIMD arithmetic, prefetching and atomic counters.

The auto-vectorizer guards each short loop with alias checks and remainder loops, and does not keep a tile of
accumulators in registers. These intrinsics operate on `LANES` floats explicitly. An `offset` is an element
index into a contiguous array of any shape, and is not bounds-checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

_IS_X86 = binding.get_process_triple().startswith("x86_64")

LANES = 16 if _IS_X86 and binding.get_host_cpu_features().get("avx512f") else 8
CACHE_LINE_FLOATS = 16
SPIN_LIMIT = 2**12 if _IS_X86 else 2**18
"""The number of calls of `pause_spin_loop` that take roughly 0.1 ms."""

intrinsic: Any = extending.intrinsic  # its stubs confuse a definition's signature with the call's
_INT32 = ir.IntType(32)
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def allocate_aligned_zeros(n_rows: int, n_columns: int) -> NDArray[np.float32]:
    """Return a zero matrix whose rows are aligned to cache lines and padded to a multiple of their size."""
    stride = -(-n_columns // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS
    buffer = np.zeros(n_rows * stride + CACHE_LINE_FLOATS, dtype=np.float32)
    start = -(buffer.ctypes.data // buffer.itemsize) % CACHE_LINE_FLOATS
    return buffer[start : start + n_rows * stride].reshape(n_rows, stride)


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _shuffle_lanes(builder: Any, first: Any, second: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(indices)), indices))


@intrinsic
def load_vector(_: Any, array: Any, offset: Any) -> Any:
    """Return the `LANES` floats that start at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, _LLVM_VECTOR.as_pointer()), align=4)

    return _vector(array, offset), generate_code


@intrinsic
def store_vector(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write the `LANES` floats of `value`, starting at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, _LLVM_VECTOR.as_pointer()), align=4)

    return types.void(array, offset, value), generate_code


@intrinsic
def broadcast_scalar(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.insert_element(ir.Constant(_LLVM_VECTOR, ir.Undefined), arguments[0], _INT32(0))
        return _shuffle_lanes(builder, vector, vector, [0] * LANES)

    return _vector(types.float32), generate_code


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c`, lane by lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)

    return _vector(a, b, c), generate_code


def _define_binary_operation(generate_instruction: Callable[[Any, Any, Any], Any]) -> Any:
    """Return the intrinsic that applies `generate_instruction(builder, a, b)` to two vectors."""

    def apply_operation(_: Any, a: Any, b: Any) -> Any:
        return _vector(a, b), lambda context, builder, signature, values: generate_instruction(
            builder, *values
        )

    return intrinsic(apply_operation)


add = _define_binary_operation(ir.IRBuilder.fadd)
subtract = _define_binary_operation(ir.IRBuilder.fsub)
multiply = _define_binary_operation(ir.IRBuilder.fmul)
divide = _define_binary_operation(ir.IRBuilder.fdiv)
minimum = _define_binary_operation(
    lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
)
maximum = _define_binary_operation(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)


@intrinsic
def tile_scalars(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the vector `a, b, c, d, a, b, ...`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_LLVM_VECTOR, ir.Undefined)
        for lane, value in enumerate(arguments):
            vector = builder.insert_element(vector, value, _INT32(lane))
        return _shuffle_lanes(builder, vector, vector, [lane % 4 for lane in range(LANES)])

    return _vector(*[types.float32] * 4), generate_code


@intrinsic
def store_lane_sums(_: Any, array: Any, offset: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Write the horizontal sums of the vectors `a`, `b`, `c` and `d` as four floats, starting at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def add_adjacent_lanes(first: Any, second: Any) -> Any:
            even = [i + j for i in range(0, LANES, 4) for j in (0, 2, LANES, LANES + 2)]
            odd = [i + 1 for i in even]
            return builder.fadd(*(_shuffle_lanes(builder, first, second, lanes) for lanes in (even, odd)))

        sums = add_adjacent_lanes(add_adjacent_lanes(*arguments[2:4]), add_adjacent_lanes(*arguments[4:]))
        while (half := sums.type.count // 2) >= 4:
            sums = builder.fadd(
                *(_shuffle_lanes(builder, sums, sums, list(range(i, i + half))) for i in (0, half))
            )
        pointer = _get_pointer(context, builder, signature, arguments)
        builder.store(sums, builder.bitcast(pointer, sums.type.as_pointer()), align=4)

    return types.void(array, offset, a, b, c, d), generate_code


def _define_prefetch(is_write: bool) -> Any:
    """Return the intrinsic that starts loading the cache line at `offset`. An invalid address is ignored."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(_get_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT32(int(is_write)), _INT32(2), _INT32(1)])

    def prefetch_line(_: Any, array: Any, offset: Any) -> Any:
        return types.void(array, offset), generate_code

    return intrinsic(prefetch_line)


prefetch_for_read = _define_prefetch(is_write=False)
prefetch_for_write = _define_prefetch(is_write=True)


@intrinsic
def load_counter(_: Any, array: Any, offset: Any) -> Any:
    """Read an int64 atomically, with acquire ordering."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_get_pointer(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, offset), generate_code


@intrinsic
def increment_counter(_: Any, array: Any, offset: Any) -> Any:
    """Add 1 to an int64 atomically, with acquire and release ordering, and return its previous value."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, ir.IntType(64)(1), "acq_rel")

    return types.int64(array, offset), generate_code


@intrinsic
def pause_spin_loop(_: Any) -> Any:
    """On x86, yield the core's execution units to its sibling hardware thread during a spin-wait."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if _IS_X86:
            function_type = ir.FunctionType(ir.VoidType(), [])
            builder.call(
                cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.sse2.pause"), []
            )

    return types.void(), generate_code
