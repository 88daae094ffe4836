"""Finds the runs that a sort starts from, by the comparisons that CPython makes."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.runtime.memory import get_item, set_item

_FALLS_THROUGH_TIES = sys.version_info >= (3, 13)


@outlined
@unchecked
def reverse_items(items: Any, low: int, high: int) -> None:
    for step in range((high - low) >> 1):
        first, last = get_item(items, low + step), get_item(items, high - 1 - step)
        set_item(items, low + step, last)
        set_item(items, high - 1 - step, first)


@inlined
@unchecked
def end_of_run(items: Any, size: int, start: int, less: Any) -> Any:
    """A run that falls is turned round. It has no equal items, so that is stable."""
    if start + 1 == size:
        return size
    end, falls = start + 2, less(get_item(items, start + 1), get_item(items, start))
    while end < size and less(get_item(items, end), get_item(items, end - 1)) == falls:
        end += 1
    if falls:
        reverse_items(items, start, end)
    return end


@unchecked
def end_of_cpython_run(items: Any, size: int, start: int, less: Any) -> Any:
    """From 3.13 a falling run may hold ties, and goes on rising once it has been turned round."""
    if not _FALLS_THROUGH_TIES:
        return end_of_run(items, size, start, less)
    end = _end_of_rise(items, size, start + 1, less)
    if end == size or (end > start + 1 and less(get_item(items, start), get_item(items, end - 1))):
        return end
    reverse_items(items, start, end)
    ties, end = end, end + 1
    while end < size:
        if less(get_item(items, end), get_item(items, end - 1)):
            reverse_items(items, ties, end)
            ties = end
        elif less(get_item(items, end - 1), get_item(items, end)):
            break
        end += 1
    reverse_items(items, ties, end)
    reverse_items(items, start, end)
    return _end_of_rise(items, size, end, less)


@unchecked
def _end_of_rise(items: Any, size: int, end: int, less: Any) -> Any:
    while end < size and not less(get_item(items, end), get_item(items, end - 1)):
        end += 1
    return end
