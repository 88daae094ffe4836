"""Builds a string from pieces in linear time, in a buffer that doubles.

A builder is an inline value. Appending writes into its buffer, so only the newest may be used.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.text.storage import (
    copy_text,
    length_of,
    new_text,
    piece,
    put_word,
    width_of,
    word_at,
)
from unboxed.runtime.memory import length, record


class Builder:
    """`_count` characters at the start of `_buffer`. A full buffer is never written to."""

    _buffer: str
    _count: int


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


@unchecked
def built(builder: Any) -> Any:
    buffer, count = builder._buffer, builder._count
    return buffer if count == length_of(buffer) else piece(buffer, 0, count)
