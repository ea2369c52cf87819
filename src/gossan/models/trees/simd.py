"""Vectors for numba kernels: one value for each of LANES cells, held in registers.

LLVM vectorises only a kernel's innermost loop, which would send a tree's state through memory at
every split. These are LLVM's own portable vectors, so they compile for whatever processor is there.
A scalar beside a vector takes the vector's type; integers are signed, and wrap round.

numba's cache does not watch this file: after editing it, delete this folder's `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64
CACHE_LINE = 64

kernel = njit(nogil=True, cache=True, error_model="numpy")
# Part of a kernel. Python never calls it, so it needs neither wrappers nor a cache of its own.
inlined = njit(
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no load or store straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _element(*operands: types.Type) -> types.Type:
    """The element type of the first vector among the operands, or else the first scalar's type."""
    return next((each.dtype for each in operands if isinstance(each, Vector)), types.unliteral(operands[0]))


def _broadcast(context: Any, builder: Any, value: ir.Value, kind: types.Type, dtype: types.Type) -> ir.Value:
    if isinstance(kind, Vector):
        return value
    blank = context.get_value_type(Vector(dtype))(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))


def _row_address(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
    array, row = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    rows = builder.bitcast(data, context.get_value_type(Vector(array.dtype)).as_pointer())
    return builder.gep(rows, [context.cast(builder, args[1], row, types.intp)])


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array whose rows are LANES long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.load(_row_address(context, builder, signature, args), align=1)

    return Vector(array.dtype)(array, row), emit


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Overwrite a row of a contiguous array whose rows are LANES long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _broadcast(context, builder, args[2], value, array.dtype)
        builder.store(vector, _row_address(context, builder, signature, args), align=1)

    return types.void(array, row, value), emit


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """The same value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return _broadcast(context, builder, args[0], scalar, _element(scalar))

    return Vector(_element(scalar))(scalar), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`np.where`, lane by lane."""
    dtype = _element(chosen, otherwise)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        first = _broadcast(context, builder, args[1], chosen, dtype)
        return builder.select(args[0], first, _broadcast(context, builder, args[2], otherwise, dtype))

    return Vector(dtype)(mask, chosen, otherwise), emit


def _define(symbol: Callable, instruction: Callable[..., ir.Value], result: types.Type | None = None) -> None:
    """Give vectors an operator, whose right-hand side may be a scalar."""

    @type_callable(symbol)
    def infer(_: Any) -> Callable:
        return lambda left, right: Vector(result or left.dtype) if isinstance(left, Vector) else None

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        left, right = signature.args
        return instruction(builder, args[0], _broadcast(context, builder, args[1], right, left.dtype))


def _add(builder: Any, left: ir.Value, right: ir.Value) -> ir.Value:
    return (builder.add if isinstance(left.type.element, ir.IntType) else builder.fadd)(left, right)


_define(operator.add, _add)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.eq, lambda builder, left, right: builder.icmp_signed("==", left, right), types.boolean)
_define(operator.gt, lambda builder, left, right: builder.icmp_signed(">", left, right), types.boolean)
