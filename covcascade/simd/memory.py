"""Moving vectors to and from C-contiguous arrays, at flat offsets.

Offsets are checked only under NUMBA_BOUNDSCHECK=1, as Numba's own indexing is.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from covcascade.simd.vector import INDEX, WIDE, WIDTH, Vector, ints

_OFFSET = ir.IntType(64)


def address_of(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, count: int) -> Any:
    array = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for end in (offset, builder.add(offset, _OFFSET(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [offset])


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """WIDTH consecutive numbers, or WIDE small ones."""
    vector = Vector(array.dtype, WIDE if array.dtype.bitwidth < 32 else WIDTH)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = address_of(context, builder, array, args[0], args[1], vector.width)
        return builder.load(builder.bitcast(address, vector.llvm.as_pointer()), align=1)

    return (vector(array, types.int64), emit) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = address_of(context, builder, array, args[0], args[1], value.width)
        builder.store(args[2], builder.bitcast(address, value.llvm.as_pointer()), align=1)

    fits = _is_flat(array) and isinstance(value, Vector) and value.element == array.dtype
    return (types.void(array, types.int64, value), emit) if fits else None


@intrinsic
def gather_pairs(_: Any, array: Any, offsets: Any) -> Any:
    """`array[offsets]` and `array[offsets + 1]` of an int32 array, from one 64-bit read a lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = ir.Constant(ir.VectorType(_OFFSET, WIDTH), None)
        for lane in map(INDEX, range(WIDTH)):
            offset = builder.zext(builder.extract_element(args[1], lane), _OFFSET)
            address = builder.bitcast(
                address_of(context, builder, array, args[0], offset, 2), _OFFSET.as_pointer()
            )
            pairs = builder.insert_element(pairs, builder.load(address, align=4), lane)
        both = builder.bitcast(pairs, ir.VectorType(INDEX, 2 * WIDTH))
        picks = (ir.Constant(ints.llvm, list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        halves = [builder.shuffle_vector(both, both, pick) for pick in picks]
        return context.make_tuple(builder, signature.return_type, halves)

    fits = _is_flat(array) and array.dtype == types.int32
    return (types.UniTuple(ints, 2)(array, ints), emit) if fits else None


@intrinsic(prefer_literal=True)
def scratch(_: Any, count: Any, like: Any) -> Any:
    """Stack room for a constant number of vectors of the type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(like.llvm, count.literal_value))
        return builder.bitcast(room, like.llvm.as_pointer())

    return types.CPointer(like)(count, like), emit
