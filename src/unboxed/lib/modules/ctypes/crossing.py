"""ctypes objects at the boundary. One from Python is shared, never copied.

Bytes that compiled code allocated are copied into one Python object when they leave, and every
object over those bytes becomes a view of that one.
"""

from __future__ import annotations

import ctypes
import operator
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import inlined, observer_for, unchecked
from unboxed.layouts.heap import DATA_AT, MEMORY, Foreign
from unboxed.lib.boundary.core import (
    ValueConverter,
    class_at,
    class_of,
    converter,
    new_reference,
    own,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import METACLASSES, Pointer
from unboxed.lib.modules.ctypes.lengths import (
    ArrayClass,
    array_class,
    class_of_data,
    is_pointer_class,
    item_class,
    room_for,
    varies,
)
from unboxed.lib.modules.ctypes.links import child_of, holds_pointers, is_foreign
from unboxed.lib.modules.ctypes.views import (
    bytes_of,
    is_linked,
    make_view,
    new_python_object,
)
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.crossing import pair, partner
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, length, load, offset
from unboxed.runtime.reflection import fatal
from unboxed.types import Static, Type
from unboxed.types.annotations import c_view
from unboxed.types.machine import Address


@observer_for(*METACLASSES)
def _observe(observer: Observer, value: Any, place: Place) -> Type:
    if isinstance(value, type):
        return Static(value)
    cls: Any = type(value)
    classes.usable(cls)
    for name in getattr(value, "__dict__", ()):
        if hasattr(cls, name):
            raise CompileError(
                f"this `{cls.__name__}` hides `{name}` of its class, which is not supported",
                "keep that value in a field.",
            )
    return c_view(cls, MEMORY)


@inlined
@unchecked
def _data_of(cls: Any, python: Address) -> Any:
    is_value = issubclass(cls, Pointer) and not is_linked()
    return load(bytes_of(python), Address) if is_value else bytes_of(python)


@converter(*METACLASSES)
class DataConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if varies(class_of(kind)):
            return call_python(_length_of, int, python, item_class(class_of(kind))) >= 0
        return class_at(python) == python_object(class_of(kind))

    def load(kind: Any, python: Address) -> Any:
        # The collector goes by an object's header, so a `Foreign` can stand where a `Memory` does.
        cls = class_of(kind)
        data = _data_of(cls, python)
        if varies(cls):
            cls = array_class(
                item_class(cls), call_python(_length_of, int, python, item_class(cls))
            )
        return make_view(cls, own(new_reference(python)), data, False)

    def is_same(value: Any, python: Address) -> Any:
        if varies(type(value)) and not _has_class(python, class_of_data(value)):
            return False
        return _data_of(type(value), python) == value._c_data

    def export(value: Any) -> Any:
        cls, owner, data = class_of_data(value), value._c_owner, value._c_data
        if is_foreign(owner):
            base = bitcast(owner, Foreign)._object
        else:
            base, distance = _twin(value), data - offset(owner, DATA_AT)
            if 0 <= distance <= length(owner):
                data = bytes_of(base) + distance
        if _has_class(base, cls) and _data_of(type(value), base) == data:
            return new_reference(base)
        is_value = is_pointer_class(cls) and not is_linked()
        if holds_pointers(type(value)) and not is_value and not value._c_borrowed:
            return child_of(base, cls, data)
        return call_python(_python_view, Address, cls, base, bitcast(data, int), is_value)


@converter(ArrayClass)
class ArrayClassConverter(ValueConverter):
    def export(value: Any) -> Any:
        return call_python(operator.mul, Address, value._item_static, value._length_)


def _length_of(array: Any, item: Any) -> int:
    """Negative unless it is a plain array of that class of item."""
    is_plain = isinstance(array, ctypes.Array) and type(array) is item * array._length_
    return len(array) if is_plain else -1


@inlined
@unchecked
def _has_class(python: Address, cls: Any) -> Any:
    if not isinstance(cls, ArrayClass):
        return class_at(python) == python_object(cls)
    return call_python(_length_of, int, python, cls._item_static) == cls._length_


@unchecked
def _twin(value: Any) -> Any:
    """The Python object that holds the bytes which compiled code allocated for `value`."""
    if value._c_borrowed:
        fatal(BufferError, "a ctypes object over a buffer that compiled code owns cannot leave it")
    cls, memory = class_of_data(value), value._c_owner
    twin = partner(context(), bitcast(memory, Address))
    if twin == NULL:
        if length(memory) == room_for(cls) and not is_pointer_class(cls):
            twin = new_python_object(cls)
        else:
            twin = call_python(ctypes.create_string_buffer, Address, length(memory))
        c.memcpy(bytes_of(twin), offset(memory, DATA_AT), length(memory))
        pair(context(), memory, twin)
    return twin


def _python_view(cls: Any, owner: object, address: int, is_pointer: bool) -> object:
    """An object over memory that `owner` keeps alive. A pointer points to that memory."""
    window: Any = (ctypes.c_char * (1 if is_pointer else ctypes.sizeof(cls))).from_address(address)
    is_closable = isinstance(owner, memoryview) or type(owner).__module__ == "mmap"
    window.owner = memoryview(owner) if is_closable else owner  # type: ignore[arg-type]
    return ctypes.cast(window, cls) if is_pointer else cls.from_buffer(window)
