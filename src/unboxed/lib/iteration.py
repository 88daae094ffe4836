"""Iterators and unpacking.

Inside compiled code an iterator's `__step__` gives its next item or DONE, so that no loop needs
an exception to end.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import (
    Known,
    helper,
    implements,
    inlined,
    intrinsic,
    model,
    primitive,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import (
    DONE,
    MISSING,
    disowns,
    has_special,
    is_builtin_value,
    is_fixed,
    is_walkable,
    pack,
    special,
    type_error,
    unroll,
)
from unboxed.types import Instance
from unboxed.types.classes import is_ndarray


def _cursor_method(name: str) -> Any:
    return intrinsic(lambda t, sequence, cursor=None: t.ask_tagged(sequence, name, cursor))


#: Walk a sequence that may be a union, or may become one when two generators merge.
first_cursor, has_more, item_at, next_cursor = map(
    _cursor_method, ("__start__", "__more__", "__item__", "__advance__")
)


@helper
@inlined
def step(iterator: Any) -> Any:
    if has_special(iterator, "__step__"):
        return iterator.__step__()
    try:
        return special(iterator, "__next__", "'{}' object is not an iterator")
    except StopIteration:
        return DONE


@implements(next)
def next_(iterator: Any, default: Any = MISSING, /) -> Any:
    if default is MISSING:
        return special(iterator, "__next__", "'{}' object is not an iterator")
    item = step(iterator)
    return default if item is DONE else item


@implements(iter)
@inlined
def iter_(iterable: Any, sentinel: Any = MISSING, /) -> Any:
    if sentinel is not MISSING:
        if not callable(iterable):
            raise TypeError("iter(v, w): v must be callable")
        return _until(iterable, sentinel)
    if is_walkable(iterable):
        return _walk(iterable, first_cursor(iterable))
    if has_special(iterable, "__iter__"):
        items = special(iterable, "__iter__", "'{}' object is not iterable")
        if not (has_special(items, "__step__") or has_special(items, "__next__")):
            return type_error("iter() returned non-iterator of type '{}'", items)
        return items
    if has_special(iterable, "__getitem__") and not disowns(iterable, "__iter__"):
        return _by_index(iterable)
    return type_error("'{}' object is not iterable", iterable)


def _walk(sequence: Any, cursor: Any) -> Any:
    while has_more(sequence, cursor):
        yield item_at(sequence, cursor)
        cursor = next_cursor(sequence, cursor)


def remaining(iterator: Any) -> Any:
    """Its items, with no further call of its `__iter__`."""
    while (item := step(iterator)) is not DONE:
        yield item


def _until(function: Any, sentinel: Any) -> Any:
    while True:
        try:
            item = function()
        except StopIteration:
            return
        if same_or_equal(sentinel, item):
            return
        yield item


def _by_index(sequence: Any) -> Any:
    index = 0
    while True:
        try:
            item = sequence[index]
        except (IndexError, StopIteration):
            return
        yield item
        index += 1


@helper
@inlined
def iterable_now(iterable: Any) -> Any:
    """Call `__iter__` at this point, unless a cursor will do."""
    return iterable if is_walkable(iterable) else iter(iterable)


@helper
@inlined
def iterable_for_later(iterable: Any) -> Any:
    """As `iterable_now`, but a table that changes before the first step is noticed."""
    if isinstance(iterable, list | tuple | range | str):
        return iterable_now(iterable)
    if is_walkable(iterable):
        return record(_Started, _inner=iterable, _cursor=first_cursor(iterable))
    return iter(iterable)


@inlined
def walk_after(sequence: Any, cursor: Any) -> Any:
    """What a loop walks to see the items that follow the one at a cursor."""
    return record(_Started, _inner=sequence, _cursor=next_cursor(sequence, cursor))


class _Started:
    pass


@model(_Started)
class _StartedMethods:
    def __start__(self: Any) -> Any:
        return self._cursor

    def __more__(self: Any, cursor: Any) -> Any:
        return has_more(self._inner, cursor)

    def __item__(self: Any, cursor: Any) -> Any:
        return item_at(self._inner, cursor)

    def __advance__(self: Any, cursor: Any) -> Any:
        return next_cursor(self._inner, cursor)


@helper
def contains(container: Any, item: Any) -> Any:
    if has_special(container, "__contains__"):
        return bool(special(container, "__contains__", "'{}' object is not a container", item))
    if disowns(container, "__contains__"):
        type_error("'{}' object is not a container", container)
    for other in container:
        if same_or_equal(other, item):
            return True
    return False


def same_or_equal(a: Any, b: Any) -> Any:
    """Equality as containers test it, where an object is always equal to itself."""
    return _is_same_object(a, b) or bool(a == b)


@primitive
def _is_same_object(t: Translator, a: Value, b: Value) -> Value:
    if a.type.cls is b.type.cls and is_ndarray(a.type.cls):
        return t.special(a, "__is__", b) or boolean(False)  # an array does not equal itself
    comparable = isinstance(a.type, Instance) and isinstance(b.type, Instance)
    return t.compare("eq", a, b) if comparable and a.type.cls is b.type.cls else boolean(False)


@helper
def unpack(iterable: Any, count: Known) -> Any:
    items: Any = ()
    if is_fixed(iterable):
        for item in unroll(iterable):
            items = pack(*items, item)
        if len(items) != count:
            raise ValueError("wrong number of values to unpack")
        return items
    iterator = iter(iterable)
    for _ in unroll(count):
        item = step(iterator)
        if item is DONE:
            raise ValueError("not enough values to unpack")
        items = pack(*items, item)
    if step(iterator) is not DONE:
        raise ValueError("too many values to unpack")
    return items


@helper
def unpack_starred(iterable: Any, before: Known, after: Known) -> Any:
    whole = iterable if is_fixed(iterable) else _listed(iterable, before)
    if len(whole) < before + after:
        raise ValueError("not enough values to unpack")
    items: Any = ()
    for at in unroll(before):
        items = pack(*items, whole[at])
    items = pack(*items, list(whole[before : len(whole) - after]))
    for at in unroll(after):
        items = pack(*items, whole[at - after])
    return items


def _listed(iterable: Any, before: Known) -> Any:
    """CPython takes the first few items one by one, and makes a list of the iterator."""
    if is_builtin_value(iterable):
        return list(iterable)
    iterator = iter(iterable)
    items: list[Any] = []
    for _ in range(before):
        if (item := step(iterator)) is DONE:
            return items
        items.append(item)
    items.extend(iterator)
    return items
