"""Operations on 64 blocks at once, which numba lacks.

They are written in LLVM's own portable terms, from which it picks AVX, SSE or NEON instructions.
Bit n of a result stands for the block at `start + n`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROW = 64
_BLOCKS = ir.VectorType(ir.IntType(8), ROW)
_MASK = ir.IntType(ROW)
_FLAT = types.Array(types.uint8, 1, "C")


def _load(context: Any, builder: Any, flat: Any, start: Any) -> Any:
    array = context.make_array(_FLAT)(context, builder, flat)
    if context.enable_boundscheck:  # So that NUMBA_BOUNDSCHECK=1 covers these reads too.
        for at in (start, builder.add(start, start.type(ROW - 1))):
            cgutils.do_boundscheck(context, builder, at, array.nitems)
    address = builder.bitcast(builder.gep(array.data, [start]), _BLOCKS.as_pointer())
    return builder.load(address, align=1, typ=_BLOCKS)


def _repeat(builder: Any, byte: Any) -> Any:
    lane = ir.IntType(32)
    first = builder.insert_element(_BLOCKS(None), byte, lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(lane, ROW)(None))


@intrinsic
def above(typing: Any, flat: Any, start: Any, limit: Any) -> Any:
    """Which of the 64 bytes from `start` are greater than `limit`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = _load(context, builder, args[0], args[1])
        return builder.bitcast(builder.icmp_unsigned(">", row, _repeat(builder, args[2])), _MASK)

    return types.int64(_FLAT, types.intp, types.uint8), build


@intrinsic
def equal(typing: Any, flat: Any, start: Any, other: Any) -> Any:
    """Which of the 64 bytes from `start` equal their partners from `other`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, second = (_load(context, builder, args[0], at) for at in args[1:])
        return builder.bitcast(builder.icmp_unsigned("==", first, second), _MASK)

    return types.int64(_FLAT, types.intp, types.intp), build


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The number of trailing zeros: 64 if no bit is set."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), build


@intrinsic
def count_bits(typing: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), build
