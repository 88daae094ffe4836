"""A `bytearray` from Python that has views, such as a `memoryview` or a NumPy array over it.

One that has none is copied, which nothing can tell from sharing it. This one is used in place.
Items and slices are read directly, and other methods work on a copy that is made for them.
"""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import Known, inlined, model, outlined, unchecked
from unboxed.lib.boundary.core import checked, class_at, converter
from unboxed.lib.containers.ranges import slice_bounds
from unboxed.lib.numbers.buffers import REGION
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.shared import Shared, SharedConverter, shared_type
from unboxed.lib.text.binary import bytes_in
from unboxed.lib.text.searching import byte_value
from unboxed.lib.text.storage import new_text, put_byte
from unboxed.lib.text.views import BYTEARRAY, as_bytes, new_bytearray
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.machine import cast, position
from unboxed.runtime.memory import keep, length, load, offset, store
from unboxed.runtime.reflection import gathered, unsupported
from unboxed.runtime.stacks import load_int
from unboxed.types import Type
from unboxed.types.machine import I32, U8, Address

PyByteArray_Resize = extern("PyByteArray_Resize", I32)

# CPython's fields: where the items start, and how many views there are.
_START_AT, _EXPORTS_AT = 40, 48


class ViewedBytearray(bytearray):
    pass


def type_of_bytearray(value: bytearray) -> Type:
    is_viewed = ctypes.c_int.from_address(id(value) + _EXPORTS_AT).value
    return shared_type(ViewedBytearray) if is_viewed else BYTEARRAY


def has_views(python: Address) -> Any:
    return load_int(python + _EXPORTS_AT, I32) != 0


@converter(ViewedBytearray)
class ViewedConverter(SharedConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(bytearray):
            return False
        return has_views(python) or len(gathered("turns")) > 0  # Python may drop them meanwhile


def items_of(array: Any) -> Any:
    return load(array._python + _START_AT, Address, "array fields", array._owner)


@outlined
@unchecked
def _text(array: Any, start: int, count: int, step: int) -> Any:
    text = new_text(count, 0)
    for at in range(count):
        put_byte(text, at, array.__item__(start + at * step))
    return text


@outlined
@unchecked
def _replace(array: Any, changed: Any) -> None:
    checked(PyByteArray_Resize(array._python, len(changed)))  # which fails while it has views
    c.memcpy(items_of(array), offset(changed._buffer, c.TEXT_AT), len(changed))
    keep(changed)


def _change(array: Any, name: Known, *args: Any) -> Any:
    changed = array.copy()
    result = getattr(changed, name)(*args)
    _replace(array, changed)
    return result


@model(ViewedBytearray)
class ViewedMethods:
    __is__ = Shared.__is__

    def __len__(self: Any) -> Any:
        return load(self._python + c.SIZE_AT, int, "array fields", self._owner)

    @property
    def _buffer(self: Any) -> Any:
        return _text(self, 0, len(self), 1)

    @property
    def _lent(self: Any) -> Any:
        return unsupported("laying a ctypes object over a `bytearray` that has views in Python")

    @inlined
    def __item__(self: Any, at: int) -> Any:
        return cast(load(items_of(self) + at, U8, REGION, self._owner), int)

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            return self.__item__(position(as_index(index), len(self), "index out of range"))
        text = _text(self, *slice_bounds(index, len(self)))
        return new_bytearray(text, 0, length(text))

    @inlined
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            at, byte = as_index(index), cast(byte_value(value), U8)
            at = position(at, len(self), "bytearray index out of range")
            store(items_of(self) + at, byte, REGION, self._owner)
            return
        given = as_bytes(bytes_in(value))
        start, count, step = slice_bounds(index, len(self))
        if count != len(given):
            _change(self, "__setitem__", index, given)
            return
        for at in range(count):
            self[start + at * step] = given[at]

    def __delitem__(self: Any, index: Any) -> None:
        _change(self, "__delitem__", index)

    def __iadd__(self: Any, other: Any) -> Any:
        _change(self, "__iadd__", other)
        return self

    def __imul__(self: Any, times: Any) -> Any:
        _change(self, "__imul__", times)
        return self

    def copy(self: Any) -> Any:
        return self[:]


def _changing(name: str) -> Any:
    return lambda self, *args: _change(self, name, *args)


for _name in ("append", "extend", "insert", "pop", "remove", "clear", "reverse", "resize"):
    if hasattr(bytearray, _name):
        setattr(ViewedMethods, _name, _changing(_name))
