"""`struct`. A constant format is compiled in. Any other goes to CPython, and then the items that
`unpack` gives may be of any of its types.
"""

from __future__ import annotations

import re
import struct
import sys
from typing import Any

from unboxed.frontend import observer
from unboxed.frontend.registry import Known, constant_for, implements, inlined, model, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.plain import python_list, take_list
from unboxed.lib.numbers.floats import as_float
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.binary import int_at, put_int
from unboxed.lib.text.storage import byte_at, new_text, piece, put_byte
from unboxed.lib.text.templates import copied
from unboxed.lib.text.viewed import ViewedBytearray
from unboxed.lib.text.views import BYTES, as_bytes, is_binary, storage_of
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import allocate_items, copy_items, initialise_item, offset, record
from unboxed.runtime.reflection import (
    comptime,
    has_special,
    is_known,
    pack,
    raise_pending,
    type_error,
    unroll,
    unsupported,
)
from unboxed.types import BOOL, FLOAT, INT, union_of
from unboxed.types.machine import I32, Address

_pack_half, _pack_single = extern("PyFloat_Pack2", I32), extern("PyFloat_Pack4", I32)
_unpack_half, _unpack_single = extern("PyFloat_Unpack2", float), extern("PyFloat_Unpack4", float)
_LARGEST_SINGLE = 3.4e38
_ANY_ITEM = union_of([INT, FLOAT, BOOL, BYTES])


@primitive
def _size_of(t: Translator, format: Value) -> Value:
    try:
        return t.constant(struct.calcsize(t.known(format)))
    except (struct.error, TypeError, UnicodeError) as error:
        t.fail(struct.error if isinstance(error, struct.error) else TypeError, str(error))


def _find_runs(format: str) -> list[tuple[str, int, int, int]]:
    """For each run of like items: its code, its offset, the size of an item, and their number."""
    order = format[0] if format[:1] in tuple("@=<>!") else ""
    runs = []
    for found in re.finditer(r"(\d*)([^\s\d@=<>!x])|\d*x", format):
        count, code = int(found[1] or 1), found[2]
        if code is not None:
            size, count = (count, 1) if code in "sp" else (struct.calcsize(order + code), count)
            runs.append((code, struct.calcsize(format[: found.end()]) - size * count, size, count))
    return runs


_runs = comptime(lambda format: tuple(run for run in _find_runs(format) if run[3]))
_count = comptime(lambda format: sum(run[3] for run in _find_runs(format)))
_is_little = comptime(
    lambda format: format[:1] == "<" or (sys.byteorder == "little" and format[:1] not in (">", "!"))
)
_is_native = comptime(lambda format: format[:1] not in tuple("=<>!"))
# Pascal strings, pointers and complex numbers are left to CPython.
_is_rare = comptime(lambda format: bool(re.search("[pPFD]", format)))
_is_one_of = comptime(lambda code, codes: code in codes)


@inlined
def _read(code: Known, size: Known, little: Known, text: str, at: int) -> Any:
    if _is_one_of(code, "sc"):
        return as_bytes(piece(text, at, size))
    if code == "p":
        return as_bytes(piece(text, at + 1, min(byte_at(text, at), size - 1)) if size else "")
    if code == "?":
        return byte_at(text, at) != 0
    if code == "d":
        return bitcast(int_at(text, at, 8, little, True), float)
    if _is_one_of(code, "ef"):
        convert = _unpack_half if code == "e" else _unpack_single
        return convert(offset(text, c.TEXT_AT + at), int(little))
    if _is_one_of(code, "FD"):
        unsupported("unpacking a complex number")
    return int_at(text, at, size, little, _is_one_of(code, "bhilqn"))


@inlined
def _write(format: Known, code: Known, size: Known, text: str, at: int, value: Any) -> None:
    little = _is_little(format)
    if _is_one_of(code, "sc"):
        if code == "c" and not (isinstance(value, bytes) and len(value) == 1):
            raise struct.error("char format requires a bytes object of length 1")
        if not isinstance(value, bytes | bytearray):
            raise struct.error("argument for 's' must be a bytes object")
        copy_items(text, at, storage_of(value), 0, min(size, len(value)))
    elif code == "?":
        put_byte(text, at, int(bool(value)))
    elif _is_one_of(code, "efd"):
        if not (has_special(value, "__float__") or has_special(value, "__index__")):
            raise struct.error("required argument is not a float")
        number, convert = as_float(value), _pack_half if code == "e" else _pack_single
        if code == "f" and _is_native(format) and abs(number) > _LARGEST_SINGLE:
            number = call_python(_as_native_single, float, number)
        if code == "d":
            put_int(text, at, 8, little, bitcast(number, int))
        elif cast(convert(number, offset(text, c.TEXT_AT + at), int(little)), int):
            raise_pending()
    else:
        if not has_special(value, "__index__"):
            raise struct.error("required argument is not an integer")
        number, signed = as_index(value), _is_one_of(code, "bhilqn")
        spare = number >> (8 * size - signed)
        if spare != 0 and not (signed and spare == -1):
            raise struct.error("argument out of range")
        put_int(text, at, size, little, number)


def _as_native_single(number: float) -> Any:
    """Versions differ on whether one that is too large becomes infinite, or is an error."""
    return struct.unpack("f", struct.pack("f", number))[0]


@implements(struct.calcsize)
def calcsize(format: Known, /) -> Any:
    return _size_of(format) if is_known(format) else call_python(struct.calcsize, int, format)


def _pack_in_python(format: str, values: list[Any]) -> bytes:
    return struct.pack(format, *values)


def _plain(value: Any) -> Any:
    return bytes(value) if isinstance(value, bytearray) else copied(value)


@implements(struct.pack)
def pack_(format: Known, /, *values: Any) -> Any:
    return _pack(format, values)


def _pack(format: Known, values: Any) -> Any:
    if not is_known(format) or _is_rare(format):
        return call_python(_pack_in_python, BYTES, format, python_list(map(_plain, values)))
    text, first = new_text(_size_of(format), 0), 0
    if len(values) != _count(format):
        raise struct.error("pack was given the wrong number of items")
    c.memset(offset(text, c.TEXT_AT), 0, len(text))
    for run in unroll(_runs(format)):
        code, start, size, count = run[0], run[1], run[2], run[3]
        for at in unroll(count) if count <= observer.MAX_TUPLE_LENGTH else range(count):
            _write(format, code, size, text, start + at * size, values[first + at])
        first += count
    return as_bytes(text)


def _start(buffer: Any, given: Any, size: int) -> Any:
    """Where an offset falls in a buffer that must have `size` bytes from there on."""
    if not is_binary(buffer):
        type_error("a bytes-like object is required, not '{}'", buffer)
    start = as_index(given)
    start += len(buffer) if start < 0 else 0
    if not 0 <= start <= len(buffer) - size:
        raise struct.error("the buffer is too small for this format at this offset")
    return start


@implements(struct.pack_into)
def pack_into(format: Known, buffer: Any, offset: Any, /, *values: Any) -> None:
    if isinstance(buffer, bytes):
        raise TypeError("argument must be read-write bytes-like object, not bytes")
    start = _start(buffer, offset, calcsize(format))
    if start > as_index(offset) > -calcsize(format):
        raise struct.error("no space to pack at this offset")
    buffer[start : start + calcsize(format)] = _pack(format, values)


@implements(struct.unpack_from)
def unpack_from(format: Known, /, buffer: Any, offset: Any = 0) -> Any:
    base = _start(buffer, offset, calcsize(format))
    if not is_known(format):
        data = bytes(buffer[base : base + calcsize(format)])
        return tuple(take_list(call_python(struct.unpack, Address, format, data), _ANY_ITEM))
    if isinstance(buffer, ViewedBytearray):
        return unpack_from(format, buffer[base : base + _size_of(format)])
    text, is_short = storage_of(buffer), _count(format) <= observer.MAX_TUPLE_LENGTH
    items: Any = () if is_short else allocate_items(tuple, _count(format))
    first = 0
    for run in unroll(_runs(format)):
        code, start, size, count = run[0], run[1], run[2], run[3]
        for at in unroll(count) if is_short else range(count):
            item = _read(code, size, _is_little(format), text, base + start + at * size)
            if is_short:
                items = pack(*items, item)
            else:
                initialise_item(items, first + at, item)
        first += count
    return items


@implements(struct.unpack)
def unpack(format: Known, buffer: Any, /) -> Any:
    if is_binary(buffer) and len(buffer) != calcsize(format):
        raise struct.error(f"unpack requires a buffer of {calcsize(format)} bytes")
    return unpack_from(format, buffer)


@implements(struct.iter_unpack)
def iter_unpack(format: Known, buffer: Any, /) -> Any:
    _start(buffer, 0, 0)
    if _size_of(format) == 0 or len(buffer) % _size_of(format):
        raise struct.error("iterative unpacking requires a whole number of items")
    return _unpack_each(compiled_struct(format), buffer)


def _unpack_each(layout: Any, buffer: Any) -> Any:
    for start in range(0, len(buffer), layout.size):
        yield layout.unpack_from(buffer, start)


@constant_for(struct.Struct)
def _constant_struct(t: Translator, layout: struct.Struct) -> Value:
    return t.make_record(struct.Struct, _format_static=static(layout.format))


@implements(struct.Struct)
def compiled_struct(format: Known) -> Any:
    _size_of(format)
    return record(struct.Struct, _format_static=format)


@model(struct.Struct)
class StructMethods:
    @property
    def format(self: Any) -> Any:
        return self._format_static

    @property
    def size(self: Any) -> Any:
        return _size_of(self._format_static)

    def pack(self: Any, /, *values: Any) -> Any:
        return _pack(self._format_static, values)

    def pack_into(self: Any, buffer: Any, offset: Any, /, *values: Any) -> None:
        pack_into(self._format_static, buffer, offset, *values)

    def unpack(self: Any, buffer: Any, /) -> Any:
        return unpack(self._format_static, buffer)

    def unpack_from(self: Any, buffer: Any, offset: Any = 0) -> Any:
        return unpack_from(self._format_static, buffer, offset)

    def iter_unpack(self: Any, buffer: Any, /) -> Any:
        return iter_unpack(self._format_static, buffer)
