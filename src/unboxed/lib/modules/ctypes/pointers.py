"""Pointers. As in ctypes, an index into one is not checked.

In a linked program a pointer is a view of the bytes that hold its address, as any other object is.
In any other nothing can change a pointer, so it is a plain value, and `_c_data` is its target.
"""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import implements, inlined, model, unchecked
from unboxed.layouts.heap import Memory
from unboxed.lib.modules.ctypes.classes import CFunction, Pointer, Reference, Simple
from unboxed.lib.modules.ctypes.links import hold_for_call, hold_target, lasting_text
from unboxed.lib.modules.ctypes.values import item_class, load_bits, read, write
from unboxed.lib.modules.ctypes.views import (
    blank,
    is_c_data,
    is_linked,
    link,
    make_view,
    size_of,
    view,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.views import storage_of
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.machine import add, bitcast, mul
from unboxed.runtime.memory import NULL, allocate_items, load, offset, store
from unboxed.runtime.reflection import MISSING, comptime, for_each_member, type_error, unsupported
from unboxed.types.machine import Address

_pointer_class = comptime(ctypes.POINTER)
_is_character = comptime(lambda cls, code: getattr(cls, "_type_", None) == code)
_is_plain = comptime(lambda cls: cls.__base__ is Pointer)
_is_untyped = comptime(
    lambda cls: issubclass(cls, CFunction) or (issubclass(cls, Simple) and cls._type_ in "Pz")
)


@inlined
def address_in(value: Any) -> Any:
    """Where a pointer of any kind points, or where anything else starts."""
    is_stored = is_linked() if isinstance(value, Pointer) else _is_untyped(type(value))
    return load(value._c_data, Address, None, value._c_owner) if is_stored else value._c_data


@inlined
@unchecked
def pointer_at(cls: Any, address: Address) -> Any:
    """A new pointer, which keeps nothing alive."""
    if not issubclass(cls, Pointer):
        link()
    if not is_linked():
        return make_view(cls, allocate_items(Memory, 0), address, False)
    made = blank(cls)
    store(made._c_data, address, None, made._c_owner)
    return made


@inlined
def pointer_into(cls: Any, target: Any, address: Address) -> Any:
    """A new pointer to an address that `target` keeps alive."""
    if issubclass(cls, Pointer) and not is_linked():
        return view(cls, target, address)
    made = pointer_at(cls, address)
    hold_target(made, made._c_data, target)
    return made


@inlined
def _target(pointer: Any, index: int) -> Any:
    address = address_in(pointer)
    if address == NULL:
        raise ValueError("NULL pointer access")
    return _moved(address, mul(index, size_of(item_class(type(pointer)))))


@inlined
def _moved(address: Address, distance: int) -> Any:
    return bitcast(add(bitcast(address, int), distance), Address)


@inlined
def _to(target: Any, cls: Any) -> Any:
    if isinstance(target, Pointer):
        link()
    if not isinstance(target, item_class(cls)):
        return type_error("a pointer of this class cannot point to {}", target)
    return pointer_into(cls, target, target._c_data)


@inlined
def _point(target: Any, pointer: Any) -> None:
    link()
    if not isinstance(target, item_class(type(pointer))):
        type_error("a pointer of this class cannot point to {}", target)
    else:
        hold_target(pointer, pointer._c_data, target)
        store(pointer._c_data, target._c_data, None, pointer._c_owner)


def _sliced(pointer: Any, part: Any) -> Any:
    """With no length to count from, negative bounds lie before the target."""
    item, step = item_class(type(pointer)), 1 if part.step is None else as_index(part.step)
    if part.stop is None or (part.start is None and step < 0):
        raise ValueError("slicing a pointer needs a stop, and a start if it goes backwards")
    places = range(0 if part.start is None else as_index(part.start), as_index(part.stop), step)
    if _is_character(item, "c"):
        return bytes([load_bits(item, pointer, _target(pointer, at)) for at in places])
    if _is_character(item, "u"):
        return "".join([chr(load_bits(item, pointer, _target(pointer, at))) for at in places])
    return [read(item, pointer, _target(pointer, at)) for at in places]


@model(Pointer)
class PointerMethods:
    @inlined
    def __make__(cls: Any, target: Any = MISSING, /) -> Any:
        if not _is_plain(cls):
            unsupported("making a pointer of a class of your own")
        if target is MISSING:
            return pointer_at(cls, NULL)
        return for_each_member(_to, target, cls)

    def __bool__(self: Any) -> Any:
        return address_in(self) != NULL

    def __bytes__(self: Any) -> Any:
        unsupported("using the bytes of a pointer as a buffer")

    @property
    @inlined
    def contents(self: Any) -> Any:
        cls, at = item_class(type(self)), _target(self, 0)
        return read(cls, self, at) if issubclass(cls, Pointer) else view(cls, self, at)

    @contents.setter
    def contents(self: Any, target: Any) -> None:
        for_each_member(_point, target, self)

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            return _sliced(self, index)
        return read(item_class(type(self)), self, _target(self, as_index(index)))

    @inlined
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        write(item_class(type(self)), self, _target(self, as_index(index)), value)


@implements(ctypes.POINTER)
def pointer_class(cls: Any, /) -> Any:
    if not isinstance(cls, type) or not is_c_data(cls):
        return unsupported("`POINTER` of anything but a ctypes class of constant size")
    return _pointer_class(cls)


@implements(ctypes.pointer)
@inlined
def pointer(target: Any, /) -> Any:
    return for_each_member(_pointer_to, target)


@inlined
def _pointer_to(target: Any) -> Any:
    if not is_c_data(type(target)):
        return type_error("cannot point to {}, which is not a ctypes object", target)
    size_of(type(target))  # which refuses an array whose length varies
    return _to(target, _pointer_class(type(target)))


@implements(ctypes.cast)
@inlined
def cast(obj: Any, typ: Any) -> Any:
    if not (isinstance(typ, type) and (issubclass(typ, Pointer) or _is_untyped(typ))):
        return unsupported("`cast` to anything but a pointer or a function pointer")
    return for_each_member(_cast, obj, typ)


@inlined
def _cast(obj: Any, cls: Any) -> Any:
    if obj is None or isinstance(obj, int):
        return pointer_at(cls, NULL if obj is None else bitcast(as_index(obj), Address))
    if isinstance(obj, Reference):
        return pointer_into(cls, obj._target, _moved(obj._target._c_data, obj._distance))
    if isinstance(obj, bytes):
        first = lasting_text(obj) if is_linked() else _first_byte(storage_of(obj))
        return pointer_into(cls, first, first._c_data)
    if not (isinstance(obj, ctypes.Array | Pointer) or _is_untyped(type(obj))):
        return unsupported("`cast` from a {}", obj)
    return pointer_into(cls, obj, address_in(obj))


@inlined
@unchecked
def _first_byte(storage: Any) -> Any:
    return make_view(ctypes.c_char, storage, offset(storage, TEXT_AT), True)


@implements(ctypes.addressof)
@inlined
def addressof(obj: Any, /) -> Any:
    return for_each_member(_address_of, obj)


@inlined
def _address_of(obj: Any) -> Any:
    if not is_c_data(type(obj)):
        return type_error("addressof() argument must be a ctypes instance, not '{}'", obj)
    hold_for_call(obj)
    return bitcast(obj._c_data, int)
