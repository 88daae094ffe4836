"""What only `bytes` and `bytearray` do: being made, encoding and decoding, and holding ints."""

from __future__ import annotations

import codecs
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model, outlined, unchecked
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.containers.options import as_c_int
from unboxed.lib.hints import for_list
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.lib.text import utf8
from unboxed.lib.text.building import appended, built, start_building
from unboxed.lib.text.digits import DIGITS
from unboxed.lib.text.letters import python_method
from unboxed.lib.text.searching import byte_value, has_code
from unboxed.lib.text.storage import (
    byte_at,
    is_ascii,
    narrow_character,
    new_text,
    piece,
    put_byte,
    width_of,
)
from unboxed.lib.text.strings import compare_texts, repeat
from unboxed.lib.text.views import (
    BYTES,
    as_bytes,
    as_str,
    check_length,
    exports_buffer,
    is_binary,
    like,
    new_bytearray,
    operand,
    storage_of,
    text_of,
)
from unboxed.runtime.memory import length
from unboxed.runtime.reflection import (
    MISSING,
    comptime,
    for_each_member,
    from_class,
    has_special,
    is_known,
    overflow,
)

_EVERY_BYTE = bytes(range(256))


@comptime
def _codec_name(encoding: object) -> str:
    try:
        return codecs.lookup(encoding).name  # type: ignore[arg-type]
    except (LookupError, TypeError, ValueError):
        return ""


@inlined
def _transcoded(encoding: Known, errors: Any, text: str, utf_8: Any) -> Any:
    """The result of one of the three common codecs, or None if CPython is needed."""
    name = _codec_name(encoding) if is_known(encoding) and isinstance(errors, str) else ""
    if name == "utf-8":
        return text if is_ascii(text) else utf_8(text)
    if (name == "iso8859-1" and width_of(text) == 0) or (name == "ascii" and is_ascii(text)):
        return text
    return None


@model(str)
class EncodingMethods:
    def encode(self: Any, encoding: Known = "utf-8", errors: Any = "strict") -> Any:
        if (data := _transcoded(encoding, errors, self, utf8.encoded)) is not None:
            return as_bytes(data)
        return call_python(python_method(str, "encode"), BYTES, self, encoding, errors)


@inlined
def bytes_in(source: Any) -> Any:
    """The contents of a buffer, or the items of an iterable of ints, as a narrow string."""
    return for_each_member(_bytes_in, source)


def _bytes_in(source: Any) -> Any:
    if isinstance(source, bytes | bytearray):
        return text_of(source)
    if exports_buffer(type(source)):
        return operand(b"", source.tobytes() if has_special(source, "tobytes") else source)
    if isinstance(source, str):
        raise TypeError("string argument without an encoding")
    result = start_building("")
    for item in source:
        result = appended(result, narrow_character(byte_value(item)))
    return built(result)


def _initial_text(cls: Any, source: Any, encoding: Known, errors: Any) -> Any:
    if encoding is not MISSING and isinstance(source, str):
        return text_of(source.encode(encoding, "strict" if errors is MISSING else errors))
    if encoding is not MISSING or errors is not MISSING:
        raise TypeError("encoding without a string argument")
    if has_special(source, "__index__") and not has_special(source, "__len__"):
        if (count := as_index(source)) < 0:
            raise ValueError("negative count")
        check_length(cls, count)
        return repeat("\0", count)
    return bytes_in(for_list(source) if cls is bytes else source)


@implements(bytes)
def bytes_(source: Any = b"", encoding: Known = MISSING, errors: Any = MISSING) -> Any:
    if encoding is MISSING and errors is MISSING and has_special(source, "__bytes__"):
        result = from_class(source, "__bytes__")
        if not isinstance(result, bytes):
            raise TypeError("__bytes__ returned non-bytes")
        return result
    return as_bytes(_initial_text(bytes, source, encoding, errors))


@implements(bytearray)
def bytearray_(source: Any = b"", encoding: Known = MISSING, errors: Any = MISSING) -> Any:
    text = _initial_text(bytearray, source, encoding, errors)
    return new_bytearray(text, 0, length(text))


@model(bytes)
class BytesMethods:
    def __len__(self: Any) -> Any:
        return length(self._text)

    def __hash__(self: Any) -> Any:
        return hash(self._text)

    def __bytes__(self: Any) -> Any:
        return self


@model(bytes, bytearray)
class BinaryMethods:
    def __item__(self: Any, at: int) -> Any:
        return byte_at(storage_of(self), at)

    def __repr__(self: Any) -> Any:
        if isinstance(self, bytes):
            return call_python(repr, str, self)
        return call_python(_show_bytearray, str, bytes(self))

    def __str__(self: Any) -> Any:
        return repr(self)

    def decode(self: Any, encoding: Known = "utf-8", errors: Any = "strict") -> Any:
        if (text := _transcoded(encoding, errors, text_of(self), utf8.decoded)) is not None:
            return text
        return call_python(python_method(bytes, "decode"), str, bytes(self), encoding, errors)

    @unchecked
    def hex(self: Any, sep: Any = MISSING, bytes_per_sep: Any = 1) -> Any:
        if sep is not MISSING:
            return call_python(python_method(bytes, "hex"), str, bytes(self), sep, bytes_per_sep)
        as_c_int(bytes_per_sep)
        result = new_text(2 * len(self), 0)
        for at in range(len(self)):
            put_byte(result, 2 * at, byte_at(DIGITS, self.__item__(at) >> 4))
            put_byte(result, 2 * at + 1, byte_at(DIGITS, self.__item__(at) & 15))
        return result

    @classmethod
    def fromhex(cls: Any, string: Any, /) -> Any:
        return cls(call_python(_from_hex, BYTES, string))

    @staticmethod
    def maketrans(frm: Any, to: Any, /) -> Any:
        old, new, table = operand(b"", frm), operand(b"", to), bytearray(_EVERY_BYTE)
        if len(old) != len(new):
            raise ValueError("maketrans arguments must have same length")
        for at in range(len(old)):
            table[byte_at(old, at)] = byte_at(new, at)
        return bytes(table)

    def translate(self: Any, table: Any, /, delete: Any = b"") -> Any:
        mapping = operand(self, _EVERY_BYTE if table is None else table)
        if len(mapping) != 256:
            raise ValueError("translation table must be 256 characters long")
        return like(self, _translate(text_of(self), mapping, operand(self, delete)))


def _show_bytearray(data: bytes) -> str:
    return repr(bytearray(data))


def _from_hex(string: str) -> bytes:
    return bytes.fromhex(string)


@outlined
@unchecked
def _translate(text: str, mapping: str, unwanted: str) -> Any:
    result, kept = new_text(length(text), 0), 0
    for at in range(length(text)):
        if not (unwanted and has_code(unwanted, byte_at(text, at))):
            put_byte(result, kept, byte_at(mapping, byte_at(text, at)))
            kept += 1
    return result if kept == length(text) else piece(result, 0, kept)


@inlined
def _compare(how: Known, a: Any, b: Any) -> Any:
    if (how == "eq" or how == "ne") and len(a) != len(b):
        return how == "ne"
    return compare_texts(how, text_of(a), text_of(b))


def _is_comparable(other: Any) -> Any:
    # An array compares itself, item by item.
    return not has_special(other, "__array_ufunc__") and is_binary(other)


define_operators(BinaryMethods, _is_comparable, comparisons(_compare))


def _is_little(byteorder: Any) -> Any:
    if as_str(byteorder) != "little" and byteorder != "big":
        raise ValueError("byteorder must be either 'little' or 'big'")
    return byteorder == "little"


@inlined
@unchecked
def put_int(text: str, start: int, size: int, little: bool, value: int) -> None:
    for at in range(size):
        put_byte(text, start + (at if little else size - 1 - at), value)
        value >>= 8


@inlined
@unchecked
def int_at(text: str, start: int, size: int, little: bool, signed: bool) -> Any:
    negative = signed and size > 0 and byte_at(text, start + (size - 1 if little else 0)) >= 0x80
    value = -1 if negative else 0
    for at in range(size):
        if value << 8 >> 8 != value:
            overflow()
        value = value << 8 | byte_at(text, start + (size - 1 - at if little else at))
    return value


@model(int)
class IntBytesMethods:
    def to_bytes(self: Any, length: Any = 1, byteorder: Any = "big", *, signed: Any = False) -> Any:
        size, little, value = as_index(length), _is_little(byteorder), int(self)
        if size < 0:
            raise ValueError("length argument must be non-negative")
        if size == 0:  # where versions differ about -1
            return call_python(_to_no_bytes, BYTES, value, bool(signed))
        if value < 0 and not signed:
            raise OverflowError("can't convert negative int to unsigned")
        if size < 8 and (~value if value < 0 else value) >> (8 * size - bool(signed)):
            raise OverflowError("int too big to convert")
        text = new_text(size, 0)
        put_int(text, 0, size, little, value)
        return as_bytes(text)

    @classmethod
    def from_bytes(cls: Any, bytes: Any, byteorder: Any = "big", *, signed: Any = False) -> Any:
        little = _is_little(byteorder)
        is_own = has_special(bytes, "__bytes__")
        text = text_of(bytes_(bytes)) if is_own else bytes_in(for_list(bytes))
        return cls(int_at(text, 0, length(text), little, bool(signed)))


def _to_no_bytes(value: int, signed: bool) -> bytes:
    return value.to_bytes(0, signed=signed)
