"""`dict`, in the order of insertion."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import implements, model
from unboxed.lib.containers.tables import Walk, find, insert, new_table, remove, spread
from unboxed.runtime.memory import get_item, set_item
from unboxed.runtime.reflection import pack


@implements(dict)
def dict_() -> Any:
    return new_table(dict)


@model(dict)
class DictMethods(Walk):
    __hash__ = None  # type: ignore[assignment]

    @property
    def _table(self: Any) -> Any:
        return self

    def __item__(self: Any, cursor: Any) -> Any:
        return self._entry(cursor)[1]

    def __contains__(self: Any, key: Any) -> Any:
        return find(self, key, spread(key)) >= 0

    def __getitem__(self: Any, key: Any) -> Any:
        number = find(self, key, spread(key))
        if number < 0:
            raise KeyError(key)
        return get_item(self._entries, number)[2]

    def __setitem__(self: Any, key: Any, value: Any) -> None:
        code = spread(key)
        number = find(self, key, code)
        if number < 0:
            insert(self, key, code, value)
        else:
            set_item(self._entries, number, pack(code, get_item(self._entries, number)[1], value))

    def __delitem__(self: Any, key: Any) -> None:
        number = find(self, key, spread(key))
        if number < 0:
            raise KeyError(key)
        remove(self, number)

    def get(self: Any, key: Any, default: Any = None, /) -> Any:
        number = find(self, key, spread(key))
        return default if number < 0 else get_item(self._entries, number)[2]
