"""`defaultdict` and `OrderedDict`. Each is a `dict`'s table, and the first has a `_factory` too."""

from __future__ import annotations

import sys
from collections import OrderedDict, defaultdict
from typing import Any

from unboxed.frontend.registry import implements, model, outlined
from unboxed.lib.containers import tables
from unboxed.lib.containers.dicts import DictMethods, has_same_items, show_dict
from unboxed.lib.containers.showing import show_list, show_once
from unboxed.lib.containers.tables import locate, missing_key, new_table
from unboxed.lib.iteration import same_or_equal
from unboxed.runtime.memory import initialise
from unboxed.runtime.reflection import MISSING

_SHOWS_BRACES = sys.version_info >= (3, 12)


@implements(defaultdict)
def defaultdict_(factory: Any = None, source: Any = MISSING, /, **keywords: Any) -> Any:
    if factory is not None and not callable(factory):
        raise TypeError("first argument must be callable or None")
    result = new_table(defaultdict)
    initialise(result, "_factory", factory)
    result.update(source, **keywords)
    return result


def _merged(result: Any, first: Any, second: Any) -> Any:
    result.update(first)
    result.update(second)
    return result


@model(defaultdict)
class DefaultDictMethods(DictMethods):
    @property
    def default_factory(self: Any) -> Any:
        return self._factory

    @default_factory.setter
    def default_factory(self: Any, factory: Any) -> None:
        self._factory = factory

    @outlined
    def __missing__(self: Any, key: Any) -> Any:
        factory = self._factory
        if factory is None:
            return missing_key(key)
        value = self[key] = factory()
        return value

    def copy(self: Any) -> Any:
        result = tables.copy_table(self)
        initialise(result, "_factory", self._factory)
        return result

    __copy__ = copy

    def __or__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return _merged(defaultdict(self._factory), self, other)

    def __ror__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return _merged(defaultdict(self._factory), other, self)

    def __repr__(self: Any) -> Any:
        return f"defaultdict({self._factory!r}, {DictMethods.__repr__(self)})"


@implements(OrderedDict)
def ordered_dict(source: Any = MISSING, /, **keywords: Any) -> Any:
    result = new_table(OrderedDict)
    result.update(source, **keywords)
    return result


def _show_ordered(table: Any) -> Any:
    if len(table) == 0:
        return "OrderedDict()"
    return f"OrderedDict({show_dict(table) if _SHOWS_BRACES else show_list(table.items())})"


@model(OrderedDict)
class OrderedDictMethods(DictMethods):
    def move_to_end(self: Any, key: Any, last: Any = True) -> None:
        to_back = bool(last)
        number = locate(self, key)
        if number < 0:
            missing_key(key)
        if number != (self._used - 1 if to_back else self._first):
            code, kept, value = tables.remove(self, number)
            if to_back:
                tables.insert(self, kept, code, value)
            else:
                tables.insert_first(self, kept, code, value)

    def popitem(self: Any, last: Any = True) -> Any:
        from_back = bool(last)
        if self._size == 0:
            raise KeyError("dictionary is empty")
        return tables.remove(self, self._used - 1 if from_back else self._first)[1:]

    def pop(self: Any, key: Any, default: Any = MISSING) -> Any:
        return DictMethods.pop(self, key, default)

    def setdefault(self: Any, key: Any, default: Any = None) -> Any:
        return DictMethods.setdefault(self, key, default)

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        if not has_same_items(self, other):
            return False
        if isinstance(other, OrderedDict):
            return all(same_or_equal(a, b) for a, b in zip(self, other, strict=False))
        return True

    def __or__(self: Any, other: Any) -> Any:
        return _merged(OrderedDict(), self, other) if isinstance(other, dict) else NotImplemented

    def __ror__(self: Any, other: Any) -> Any:
        return _merged(OrderedDict(), other, self) if isinstance(other, dict) else NotImplemented

    def __repr__(self: Any) -> Any:
        return show_once(self, _show_ordered, "...")
