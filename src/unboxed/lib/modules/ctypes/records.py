"""Structures and unions: their constructor, and their fields and bit-fields."""

from __future__ import annotations

from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.registry import inlined, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.declarations import RECORDS
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.arrays import put_text, text_at
from unboxed.lib.modules.ctypes.values import (
    as_integer,
    is_converted,
    load_bits,
    read,
    store_bits,
    write,
)
from unboxed.lib.modules.ctypes.views import is_c_data, size_of
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import shl
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    for_each_member,
    type_error,
    unroll,
    unsupported,
)
from unboxed.types import Record
from unboxed.types.machine import Address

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
            unsupported("a field of wide characters")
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
            unsupported("a field of wide characters")
        if _is_text(cls):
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
