"""`bytes` and `bytearray` at the boundary. Both are copied, and a `bytearray` is written back."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import observer_for, unchecked
from unboxed.lib.boundary.core import ObjectConverter, ValueConverter, checked, class_at, converter
from unboxed.lib.text.bytearrays import check_resizable
from unboxed.lib.text.storage import new_text
from unboxed.lib.text.viewed import PyByteArray_Resize, has_views, type_of_bytearray
from unboxed.lib.text.views import BYTES, as_bytes, storage_of
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, allocate, load, offset
from unboxed.runtime.reflection import fatal
from unboxed.types.machine import Address

PyBytes_AsString = extern("PyBytes_AsString", Address)

observer_for(bytes)(lambda observer, value, place: BYTES)
observer_for(bytearray)(lambda observer, value, place: type_of_bytearray(value))


@unchecked
def _size(python: Address) -> Any:
    return load(python + c.SIZE_AT, int)


@unchecked
def _start(value: Any) -> Any:
    return offset(storage_of(value), c.TEXT_AT)


@unchecked
def _is_same(value: Any, python: Address, start: Address) -> Any:
    return len(value) == _size(python) and not cast(c.memcmp(_start(value), start, len(value)), int)


@converter(bytes)
class BytesConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        value = as_bytes(new_text(_size(python), 0))
        c.memcpy(_start(value), PyBytes_AsString(python), _size(python))
        return value

    def export(value: Any) -> Any:
        return c.PyBytes_FromStringAndSize(_start(value), len(value))

    def is_same(value: Any, python: Address) -> Any:
        return _is_same(value, python, PyBytes_AsString(python))


@converter(bytearray)
class BytearrayConverter(ObjectConverter):
    def accepts(kind: Any, python: Address) -> Any:
        return class_at(python) == python_object(bytearray) and not has_views(python)

    def create(kind: Any, python: Address) -> Any:
        return allocate(kind, _buffer="", _size=0, _lent=False)

    def fill(native: Any, python: Address) -> None:
        if has_views(python):
            fatal(BufferError, "a bytearray that had no views when the call began has gained one")
        if native._size != _size(python):
            check_resizable(native)
            native._buffer, native._size = new_text(_size(python), 0), _size(python)
        c.memcpy(_start(native), c.PyByteArray_AsString(python), native._size)

    def shell(native: Any) -> Any:
        return c.PyByteArray_FromStringAndSize(NULL, 0)

    def may_change(kind: Any) -> bool:
        return True

    def update(native: Any, python: Address) -> None:
        if not _is_same(native, python, c.PyByteArray_AsString(python)):
            checked(PyByteArray_Resize(python, len(native)))
            c.memcpy(c.PyByteArray_AsString(python), _start(native), len(native))
