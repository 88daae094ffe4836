"""Operations on the fixed tuples that hold shapes, strides and operands. None leaves a loop."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, inlined, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.runtime import machine
from unboxed.runtime.machine import select
from unboxed.runtime.reflection import pack, unroll


@intrinsic
def mapped(t: Translator, function: Value, items: Value, *shared: Value) -> Any:
    """`function(item, *shared)` for each item."""
    return pack.expand(t, *(t.call(function, [item, *shared]) for item in t.parts(items)))


@intrinsic
def paired(t: Translator, function: Value, left: Value, right: Value, *shared: Value) -> Any:
    """`function(a, b, *shared)` for the items at each place of two tuples."""
    pairs = zip(t.parts(left), t.parts(right), strict=True)
    return pack.expand(t, *(t.call(function, [a, b, *shared]) for a, b in pairs))


@intrinsic
def repeated(t: Translator, item: Value, count: Value) -> Any:
    return pack.expand(t, *[item] * t.known(count))


@intrinsic
def split(t: Translator, function: Value, *args: Value) -> Value:
    """`function(*args)`, specialised apart for each member of each union."""
    return t.split_all(list(args), lambda *members: t.call(function, list(members)))


@inlined
def product(items: Any) -> Any:
    result = 1
    for item in unroll(items):
        result = machine.mul(result, item)
    return result


@inlined
def are_equal(left: Any, right: Any) -> Any:
    if len(left) != len(right):
        return False
    result = True
    for at in unroll(len(left)):
        result &= left[at] == right[at]
    return result


@inlined
def picked(items: Any, at: int) -> Any:
    """The item at a place that is known to exist."""
    result = items[0]
    for place in unroll(len(items) - 1):
        result = select(at == place + 1, items[place + 1], result)
    return result


@inlined
def permuted(items: Any, order: Any) -> Any:
    result: Any = ()
    for at in unroll(order):
        result = (*result, picked(items, at))
    return result


@inlined
def replaced(items: Any, at: int, item: int) -> Any:
    result: Any = ()
    for place in unroll(len(items)):
        result = (*result, select(at == place, item, items[place]))
    return result


@inlined
def removed(items: Any, at: int) -> Any:
    result: Any = ()
    for place in unroll(len(items) - 1):
        result = (*result, select(place < at, items[place], items[place + 1]))
    return result


@inlined
def inserted(items: Any, at: int, item: int) -> Any:
    before, after = (*items, item), (item, *items)
    result: Any = ()
    for place in unroll(len(before)):
        result = (*result, select(place < at, before[place], after[place]))
    return replaced(result, at, item)


@inlined
def without(items: Any, places: int, count: Known) -> Any:
    """The items less `count` of them, whose places are a set of bits."""
    for _ in unroll(count):
        highest = places.bit_length() - 1
        items, places = removed(items, highest), places ^ 1 << highest
    return items


@inlined
def spread(items: Any, places: int, count: Known, filler: int) -> Any:
    """The reverse of `without`, with `filler` in each of those places."""
    for _ in unroll(count):
        lowest = places & -places
        items, places = inserted(items, lowest.bit_length() - 1, filler), places ^ lowest
    return items


@inlined
def counting(count: Known) -> Any:
    """`tuple(range(count))`, with a length that is known when compiling."""
    result: Any = ()
    for place in unroll(count):
        result = (*result, place)
    return result


@inlined
def leading(sequence: Any, count: Known) -> Any:
    """The first items of any sequence, as a fixed tuple."""
    result: Any = ()
    for place in unroll(count):
        result = pack(*result, sequence[place])
    return result
