"""Changing a `bytearray`. Arguments are converted first, since that may run the user's code."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, model, outlined, unchecked
from unboxed.lib.containers.ranges import slice_bounds
from unboxed.lib.hints import for_list
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.binary import bytes_in
from unboxed.lib.text.searching import byte_value
from unboxed.lib.text.storage import byte_at, narrow_character, new_text, put_byte
from unboxed.lib.text.strings import repeat, repeated
from unboxed.lib.text.views import operand, part, text_of
from unboxed.runtime.machine import position
from unboxed.runtime.memory import copy_items, length
from unboxed.runtime.reflection import fatal


@outlined
@unchecked
def lend(array: Any) -> Any:
    """The buffer, for a view to lie over. From now on the size cannot change."""
    if not array._lent:
        exact = new_text(array._size, 0)  # with no spare room, `append` has to call `_splice`
        copy_items(exact, 0, array._buffer, 0, array._size)
        array._buffer, array._lent = exact, True
    return array._buffer


def check_resizable(array: Any) -> None:
    if array._lent:  # CPython allows it once the view has died, which we cannot tell
        fatal(BufferError, "a bytearray cannot change size once a view has been laid over it")


@outlined
@unchecked
def _splice(array: Any, start: int, count: int, text: str) -> None:
    """Replace `count` bytes with those of `text`."""
    if count != length(text):
        check_resizable(array)
    old, after = array._buffer, array._size - start - count
    size = start + length(text) + after
    if size > length(old):
        array._buffer = new_text(max(size, 2 * array._size, 15), 0)
        copy_items(array._buffer, 0, old, 0, start)
    if count != length(text):
        copy_items(array._buffer, start + length(text), old, start + count, after)
    copy_items(array._buffer, start, text, 0, length(text))
    array._size = size


@unchecked
def _bounds(array: Any, index: Any) -> Any:
    size = array._size
    bounds = slice_bounds(index, size)
    if array._size != size:
        fatal(RuntimeError, "the bounds of a slice changed the size of the bytearray")
    return bounds


@unchecked
def _delete_spaced(array: Any, start: int, count: int, step: int) -> None:
    first, gap = start if step > 0 else start + (count - 1) * step, abs(step)
    buffer = array._buffer
    if count:
        check_resizable(array)
    for removed in range(count):
        after = first + removed * gap + 1
        stop = after + gap - 1 if removed < count - 1 else array._size
        copy_items(buffer, after - removed - 1, buffer, after, stop - after)
    array._size -= count


@unchecked
def _assign_slice(array: Any, index: Any, text: str) -> None:
    start, count, step = _bounds(array, index)
    if step == 1:
        _splice(array, start, count, text)
    elif length(text) == 0:
        _delete_spaced(array, start, count, step)
    elif length(text) != count:
        raise ValueError("attempt to assign bytes to an extended slice of another size")
    else:
        for at in range(count):
            put_byte(array._buffer, start + at * step, byte_at(text, at))


@model(bytearray)
class BytearrayMethods:
    __hash__ = None  # type: ignore[assignment]

    def __len__(self: Any) -> Any:
        return self._size

    @inlined
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            _assign_slice(self, index, bytes_in(value))
        else:
            at, byte = as_index(index), byte_value(value)
            put_byte(self._buffer, position(at, self._size, "bytearray index out of range"), byte)

    def __delitem__(self: Any, index: Any) -> None:
        if isinstance(index, slice):
            _assign_slice(self, index, "")
        else:
            self.pop(index)

    def __iadd__(self: Any, other: Any) -> Any:
        _splice(self, self._size, 0, operand(self, other))
        return self

    def __imul__(self: Any, times: Any) -> Any:
        _splice(self, 0, self._size, repeated(self, as_index(times)))
        return self

    @inlined
    @unchecked
    def append(self: Any, item: Any, /) -> None:
        byte = byte_value(item)
        size = self._size
        if size == length(self._buffer):
            _splice(self, size, 0, narrow_character(byte))
        else:
            put_byte(self._buffer, size, byte)
            self._size = size + 1

    def extend(self: Any, iterable_of_ints: Any, /) -> None:
        if not isinstance(iterable_of_ints, str) or iterable_of_ints:
            text = bytes_in(for_list(iterable_of_ints))
            _splice(self, self._size, 0, text)

    def insert(self: Any, index: Any, item: Any, /) -> None:
        at, text = as_index(index), narrow_character(byte_value(item))
        _splice(self, max(at + self._size, 0) if at < 0 else min(at, self._size), 0, text)

    def pop(self: Any, index: Any = -1, /) -> Any:
        at = position(as_index(index), self._size, "pop index out of range")
        byte = byte_at(self._buffer, at)
        _splice(self, at, 1, "")
        return byte

    def remove(self: Any, value: Any, /) -> None:
        self.pop(self.index(byte_value(value)))

    def clear(self: Any) -> None:
        _splice(self, 0, self._size, "")

    def copy(self: Any) -> Any:
        return part(self, 0, self._size)

    def reverse(self: Any) -> None:
        _splice(self, 0, self._size, text_of(self)[::-1])

    def resize(self: Any, size: Any, /) -> None:
        if (wanted := as_index(size)) < 0:
            raise ValueError("Can only resize to positive sizes")
        kept = min(wanted, self._size)
        _splice(self, kept, self._size - kept, repeat("\0", wanted - kept))
