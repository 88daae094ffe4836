"""`set` and `frozenset`: tables whose values are all None, in the order of insertion."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model, unchecked
from unboxed.lib.containers import tables
from unboxed.lib.containers.sequences import one_by_one
from unboxed.lib.containers.showing import show_items, show_once
from unboxed.lib.containers.tables import find, insert, locate, new_table, search, spread
from unboxed.lib.containers.walks import OwnKeys, Walk, entries_of
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime.memory import get_item, initialise
from unboxed.runtime.reflection import MISSING, operate

_MULTIPLIER = 0x2545F4914F6CDD1D
_SETS = (set, frozenset)
_SET_LIKE: tuple[type, ...] = (*_SETS, type({}.keys()), type({}.items()))


@implements(set)
def set_(iterable: Any = MISSING, /) -> Any:
    result = new_table(set)
    return result if iterable is MISSING else _filled(result, iterable)


@implements(frozenset)
def frozenset_(iterable: Any = MISSING, /) -> Any:
    if isinstance(iterable, frozenset):
        return iterable
    result = new_frozenset(frozenset)
    return result if iterable is MISSING else _filled(result, iterable)


def new_frozenset(kind: Any) -> Any:
    result = new_table(kind)
    initialise(result, "_hash", 0)
    return result


def _filled(empty: Any, iterable: Any) -> Any:
    if isinstance(iterable, _SETS):
        return tables.filled_from(empty, iterable)
    _add_all(empty, iterable)
    return empty


def _empty_like(model: Any) -> Any:
    return frozenset() if isinstance(model, frozenset) else set()


@inlined
def _add(table: Any, key: Any, found: Any) -> None:
    number, code = found
    if number < 0:
        insert(table, key, code, None, number)


def _add_all(table: Any, iterable: Any) -> None:
    if not isinstance(iterable, _SETS):
        if type(iterable) is list or type(iterable) is tuple:
            tables.expect(table, len(iterable))
        for key in iterable:
            _add(table, key, search(table, key))
    elif not tables.absorb(table, iterable):
        for code, key, _ in entries_of(iterable):
            _add(table, key, (find(table, key, code), code))


def _add_those(result: Any, source: Any, other: Any, shared: bool) -> None:
    """Add the members of `source` that `other` has too, or those that it lacks."""
    for code, key, _ in entries_of(source):
        if (find(other, key, code) >= 0) == shared:
            insert(result, key, code, None)


@inlined
def _as_set(iterable: Any) -> Any:
    return iterable if isinstance(iterable, _SETS) else set(iterable)


@inlined
def _locate_member(table: Any, key: Any) -> Any:
    """A set cannot be a member, and stands for the equal frozenset."""
    return locate(table, frozenset(key) if isinstance(key, set) else key)


def _union(a: Any, b: Any) -> Any:
    result = _filled(_empty_like(a), a)
    _add_all(result, b)
    return result


def _intersection(a: Any, b: Any) -> Any:
    """Of two equal members, the one that CPython would keep is kept."""
    result = _empty_like(a)
    if not isinstance(b, _SETS):
        for key in b:
            number, code = search(a, key)
            if number >= 0:
                _add(result, key, (find(result, key, code), code))
                if result._size == a._size:
                    break
    elif len(b) > len(a):
        _add_those(result, a, b, True)
    else:
        _add_those(result, b, a, True)
    return result


def _difference(a: Any, b: Any) -> Any:
    result = _empty_like(a)
    _add_those(result, a, _as_set(b), False)
    return result


def _symmetric_difference(a: Any, b: Any) -> Any:
    other = _as_set(b)
    result = _difference(a, other)
    _add_those(result, other, a, False)
    return result


def _fold(operation: Any, first: Any, others: Any) -> Any:
    if len(others) == 0:
        return _filled(_empty_like(first), first)
    result = operation(first, others[0])
    for other in one_by_one(others[1:]):
        result = operation(result, other)
    return result


def _is_within(a: Any, b: Any) -> bool:
    if isinstance(a, _SETS) and isinstance(b, _SETS):
        for code, key, _ in entries_of(a):
            if find(b, key, code) < 0:
                return False
        return True
    return all(item in b for item in a)


def is_set_like(value: Any) -> Any:
    return isinstance(value, _SET_LIKE)


def compare_as_sets(how: Known, a: Any, b: Any) -> Any:
    if how == "ne":
        return not compare_as_sets("eq", a, b)
    if not operate(how, len(a), len(b)):
        return False
    return _is_within(b, a) if how == "gt" or how == "ge" else _is_within(a, b)


def _show(members: Any) -> Any:
    if len(members) == 0:
        return f"{type(members).__name__}()"
    text = "{" + show_items(members) + "}"
    return text if type(members) is set else f"{type(members).__name__}({text})"


class _AnySet(OwnKeys, Walk):
    @inlined
    def __contains__(self: Any, key: Any) -> Any:
        return _locate_member(self, key) >= 0

    def union(self: Any, *others: Any) -> Any:
        result = _filled(_empty_like(self), self)
        for other in one_by_one(others):
            _add_all(result, other)
        return result

    def intersection(self: Any, *others: Any) -> Any:
        return _fold(_intersection, self, others)

    def difference(self: Any, *others: Any) -> Any:
        return _fold(_difference, self, others)

    def symmetric_difference(self: Any, other: Any, /) -> Any:
        return _symmetric_difference(self, other)

    def issubset(self: Any, other: Any, /) -> Any:
        return compare_as_sets("le", self, _as_set(other))

    def issuperset(self: Any, other: Any, /) -> bool:
        for key in other:
            if locate(self, key) < 0:
                return False
        return True

    def isdisjoint(self: Any, other: Any, /) -> bool:
        if isinstance(other, _SETS) and len(other) > len(self):
            return other.isdisjoint(self)
        for key in other:
            if locate(self, key) >= 0:
                return False
        return True

    def __repr__(self: Any) -> Any:
        return show_once(self, _show, f"{type(self).__name__}(...)")


define_operators(
    _AnySet,
    lambda other: isinstance(other, _SETS),
    comparisons(compare_as_sets)
    | {"or": _union, "and": _intersection, "sub": _difference, "xor": _symmetric_difference},
)


@model(frozenset)
class FrozenSetMethods(_AnySet):
    def copy(self: Any) -> Any:
        return self

    @unchecked
    def __hash__(self: Any) -> Any:
        """A key from Python may be hashed before it has been indexed, while it has no codes."""
        if self._hash == 0:
            total = 1
            for number in range(self._first, self._used):
                code, key, _ = get_item(self._entries, number)
                if code != tables.REMOVED or self._size == 0:
                    code = code or spread(key)
                    total += (code * _MULTIPLIER ^ code) * code
            initialise(self, "_hash", total)
        return self._hash


def _in_place(update: Any) -> Any:
    def operator(self: Any, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        update(self, other)
        return self

    return operator


@model(set)
class SetMethods(_AnySet):
    __hash__ = None  # type: ignore[assignment]

    @inlined
    def add(self: Any, key: Any, /) -> None:
        _add(self, key, search(self, key))

    def discard(self: Any, key: Any, /) -> None:
        number = _locate_member(self, key)
        if number >= 0:
            tables.remove(self, number)

    def remove(self: Any, key: Any, /) -> None:
        number = _locate_member(self, key)
        if number < 0:
            tables.missing_key(key)
        tables.remove(self, number)

    def pop(self: Any) -> Any:
        if self._size == 0:
            raise KeyError("pop from an empty set")
        return tables.remove(self, self._first)[1]

    def clear(self: Any) -> None:
        tables.clear(self)

    def copy(self: Any) -> Any:
        return tables.copy_table(self)

    def update(self: Any, *others: Any) -> None:
        for other in one_by_one(others):
            _add_all(self, other)

    def intersection_update(self: Any, *others: Any) -> None:
        kept = _fold(_intersection, self, others)
        tables.clear(self)
        tables.filled_from(self, kept)

    def difference_update(self: Any, *others: Any) -> None:
        for other in one_by_one(others):
            _discard_all(self, other)

    def symmetric_difference_update(self: Any, other: Any, /) -> None:
        members = _as_set(other)
        if members is self:
            tables.clear(self)
        for code, key, _ in entries_of(members):
            number = find(self, key, code)
            if number < 0:
                insert(self, key, code, None, number)
            else:
                tables.remove(self, number)

    __ior__ = _in_place(update)
    __iand__ = _in_place(intersection_update)
    __isub__ = _in_place(difference_update)
    __ixor__ = _in_place(symmetric_difference_update)


def _discard_all(table: Any, other: Any) -> None:
    if isinstance(other, set) and other is table:
        tables.clear(table)
    for key in other:
        number = locate(table, key)
        if number >= 0:
            tables.remove(table, number)
