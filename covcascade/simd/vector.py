"""A SIMD vector as a Numba scalar, so that one lane can be one window.

A kernel written with these values reads like the scalar formula, and LLVM turns it into whatever
vector instructions the processor has. Plain numbers in an expression stand for every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from covcascade.simd.compile import HAS_AVX512

WIDTH = 16 if HAS_AVX512 else 8
"""The lanes of a vector: one register's worth, as wider ones would not stay in the registers."""
WIDE = 4 * WIDTH
"""The lanes of a vector that is loaded from 8-bit or 16-bit integers."""
INDEX = ir.IntType(32)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int32: INDEX,
    types.int16: ir.IntType(16),
    types.int8: ir.IntType(8),
    types.uint8: ir.IntType(8),
    types.boolean: ir.IntType(1),
}


class Vector(types.Type):
    def __init__(self, element: Any, width: int = WIDTH) -> None:
        self.element, self.width = element, width
        super().__init__(name=f"{element}x{width}")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(_ELEMENTS[self.element], self.width)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


floats, ints, shorts = Vector(types.float32), Vector(types.int32), Vector(types.int16, WIDE)


def broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if source == vector:
        return value
    value = context.cast(builder, value, source, vector.element)
    first = builder.insert_element(ir.Constant(vector.llvm, None), value, INDEX(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(INDEX, vector.width), None))


def _common(*operands: Any) -> Vector | None:
    """The one vector type among the operands, if the others are plain numbers."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number)}
    only = vectors.pop() if len(vectors) == 1 else None
    return only if isinstance(only, Vector) else None


def _define(functions: tuple[Any, ...], on_floats: Any, on_ints: Any, compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        vector = _common(left, right)
        return Vector(types.boolean, vector.width) if vector and compares else vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector: Any = _common(*signature.args)
        pair = (broadcast(context, builder, *each, vector) for each in zip(args, signature.args, strict=True))
        return (on_floats if isinstance(vector.element, types.Float) else on_ints)(builder, *pair)

    for function in functions:
        type_callable(function)(lambda _: typer)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(emit)


def _fused(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _compare(function: Any, chooser: Any, sign: str) -> None:
    def on_floats(builder: Any, a: Any, b: Any) -> Any:
        return builder.fcmp_ordered(sign, a, b)

    _define((function,), on_floats, lambda builder, a, b: builder.icmp_signed(sign, a, b), compares=True)
    if chooser:  # A NaN on the left gives the right operand, so a clamp also removes NaN.
        _define((chooser,), lambda builder, a, b: builder.select(on_floats(builder, a, b), a, b), None)


_define((operator.add, operator.iadd), _fused("fadd"), ir.IRBuilder.add)
_define((operator.sub, operator.isub), _fused("fsub"), ir.IRBuilder.sub)
_define((operator.mul, operator.imul), _fused("fmul"), ir.IRBuilder.mul)
_define((operator.truediv,), _fused("fdiv"), None)
_define((operator.and_, operator.iand), None, ir.IRBuilder.and_)
_define((operator.or_, operator.ior), None, ir.IRBuilder.or_)
_define((operator.lshift,), None, ir.IRBuilder.shl)
_define((operator.rshift,), None, ir.IRBuilder.lshr)
_compare(operator.lt, min, "<")
_compare(operator.gt, max, ">")
_compare(operator.ge, None, ">=")


def _elementwise(name: str) -> Any:
    def apply(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(value.llvm, [value.llvm])
            symbol = f"llvm.{name}.v{WIDTH}f{value.element.bitwidth}"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

        return value(value), emit

    return intrinsic(apply)


def _conversion(instruction: str, result: Vector) -> Any:
    def apply(_: Any, value: Any) -> Any:
        return result(value), lambda _, builder, __, args: getattr(builder, instruction)(args[0], result.llvm)

    return intrinsic(apply)


sqrt, fabs = _elementwise("sqrt"), _elementwise("fabs")
truncate, to_float = _conversion("fptosi", ints), _conversion("sitofp", floats)
float_bits, from_bits = _conversion("bitcast", ints), _conversion("bitcast", floats)
narrow, low_bytes = _conversion("fptrunc", floats), _conversion("trunc", Vector(types.uint8))


@intrinsic
def add_bytes(_: Any, total: Any, addend: Any) -> Any:
    """int16 plus int8, which stops at the ends of the range."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(shorts.llvm, [shorts.llvm] * 2)
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sadd.sat.v{WIDE}i16")
        return builder.call(add, [args[0], builder.sext(args[1], shorts.llvm)])

    return shorts(shorts, Vector(types.int8, WIDE)), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same float32 in every lane."""
    return floats(value), lambda context, builder, _, args: broadcast(
        context, builder, args[0], value, floats
    )


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, 2, ... as float32."""
    return floats(), lambda *_: ir.Constant(floats.llvm, [float(lane) for lane in range(WIDTH)])


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    vector = _common(chosen, otherwise) or (floats if condition.width == WIDTH else Vector(chosen, WIDE))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0],
            broadcast(context, builder, args[1], chosen, vector),
            broadcast(context, builder, args[2], otherwise, vector),
        )

    return vector(condition, chosen, otherwise), emit


@intrinsic
def any_lane(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(condition.width)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(condition), emit
