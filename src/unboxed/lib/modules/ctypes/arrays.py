"""Arrays, and the arrays of characters that hold C strings."""

from __future__ import annotations

import ctypes
import types
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.containers.ranges import Sequence, slice_bounds
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.lengths import varies
from unboxed.lib.modules.ctypes.values import item_class, load_bits, read, write
from unboxed.lib.modules.ctypes.views import bytes_at, copy_bytes, size_of
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.views import is_binary, storage_of
from unboxed.runtime.c import TEXT_AT, extern
from unboxed.runtime.machine import cast, exactly, position
from unboxed.runtime.memory import offset, store
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    has_special,
    is_fixed,
    type_error,
    unroll,
    unsupported,
)
from unboxed.types.machine import U8, Address

strnlen = extern("strnlen", int)

_length = comptime(lambda cls: cls._length_)
_is_text = comptime(classes.is_text)
_attribute = comptime(lambda descriptor: descriptor.__name__)


@inlined
def item_at(array: Any, at: int) -> Any:
    return array._c_data + exactly("mul", at, size_of(item_class(type(array))))


@model(ctypes.Array)
class ArrayMethods(Sequence):
    def __init__(self: Any, /, *items: Any) -> None:
        if is_fixed(items):
            for at in unroll(len(items)):
                self[at] = items[at]
        else:
            for at in range(len(items)):
                self[at] = items[at]

    def __len__(self: Any) -> Any:
        return self._length_ if varies(type(self)) else _length(type(self))

    @inlined
    def __item__(self: Any, at: int) -> Any:
        return read(item_class(type(self)), self, item_at(self, at))

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            return self.__item__(position(as_index(index), len(self), "invalid index"))
        if _is_text(type(self)):
            return bytes_at(self, self._c_data, len(self))[index]
        start, count, step = slice_bounds(index, len(self))
        items = [self.__item__(start + at * step) for at in range(count)]
        return "".join(items) if _is_text(type(self), "u") else items

    @inlined
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            _assign_slice(self, index, value)
        else:
            at = position(as_index(index), len(self), "invalid index")
            write(item_class(type(self)), self, item_at(self, at), value)

    def __delitem__(self: Any, index: Any) -> None:
        raise TypeError("Array does not support item deletion")


def _assign_slice(array: Any, index: Any, values: Any) -> None:
    start, count, step = slice_bounds(index, len(array))
    is_sequence = has_special(values, "__len__") and not isinstance(values, dict | set | frozenset)
    if not is_sequence or len(values) != count:
        raise ValueError("Can only assign sequence of same size")
    for at in range(count):
        array[start + at * step] = values[at]


def text_at(parent: Any, at: Address, room: int) -> Any:
    """The bytes before the first null."""
    return bytes_at(parent, at, strnlen(at, room))


def put_text(parent: Any, at: Address, room: int, text: Any, terminated: Known) -> None:
    if len(text) > room:
        raise ValueError("byte string too long")
    copy_bytes(parent, at, text, offset(storage_of(text), TEXT_AT), len(text))
    if terminated and len(text) < room:
        store(at + len(text), cast(0, U8), None, parent._c_owner)


def wide_text(array: Any) -> Any:
    """The characters before the first null."""
    count = 0
    while count < len(array) and load_bits(ctypes.c_wchar, array, item_at(array, count)):
        count += 1
    return array[:count]


def put_wide_text(array: Any, text: Any) -> None:
    if not isinstance(text, str):
        type_error("unicode string expected instead of {} instance", text)
    elif len(text) > len(array):
        raise ValueError("string too long")
    else:
        for at, character in enumerate((text + "\0")[: len(array)]):
            array[at] = character


@inlined
def _text_attribute(descriptor: Any, owner: Any) -> Any:
    name = _attribute(descriptor)
    if _is_text(type(owner), "u") and name == "value":
        return name
    if not _is_text(type(owner)) or not (name == "value" or name == "raw"):
        unsupported("the attribute `{}` of {}", name, owner)
    return name


@model(types.GetSetDescriptorType)
class TextAttributes:
    """ctypes gives each class of character arrays a `value` and a `raw` of its own."""

    @inlined
    def __read__(descriptor: Any, owner: Any) -> Any:
        read_all = bytes_at if _text_attribute(descriptor, owner) == "raw" else text_at
        if _is_text(type(owner), "u"):
            return wide_text(owner)
        return read_all(owner, owner._c_data, len(owner))

    @inlined
    def __write__(descriptor: Any, owner: Any, text: Any) -> None:
        is_raw = _text_attribute(descriptor, owner) == "raw"
        if text is UNSET:
            unsupported("deleting an attribute of {}", owner)
        if _is_text(type(owner), "u"):
            put_wide_text(owner, text)
        elif is_binary(text) if is_raw else isinstance(text, bytes):
            put_text(owner, owner._c_data, len(owner), text, not is_raw)
        else:
            type_error("bytes expected instead of {} instance", text)


@implements(ctypes.create_string_buffer)
def create_string_buffer(init: Known, size: Known = None) -> Any:
    if isinstance(init, int):
        return (ctypes.c_char * init)()
    if not isinstance(init, bytes):
        return type_error("expected bytes or an int, not {}", init)
    buffer = (ctypes.c_char * (len(init) + 1))() if size is None else (ctypes.c_char * size)()
    buffer.value = init
    return buffer
