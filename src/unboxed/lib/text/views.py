"""`str`, `bytes` and `bytearray` are all stored as strings, so each algorithm is written once.

A `bytes` is an inline record around a narrow string, `_text`. A `bytearray` is an object that holds
`_size` bytes at the start of a narrow string, `_buffer`, which is its own until it is `_lent`.
"""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import constant_for, inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value
from unboxed.lib.text.storage import new_text, piece
from unboxed.runtime.memory import allocate, copy_items, length, record
from unboxed.runtime.reflection import comptime, for_each_member, type_error, unsupported
from unboxed.types import BOOL, INT, STR, Instance, Record

_LONGEST_BYTES = sys.maxsize - sys.getsizeof(b"")
BYTES = Record(bytes, ("_text",), (STR,))
BYTEARRAY = Instance(bytearray).seal({"_buffer": STR, "_size": INT, "_lent": BOOL})

# A member of a `StrEnum` is a string that is not stored as one.
_plain = intrinsic(Translator.as_plain)


@constant_for(bytes)
def _constant_bytes(t: Translator, value: bytes) -> Value:
    return t.make_record(bytes, _text=Const(STR, value.decode("latin-1")))


def as_str(value: Any) -> Any:
    return _plain(value) if isinstance(value, str) else type_error("expected str, not {}", value)


def as_str_or_member(value: Any) -> Any:
    return value if isinstance(value, str) else as_str(value)


def as_bytes(text: str) -> Any:
    return record(bytes, _text=text)


@outlined
@unchecked
def new_bytearray(text: str, start: int, count: int) -> Any:
    buffer = new_text(count, 0)
    copy_items(buffer, 0, text, start, count)
    return allocate(BYTEARRAY, _buffer=buffer, _size=count, _lent=False)


@inlined
def storage_of(value: Any) -> Any:
    """The string that holds a value's items. For a `bytearray` it is longer, and may change."""
    if isinstance(value, str):
        return _plain(value)
    if isinstance(value, bytes):
        return value._text  # type: ignore[attr-defined]
    if isinstance(value, bytearray):
        return value._buffer  # type: ignore[attr-defined]
    return type_error("expected a string, and got '{}'", value)


@inlined
def text_of(value: Any) -> Any:
    """A string of exactly the value's items."""
    if isinstance(value, bytearray):
        return piece(storage_of(value), 0, len(value))
    return storage_of(value)


@inlined
def check_length(cls: Any, count: int) -> None:
    if cls is bytes and count > _LONGEST_BYTES:
        raise OverflowError("byte string is too large")


@inlined
def like(model: Any, text: str) -> Any:
    """A value of the same class as `model`."""
    if isinstance(model, bytearray):
        return new_bytearray(text, 0, length(text))
    return as_bytes(text) if isinstance(model, bytes) else text


@inlined
@unchecked
def part(value: Any, start: int, stop: int) -> Any:
    """`value[start:stop]`, where `0 <= start <= stop <= len(value)`."""
    if isinstance(value, bytearray):
        return new_bytearray(storage_of(value), start, stop - start)
    if stop - start == len(value):
        return value
    return like(value, piece(storage_of(value), start, stop - start))


@comptime
def exports_buffer(cls: type) -> bool:
    modules = ("numpy", "array", "_ctypes")
    return cls is memoryview or any(
        base.__module__ in modules or "__buffer__" in vars(base) for base in cls.__mro__
    )


@inlined
def is_binary(value: Any) -> bool:
    """Whether it is `bytes` or a `bytearray`. Other buffers, which CPython takes, are refused."""
    if isinstance(value, bytes | bytearray):
        return True
    for_each_member(_refuse_buffer, value)
    return False


def _refuse_buffer(value: Any) -> None:
    if exports_buffer(type(value)):
        unsupported("using a value of type {} as bytes", value)


@inlined
def goes_with(model: Any, other: Any) -> Any:
    return isinstance(other, str) if isinstance(model, str) else is_binary(other)


@inlined
def operand(model: Any, other: Any) -> Any:
    """The text of an argument to a method of `model`."""
    if isinstance(model, str):
        return as_str(other)
    if is_binary(other):
        return text_of(other)
    return type_error("a bytes-like object is required, not '{}'", other)
