"""Arrays whose length is known only when running, as in `(c_int * n)()`.

ctypes makes a class for each length. Here such a class is a value, an `ArrayClass`, and its objects
are views that carry their `_length_`. They all have one stand-in class for each class of item.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.registry import inlined
from unboxed.lib.modules.ctypes import classes
from unboxed.runtime.machine import exactly
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import comptime


class ArrayClass:
    """`item * length`."""

    _item_static: Any
    _length_: int
    _stands_for_ = type


@functools.cache
def _stand_in(item: Any) -> Any:
    facts = {"_type_": classes.usable(item), "_length_": 0, "__module__": __name__}
    facts["_stands_for_"] = ctypes.Array
    metaclass: Any = type(ctypes.Array)
    return metaclass(f"{item.__name__}_Array", (ctypes.Array,), facts)


def _varies(cls: Any) -> bool:
    return bool(cls.__module__ == __name__ and cls is not ArrayClass)


def _size(cls: Any) -> int:
    if _varies(cls):
        raise CompileError(
            "this needs a ctypes array whose length is a constant",
            "`cast` the array to a pointer to its items.",
        )
    return ctypes.sizeof(classes.usable(cls))


stand_in, varies, size_of = comptime(_stand_in), comptime(_varies), comptime(_size)
item_class = comptime(lambda cls: cls._type_)


@inlined
def array_class(item: Any, count: int) -> Any:
    if count < 0:
        raise ValueError("Array length must be >= 0")
    _ = count * size_of(item)  # which may overflow
    return record(ArrayClass, _item_static=item, _length_=count)


@inlined
def class_of_data(value: Any) -> Any:
    """As `type`."""
    if varies(type(value)):
        return record(ArrayClass, _item_static=item_class(type(value)), _length_=value._length_)
    return type(value)


@inlined
def room_for(cls: Any) -> Any:
    """As `size_of`, for an `ArrayClass` too."""
    if isinstance(cls, ArrayClass):
        return exactly("mul", cls._length_, size_of(cls._item_static))
    return size_of(cls)


@inlined
def size_in(value: Any) -> Any:
    return room_for(class_of_data(value))


@inlined
def is_pointer_class(cls: Any) -> Any:
    return not isinstance(cls, ArrayClass) and issubclass(cls, classes.Pointer)
