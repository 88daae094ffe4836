"""Builds a string from pieces in linear time, in a buffer that doubles.

A builder is an inline value. Appending writes into its buffer, so only the newest may be used.
A full buffer is the string that it started from, and is never written to.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.appending import Builder
from unboxed.frontend.registry import helper, inlined, model, outlined, unchecked
from unboxed.lib.containers.ranges import slice_bounds
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.storage import (
    copy_text,
    length_of,
    new_text,
    piece,
    put_word,
    spaced_piece,
    width_of,
    word_at,
)
from unboxed.runtime.machine import position
from unboxed.runtime.memory import length, record


@helper
def start_building(text: str) -> Any:
    return record(Builder, _buffer=text, _count=length_of(text))


@inlined
@unchecked
def appended(builder: Any, text: str) -> Any:
    buffer, count, size = builder._buffer, builder._count, length(text)
    if size <= 8 and count + 8 < length(buffer) and width_of(buffer) | width_of(text) == 0:
        put_word(buffer, count, word_at(text, 0))
        return record(Builder, _buffer=buffer, _count=count + size)
    return record(Builder, _buffer=_append(buffer, count, text), _count=count + length_of(text))


@outlined
@unchecked
def _append(buffer: str, count: int, text: str) -> Any:
    needed = count + length_of(text)
    if needed >= length_of(buffer) or width_of(text) > width_of(buffer):
        larger = new_text(2 * needed + 24, max(width_of(buffer), width_of(text)))
        copy_text(larger, 0, buffer, 0, count)
        buffer = larger
    copy_text(buffer, count, text, 0, length_of(text))
    return buffer


@helper
@unchecked
def built(builder: Any) -> Any:
    buffer, count = builder._buffer, builder._count
    return buffer if count == length_of(buffer) else piece(buffer, 0, count)


@model(Builder)
class BuilderMethods:
    @inlined
    def __add__(self: Any, other: Any) -> Any:
        return appended(self, other) if type(other) is str else built(self) + other

    def __len__(self: Any) -> Any:
        return self._count

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            start, count, step = slice_bounds(index, self._count)
            if index.step is None:
                return piece(self._buffer, start, count)
            return spaced_piece(self._buffer, start, count, step)
        at = position(as_index(index), self._count, "string index out of range")
        return self._buffer.__item__(at)
