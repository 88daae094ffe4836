"""Classes of character, and changes of case. Bytes know only the ASCII letters.

The first 256 characters are looked up in tables taken from the running CPython, and the rest in
its Unicode database.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, inlined, intrinsic, model, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.text.storage import (
    EACH_BYTE,
    HIGH_BITS,
    byte_at,
    code_at,
    is_ascii,
    length_of,
    new_text,
    piece,
    put_code,
    put_word,
    shift_down,
    width_of,
    word_at,
    word_count,
)
from unboxed.lib.text.views import like, storage_of, text_of
from unboxed.runtime.c import extern, memset
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import length, load, scratch, store
from unboxed.runtime.reflection import comptime
from unboxed.types.machine import I32, U32

_IN_THE_DATABASE = {
    "alpha": "IsAlpha", "decimal": "IsDecimalDigit", "digit": "IsDigit", "numeric": "IsNumeric",
    "lower": "IsLowercase", "upper": "IsUppercase", "title": "IsTitlecase", "space": "IsWhitespace",
    "printable": "IsPrintable", "break": "IsLinebreak",
    "to_lower": "ToLowercase", "to_upper": "ToUppercase", "to_title": "ToTitlecase",
}  # fmt: skip
_CASE_BIT = 0x20
_MEMOS = 64
_LOW_BITS = 0x7F * EACH_BYTE
_UPPER_A, _LOWER_A = b"Aa"

python_method = comptime(getattr)


@intrinsic
def _ask_database(t: Translator, question: Value, code: Value) -> Any:
    function = extern(f"_PyUnicode_{_IN_THE_DATABASE[t.known(question)]}", I32)
    return function.expand(t, code)


@comptime
def _table(kind: str, cls: type) -> str:
    def test(item: Any) -> bool:
        if kind == "break":
            return len((item * 2).splitlines()) == 2
        return bool(getattr(item, f"is{kind}")()) and kind != "title"

    return "".join(chr(test(chr(code) if cls is str else bytes([code]))) for code in range(256))


@inlined
@unchecked
def is_a(kind: Known, model: Any, code: int) -> Any:
    """Whether a character of `model` is of a kind. "title" is for those that are not upper case."""
    if not isinstance(model, str) or code < 256:
        return byte_at(_table(kind, type(model)), code) != 0
    if kind == "alnum":
        return _look_up("alpha", code) != 0 or _look_up("numeric", code) != 0
    return _look_up(kind, code) != 0


def _look_up(question: Known, code: int) -> Any:
    return cast(_ask_database(question, cast(code, U32)), int)


@outlined
@unchecked
def _all_are(kind: Known, value: Any) -> Any:
    text = storage_of(value)
    for at in range(len(value)):
        if not is_a(kind, value, code_at(text, at)):
            return False
    return len(value) > 0 or kind == "printable"


@outlined
@unchecked
def _is_in_case(case: Known, value: Any) -> Any:
    """Whether it has cased characters, and each is what the case calls for at its position."""
    text, seen, after_cased = storage_of(value), False, False
    for at in range(len(value)):
        code = code_at(text, at)
        lower = is_a("lower", value, code)
        upper = is_a("upper", value, code)
        cased = lower or upper or is_a("title", value, code)
        if case == "title":
            fits = lower == after_cased
        else:
            fits = lower if case == "lower" else upper
        if cased and not fits:
            return False
        seen, after_cased = seen or cased, cased
    return seen


def _test(kind: str, test_all: Any = _all_are) -> Any:
    def method(self: Any) -> Any:
        if isinstance(self, str) and length(self) == 1 and kind != "title":
            return byte_at(_table(kind, str), byte_at(self, 0)) != 0
        return test_all(kind, self)

    method.__qualname__ = f"is{kind}"
    return inlined(method)


@unchecked
def _letters(word: int, first: int) -> Any:
    """The case bit of each byte that is one of the 26 letters from `first` on."""
    low = word & _LOW_BITS
    inside = (low + (128 - first) * EACH_BYTE) & ~(low + (128 - first - 26) * EACH_BYTE)
    return shift_down(inside & ~word & HIGH_BITS, 2)


@inlined
@unchecked
def _flips(how: Known, text: str, at: int) -> Any:
    """The bits to change in the eight characters from a position."""
    word = word_at(text, at)
    upper, lower = _letters(word, _UPPER_A), _letters(word, _LOWER_A)
    if how == "lower" or how == "casefold":
        return upper
    if how == "upper" or how == "swapcase":
        return lower if how == "upper" else lower | upper
    if how == "capitalize":
        starts = _CASE_BIT if at == 0 else 0
    else:
        previous = word_at(text, at - 1) if at else word << 8
        starts = ~_letters(previous | _CASE_BIT * EACH_BYTE, _LOWER_A)
    return lower & starts | upper & ~starts


@outlined
@unchecked
def _recase(how: Known, text: str, cls: Any) -> Any:
    """ASCII letters change eight at a time, and a string in which none does is not copied."""
    bits = changes = 0
    for word in range(word_count(text)):
        bits |= word_at(text, 8 * word)
        changes |= _flips(how, text, 8 * word)
    if cls is str and (width_of(text) or bits & HIGH_BITS):
        return _recase_unicode(how, text)
    if changes == 0:
        return text
    result = new_text(length(text), 0)
    for word in range(word_count(text)):
        put_word(result, 8 * word, word_at(text, 8 * word) ^ _flips(how, text, 8 * word))
    return result


@outlined
@unchecked
def _recase_unicode(how: Known, text: str) -> Any:
    result, after_cased = new_text(length_of(text), max(width_of(text), 1)), False
    # A text has few different letters, so the database is asked about each only once.
    is_simple, memos = how == "upper" or how == "lower", scratch(8 * _MEMOS)
    memset(memos, 0, 8 * _MEMOS)
    for at in range(length_of(text)):
        code = code_at(text, at)
        memo = memos + 8 * (code & _MEMOS - 1)
        if is_simple and load(memo, int) >> 32 == code:
            put_code(result, at, load(memo, int) & 0xFFFFFFFF)
            continue
        if how == "casefold" or how == "swapcase" or _has_special_casing(code):
            return call_python(python_method(str, how), str, text)
        if is_simple:
            changed = _look_up("to_upper", code) if how == "upper" else _look_up("to_lower", code)
            put_code(result, at, changed)
            store(memo, code << 32 | changed)
        elif after_cased:
            put_code(result, at, _look_up("to_lower", code))
        else:
            put_code(result, at, _look_up("to_title", code))
        after_cased = how != "title" or (
            is_a("lower", text, code) or is_a("upper", text, code) or is_a("title", text, code)
        )
    return piece(result, 0, length_of(text))


@unchecked
def _has_special_casing(code: int) -> Any:
    """Whether another case of it may be several characters, or depend on its neighbours."""
    if code < 0x1E96:
        return code == 0x587 or (
            code <= 0x3B0 and code in (0xDF, 0x130, 0x149, 0x1F0, 0x390, 0x3A3, 0x3B0)
        )
    return code <= 0x1E9A or 0x1F50 <= code <= 0x1FFF or 0xFB00 <= code <= 0xFB17


def _recaser(how: str) -> Any:
    def method(self: Any) -> Any:
        return like(self, _recase(how, text_of(self), type(self)))

    method.__qualname__ = how
    return method


@model(str, bytes, bytearray)
class LetterMethods:
    isalnum, isalpha, isdigit, isspace = map(_test, ("alnum", "alpha", "digit", "space"))
    islower, isupper, istitle = (_test(case, _is_in_case) for case in ("lower", "upper", "title"))
    lower, upper, swapcase = map(_recaser, ("lower", "upper", "swapcase"))
    capitalize, title = map(_recaser, ("capitalize", "title"))

    def isascii(self: Any) -> Any:
        return is_ascii(text_of(self))


@model(str)
class UnicodeMethods:
    isdecimal, isnumeric, isprintable = map(_test, ("decimal", "numeric", "printable"))
    casefold = _recaser("casefold")

    def isidentifier(self: Any) -> Any:
        if not is_ascii(self):
            return call_python(python_method(str, "isidentifier"), bool, self)
        return self.replace("_", "a").isalnum() and not self[0].isdigit()
