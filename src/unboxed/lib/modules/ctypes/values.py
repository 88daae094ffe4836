"""Reads and writes one C value at an address, converting it as ctypes does."""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import Known, inlined, intrinsic, model, replaceable, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import Pointer, Simple
from unboxed.lib.modules.ctypes.lengths import item_class as item_class
from unboxed.lib.modules.ctypes.links import hold_bytes, hold_like, hold_target, holds_pointers
from unboxed.lib.modules.ctypes.views import (
    bytes_at,
    copy_bytes,
    is_c_data,
    is_linked,
    link,
    size_of,
    view,
)
from unboxed.lib.numbers.floats import as_float
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.storage import narrow_character
from unboxed.lib.text.views import as_bytes
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, cast, llvm, shl, shr
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import (
    MISSING,
    comptime,
    for_each_member,
    overflow,
    type_error,
    unsupported,
)
from unboxed.types import FLOAT, NONE, Scalar
from unboxed.types.machine import U8, U16, U32, U64, Address


class CFloat:
    """C's `float`."""


Scalar(CFloat, "float", 32)

_UNITS = {1: U8, 2: U16, 4: U32, 8: U64}
_KINDS = {
    **dict.fromkeys("bhilq", "signed"),
    **dict.fromkeys("BHILQ", "unsigned"),
    **{"f": "float", "d": "double", "?": "bool", "c": "char", "P": "address", "z": "string"},
    **{"g": "long double", "u": "wide char"},
}


kind_of = comptime(lambda cls: _KINDS.get(cls._type_, ""))
is_converted = comptime(classes.is_converted)
_unit = comptime(lambda cls: _UNITS[ctypes.sizeof(cls)])
_is_swapped = comptime(classes.is_swapped)
_decays_to = comptime(
    lambda array, cls: (
        issubclass(cls, Pointer) and issubclass(array, ctypes.Array) and array._type_ is cls._type_
    )
)
_mask = comptime(lambda width: (1 << width) - 1)
_name = comptime(lambda cls: cls.__name__)


@intrinsic
def _load_long(t: Translator, at: Value, owner: Value) -> Value:
    return t.emit(ops.LOAD_LONG, FLOAT, at, owner)


@intrinsic
def _store_long(t: Translator, at: Value, value: Value, owner: Value) -> None:
    t.emit(ops.STORE_LONG, NONE, at, value, owner)


@inlined
def load_bits(cls: Any, parent: Any, at: Address) -> Any:
    """The bits of a scalar in this machine's order, in the low end of an int."""
    if not kind_of(cls):
        unsupported("a value of the ctypes class {}", _name(cls))
    unit = load(at, _unit(cls), None, parent._c_owner)
    return cast(llvm("bswap", unit) if _is_swapped(cls) else unit, int)


@inlined
def store_bits(cls: Any, parent: Any, at: Address, bits: int) -> None:
    unit = cast(bits, _unit(cls))
    store(at, llvm("bswap", unit) if _is_swapped(cls) else unit, None, parent._c_owner)


@inlined
@unchecked
def as_integer(cls: Any, bits: int, shift: Known, width: Known) -> Any:
    """`width` of the bits, from `shift` up, as a value of an integer class."""
    if kind_of(cls) == "signed":
        return shr(shl(bits, 64 - shift - width), 64 - width)
    if width < 64:
        return shr(bits, shift) & _mask(width)
    if bits < 0:
        overflow()
    return bits


@inlined
def from_bits(cls: Any, parent: Any, bits: int) -> Any:
    kind = kind_of(cls)
    if kind == "signed" or kind == "unsigned":
        return as_integer(cls, bits, 0, 8 * size_of(cls))
    if kind == "double":
        return bitcast(bits, float)
    if kind == "float":
        return cast(bitcast(cast(bits, U32), CFloat), float)
    if kind == "bool":
        return bits != 0
    if kind == "char":
        return as_bytes(narrow_character(bits))
    if kind == "wide char":
        return chr(bits)
    if bits == 0:
        return None
    if kind == "address":
        return as_integer(cls, bits, 0, 64)
    return bytes_at(parent, bitcast(bits, Address), c.strlen(bitcast(bits, Address)))


@inlined
def to_bits(value: Any, cls: Any) -> Any:
    """Integers are not checked: whatever does not fit is dropped, as ctypes drops it."""
    kind = kind_of(cls)
    if kind == "signed" or kind == "unsigned":
        return as_index(value)
    if kind == "double":
        return bitcast(as_float(value), int)
    if kind == "float":
        return cast(bitcast(cast(as_float(value), CFloat), U32), int)
    if kind == "bool":
        return 1 if value else 0
    if kind == "char":
        if isinstance(value, bytes | bytearray) and len(value) == 1:
            return value[0]
        if isinstance(value, int) and 0 <= value < 256:
            return as_index(value)
        raise TypeError("one character bytes, bytearray or integer expected")
    if kind == "wide char":
        if isinstance(value, str) and len(value) == 1:
            return ord(value)
        raise TypeError("one character unicode string expected")
    if not kind:
        unsupported("a value of the ctypes class {}", _name(cls))
    if not (value is None or isinstance(value, int)):
        type_error("'{}' object cannot be converted to a pointer", value)
    return 0 if value is None else as_index(value)


@inlined
def read_scalar(cls: Any, parent: Any, at: Address) -> Any:
    if kind_of(cls) == "long double":
        return _load_long(at, parent._c_owner)
    return from_bits(cls, parent, load_bits(cls, parent, at))


@inlined
def write_scalar(cls: Any, parent: Any, at: Address, value: Any) -> None:
    if kind_of(cls) == "long double":
        _store_long(at, as_float(value), parent._c_owner)
    else:
        store_bits(cls, parent, at, for_each_member(_stored_bits, value, cls, parent, at))


@inlined
def _stored_bits(value: Any, cls: Any, parent: Any, at: Address) -> Any:
    if kind_of(cls) == "string" and isinstance(value, bytes):
        return hold_bytes(parent, at, value)
    return to_bits(value, cls)


@inlined
def read(cls: Any, parent: Any, at: Address) -> Any:
    """A field or an item. One that is not a plain scalar shares its parent's bytes."""
    if is_converted(cls):
        return read_scalar(cls, parent, at)
    if issubclass(cls, Pointer) and not is_linked():
        return view(cls, parent, load(at, Address, None, parent._c_owner))
    return view(cls, parent, at)


@inlined
def write(cls: Any, parent: Any, at: Address, value: Any) -> None:
    for_each_member(_write, value, cls, parent, at)


@inlined
def _write(value: Any, cls: Any, parent: Any, at: Address) -> None:
    if issubclass(cls, Pointer):
        link()
    if isinstance(value, cls):
        _copy(value, cls, parent, at)
    elif issubclass(cls, Pointer) and value is None:
        store(at, NULL, None, parent._c_owner)
    elif _decays_to(type(value), cls):
        hold_target(parent, at, value)
        store(at, value._c_data, None, parent._c_owner)
    elif is_c_data(type(value)):
        type_error("incompatible types, {} instance given", value)
    elif issubclass(cls, Simple):
        write_scalar(cls, parent, at, value)
    elif isinstance(value, tuple):
        try:
            made = cls(*value)
        except Exception as error:
            raise RuntimeError(f"({_name(cls)}) {error}") from None
        _copy(made, cls, parent, at)
    else:
        type_error("expected a ctypes instance, got {}", value)


@inlined
@replaceable("copy of a record")
def _copy(value: Any, cls: Any, parent: Any, at: Address) -> None:
    if holds_pointers(cls):
        hold_like(parent, at, size_of(cls), value)
    copy_bytes(parent, at, value, value._c_data, size_of(cls))


@model(Simple)
class ScalarMethods:
    def __init__(self: Any, value: Any = MISSING, /) -> None:
        if value is not MISSING:
            write_scalar(type(self), self, self._c_data, value)

    @property
    def value(self: Any) -> Any:
        return read_scalar(type(self), self, self._c_data)

    @value.setter
    def value(self: Any, value: Any) -> None:
        write_scalar(type(self), self, self._c_data, value)

    def __bool__(self: Any) -> Any:
        if kind_of(type(self)) == "long double":
            return any(bytes(self))
        return load_bits(type(self), self, self._c_data) != 0

    def __repr__(self: Any) -> Any:
        if not is_converted(type(self)):
            unsupported("the text of a {}, which shows its address,", self)
        return f"{_name(type(self))}({self.value!r})"
