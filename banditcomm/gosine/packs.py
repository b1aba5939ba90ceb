"""Packs: sixteen numbers of one type, held in vector registers, with the usual operators. For the CPU only.

LLVM vectorises only innermost loops, and a tile needs the loop over agents outside the loop over slots. A
pack is an LLVM vector, so it compiles for any processor. A number beside a pack is cast to the pack's type.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SIZE = 16
Pack = Any


class _PackType(types.Type):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(name=f"Pack({item})")


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _PackType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), SIZE))


_MASK = _PackType(types.boolean)


def aligned_zeros(count: int, dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype)


def _as_pack(context: Any, builder: Any, value: Any, kind: Any, wanted: _PackType) -> Any:
    if kind == wanted:
        return value
    vector = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(
        vector, context.cast(builder, value, kind, wanted.item), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(cgutils.int32_t, SIZE), None))


def _shared_type(*kinds: Any) -> Any:
    """The one type of pack among some packs and numbers, or None."""
    packs = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return packs.pop() if len(packs) == 1 and all(isinstance(kind, _PackType) for kind in packs) else None


def _operator(
    function: Any, on_floats: Callable[..., Any], on_integers: Callable[..., Any], compares: bool
) -> None:
    def typer(a: Any, b: Any) -> Any:
        kind = _shared_type(a, b)
        return _MASK if kind and compares else kind

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _shared_type(*signature.args)
        pair = [_as_pack(context, builder, *each, kind) for each in zip(values, signature.args, strict=True)]
        return (on_floats if isinstance(kind.item, types.Float) else on_integers)(builder, *pair)

    type_callable(function)(lambda context: typer)
    for kinds in (_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType):
        lower_builtin(function, *kinds)(lower)


def _comparison(function: Any, sign: str) -> None:
    _operator(
        function,
        lambda builder, a, b: builder.fcmp_ordered(sign, a, b),
        lambda builder, a, b: builder.icmp_signed(sign, a, b),
        compares=True,
    )


_Builder = ir.IRBuilder
_operator(operator.add, partial(_Builder.fadd, flags=["contract"]), _Builder.add, compares=False)
_operator(operator.mul, partial(_Builder.fmul, flags=["contract"]), _Builder.mul, compares=False)
_operator(operator.sub, partial(_Builder.fsub, flags=["contract"]), _Builder.sub, compares=False)
_operator(operator.truediv, _Builder.fdiv, _Builder.sdiv, compares=False)
_operator(operator.and_, _Builder.and_, _Builder.and_, compares=False)
_operator(operator.or_, _Builder.or_, _Builder.or_, compares=False)
_operator(operator.xor, _Builder.xor, _Builder.xor, compares=False)
_operator(operator.rshift, _Builder.lshr, _Builder.lshr, compares=False)  # of unsigned integers
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _comparison(getattr(operator, _name), _sign)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of the pack at `values[1]` in the flat array `values[0]`."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    at = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for end in at, builder.add(at, at.type(SIZE - 1)):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    vector = context.get_value_type(_PackType(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [at], inbounds=True), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _PackType(array.dtype)(array, at), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, at, _PackType(array.dtype)), emit


@intrinsic
def repeat(typing: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_pack(context, builder, values[0], number, signature.return_type)

    return _PackType(number)(number), emit


@intrinsic
def where(typing: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    kind = _shared_type(then, otherwise)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_as_pack(context, builder, *each, kind) for each in choices))

    return kind(_MASK, then, otherwise), emit


@intrinsic
def true_bits(typing: Any, mask: Any) -> Any:
    """An integer with a bit set for each place where the mask is true."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(SIZE)), ir.IntType(64))

    return types.int64(_MASK), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return bits(bits), emit


@intrinsic
def convert(typing: Any, integers: Any, kind: Any) -> Any:
    """To floats, or to shorter integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.sitofp if isinstance(kind.dtype, types.Float) else builder.trunc
        return cast(values[0], context.get_value_type(signature.return_type))

    return _PackType(kind.dtype)(integers, kind), emit


@intrinsic
def root(typing: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        form, name = (
            ir.FunctionType(values[0].type, [values[0].type]),
            f"llvm.sqrt.v{SIZE}f{pack.item.bitwidth}",
        )
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), values)

    return pack(pack), emit
