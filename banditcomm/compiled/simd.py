"""Packs of eight float32 lanes, with the usual arithmetic operators.

LLVM's loop vectoriser gives up on the short loops of a small network, or hides them behind alias checks.
A pack is an LLVM vector, so it becomes AVX2 or NEON registers on a CPU and scalars on a GPU. In plain
Python, as in the CUDA simulator, a pack is a NumPy array: each definition below is also its meaning.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from banditcomm.compiled.jit import inline

LANES = 8
Pack = Any
Block = tuple[Pack, ...]  # eight packs

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ("contract", "nsz")
_ROUNDER = 1.5 * 2**23  # adding this to a float32 leaves the nearest whole number in its low bits


class _PackType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Pack")


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


_PACK = _PackType()


def padded(count: int) -> int:
    """`count` rounded up to whole packs."""
    return -(-count // LANES) * LANES


def empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no pack straddles two."""
    size = math.prod(shape)
    raw = np.empty(size + 16, np.float32)
    skip = -raw.ctypes.data % 64 // 4
    return raw[skip : skip + size].reshape(shape)


def zeros(*shape: int) -> np.ndarray:
    array = empty(*shape)
    array.fill(0)
    return array


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _as_pack(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _PACK else _broadcast(builder, context.cast(builder, value, kind, types.float32))


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], result: Any = _PACK) -> None:
    """Compile `function` of packs with `emit(builder, *vectors)`. Numbers are broadcast."""

    def typer(*kinds: Any) -> Any:
        fits = all(kind == _PACK or isinstance(kind, types.Number) for kind in kinds)
        return result if fits and (_PACK in kinds or function is splat) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_pack(context, builder, value, kind) for value, kind in pairs))

    typers = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b), 4: lambda a, b, c, d: typer(a, b, c, d)}
    type_callable(function)(lambda context: typers[arity])
    if arity == 2:
        for kinds in (_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType):
            lower_builtin(function, *kinds)(lower)
    else:
        lower_builtin(function, *[types.Any] * arity)(lower)


def splat(number: Any) -> Pack:
    return np.full(LANES, number, np.float32)


def larger(a: Pack, b: Pack) -> Pack:
    return np.maximum(a, b)


def smaller(a: Pack, b: Pack) -> Pack:
    return np.minimum(a, b)


def where_greater(a: Pack, b: Pack, then: Pack, otherwise: Pack) -> Pack:
    return np.asarray(np.where(a > b, then, otherwise), np.float32)


def root(a: Pack) -> Pack:
    return np.sqrt(a)


def total(a: Pack) -> float:
    return a.sum()


def _times_power_of_two(a: Pack, rounded: Pack) -> Pack:
    return np.ldexp(a, (rounded - _ROUNDER).astype(np.int32))


def _emit_root(builder: Any, a: Any) -> Any:
    signature = ir.FunctionType(ir.FloatType(), [ir.FloatType()])
    if "nvptx" not in builder.module.triple:
        signature = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.sqrt.v8f32"), [a])
    scalar_root = cgutils.get_or_insert_function(builder.module, signature, "llvm.sqrt.f32")
    for lane in map(ir.IntType(32), range(LANES)):
        a = builder.insert_element(a, builder.call(scalar_root, [builder.extract_element(a, lane)]), lane)
    return a


def _emit_total(builder: Any, a: Any) -> Any:
    for step in (4, 2, 1):
        partners = ir.Constant(_INTEGERS, [lane ^ step for lane in range(LANES)])
        a = builder.fadd(a, builder.shuffle_vector(a, a, partners))
    return builder.extract_element(a, ir.IntType(32)(0))


def _emit_power(builder: Any, a: Any, rounded: Any) -> Any:
    exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), ir.Constant(_INTEGERS, [23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(a, _INTEGERS), exponent), _VECTOR)


def _emit_where(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _emit_arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _lanewise(getattr(operator, _prefix + _name), 2, _emit_arithmetic(_instruction))
_lanewise(splat, 1, lambda builder, a: a)
_lanewise(larger, 2, lambda builder, a, b: _emit_where(builder, a, b, a, b))
_lanewise(smaller, 2, lambda builder, a, b: _emit_where(builder, b, a, a, b))
_lanewise(where_greater, 4, _emit_where)
_lanewise(root, 1, _emit_root)
_lanewise(total, 1, _emit_total, types.float32)
_lanewise(_times_power_of_two, 2, _emit_power)


def transpose(block: Block) -> Block:
    return tuple(np.array(block).T)


type_callable(transpose)(
    lambda context: lambda block: block if block == types.UniTuple(_PACK, LANES) else None
)


@lower_builtin(transpose, types.UniTuple)
def _lower_transpose(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = cgutils.unpack_tuple(builder, values[0])
    for bit in (1, 2, 4):  # exchange this bit of the row's number with the same bit of the lane's

        def mixed(row: int, bit: int = bit, rows: Any = rows) -> Any:
            picks = [(lane & ~bit) + (row & bit) + LANES * bool(lane & bit) for lane in range(LANES)]
            return builder.shuffle_vector(rows[row & ~bit], rows[row | bit], ir.Constant(_INTEGERS, picks))

        rows = [mixed(row) for row in range(LANES)]
    return context.make_tuple(builder, signature.return_type, rows)


def load(array: np.ndarray, start: int) -> Pack:
    return array[start : start + LANES].copy()


def repeat(array: np.ndarray, index: int) -> Pack:
    return splat(array[index])


def store(array: np.ndarray, start: int, pack: Pack) -> None:
    array[start : start + LANES] = pack


def prefetch(array: np.ndarray, index: int) -> None:
    """Start fetching this item's cache line."""


def _emit_prefetch(builder: Any, at: Any) -> None:
    if "nvptx" not in builder.module.triple:
        arguments = [builder.bitcast(at, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), arguments)


def _memory(function: Any, reach: int, emit: Callable[..., Any], result: Any = _PACK) -> None:
    """Compile an access to `reach` items of a flat float32 array with `emit(builder, pointer, *packs)`."""

    def typer(array: Any) -> Any:
        return result if (array.dtype, array.ndim, array.layout) == (types.float32, 1, "C") else None

    @lower_builtin(function, types.Array, types.Integer, *[_PackType] * (function is store))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, values[0])
        index = context.cast(builder, values[1], signature.args[1], types.intp)
        if context.enable_boundscheck:
            for end in index, builder.add(index, index.type(reach - 1)):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
        emitted = emit(builder, builder.gep(array.data, [index], inbounds=True), *values[2:])
        return context.get_dummy_value() if result == types.none else emitted

    if function is store:
        type_callable(function)(lambda context: lambda array, index, pack: typer(array))
    else:
        type_callable(function)(lambda context: lambda array, index: typer(array))


_memory(load, LANES, lambda builder, at: builder.load(builder.bitcast(at, _VECTOR.as_pointer()), align=4))
_memory(repeat, 1, lambda builder, at: _broadcast(builder, builder.load(at)))
_memory(
    store,
    LANES,
    lambda builder, at, a: builder.store(a, builder.bitcast(at, _VECTOR.as_pointer()), 4),
    types.none,
)
_memory(prefetch, 1, _emit_prefetch, types.none)

_FLOOR = -30.0  # keeps squares of probabilities clear of the slow subnormal numbers


@inline
def exp(x: Pack) -> Pack:
    """e**x for x up to 80, within 5e-6 relatively. Arguments below -30 count as -30."""
    power = larger(x, _FLOOR) * 1.4426950408889634
    rounded = power + _ROUNDER
    f = power - (rounded - _ROUNDER)
    square = f * f  # the polynomial goes in pairs of terms, which shortens its chain of dependencies
    tail = (0.240247448 + f * 0.055917860) + square * 0.009570102
    return _times_power_of_two((0.999999261 + f * 0.693121815) + square * tail, rounded)


@inline
def tanh(x: Pack) -> Pack:
    """Within 2e-6."""
    return 1.0 - 2.0 / (exp(smaller(x + x, 30.0)) + 1.0)
