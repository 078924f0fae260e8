"""The vector toolkit that kernels are written in.

Vectors take + - * / and comparisons, with each other or with scalars. Matrices are C-contiguous,
and nothing here checks an index.
"""

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types

from vicinal.kernels import dropout
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.llvm import (
    I32,
    I64,
    Emitter,
    TileType,
    VectorType,
    define,
    mangled,
    next_power_of_two,
    primitive,
)

# What kernels see at run time is Numba's business; these names document their parameters.
Array: TypeAlias = Any
Tile: TypeAlias = Any
Vector: TypeAlias = Any

_CACHE_LINE = 64
_BFLOAT16 = types.uint16  # how such a matrix arrives. Its tiles hold float32.
_FUSE = ["contract"]  # a multiply and an add may become one instruction; nothing is reordered


def _define_operator(symbol: Any, emit: Callable[[Any, Any, Any], Any], *, compares: bool) -> None:
    def operand_type(*operands: Any) -> Any:
        return next((each for each in operands if isinstance(each, VectorType)), None)

    def returns(*operands: Any) -> Any:
        vector = operand_type(*operands)
        return VectorType(types.boolean, vector.lanes) if vector and compares else vector

    def lower(e: Emitter) -> Any:
        vector = operand_type(*e.types)
        return emit(e.ir, e.vector(0, vector), e.vector(1, vector))

    mixed = [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]
    define(symbol, returns, lower, *mixed)


for _symbol, _arithmetic in {
    operator.add: lambda b, left, right: b.fadd(left, right, flags=_FUSE),
    operator.iadd: lambda b, left, right: b.fadd(left, right, flags=_FUSE),
    operator.sub: lambda b, left, right: b.fsub(left, right, flags=_FUSE),
    operator.mul: lambda b, left, right: b.fmul(left, right, flags=_FUSE),
    operator.truediv: lambda b, left, right: b.fdiv(left, right),
}.items():
    _define_operator(_symbol, _arithmetic, compares=False)

for _symbol, _comparison in {
    operator.lt: lambda b, left, right: b.fcmp_ordered("<", left, right),
    operator.gt: lambda b, left, right: b.fcmp_ordered(">", left, right),
    operator.eq: lambda b, left, right: b.fcmp_ordered("==", left, right),
    operator.ne: lambda b, left, right: b.fcmp_unordered("!=", left, right),
}.items():
    _define_operator(_symbol, _comparison, compares=True)


@primitive(
    lambda like, heads, lanes, ragged, head, channel, channels: TileType(
        types.float32 if like.dtype == _BFLOAT16 else like.dtype,
        *(heads.literal_value, lanes.literal_value, bool(ragged.literal_value)),
    )
)
def place(e: Emitter) -> Any:
    """A tile whose shape is fixed at compile time, and whose position is not."""
    tile = e.context.make_helper(e.ir, e.result)
    tile.head, tile.channel, tile.channels = (e.scalar(k, types.int64) for k in (4, 5, 6))
    return tile._getvalue()


@primitive(lambda tile: TileType(tile.dtype, 1, tile.heads, False))
def per_head(e: Emitter) -> Any:
    """The tile of a [rows, heads] matrix that has a lane for each of this tile's heads."""
    tile, head = e.context.make_helper(e.ir, e.result), e.struct(0).head
    tile.head, tile.channel, tile.channels = I64(0), head, e.ir.add(head, I64(e.result.lanes))
    return tile._getvalue()


@primitive(lambda tile: types.int64)
def lane_count(e: Emitter) -> Any:
    return I64(e.types[0].heads * e.types[0].lanes)


@primitive(lambda tile: types.boolean)
def starts_head(e: Emitter) -> Any:
    """Whether no tile comes before this one in its heads."""
    return e.ir.icmp_signed("==", e.struct(0).channel, I64(0))


@primitive(lambda tile, per_head: tile.vector)
def spread(e: Emitter) -> Any:
    """Each head's number, repeated over that head's lanes."""
    tile = e.types[0]
    heads = (k // tile.lanes for k in range(tile.heads * tile.lanes))
    return e.chosen(e.values[1], heads, e.result.lanes)


@primitive(lambda tile, vector: VectorType(tile.dtype, tile.heads))
def head_sums(e: Emitter) -> Any:
    """The sum of each head's lanes."""
    sums, heads, given = e.values[1], e.types[0].heads, e.types[0].lanes
    lanes = next_power_of_two(given)
    if lanes > given:  # LLVM drops additions of -0.0.
        padding = e.splat(sums.type.element(-0.0), sums.type.count)
        places = itertools.product(range(heads), range(lanes))
        padded = [head * given + k if k < given else sums.type.count for head, k in places]
        sums = e.shuffle(sums, padding, padded)
    while (lanes := lanes // 2) > 0:  # all heads are folded together, which takes fewer shuffles
        low = [k for k in range(sums.type.count) if k // lanes % 2 == 0]
        high = [k + lanes for k in low]
        sums = e.ir.fadd(e.shuffle(sums, sums, low), e.shuffle(sums, sums, high))
    return sums


@primitive(lambda tile, vector: vector)
def within(e: Emitter) -> Any:
    """A one-head tile's vector, with zeros past the last channel."""
    vector = e.values[1]
    return e.ir.select(_mask(e, 0), vector, vector.type(None)) if e.types[0].ragged else vector


@primitive(lambda tile, value: tile.vector)
def fill(e: Emitter) -> Any:
    """The value in every lane."""
    return e.vector(1, e.result)


@primitive(
    lambda mask, if_true, if_false: if_false if isinstance(if_false, VectorType) else if_true
)
def where(e: Emitter) -> Any:
    """A choice per lane. One alternative may be a scalar."""
    return e.ir.select(e.values[0], e.vector(1, e.result), e.vector(2, e.result))


@primitive(lambda matrix, row, tile: tile.vector)
def load(e: Emitter) -> Any:
    """The tile's part of a row, with zeros past the last channel."""
    part, alignment = _part_type(e), _item_size(e)

    def read(address: Any) -> Any:
        if not e.types[2].ragged:
            return e.ir.load(address, typ=part, align=alignment)
        arguments = [address, I32(alignment), _mask(e), part(None)]
        return e.call(f"llvm.masked.load.{mangled(part)}.p0", part, arguments)

    values = e.join([read(e.ir.bitcast(start, part.as_pointer())) for start in _part_starts(e)])
    values = e.chosen(values, range(values.type.count), e.result.lanes)
    return _widened(e, values) if e.types[0].dtype == _BFLOAT16 else values


@primitive(lambda matrix, row, tile, vector: types.void)
def store(e: Emitter) -> None:
    """Write the tile's part of a row."""
    part, alignment = _part_type(e), _item_size(e)
    whole = _rounded(e, e.values[3]) if e.types[0].dtype == _BFLOAT16 else e.values[3]
    starts = _part_starts(e)
    for start, values in zip(starts, e.split(whole, len(starts), part.count), strict=True):
        address = e.ir.bitcast(start, part.as_pointer())
        if e.types[2].ragged:
            arguments = [values, address, I32(alignment), _mask(e)]
            e.call(f"llvm.masked.store.{mangled(part)}.p0", ir.VoidType(), arguments)
        else:
            e.ir.store(values, address, align=alignment)


@primitive(lambda matrix, row, tile: types.void)
def prefetch(e: Emitter) -> None:
    """Start fetching what `load` will read."""
    tile, fields = e.types[2], e.struct(2)
    if tile.heads * tile.lanes == 1:  # the loop is so short that the processor looks ahead itself
        return
    last = e.ir.add(e.ir.mul(fields.channels, I64(tile.heads - 1)), e.ir.sub(_live(e), I64(1)))
    start = _part_starts(e)[0]
    for offset in range(0, tile.heads * tile.lanes, _CACHE_LINE // _item_size(e)):
        _prefetch(
            e, e.ir.gep(start, [_minimum(e, I64(offset), last) if tile.ragged else I64(offset)])
        )
    if tile.ragged or tile.heads * tile.lanes * _item_size(e) % _CACHE_LINE:  # It straddles lines.
        _prefetch(e, e.ir.gep(start, [last]))


@primitive(lambda per_head, row, tile: tile.vector)
def load_heads(e: Emitter) -> Any:
    """From a [rows, heads] matrix, each head's number repeated over that head's lanes."""
    values = e.join([e.splat(e.ir.load(cell), e.types[2].lanes) for cell in _head_cells(e)])
    return e.chosen(values, range(values.type.count), e.result.lanes)


@primitive(lambda array, position: array.dtype)
def cell(e: Emitter) -> Any:
    """`array.flat[position]`."""
    return e.ir.load(e.ir.gep(e.struct(0).data, [e.values[1]]))


@primitive(lambda array, position: types.void)
def prefetch_cell(e: Emitter) -> None:
    _prefetch(e, e.ir.gep(e.struct(0).data, [e.values[1]]))


@primitive(lambda per_head, row, tile: types.void)
def prefetch_heads(e: Emitter) -> None:
    """Start fetching what `load_heads` or `sum_into_heads` will touch."""
    _prefetch(e, _head_cells(e)[0])


@helper
def add_to_heads(matrix: Array, row: int, tile: Tile, values: Vector) -> None:
    """Add a number for each head into a [rows, heads] matrix. A head's first tile overwrites."""
    heads = per_head(tile)
    store(matrix, row, heads, values if starts_head(tile) else values + load(matrix, row, heads))


@helper
def sum_into_heads(matrix: Array, row: int, tile: Tile, vector: Vector) -> None:
    add_to_heads(matrix, row, tile, head_sums(tile, vector))


@primitive(lambda vector: vector)
def sqrt(e: Emitter) -> Any:
    return e.call(f"llvm.sqrt.{mangled(e.values[0].type)}", e.values[0].type, [e.values[0]])


@primitive(lambda vector: vector)
def exp(e: Emitter) -> Any:
    """e to the power of numbers that are at most 0."""
    x, b = e.values[0], e.ir
    if e.result.dtype != types.float32:
        return e.call(f"llvm.exp.{mangled(x.type)}", x.type, [x])

    def constant(value: float) -> Any:
        return e.splat(ir.FloatType()(value), e.result.lanes)

    def multiply_add(left: Any, right: Any, addend: Any) -> Any:
        return b.fadd(b.fmul(left, right, flags=_FUSE), addend, flags=_FUSE)

    # exp(x) = 2ⁿ exp(r), with n = round(x / ln 2). Adding 1.5 · 2²³ leaves n in the low bits.
    shifted = multiply_add(x, constant(1 / math.log(2)), constant(1.5 * 2**23))
    n = b.fsub(shifted, constant(1.5 * 2**23))
    coarse = 355 / 512  # ln 2 to so few bits that n times it is exact
    r = multiply_add(n, constant(coarse - math.log(2)), multiply_add(n, constant(-coarse), x))
    series = constant(1 / math.factorial(7))
    for power in reversed(range(7)):
        series = multiply_add(series, r, constant(1 / math.factorial(power)))
    integers = ir.VectorType(I32, e.result.lanes)
    exponent = b.add(b.bitcast(shifted, integers), e.splat(I32(127), e.result.lanes))
    two_to_n = b.bitcast(b.shl(exponent, e.splat(I32(23), e.result.lanes)), x.type)
    # Cutting off early keeps slow subnormal numbers out of the products that follow.
    return b.select(b.fcmp_ordered("<", x, constant(-60)), constant(0), b.fmul(series, two_to_n))


@primitive(lambda seed, row, tile: tile.vector)
def uniform(e: Emitter) -> Any:
    """The numbers in [0, 1) that `dropout.kept` draws for a one-head tile of a row."""
    b, lanes = e.ir, e.result.lanes

    def mix(bits: Any) -> Any:
        for shift, multiplier in dropout.MIXING_ROUNDS:
            bits = b.xor(bits, b.lshr(bits, e.splat(I32(shift), bits.type.count)))
            bits = b.mul(bits, e.splat(I32(multiplier), bits.type.count))
        return bits

    key = b.add(b.mul(e.scalar(1, types.int32), I32(dropout.ROW_STEP)), e.scalar(0, types.int32))
    key = mix(e.splat(key, 1))
    columns = b.add(e.splat(b.trunc(e.struct(2).channel, I32), lanes), _lane_numbers(lanes))
    steps = b.mul(columns, e.splat(I32(dropout.COLUMN_STEP), lanes))
    bits = mix(b.add(e.shuffle(key, key, [0] * lanes), steps))
    bits = b.lshr(bits, e.splat(I32(32 - dropout.UNIFORM_BITS), lanes))
    floats = e.context.get_value_type(e.result)
    return b.fmul(b.sitofp(bits, floats), e.splat(floats.element(2**-dropout.UNIFORM_BITS), lanes))


# The helpers below serve primitives whose first arguments are (matrix, row, tile).


def _item_size(e: Emitter) -> int:
    return e.types[0].dtype.bitwidth // 8


def _part_type(e: Emitter) -> Any:
    """A ragged tile is read a head at a time, and any other all at once."""
    tile = e.types[2]
    lanes = tile.lanes if tile.ragged else tile.heads * tile.lanes
    return ir.VectorType(e.context.get_value_type(e.types[0].dtype), lanes)


def _widened(e: Emitter, halves: Any) -> Any:
    lanes = halves.type.count
    bits = e.ir.shl(e.ir.zext(halves, ir.VectorType(I32, lanes)), e.splat(I32(16), lanes))
    return e.ir.bitcast(bits, ir.VectorType(ir.FloatType(), lanes))


def _rounded(e: Emitter, floats: Any) -> Any:
    """To the nearest bfloat16, with ties to the even one."""
    b, lanes = e.ir, floats.type.count
    bits, sixteen = b.bitcast(floats, ir.VectorType(I32, lanes)), e.splat(I32(16), lanes)
    nudge = b.add(
        b.and_(b.lshr(bits, sixteen), e.splat(I32(1), lanes)), e.splat(I32(0x7FFF), lanes)
    )
    is_nan = b.fcmp_unordered("!=", floats, floats)
    high = b.select(is_nan, e.splat(I32(0x7FC0), lanes), b.lshr(b.add(bits, nudge), sixteen))
    return b.trunc(high, ir.VectorType(ir.IntType(16), lanes))


def _cell(e: Emitter, column: Any) -> Any:
    if e.types[0].layout != "C" or e.types[0].dtype not in (e.types[2].dtype, _BFLOAT16):
        raise TypeError(f"{e.types[2]} cannot address {e.types[0]}")
    matrix = e.struct(0)
    if e.types[0].ndim == 1:  # A vector stands for every row.
        return e.ir.gep(matrix.data, [column])
    row_start = e.ir.mul(e.scalar(1, types.int64), e.ir.extract_value(matrix.shape, 1))
    return e.ir.gep(e.ir.gep(matrix.data, [column]), [row_start])


def _head_cells(e: Emitter) -> list[Any]:
    first = _cell(e, e.struct(2).head)
    return [e.ir.gep(first, [I64(k)]) for k in range(e.types[2].heads)]


def _part_starts(e: Emitter) -> list[Any]:
    tile, fields = e.types[2], e.struct(2)
    first = _cell(e, e.ir.add(e.ir.mul(fields.head, fields.channels), fields.channel))
    if not tile.ragged:  # A tile spans several heads only if it covers each.
        return [first]
    return [e.ir.gep(first, [e.ir.mul(fields.channels, I64(k))]) for k in range(tile.heads)]


def _live(e: Emitter, tile: int = 2) -> Any:
    """How many of each head's lanes lie within its channels. `tile` is the argument's position."""
    fields = e.struct(tile)
    return _minimum(e, e.ir.sub(fields.channels, fields.channel), I64(e.types[tile].lanes))


def _mask(e: Emitter, tile: int = 2) -> Any:
    lanes = e.types[tile].lanes
    live = e.splat(e.ir.trunc(_live(e, tile), I32), lanes)
    return e.ir.icmp_signed("<", _lane_numbers(lanes), live)


def _lane_numbers(lanes: int) -> Any:
    return ir.VectorType(I32, lanes)(list(range(lanes)))


def _minimum(e: Emitter, left: Any, right: Any) -> Any:
    return e.ir.select(e.ir.icmp_signed("<", left, right), left, right)


def _prefetch(e: Emitter, address: Any) -> None:
    read, keep_in_all_caches, data = I32(0), I32(3), I32(1)
    arguments = [e.ir.bitcast(address, cgutils.voidptr_t), read, keep_in_all_caches, data]
    e.call("llvm.prefetch.p0", ir.VoidType(), arguments)
