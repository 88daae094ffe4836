"""The built-in functions that work on any iterable, or through a special method."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import implements, inlined
from unboxed.lib.iteration import step
from unboxed.lib.numbers.floats import is_finite
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.reflection import DONE, MISSING, is_builtin_value, is_fixed, special, unroll

_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_SUM_COMPENSATES_INTS = sys.version_info >= (3, 14)


@implements(len)
def len_(sized: Any, /) -> Any:
    length = as_index(special(sized, "__len__", "object of type '{}' has no len()"))
    if not is_builtin_value(sized) and length < 0:
        raise ValueError("__len__() should return >= 0")
    return length


@implements(abs)
def abs_(number: Any, /) -> Any:
    return special(number, "__abs__", "bad operand type for abs(): '{}'")


@implements(hash)
def hash_(value: Any, /) -> Any:
    return special(value, "__hash__", "unhashable type: '{}'")


@implements(any)
def any_(iterable: Any, /) -> bool:
    for item in iterable:
        if item:
            return True
    return False


@implements(all)
def all_(iterable: Any, /) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


@implements(sum)
def sum_(iterable: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str):
        raise TypeError("sum() can't sum strings [use ''.join(seq) instead]")
    total, error = start, 0.0
    # From 3.12, CPython carries the rounding error for as long as it sees only floats and ints.
    compensating = _SUM_IS_COMPENSATED and type(start) in (int, float)
    for item in iterable:
        if compensating and type(total) is float and _is_compensated(item):
            total, error = _add_compensated(total, float(item), error)
        elif type(item) in (int, bool, float):
            total = total + item
        else:
            total, compensating = _corrected(total, error) + item, False
            error = 0.0
    return _corrected(total, error)


def _is_compensated(item: Any) -> Any:
    return type(item) is float or (_SUM_COMPENSATES_INTS and isinstance(item, int))


def _add_compensated(total: float, item: float, error: float) -> tuple[float, float]:
    new = total + item
    return new, error + ((total - new) + item if abs(total) >= abs(item) else (item - new) + total)


def _corrected(total: Any, error: float) -> Any:
    if _SUM_IS_COMPENSATED and isinstance(total, float) and type(total) is float:
        return total + error if error and is_finite(error) else total
    return total


def _extreme(name: str, beats: Any) -> Any:
    def choose(first: Any, /, *others: Any, key: Any = None, default: Any = MISSING) -> Any:
        if not is_fixed(others):
            return (
                choose((first, *others), key=key)
                if len(others)
                else choose(first, key=key, default=default)
            )
        if len(others) == 0:
            return _best_of(first, key, default, beats)
        if default is not MISSING:
            raise TypeError("Cannot specify a default with multiple positional arguments")
        best, record = first, first if key is None else key(first)
        for item in unroll(others):
            score = item if key is None else key(item)
            if beats(score, record):
                best, record = item, score
        return best

    choose.__qualname__ = name
    return inlined(choose)


def _best_of(iterable: Any, key: Any, default: Any, beats: Any) -> Any:
    iterator = iter(iterable)
    best = step(iterator)
    if best is DONE:
        if default is MISSING:
            raise ValueError("iterable argument is empty")
        return default
    record = best if key is None else key(best)
    for item in iterator:
        score = item if key is None else key(item)
        if beats(score, record):
            best, record = item, score
    return best


def _is_less(a: Any, b: Any) -> Any:
    return a < b


def _is_greater(a: Any, b: Any) -> Any:
    return a > b


implements(min)(_extreme("min", _is_less))
implements(max)(_extreme("max", _is_greater))
