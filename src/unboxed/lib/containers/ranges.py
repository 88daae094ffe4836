"""`range`, `slice`, and the cursor that walks any sequence by position."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.numbers.integers import as_index, unsigned
from unboxed.runtime import machine
from unboxed.runtime.machine import exactly, position
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import MISSING, is_known, overflow, unsupported


class Sequence:
    """A base for the models that have `__len__`, and an `__item__` that takes a position."""

    def __start__(self: Any) -> int:
        return 0

    def __more__(self: Any, at: int) -> Any:
        return at < self.__len__()

    def __advance__(self: Any, at: int) -> Any:
        return exactly("add", at, 1)


@implements(range)
@inlined
def range_(first: Any, stop: Any = MISSING, step: Known = 1, /) -> Any:
    start, stop = (0, as_index(first)) if stop is MISSING else (as_index(first), as_index(stop))
    if is_known(step) and step == 1:
        return record(range, start=start, stop=stop, step=1, _unit_static=True)
    if as_index(step) == 0:
        raise ValueError("range() arg 3 must not be zero")
    return record(range, start=start, stop=stop, step=as_index(step), _unit_static=False)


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
    """With a step of one the cursor is the item. Otherwise it counts, and so cannot overflow."""

    @inlined
    def __len__(self: Any) -> Any:
        count = count_steps(self.start, self.stop, self.step)
        return overflow() if count < 0 else count

    def __start__(self: Any) -> Any:
        return self.start if self._unit_static else (0, self.__len__())

    def __more__(self: Any, cursor: Any) -> Any:
        return cursor < self.stop if self._unit_static else cursor[0] < cursor[1]

    def __item__(self: Any, cursor: Any) -> Any:
        return (
            cursor
            if self._unit_static
            else machine.add(self.start, machine.mul(cursor[0], self.step))
        )

    def __advance__(self: Any, cursor: Any) -> Any:
        return (
            exactly("add", cursor, 1)
            if self._unit_static
            else (exactly("add", cursor[0], 1), cursor[1])
        )

    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            return unsupported("slicing a range")
        at = position(as_index(index), len(self), "range object index out of range")
        return machine.add(self.start, machine.mul(at, self.step))


@implements(slice)
def slice_(first: Any, stop: Any = MISSING, step: Any = None, /) -> Any:
    if stop is MISSING:
        return record(slice, start=None, stop=first, step=None)
    return record(slice, start=first, stop=stop, step=step)


@inlined
def slice_bounds(part: Any, size: int) -> Any:
    """The first position that a slice takes from a sequence, how many it takes, and its step."""
    if part.step is None:
        start = _clipped(part.start, size, 0, 0, size)
        return start, max(0, _clipped(part.stop, size, size, 0, size) - start), 1
    step = as_index(part.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start = _clipped(part.start, size, low if step > 0 else high, low, high)
    stop = _clipped(part.stop, size, high if step > 0 else low, low, high)
    return start, count_steps(start, stop, step), step


@inlined
def _clipped(bound: Any, size: int, default: int, low: int, high: int) -> Any:
    if bound is None:
        return default
    at = as_index(bound)
    return max(at + size, low) if at < 0 else min(at, high)
