"""Pointers. In compiled code one is a value that never changes, and `_c_data` is its target.

As in ctypes, an index into a pointer is not checked.
"""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import implements, inlined, model
from unboxed.layouts.heap import Memory
from unboxed.lib.modules.ctypes.arrays import item_class
from unboxed.lib.modules.ctypes.classes import Pointer
from unboxed.lib.modules.ctypes.values import read, write
from unboxed.lib.modules.ctypes.views import is_c_data, make_view, size_of, view
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import add, bitcast, mul
from unboxed.runtime.memory import NULL, allocate_items, field
from unboxed.runtime.reflection import MISSING, comptime, for_each_member, type_error, unsupported
from unboxed.types.machine import Address

_pointer_class = comptime(ctypes.POINTER)
_is_plain = comptime(lambda cls: cls.__base__ is Pointer)


@inlined
def _target(pointer: Any, index: int) -> Any:
    if pointer._c_data == NULL:
        raise ValueError("NULL pointer access")
    distance = mul(index, size_of(item_class(type(pointer))))
    return bitcast(add(bitcast(pointer._c_data, int), distance), Address)


@inlined
def _to(target: Any, cls: Any) -> Any:
    if isinstance(target, Pointer):
        unsupported("a pointer to a pointer that was not made in Python")
    if not isinstance(target, item_class(cls)):
        return type_error("a pointer of this class cannot point to {}", target)
    return view(cls, target, target._c_data)


@model(Pointer)
class PointerMethods:
    @inlined
    def __make__(cls: Any, target: Any = MISSING, /) -> Any:
        if not _is_plain(cls):
            unsupported("making a pointer of a class of your own")
        if target is MISSING:
            return make_view(cls, allocate_items(Memory, 0), NULL, False)
        return for_each_member(_to, target, cls)

    def __bool__(self: Any) -> Any:
        return self._c_data != NULL

    def __bytes__(self: Any) -> Any:
        unsupported("using the bytes of a pointer as a buffer")

    @property
    @inlined
    def contents(self: Any) -> Any:
        cls, at = item_class(type(self)), _target(self, 0)
        return read(cls, self, at) if issubclass(cls, Pointer) else view(cls, self, at)

    @contents.setter
    def contents(self: Any, target: Any) -> None:
        unsupported("changing where a pointer points")

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            return unsupported("slicing a pointer")
        return read(item_class(type(self)), self, _target(self, as_index(index)))

    @inlined
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        write(item_class(type(self)), self, _target(self, as_index(index)), value)


@implements(ctypes.POINTER)
def pointer_class(cls: Any, /) -> Any:
    if not isinstance(cls, type) or not is_c_data(cls):
        return unsupported("`POINTER` of anything but a ctypes class")
    return _pointer_class(cls)


@implements(ctypes.pointer)
@inlined
def pointer(target: Any, /) -> Any:
    return for_each_member(_pointer_to, target)


@inlined
def _pointer_to(target: Any) -> Any:
    if not is_c_data(type(target)):
        return type_error("cannot point to {}, which is not a ctypes object", target)
    return _to(target, _pointer_class(type(target)))


@implements(ctypes.cast)
@inlined
def cast(obj: Any, typ: Any) -> Any:
    if not (isinstance(obj, ctypes.Array | Pointer) and issubclass(typ, Pointer)):
        return unsupported("`cast`, other than from an array or a pointer to a `POINTER` class,")
    return view(typ, obj, field(obj, "_c_data"))
