"""Teaches Numba two types, `Tile` and `Vector`, and how to add operations on them."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

I32, I64 = ir.IntType(32), ir.IntType(64)


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


class VectorType(types.Type):
    """Numbers that LLVM keeps in as many of the host's vector registers as they need."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


class TileType(types.Type):
    """A window on a row: `lanes` channels in each of `heads` adjacent heads.

    A `ragged` tile may reach past the last channel, so its loads and stores are masked. Its vector
    is padded to a power of two, since LLVM would carry any other through a loop as scalars. The
    padding is undefined, so it takes no registers.
    """

    def __init__(self, dtype: Any, heads: int, lanes: int, ragged: bool) -> None:
        self.dtype, self.heads, self.lanes, self.ragged = dtype, heads, lanes, ragged
        self.vector = VectorType(dtype, next_power_of_two(heads * lanes))
        super().__init__(f"Tile({dtype}, {heads}, {lanes}, {ragged})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


@register_model(TileType)
class _TileModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: TileType) -> None:
        fields = ["head", "channel", "channels"]  # where it starts, and the width of a head
        super().__init__(manager, tile, [(field, types.int64) for field in fields])


class Emitter:
    """One call being compiled: LLVM's builder, with the few idioms that vector code needs."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir = context, builder
        self.types, self.values, self.result = signature.args, values, signature.return_type

    def scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.ir, self.values[position], self.types[position], dtype)

    def vector(self, position: int, vector: VectorType) -> Any:
        """An argument as a vector: scalars are broadcast."""
        if isinstance(self.types[position], VectorType):
            return self.values[position]
        return self.splat(self.scalar(position, vector.dtype), vector.lanes)

    def struct(self, position: int) -> Any:
        """The fields of a tile or array argument."""
        return self.context.make_helper(self.ir, self.types[position], self.values[position])

    def splat(self, scalar: Any, lanes: int) -> Any:
        single = self.ir.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, I32(0))
        return self.shuffle(single, single, [0] * lanes)

    def shuffle(self, left: Any, right: Any, lanes: list[int]) -> Any:
        return self.ir.shuffle_vector(left, right, ir.VectorType(I32, len(lanes))(lanes))

    def chosen(self, vector: Any, lanes: Iterable[int], count: int) -> Any:
        """These lanes of a vector, and then undefined ones up to `count`."""
        listed = list(lanes)
        undefined = [vector.type.count] * (count - len(listed))
        return self.shuffle(vector, vector.type(ir.Undefined), listed + undefined)

    def join(self, parts: list[Any]) -> Any:
        """Concatenate a power-of-two number of equal vectors."""
        while len(parts) > 1:
            lanes = list(range(2 * parts[0].type.count))
            parts = [
                self.shuffle(a, b, lanes) for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    def split(self, vector: Any, count: int, size: int) -> list[Any]:
        return [self.chosen(vector, range(k * size, (k + 1) * size), size) for k in range(count)]

    def call(self, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.ir.module, signature, name)
        return self.ir.call(function, arguments, **options)


def mangled(vector: Any) -> str:
    """The suffix by which LLVM's intrinsics name a vector type."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def define(
    function: Any,
    returns: Callable[..., Any],
    emit: Callable[[Emitter], Any],
    *patterns: tuple[Any, ...],
) -> None:
    """Compile calls of `function` by `emit`. `returns` maps argument types to the result's."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function
        prefer_literal = not patterns

        def generic(self, arguments: Any, _keywords: Any) -> Any:
            result = returns(*arguments)
            return None if result is None else result(*arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(Emitter(context, builder, signature, values))
        return context.get_dummy_value() if value is None else value

    infer_global(function, types.Function(Template))
    for pattern in patterns or [(types.misc.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(lower)


def primitive(returns: Callable[..., Any]) -> Callable[[Callable[[Emitter], Any]], Any]:
    """Turn an emitter into a function that kernels call with the parameters of `returns`."""

    def register(emit: Callable[[Emitter], Any]) -> Any:
        define(emit, returns, emit)
        return emit

    return register
