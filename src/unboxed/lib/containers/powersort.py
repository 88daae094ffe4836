"""Sorts by exactly the comparisons that CPython makes, in its order.

A user's `<` may be a partial order, count its calls or raise, and then which pairs are compared
shows in the result. Short runs are extended by bisection, runs are merged in the order of their
*power*, and a merge gallops while one side keeps winning.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.containers.runs import end_of_cpython_run
from unboxed.runtime.memory import allocate_items, copy_items, get_item, set_item
from unboxed.runtime.polling import poll
from unboxed.types.machine import Buffer

_LONGEST_MINIMUM_RUN = 64
_WINNING_STREAK = 7
# Powers rise strictly up the stack of runs, and none is above the bits of a length.
_MOST_RUNS = 66


@outlined
@unchecked
def sort_like_cpython(items: Any, size: int, less: Any) -> None:
    shortest, inexact = size, 0
    while shortest >= _LONGEST_MINIMUM_RUN:
        shortest, inexact = shortest >> 1, inexact | shortest & 1
    # Each waiting run's start, and the power of the boundary before it.
    runs = allocate_items(Buffer, _MOST_RUNS if size >= _LONGEST_MINIMUM_RUN else 1)
    count, start, patience = 0, 0, _WINNING_STREAK
    while start < size:
        poll(shortest)
        end, power = _extended_run(items, size, start, shortest + inexact, less), 0
        if count:
            power = _power(get_item(runs, count - 1)[0], start, end, size)
        while count > 1 and get_item(runs, count - 1)[1] > power:
            count -= 1
            low, middle = get_item(runs, count - 1)[0], get_item(runs, count)[0]
            patience = _merge(items, low, middle, start, patience, less)
        set_item(runs, count, (start, power))
        count, start = count + 1, end
    while count > 1:
        count -= 1
        low, middle, high = get_item(runs, count - 1)[0], get_item(runs, count)[0], size
        if count > 1 and low - get_item(runs, count - 2)[0] < size - middle:
            set_item(runs, count - 1, (middle, 0))
            low, middle, high = get_item(runs, count - 2)[0], low, middle
        patience = _merge(items, low, middle, high, patience, less)


@unchecked
def _extended_run(items: Any, size: int, start: int, shortest: int, less: Any) -> Any:
    end = end_of_cpython_run(items, size, start, less)
    while end < min(size, start + shortest):
        item, low, high = get_item(items, end), start, end
        while low < high:
            middle = (low + high) >> 1
            low, high = (low, middle) if less(item, get_item(items, middle)) else (middle + 1, high)
        copy_items(items, low + 1, items, low, end - low)
        set_item(items, low, item)
        end += 1
    return end


@unchecked
def _power(low: int, middle: int, high: int, size: int) -> int:
    """The first binary place in which the centres of two runs differ, as fractions of the list."""
    left, right, place = low + middle, middle + high, 1
    while (left >= size) == (right >= size):
        carry = size if left >= size else 0
        left, right, place = 2 * (left - carry), 2 * (right - carry), place + 1
    return place


@outlined
@unchecked
def _gallop(
    key: Any, ties_first: bool, items: Any, start: int, count: int, from_end: bool, less: Any
) -> Any:
    """How many of a sorted stretch go before `key`, probing from one end at doubling distances."""

    def is_before(at: int) -> Any:
        item = get_item(items, start + at)
        return less(key if ties_first else item, item if ties_first else key) != ties_first

    origin = count - 1 if from_end else 0
    onwards = is_before(origin)
    near, far, room = 0, 1, count - origin if onwards else origin + 1
    while far < room and is_before(origin + far if onwards else origin - far) == onwards:
        near, far = far, 2 * far + 1
    far = min(far, room)
    low, high = (origin + near + 1, origin + far) if onwards else (origin - far + 1, origin - near)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if is_before(middle) else (low, middle)
    return high


class _Stretch:
    """What is left of one run, or of the space that the merge fills. It shrinks from one end."""

    def __init__(self, items: Any, start: int, count: int, backwards: bool) -> None:
        self.items, self.start, self.count, self.backwards = items, start, count, backwards

    @inlined
    @unchecked
    def head(self) -> Any:
        return get_item(self.items, self.start + self.count - 1 if self.backwards else self.start)

    @inlined
    @unchecked
    def take(self, count: int) -> int:
        self.count -= count
        self.start += 0 if self.backwards else count
        return self.start + self.count if self.backwards else self.start - count

    @inlined
    def move(self, count: int, space: _Stretch) -> None:
        copy_items(space.items, space.take(count), self.items, self.take(count), count)

    @inlined
    @unchecked
    def move_winners(self, rival: Any, ties_first: bool, space: _Stretch, less: Any) -> Any:
        before = _gallop(
            rival, ties_first, self.items, self.start, self.count, self.backwards, less
        )
        winners = self.count - before if self.backwards else before
        self.move(winners, space)
        return winners


@outlined
@unchecked
def _merge(items: Any, low: int, middle: int, high: int, patience: int, less: Any) -> Any:
    """Merge two runs, with the shorter set aside. Gives the streak that starts the next gallop."""
    low += _gallop(get_item(items, middle), True, items, low, middle - low, False, less)
    if low == middle:
        return patience
    high = middle + _gallop(
        get_item(items, middle - 1), False, items, middle, high - middle, True, less
    )
    if high == middle:
        return patience
    backwards = middle - low > high - middle
    shorter = high - middle if backwards else middle - low
    aside = _Stretch(allocate_items(items, shorter), 0, shorter, backwards)
    copy_items(aside.items, 0, items, middle if backwards else low, shorter)
    stays = _Stretch(items, low if backwards else middle, high - low - shorter, backwards)
    space = _Stretch(items, low, high - low, backwards)
    try:
        stays.move(1, space)
        patience = _interleave(aside, stays, space, patience, less)
        stays.move(stays.count, space)
    finally:
        aside.move(aside.count, space)
    return patience


@outlined
@unchecked
def _interleave(aside: _Stretch, stays: _Stretch, space: _Stretch, patience: int, less: Any) -> Any:
    """The last item that was set aside is known to come last, so this stops short of it."""
    a, b = (stays, aside) if space.backwards else (aside, stays)

    def is_over() -> bool:
        return stays.count == 0 or aside.count <= 1

    while not is_over():
        leader, streak = a, 0
        while streak < patience:
            poll(1)
            winner = b if less(b.head(), a.head()) != space.backwards else a
            set_item(space.items, space.take(1), get_item(winner.items, winner.take(1)))
            leader, streak = winner, streak + 1 if winner is leader else 1
            if is_over():
                return patience
        patience, streak = patience + 1, _WINNING_STREAK
        while streak >= _WINNING_STREAK:
            patience, streak = max(patience - 1, 1), 0
            for side in range(2):
                mine, other = (b, a) if side else (a, b)
                streak = max(streak, mine.move_winners(other.head(), side == 0, space, less))
                if not is_over():
                    other.move(1, space)
                if is_over():
                    return patience
        patience += 1
    return patience
