"""Moving numbers between lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from covcascade.simd.memory import address_of
from covcascade.simd.vector import INDEX, WIDTH, floats, ints


def _shuffle(builder: Any, first: Any, second: Any, places: range) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(places)), list(places)))


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(args[0].type, [each.type for each in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _vectors(builder: Any, start: Any) -> list[Any]:
    first = builder.bitcast(start, floats.llvm.as_pointer())
    return [builder.load(builder.gep(first, [INDEX(k)]), align=4) for k in range(2)]


def _pick_avx512(builder: Any, start: Any, places: Any) -> Any:
    low, high = _vectors(builder, start)
    return _call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low, places, high)


def _pick_avx2(builder: Any, start: Any, places: Any) -> Any:
    low, high = (_call(builder, "llvm.x86.avx2.permps", each, places) for each in _vectors(builder, start))
    return builder.select(
        builder.icmp_signed("<", places, ir.Constant(ints.llvm, [WIDTH] * WIDTH)), low, high
    )


def _pick_singly(builder: Any, start: Any, places: Any) -> Any:
    result = ir.Constant(floats.llvm, None)
    for lane in map(INDEX, range(WIDTH)):
        place = builder.and_(builder.extract_element(places, lane), INDEX(2 * WIDTH - 1))
        result = builder.insert_element(result, builder.load(builder.gep(start, [place])), lane)
    return result


@intrinsic
def pick(_: Any, array: Any, offset: Any, places: Any) -> Any:
    """`array[offset + places]` of a float32 array, for places below 2 * WIDTH.

    LLVM has no portable instruction for this, so the processor's own is named where it has one.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        way = _pick_avx512 if "+avx512f" in features else _pick_avx2 if "+avx2" in features else _pick_singly
        return way(builder, address_of(context, builder, array, args[0], args[1], 2 * WIDTH), args[2])

    return (floats(array, types.int64, ints), emit) if array.dtype == types.float32 else None


@intrinsic
def deal(_: Any, first: Any, second: Any, third: Any) -> Any:
    """The numbers of three vectors, dealt out in turn to three others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low, high = (_shuffle(builder, a, b, range(2 * WIDTH)) for a, b in (args[:2], (args[2], args[2])))
        hands = [_shuffle(builder, low, high, range(start, 3 * WIDTH, 3)) for start in range(3)]
        return context.make_tuple(builder, signature.return_type, hands)

    return types.UniTuple(floats, 3)(floats, floats, floats), emit
