"""`bisect`, on any sequence."""

from __future__ import annotations

import bisect
from typing import Any

from unboxed.frontend.registry import Known, brief, implements, inlined
from unboxed.lib.numbers.integers import as_index, unsigned
from unboxed.lib.subclasses import users_attribute
from unboxed.runtime import machine
from unboxed.runtime.machine import toss


@brief
def _search(items: Any, wanted: Any, lo: Any, hi: Any, key: Any, right: Known) -> Any:
    low, high = as_index(lo), -1 if hi is None else as_index(hi)
    if low < 0:
        raise ValueError("lo must be non-negative")
    if high == -1:
        high = len(items)
    while low < high:
        middle = unsigned(machine.shr, machine.add(low, high), 1)
        item = items[middle] if key is None else key(items[middle])
        is_after = not wanted < item if right else bool(item < wanted)
        low, high = toss(is_after, machine.add(middle, 1), low), toss(is_after, high, middle)
    return low


@implements(bisect.bisect_left)
@inlined
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _search(a, x, lo, hi, key, False)


@implements(bisect.bisect_right)
@inlined
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _search(a, x, lo, hi, key, True)


@implements(bisect.insort_left)
def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    users_attribute(a, "insert")(_search(a, x if key is None else key(x), lo, hi, key, False), x)


@implements(bisect.insort_right)
def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    users_attribute(a, "insert")(_search(a, x if key is None else key(x), lo, hi, key, True), x)
