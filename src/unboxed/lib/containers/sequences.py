"""What lists, tuples and deques have in common, and `reversed`."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.lookup import is_builtin, lookup
from unboxed.frontend.registry import implements, inlined, walks
from unboxed.lib.containers.ranges import Sequence, clipped
from unboxed.lib.iteration import same_or_equal
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import exactly, overflows
from unboxed.runtime.reflection import (
    MISSING,
    comptime,
    disowns,
    for_each_member,
    from_class,
    has_special,
    is_fixed,
    type_error,
    unroll,
)

_NO_END = 2**63 - 1


class Searchable(Sequence):
    """An `__eq__` may shrink the sequence, so each turn of a search reads its length again."""

    def count(self: Any, wanted: Any, /) -> Any:
        found = 0
        for item in self:
            found = exactly("add", found, int(same_or_equal(item, wanted)))
        return found

    def index(self: Any, wanted: Any, start: Any = 0, stop: Any = MISSING, /) -> Any:
        size = self.__len__()
        at = clipped(as_index(start), size, 0, 0, size)
        end = _NO_END if stop is MISSING else clipped(as_index(stop), size, 0, 0, _NO_END)
        while at < end and at < self.__len__():
            if same_or_equal(self.__item__(at), wanted):
                return at
            at = exactly("add", at, 1)
        raise ValueError("the value is not in the sequence")


@inlined
def is_count(value: Any) -> Any:
    """Whether multiplying a sequence by this repeats it. An array has its own idea."""
    return has_special(value, "__index__") and not has_special(value, "__len__")


@inlined
def repeated_size(size: int, times: int) -> Any:
    if overflows("mul", size, max(times, 0)):
        raise MemoryError
    return exactly("mul", size, max(times, 0))


@inlined
def one_by_one(items: Any) -> Any:
    """For a loop over any sequence. That over a fixed tuple is compiled for each item."""
    return unroll(items) if is_fixed(items) else items


@comptime
def _walks_backward(cls: type) -> bool:
    own = lookup(cls, "__reversed__")
    return lookup(cls, "__backward__") is not None and (own is None or is_builtin(own.owner))


@inlined
def _reversed(sequence: Any) -> Any:
    if _walks_backward(type(sequence)):
        return sequence.__backward__()
    if has_special(sequence, "__reversed__"):
        return from_class(sequence, "__reversed__")
    is_indexed = has_special(sequence, "__len__") and has_special(sequence, "__getitem__")
    if is_indexed and not disowns(sequence, "__reversed__"):
        return _by_falling_index(sequence, len(sequence))
    return type_error("'{}' object is not reversible", sequence)


@inlined
def _reversed_iterator(sequence: Any) -> Any:
    return iter(_reversed(sequence)) if _walks_backward(type(sequence)) else _reversed(sequence)


@walks(reversed)
@inlined
def _walk_reversed(sequence: Any, /) -> Any:
    return for_each_member(_reversed, sequence)


@implements(reversed)
@inlined
def reversed_(sequence: Any, /) -> Any:
    return for_each_member(_reversed_iterator, sequence)


def _by_falling_index(sequence: Any, size: int) -> Any:
    for index in range(size - 1, -1, -1):
        try:
            item = sequence[index]
        except (IndexError, StopIteration):
            return
        yield item
