"""What the hot loops need from the processor and plain Numba does not give: vectors and prefetching."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel.models import PrimitiveModel
from numba.extending import intrinsic, register_model

LANES = 16
BLOCK_BYTES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BLOCK = ir.VectorType(ir.IntType(8), BLOCK_BYTES)
_INT = ir.IntType(32)


class _Lanes(types.Type):
    """`LANES` float32 values in a vector register."""


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: PrimitiveModel(manager, kind, _VECTOR))


def _intrinsic(definition: Callable[..., Any]) -> Any:
    """Callers leave out the first parameter, the typing context."""
    return intrinsic(definition)


def _address(context: Any, builder: Any, kind: Any, arguments: Any, checked_items: int = 0) -> Any:
    """Of the item of a contiguous array (the first argument) at a flat position (the second)."""
    array, position = context.make_array(kind)(context, builder, arguments[0]), arguments[1]
    if checked_items and context.enable_boundscheck:
        for reached in (position, builder.add(position, position.type(checked_items - 1))):
            cgutils.do_boundscheck(context, builder, reached, array.nitems)
    return builder.gep(array.data, [position])


def _spread(builder: Any, value: Any, kind: Any = _VECTOR) -> Any:
    first = builder.insert_element(kind(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, kind.count)([0] * kind.count))


@_intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start bringing an item into the cache. It never faults, wherever it points."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature.args[0], arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, data_cache = _INT(0), _INT(3), _INT(1)
        builder.call(function, [address, for_reading, keep_close, data_cache])

    return types.void(array, types.intp), generate


@_intrinsic
def choose(_: Any, condition: Any, if_so: Any, if_not: Any) -> Any:
    """A choice that no processor could predict. LLVM would make a branch of it, however it is spelt in Python."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_so(types.boolean, if_so, if_so), generate


@_intrinsic
def load_lanes(_: Any, array: Any, position: Any) -> Any:
    """Of float32, or of uint16 that hold the upper halves of float32 (bfloat16)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args[0], arguments, LANES)
        if array.dtype == types.float32:
            return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)
        halves = builder.load(builder.bitcast(address, ir.VectorType(ir.IntType(16), LANES).as_pointer()), align=2)
        wide = ir.VectorType(_INT, LANES)
        return builder.bitcast(builder.shl(builder.zext(halves, wide), wide([16] * LANES)), _VECTOR)

    return _LANES(array, types.intp), generate


@_intrinsic
def store_lanes(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args[0], arguments, LANES)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _LANES), generate


@_intrinsic
def add_scaled(_: Any, total: Any, scale: Any, lanes: Any) -> Any:
    """`total + scale * lanes`, rounded after each step so that every processor gives the same bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], builder.fmul(_spread(builder, arguments[1]), arguments[2]))

    return _LANES(_LANES, types.float32, _LANES), generate


@_intrinsic
def fuse_scaled(_: Any, total: Any, scale: Any, lanes: Any) -> Any:
    """`total + scale * lanes`, rounded once: twice as quick, and as exactly defined."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{LANES}f32")
        return builder.call(function, [_spread(builder, arguments[1]), arguments[2], arguments[0]])

    return _LANES(_LANES, types.float32, _LANES), generate


@_intrinsic
def larger_lanes(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), generate


def _block_at(context: Any, builder: Any, signature: Any, arguments: Any, at: int = 0) -> Any:
    address = _address(context, builder, signature.args[at], arguments[at:], BLOCK_BYTES)
    return builder.bitcast(address, _BLOCK.as_pointer())


def _count_before(builder: Any, found: Iterable[Any]) -> Any:
    """Bytes of a block, before the first that passed one of the tests."""
    mask = builder.bitcast(reduce(builder.or_, found), ir.IntType(BLOCK_BYTES))
    return builder.zext(builder.cttz(mask, cgutils.false_bit), ir.IntType(64))


@_intrinsic
def count_until_either(_: Any, source: Any, start: Any, one: Any, other: Any) -> Any:
    """Count the bytes of a block that come before the first of these two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = builder.load(_block_at(context, builder, signature, arguments), align=1)
        wanted = (_spread(builder, byte, _BLOCK) for byte in arguments[2:])
        return _count_before(builder, (builder.icmp_unsigned("==", block, spread) for spread in wanted))

    return types.int64(source, types.intp, types.uint8, types.uint8), generate


@_intrinsic
def copy_until_special(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy a block of bytes, and count those before its first quote, backslash or control character."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = builder.load(_block_at(context, builder, signature, arguments), align=1)
        builder.store(block, _block_at(context, builder, signature, arguments, 2), align=1)
        tests = (("==", ord('"')), ("==", ord("\\")), ("<", ord(" ")))
        found = (builder.icmp_unsigned(how, block, _BLOCK([byte] * BLOCK_BYTES)) for how, byte in tests)
        return _count_before(builder, found)

    return types.int64(source, types.intp, target, types.intp), generate
