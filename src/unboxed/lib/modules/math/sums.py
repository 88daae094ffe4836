"""The functions of `math` that combine many numbers with more than a float's precision."""

from __future__ import annotations

import math
import sys
from typing import Any

from unboxed.frontend.registry import implements, inlined, outlined, replaceable
from unboxed.lib.hints import for_tuple
from unboxed.lib.numbers.floats import as_float, is_finite
from unboxed.lib.numbers.precise import (
    is_clear_of_ties,
    ordered_sum,
    rounded_sum,
    square_root,
    two_product,
    two_sum,
)
from unboxed.lib.numbers.shared import call_on_numbers
from unboxed.runtime.reflection import is_fixed, pack, unroll

# Every version's `hypot` has an error far inside this margin before it rounds, and so has ours.
_NORM_MARGIN = 1.0 + 2.0**-16
# Between these, no square overflows, and none that underflows matters.
_SMALLEST_SQUARE, _LARGEST_SQUARE = 2.0**-800, 2.0**800


@implements(math.hypot)
@inlined
def hypot(*coordinates: Any) -> Any:
    if not is_fixed(coordinates):
        return _norm([as_float(x) for x in coordinates])
    parts: Any = ()
    for x in unroll(coordinates):
        parts = pack(*parts, as_float(x))
    return _norm(parts)


@implements(math.dist)
@inlined
def dist(p: Any, q: Any, /) -> Any:
    a, b = _sequence(p), _sequence(q)
    if len(a) != len(b):
        raise ValueError("both points must have the same number of dimensions")
    if not (is_fixed(a) and is_fixed(b)):
        return _norm([as_float(x) - as_float(y) for x, y in zip(a, b, strict=False)])
    gaps: Any = ()
    for at in unroll(len(a)):
        gaps = pack(*gaps, as_float(a[at]) - as_float(b[at]))
    return _norm(gaps)


def _sequence(point: Any) -> Any:
    return point if isinstance(point, (tuple, list)) else list(for_tuple(point))


@replaceable("hypot")
def _norm(parts: Any) -> Any:
    """The nearest float to the true length, which is CPython's result unless that is near a tie."""
    high = low = 0.0
    for part in unroll(parts) if is_fixed(parts) else parts:
        square, lost = two_product(part, part)
        high, more = two_sum(high, square)
        low += lost + more
    length, excess = ordered_sum(*square_root(high, low))
    if _SMALLEST_SQUARE < high < _LARGEST_SQUARE and is_clear_of_ties(length, excess, _NORM_MARGIN):
        return length
    return _unusual_norm(parts)


@outlined
def _unusual_norm(parts: Any) -> Any:
    return call_on_numbers(_hypot_of, float, parts) if any(parts) else 0.0


def _hypot_of(parts: list[float]) -> float:
    return math.hypot(*parts)


def add_exactly(partials: list[float], value: float) -> bool:
    """Add to a sum that is kept as floats of rising size with no bits in common. Says whether the
    result is finite; if not, the sum is spoilt."""
    kept = 0
    for partial in partials:
        value, lost = rounded_sum(value, partial)
        if lost != 0.0:
            partials[kept] = lost
            kept += 1
    while len(partials) > kept:
        partials.pop()
    if value != 0.0:
        partials.append(value)
    return is_finite(value)  # type: ignore[no-any-return]


def round_partials(partials: list[float]) -> float:
    """The nearest float to such a sum."""
    total = 0.0
    for at in range(len(partials) - 1, -1, -1):
        total, lost = ordered_sum(total, partials[at]) if total else (partials[at], 0.0)
        if lost != 0.0:
            # If that was a tie, whatever is left breaks it.
            if at and (lost < 0.0) == (partials[at - 1] < 0.0):
                beyond = total + 2.0 * lost
                return beyond if beyond - total == 2.0 * lost else total
            break
    return total


@implements(math.fsum)
@replaceable("fsum")
def fsum(seq: Any, /) -> Any:
    partials: list[float] = []
    special = infinite = 0.0
    for item in seq:
        value = as_float(item)
        if not is_finite(value):
            special += value
            infinite += value if value == value else 0.0
            partials = []
        elif not add_exactly(partials, value):
            raise OverflowError("intermediate overflow in fsum")
    if infinite != infinite:
        raise ValueError("-inf + inf in fsum")
    return round_partials(partials) if special == 0.0 else special


@implements(math.prod)
def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def sumprod(p: Any, q: Any, /) -> Any:
    """CPython keeps three floats for the sum, from the first product of floats to the last."""
    total: Any = 0
    high = low = tiny = 0.0
    only_ints, precise, pending = True, True, False
    for a, b in zip(p, q, strict=True):
        only_ints = only_ints and type(a) is int and type(b) is int
        if precise and not only_ints:
            if _is_float_product(a, b):
                product, lost = two_product(float(a), float(b))
                new, carried = two_sum(high, product)
                if is_finite(new):
                    middle, first = two_sum(low, lost)
                    low, second = two_sum(middle, carried)
                    high, tiny, pending = new, tiny + first + second, True
                    continue
            if pending:
                total = total + _rounded(high, low, tiny)
            precise = pending = False
        total = total + a * b
    return total + _rounded(high, low, tiny) if pending else total


def _is_float_product(a: Any, b: Any) -> bool:
    return (type(a) is float and _is_plain(b)) or (type(b) is float and _is_plain(a))


def _is_plain(number: Any) -> bool:
    return type(number) is float or type(number) is int or type(number) is bool


def _rounded(high: float, low: float, tiny: float) -> float:
    total, lost = two_sum(low, high)
    return tiny + lost + total


if sys.version_info >= (3, 12):
    implements(math.sumprod)(sumprod)
