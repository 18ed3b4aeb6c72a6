"""A vector that stays in registers, for kernels over the last axis of C-ordered float32 arrays [rows, heads, size].

On 8 to 64 numbers, the loops that Numba writes by itself take five times as long.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, register_model

_FLOAT = ir.FloatType()
_FLAGS = ("reassoc", "contract")
intrinsic: Callable[..., Any] = _intrinsic  # Numba's own hints count the typing context as an argument


class Vector(types.Type):
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"Vector({size})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.size))


def lanes(size: int) -> tuple[int, ...]:
    """A size in the form that kernels take it: Numba knows a tuple's length when it compiles."""
    return (0,) * size


def _address(context: Any, builder: Any, kind: Any, values: Any, size: int) -> Any:
    array = context.make_array(kind)(context, builder, values[0])
    indices = [*values[1:3], values[1].type(0)]
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(first, ir.VectorType(_FLOAT, size).as_pointer())


@intrinsic
def zeros(_: Any, size: Any) -> Any:
    return Vector(len(size))(size), lambda *_: ir.VectorType(_FLOAT, len(size))(None)


@intrinsic
def load(_: Any, array: Any, row: Any, head: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, len(size)), align=4)

    return Vector(len(size))(array, types.intp, types.intp, size), emit


@intrinsic
def store(_: Any, array: Any, row: Any, head: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, array, values, vector.size), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, vector), emit


@intrinsic
def add_scaled(_: Any, total: Any, weight: Any, vector: Any) -> Any:
    """total + weight * vector"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(values[0].type(None), values[1], ir.IntType(32)(0))
        weights = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), total.size)(None))
        return builder.fadd(values[0], builder.fmul(weights, values[2], flags=_FLAGS), flags=_FLAGS)

    return total(total, types.float32, vector), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{left.size}f32"
        kind = ir.FunctionType(_FLOAT, [_FLOAT, values[0].type])
        total = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(total, [_FLOAT(-0.0), builder.fmul(*values, flags=_FLAGS)], fastmath=_FLAGS)

    return types.float32(left, right), emit
