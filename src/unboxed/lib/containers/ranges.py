"""`range`, `slice`, and the cursors that walk any sequence by position."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.numbers.integers import as_index, unsigned
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime import machine
from unboxed.runtime.machine import exactly, position
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import MISSING, is_known, operate, overflow

_SLICES_HASH = sys.version_info >= (3, 12)


class Sequence:
    """A base for the models that have `__len__`, and an `__item__` that takes a position."""

    def __iter__(self: Any) -> Any:
        return iter(self)

    def __start__(self: Any) -> int:
        return 0

    def __more__(self: Any, at: int) -> Any:
        return at < self.__len__()

    def __advance__(self: Any, at: int) -> Any:
        return exactly("add", at, 1)

    def __backward__(self: Any) -> Any:
        """What a loop over `reversed(self)` walks."""
        return record(_Backward, _inner=self, _last=exactly("sub", self.__len__(), 1))

    def __reversed__(self: Any) -> Any:
        return iter(self.__backward__())


class _Backward:
    pass


@model(_Backward)
class _BackwardMethods:
    def __start__(self: Any) -> Any:
        return self._last

    @inlined
    def __more__(self: Any, at: int) -> Any:
        return at >= 0 and at < self._inner.__len__()

    @inlined
    def __item__(self: Any, at: int) -> Any:
        return self._inner.__item__(at)

    def __advance__(self: Any, at: int) -> Any:
        return exactly("sub", at, 1)


@implements(range)
@inlined
def range_(first: Any, stop: Any = MISSING, step: Known = 1, /) -> Any:
    start, stop = (0, as_index(first)) if stop is MISSING else (as_index(first), as_index(stop))
    if is_known(step) and step == 1:
        return record(range, start=start, stop=stop, step=1, _unit_static=1)
    if is_known(step) and step == -1:
        return record(range, start=start, stop=stop, step=-1, _unit_static=-1)
    step = as_index(step)
    if step == 0:
        raise ValueError("range() arg 3 must not be zero")
    return record(range, start=start, stop=stop, step=step, _unit_static=0)


@inlined
def count_steps(start: int, stop: int, step: int) -> Any:
    """The length of a range, as an unsigned number."""
    if step > 0:
        return (
            machine.add(unsigned(machine.div, machine.sub(stop - 1, start), step), 1)
            if start < stop
            else 0
        )
    return (
        machine.add(unsigned(machine.div, machine.sub(start - 1, stop), machine.neg(step)), 1)
        if start > stop
        else 0
    )


@model(range)
class RangeMethods:
    """`_unit_static` is the step if that is known to be 1 or -1, and then the cursor is the item.
    Otherwise it is 0, and the cursor counts, so that it cannot overflow."""

    __iter__, __reversed__ = Sequence.__iter__, Sequence.__reversed__

    @inlined
    def __len__(self: Any) -> Any:
        count = _count(self)
        return overflow() if count < 0 else count

    def __bool__(self: Any) -> Any:
        return _count(self) != 0

    def __start__(self: Any) -> Any:
        return self.start if self._unit_static else (0, self.__len__())

    def __more__(self: Any, cursor: Any) -> Any:
        if self._unit_static:
            return cursor < self.stop if self._unit_static == 1 else cursor > self.stop
        return cursor[0] < cursor[1]

    def __item__(self: Any, cursor: Any) -> Any:
        return cursor if self._unit_static else _item_at(self, cursor[0])

    def __advance__(self: Any, cursor: Any) -> Any:
        if self._unit_static:
            return exactly("add", cursor, self._unit_static)
        return exactly("add", cursor[0], 1), cursor[1]

    @inlined
    def __backward__(self: Any) -> Any:
        unit = self._unit_static
        if unit:
            return range(self.stop - unit, self.start - unit, -unit)
        return self[::-1]

    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            at = position(as_index(index), len(self), "range object index out of range")
            return _item_at(self, at)
        start, stop, step = index.indices(len(self))
        first = self.start
        return range(first + start * self.step, first + stop * self.step, step * self.step)

    def __contains__(self: Any, wanted: Any) -> Any:
        return _search(self, wanted) >= 0

    def count(self: Any, wanted: Any, /) -> Any:
        if isinstance(wanted, int):
            return int(wanted in self)
        return sum(1 for item in self if item == wanted)

    def index(self: Any, wanted: Any, /) -> Any:
        at = _search(self, wanted)
        if at < 0:
            raise ValueError("the value is not in the range")
        return at

    def __eq__(self: Any, other: Any) -> Any:
        return _essence(self) == _essence(other) if isinstance(other, range) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        return NotImplemented

    __le__ = __gt__ = __ge__ = __lt__

    def __hash__(self: Any) -> Any:
        return hash(_essence(self))

    def __repr__(self: Any) -> Any:
        step = "" if self.step == 1 else f", {self.step}"
        return f"range({self.start}, {self.stop}{step})"


@inlined
def _count(span: Any) -> Any:
    return count_steps(span.start, span.stop, span._unit_static or span.step)


def _item_at(span: Any, at: int) -> Any:
    return machine.add(span.start, machine.mul(at, span.step))


def _essence(span: Any) -> Any:
    """What is the same for all the ranges that have the same items."""
    count = _count(span)
    return count, span.start if count else 0, 0 if count == 0 or count == 1 else span.step


@inlined
def _search(span: Any, wanted: Any) -> Any:
    """The position of an item, or -1."""
    if not isinstance(wanted, int):
        for at, item in enumerate(span):
            if item == wanted:
                return at
        return -1
    start, step = span.start, span._unit_static or span.step
    if not (start <= wanted < span.stop if step > 0 else span.stop < wanted <= start):
        return -1
    distance = wanted - start
    return distance // step if distance % step == 0 else -1


@implements(slice)
def slice_(first: Any, stop: Any = MISSING, step: Any = None, /) -> Any:
    if stop is MISSING:
        return record(slice, start=None, stop=first, step=None)
    return record(slice, start=first, stop=stop, step=step)


@model(slice)
class SliceMethods:
    def indices(self: Any, size: Any, /) -> Any:
        if as_index(size) < 0:
            raise ValueError("length should not be negative")
        return _limits(self, as_index(size))

    def __hash__(self: Any) -> Any:
        if not _SLICES_HASH:
            raise TypeError("unhashable type: 'slice'")
        return hash(_parts(self))

    def __repr__(self: Any) -> Any:
        return f"slice{_parts(self)!r}"


def _parts(part: Any) -> Any:
    return part.start, part.stop, part.step


def _compare_slices(how: Known, a: Any, b: Any) -> Any:
    return operate(how, _parts(a), _parts(b))


define_operators(SliceMethods, lambda other: isinstance(other, slice), comparisons(_compare_slices))


@inlined
def with_int_bounds(part: Any) -> Any:
    """Call `__index__` now, since it may change the size of the sequence that is being sliced."""
    return slice(_int_bound(part.start), _int_bound(part.stop), _int_bound(part.step))


@inlined
def _int_bound(bound: Any) -> Any:
    return None if bound is None else as_index(bound)


@inlined
def slice_bounds(part: Any, size: int) -> Any:
    """The first position that a slice takes from a sequence, how many it takes, and its step."""
    start, stop, step = _limits(part, size)
    if part.step is None:
        return start, max(0, exactly("sub", stop, start)), 1
    return start, count_steps(start, stop, step), max(step, -sys.maxsize)  # which can be negated


@inlined
def _limits(part: Any, size: int) -> Any:
    if part.step is None:
        return clipped(part.start, size, 0, 0, size), clipped(part.stop, size, size, 0, size), 1
    step = as_index(part.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start = clipped(part.start, size, low if step > 0 else high, low, high)
    return start, clipped(part.stop, size, high if step > 0 else low, low, high), step


@inlined
def clipped(bound: Any, size: int, default: int, low: int, high: int) -> Any:
    if bound is None:
        return default
    at = as_index(bound)
    return max(exactly("add", at, size), low) if at < 0 else min(at, high)
