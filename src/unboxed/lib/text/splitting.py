"""Taking text apart: `split`, `partition`, `strip` and their kin."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, inlined, model, outlined, unchecked
from unboxed.lib.containers.options import as_flag
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.letters import is_a
from unboxed.lib.text.searching import find_first, find_last, has_code
from unboxed.lib.text.storage import EACH_BYTE, HIGH_BITS, code_at, length_of, width_of, word_at
from unboxed.lib.text.views import like, operand, part, storage_of
from unboxed.runtime.machine import llvm
from unboxed.runtime.polling import poll

_RETURN, _NEWLINE, _SPACE = b"\r\n "


@inlined
@unchecked
def _is_blank(value: Any, at: int, blanks: Any) -> Any:
    code = code_at(storage_of(value), at)
    return is_a("space", value, code) if blanks is None else has_code(blanks, code)


@inlined
@unchecked
def _skip(value: Any, at: int, stop: int, blank: Known, blanks: Any = None) -> Any:
    """Move forwards for as long as characters are blank, or are not."""
    while at < stop and _is_blank(value, at, blanks) == blank:
        at += 1
    return at


@inlined
@unchecked
def _skip_ascii(text: str, at: int, stop: int, lowest: int) -> Any:
    """Move over some of the ASCII characters that are at least `lowest`, eight at a time."""
    while at + 8 <= stop and width_of(text) == 0:
        word = word_at(text, at)
        if others := (word - lowest * EACH_BYTE | word) & HIGH_BITS:
            return at + (llvm("cttz", others) >> 3)
        at += 8
    return at


@inlined
@unchecked
def _skip_back(value: Any, at: int, stop: int, blank: Known, blanks: Any = None) -> Any:
    while at > stop and _is_blank(value, at - 1, blanks) == blank:
        at -= 1
    return at


@outlined
def _strip(value: Any, chars: Any, left: Known, right: Known) -> Any:
    blanks = None if chars is None else operand(value, chars)
    start = _skip(value, 0, len(value), True, blanks) if left else 0
    stop = _skip_back(value, len(value), start, True, blanks) if right else len(value)
    return part(value, start, stop)


def _separator(value: Any, sep: Any) -> Any:
    separator = operand(value, sep)
    if not separator:
        raise ValueError("empty separator")
    return separator


@model(str, bytes, bytearray)
class SplitMethods:
    def strip(self: Any, chars: Any = None, /) -> Any:
        return _strip(self, chars, True, True)

    def lstrip(self: Any, chars: Any = None, /) -> Any:
        return _strip(self, chars, True, False)

    def rstrip(self: Any, chars: Any = None, /) -> Any:
        return _strip(self, chars, False, True)

    @outlined
    @unchecked
    def split(self: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
        limit, size, start = as_index(maxsplit), len(self), 0
        parts: Any = []
        if sep is None:
            while (start := _skip(self, start, size, True)) < size:
                stop = _skip_ascii(storage_of(self), start, size, _SPACE + 1)
                stop = size if len(parts) == limit else _skip(self, stop, size, False)
                parts.append(part(self, start, stop))
                poll(1)
                start = stop
            return parts
        separator = _separator(self, sep)
        while start <= size:
            stop = (
                -1 if len(parts) == limit else find_first(storage_of(self), separator, start, size)
            )
            stop = size if stop < 0 else stop
            parts.append(part(self, start, stop))
            poll(1)
            start = stop + length_of(separator)
        return parts

    @outlined
    @unchecked
    def rsplit(self: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
        limit, stop = as_index(maxsplit), len(self)
        parts: Any = []
        if sep is None:
            while (stop := _skip_back(self, stop, 0, True)) > 0:
                start = 0 if len(parts) == limit else _skip_back(self, stop, 0, False)
                parts.append(part(self, start, stop))
                poll(1)
                stop = start
        else:
            separator = _separator(self, sep)
            while stop >= 0:
                found = (
                    -1 if len(parts) == limit else find_last(storage_of(self), separator, 0, stop)
                )
                parts.append(part(self, 0 if found < 0 else found + length_of(separator), stop))
                poll(1)
                stop = found
        return parts[::-1]

    @outlined
    @unchecked
    def splitlines(self: Any, keepends: Any = False) -> Any:
        text, size, start = storage_of(self), len(self), 0
        keeps = as_flag(keepends)
        lines: Any = []
        while start < size:
            stop = _skip_ascii(text, start, size, _SPACE)
            while stop < size and not is_a("break", self, code_at(text, stop)):
                stop += 1
            after = min(stop + 1, size)
            if after < size and code_at(text, stop) == _RETURN and code_at(text, after) == _NEWLINE:
                after += 1
            lines.append(part(self, start, after if keeps else stop))
            poll(1)
            start = after
        return lines

    def partition(self: Any, sep: Any, /) -> Any:
        found = find_first(storage_of(self), _separator(self, sep), 0, len(self))
        if found < 0:
            return part(self, 0, len(self)), like(self, ""), like(self, "")
        return _around(self, sep, found)

    def rpartition(self: Any, sep: Any, /) -> Any:
        found = find_last(storage_of(self), _separator(self, sep), 0, len(self))
        if found < 0:
            return like(self, ""), like(self, ""), part(self, 0, len(self))
        return _around(self, sep, found)


def _around(value: Any, sep: Any, at: int) -> Any:
    middle = like(value, operand(value, sep)) if isinstance(value, bytearray) else sep
    return part(value, 0, at), middle, part(value, at + len(sep), len(value))
