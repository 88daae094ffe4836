"""Structures and unions: their constructor, and their fields and bit-fields."""

from __future__ import annotations

from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.registry import implements, inlined, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.bits import get_bits, put_bits
from unboxed.layouts.declarations import RECORDS
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.arrays import put_text, put_wide_text, text_at, wide_text
from unboxed.lib.modules.ctypes.values import (
    as_integer,
    is_converted,
    load_bits,
    read,
    store_bits,
    write,
)
from unboxed.lib.modules.ctypes.views import is_c_data, size_of, view
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import bit_and, bit_or, bit_xor, cast, shl, shr
from unboxed.runtime.memory import load, store
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    for_each_member,
    overflow,
    type_error,
    unroll,
    unsupported,
)
from unboxed.types import Record
from unboxed.types.machine import I128, U8, U64, Address

_slot_of = comptime(classes.slot_of)
_names = comptime(classes.positional_names)
_is_text = comptime(classes.is_text)


@intrinsic
def _keyword_names(t: Translator, keywords: Value) -> Value:
    if not isinstance(keywords.type, Record):
        raise CompileError(
            "making a structure from `**` of a dict is not supported", "name each field."
        )
    return t.constant(tuple(t.keywords_in(keywords)))


@intrinsic
def _keyword(t: Translator, keywords: Value, name: Value) -> Value:
    return t.keywords_in(keywords)[t.known(name)]


@model(*RECORDS)
class RecordMethods:
    @inlined
    def __init__(self: Any, /, *args: Any, **keywords: Any) -> None:
        names = _names(type(self))
        for at in unroll(len(names)):
            if at < len(args):
                for name in unroll(_keyword_names(keywords)):
                    if name == names[at]:
                        raise TypeError("duplicate values for a field")
                setattr(self, names[at], args[at])
        if len(args) > len(names):
            raise TypeError("too many initializers")
        for name in unroll(_keyword_names(keywords)):
            setattr(self, name, _keyword(keywords, name))


@model(classes.CField)
class FieldMethods:
    @inlined
    def __read__(field: Any, owner: Any) -> Any:
        cls, offset, shift, width = _slot_of(type(owner), field)
        at = owner._c_data + offset
        if _is_text(cls, "u"):
            return wide_text(view(cls, owner, at))
        if _is_text(cls):
            return text_at(owner, at, size_of(cls))
        if not width:
            return read(cls, owner, at)
        if not is_converted(cls):
            unsupported("a bit-field whose class is a subclass of an integer's")
        return as_integer(cls, load_bits(cls, owner, at), shift, width)

    @inlined
    def __write__(field: Any, owner: Any, value: Any) -> None:
        cls, offset, shift, width = _slot_of(type(owner), field)
        at = owner._c_data + offset
        if value is UNSET:
            raise TypeError("can't delete attribute")
        if _is_text(cls, "u"):
            put_wide_text(view(cls, owner, at), value)
        elif _is_text(cls):
            if not isinstance(value, bytes):
                type_error("expected bytes, {} found", value)
            else:
                put_text(owner, at, size_of(cls), value.partition(b"\0")[0], True)
        elif width:
            for_each_member(_write_bits, value, cls, owner, at, shift, width)
        else:
            write(cls, owner, at, value)


@inlined
@unchecked
def _write_bits(value: Any, cls: Any, owner: Any, at: Address, shift: int, width: int) -> None:
    if is_c_data(type(value)):
        unsupported("assigning a ctypes object to a bit-field")
    bits = shl(as_index(value), shift)
    mask = shl(shl(2, width - 1) - 1, shift)
    store_bits(cls, owner, at, load_bits(cls, owner, at) & ~mask | bits & mask)


@inlined
@unchecked
def _bytes_around(record: Any, position: int, width: int) -> Any:
    """The bytes that a run of bits lies in, which may be nine, and how many they are."""
    start, count = record._c_data + (position >> 3), ((position & 7) + width + 7) >> 3
    unit = cast(0, I128)
    for at in range(count):
        byte = cast(load(start + at, U8, None, record._c_owner), I128)
        unit = bit_or(unit, shl(byte, cast(8 * at, I128)))
    return unit, count


@implements(get_bits)
@inlined
@unchecked
def _get_bits(record: Any, position: int, width: int, signed: bool) -> Any:
    unit, spare = _bytes_around(record, position, width)[0], 64 - width
    top = shl(cast(shr(unit, cast(position & 7, I128)), int), spare)
    if signed:
        return shr(top, spare)
    bits = cast(shr(cast(top, U64), cast(spare, U64)), int)
    if bits < 0:
        overflow()
    return bits


@implements(put_bits)
@inlined
@unchecked
def _put_bits(record: Any, position: int, width: int, value: Any) -> None:
    (unit, count), shift = _bytes_around(record, position, width), cast(position & 7, I128)
    mask = shl(cast(cast(shl(2, width - 1) - 1, U64), I128), shift)
    bits = shl(cast(as_index(value), I128), shift)
    unit = bit_xor(unit, bit_and(bit_xor(unit, bits), mask))
    for at in range(count):
        byte = cast(shr(unit, cast(8 * at, I128)), U8)
        store(record._c_data + ((position >> 3) + at), byte, None, record._c_owner)
