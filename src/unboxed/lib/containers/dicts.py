"""`dict`, in the order of insertion, and its views."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from unboxed.frontend.registry import helper, implements, inlined, intrinsic, model, outlined
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.containers import tables
from unboxed.lib.containers.sets import compare_as_sets, is_set_like
from unboxed.lib.containers.showing import show_list, show_once, show_pairs
from unboxed.lib.containers.tables import find, insert, locate, missing_key, search, value_at
from unboxed.lib.containers.walks import OrderedWalk, OwnKeys, entries_of
from unboxed.lib.hints import for_sequence, is_users
from unboxed.lib.iteration import same_or_equal
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime.memory import get_item, record
from unboxed.runtime.reflection import MISSING, comptime, has_special, unroll


@intrinsic
def keyword_pairs(t: Translator, keywords: Value) -> Value:
    """A library function's `**keywords`, as a fixed tuple of (name, value)."""
    pairs = t.keywords_in(keywords).items()
    return t.make_tuple([t.make_tuple([t.constant(name), value]) for name, value in pairs])


@implements(dict)
def dict_(source: Any = MISSING, /, **keywords: Any) -> Any:
    result = tables.new_table(dict)
    if isinstance(source, dict):
        tables.filled_from(result, source).update(**keywords)
    elif source is not MISSING or len(keyword_pairs(keywords)):
        result.update(source, **keywords)
    return result


@helper
@outlined
def put_displayed(table: Any, key: Any, value: Any) -> None:
    """An item of a display, which may have hundreds."""
    table[key] = value


def _add_all(table: Any, source: Any) -> None:
    if isinstance(source, dict):
        if not tables.absorb(table, source):
            for code, key, value in entries_of(source):
                tables.put(table, key, (find(table, key, code), code), value)
    elif hasattr(source, "keys"):
        for key in list(source.keys()):
            DictMethods.__setitem__(table, key, source[key])
    else:
        for pair in source:
            key, value = list(for_sequence(pair)) if is_users(pair) else pair
            DictMethods.__setitem__(table, key, value)


def has_same_items(a: Any, b: Any) -> bool:
    if a._size != b._size:
        return False
    for at, (code, key, value) in enumerate(entries_of(a), b._first):
        if b._first <= at < b._used:  # equal dicts are often in the same order
            twin = get_item(b._entries, at)
            if twin[0] == code and same_or_equal(twin[1], key):
                if not same_or_equal(value, twin[2]):
                    return False
                continue
        number = find(b, key, code)
        if number < 0 or not same_or_equal(value, value_at(b, number)):
            return False
    return True


@comptime
def _view_class(cls: type, name: str) -> type:
    return type(getattr(OrderedDict() if issubclass(cls, OrderedDict) else {}, name)())


def show_dict(table: Any) -> Any:
    return show_pairs(DictMethods.items(table))


@model(dict)
class DictMethods(OwnKeys, OrderedWalk):
    __hash__ = None  # type: ignore[assignment]

    @inlined
    def __contains__(self: Any, key: Any) -> Any:
        return locate(self, key) >= 0

    @inlined
    def __getitem__(self: Any, key: Any) -> Any:
        number = locate(self, key)
        if number >= 0:
            return value_at(self, number)
        return self.__missing__(key) if has_special(self, "__missing__") else missing_key(key)

    @inlined
    def __setitem__(self: Any, key: Any, value: Any) -> None:
        tables.put(self, key, search(self, key), value)

    def __delitem__(self: Any, key: Any) -> None:
        DictMethods.pop(self, key)

    @inlined
    def get(self: Any, key: Any, default: Any = None, /) -> Any:
        number = locate(self, key)
        return default if number < 0 else value_at(self, number)

    @inlined
    def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
        number, code = search(self, key)
        if number >= 0:
            return value_at(self, number)
        insert(self, key, code, default, number)
        return default

    def pop(self: Any, key: Any, default: Any = MISSING, /) -> Any:
        number = locate(self, key)
        if number >= 0:
            return tables.remove(self, number)[2]
        return missing_key(key) if default is MISSING else default

    def popitem(self: Any) -> Any:
        if self._size == 0:
            raise KeyError("popitem(): dictionary is empty")
        return tables.remove(self, self._used - 1)[1:]

    def update(self: Any, source: Any = MISSING, /, **keywords: Any) -> None:
        if source is not MISSING:
            _add_all(self, source)
        for name, value in unroll(keyword_pairs(keywords)):
            DictMethods.__setitem__(self, name, value)

    def clear(self: Any) -> None:
        tables.clear(self)

    def copy(self: Any) -> Any:
        return tables.copy_table(self)

    @classmethod
    def fromkeys(cls: Any, keys: Any, value: Any = None, /) -> Any:
        result = cls()
        for key in keys:
            result[key] = value
        return result

    def keys(self: Any) -> Any:
        return record(_view_class(type(self), "keys"), _table=self)

    def values(self: Any) -> Any:
        return record(_view_class(type(self), "values"), _table=self)

    def items(self: Any) -> Any:
        return record(_view_class(type(self), "items"), _table=self)

    def __eq__(self: Any, other: Any) -> Any:
        return has_same_items(self, other) if isinstance(other, dict) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        return NotImplemented

    __le__ = __gt__ = __ge__ = __lt__

    def __or__(self: Any, other: Any) -> Any:
        return dict(self).__ior__(other) if isinstance(other, dict) else NotImplemented

    def __ror__(self: Any, other: Any) -> Any:
        return dict(other).__ior__(self) if isinstance(other, dict) else NotImplemented

    def __ior__(self: Any, other: Any) -> Any:
        _add_all(self, other)
        return self

    def __repr__(self: Any) -> Any:
        return show_once(self, show_dict, "{...}")


KEYS, VALUES, ITEMS = (
    (type(getattr({}, name)()), type(getattr(OrderedDict(), name)()))
    for name in ("keys", "values", "items")
)


class _View(OrderedWalk):
    def __repr__(self: Any) -> Any:
        return f"{type(self).__name__}({show_list(self)})"


@model(*VALUES)
class ValuesMethods(_View):
    def __item__(self: Any, cursor: Any) -> Any:
        return self._entry(cursor)[2]


class _SetView(_View):
    __hash__ = None  # type: ignore[assignment]

    def isdisjoint(self: Any, other: Any, /) -> Any:
        return not any(item in self for item in other)

    def __and__(self: Any, other: Any) -> Any:
        if is_set_like(other) and len(other) > len(self):
            return {item for item in self if item in other}
        return {item for item in other if item in self}

    __rand__ = __and__


define_operators(_SetView, is_set_like, comparisons(compare_as_sets))
define_operators(
    _SetView,
    lambda other: True,
    {
        "or": lambda a, b: {*a, *b},
        "sub": lambda a, b: set(a).difference(b),
        "xor": lambda a, b: set(a).symmetric_difference(b),
    },
)


@model(*KEYS)
class KeysMethods(_SetView):
    def __item__(self: Any, cursor: Any) -> Any:
        return self._entry(cursor)[1]

    def __contains__(self: Any, key: Any) -> Any:
        return locate(self._table, key) >= 0


@model(*ITEMS)
class ItemsMethods(_SetView):
    def __item__(self: Any, cursor: Any) -> Any:
        return self._entry(cursor)[1:]

    def __contains__(self: Any, pair: Any) -> Any:
        if not isinstance(pair, tuple) or len(pair) != 2:
            return False
        number = locate(self._table, pair[0])
        return number >= 0 and same_or_equal(value_at(self._table, number), pair[1])
