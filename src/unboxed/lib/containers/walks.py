"""Cursors over a hash table, forwards and backwards.

A cursor holds an entry's number, the table's size and count of removals when the walk began, and
how many entries are left. Replacing keys during a walk, which leaves the size as it was, ends the
call with an error.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from unboxed.frontend.registry import cold, inlined, model
from unboxed.lib.containers.tables import next_entry, previous_entry
from unboxed.runtime.machine import exactly
from unboxed.runtime.memory import get_item, record
from unboxed.runtime.reflection import fatal


@cold
def _changed(is_noticed: bool) -> Any:
    if is_noticed:
        raise RuntimeError("a dict or a set changed during iteration")
    # What CPython does next depends on when it happens to rebuild its own table.
    fatal(RuntimeError, "keys were removed and added during iteration: loop over a copy instead")


@inlined
def _cursor_at(table: Any, number: int) -> Any:
    return number, table._size, table._removals, table._size


@inlined
def _moved(cursor: Any, number: int) -> Any:
    return number, cursor[1], cursor[2], exactly("sub", cursor[3], 1)


class Walk:
    """A base for the models that walk a table, which they give as `_table`."""

    def __len__(self: Any) -> Any:
        return self._table._size

    def __iter__(self: Any) -> Any:
        return iter(self)

    def __start__(self: Any) -> Any:
        return _cursor_at(self._table, self._table._first)

    @inlined
    def __more__(self: Any, cursor: Any) -> Any:
        table, (_, size, removals, left) = self._table, cursor
        if isinstance(table, OrderedDict) and left == 0:  # it may be changed in the last turn
            return False
        if table._size != size or table._removals != removals:
            _changed(table._size != size or isinstance(table, OrderedDict))
        return left > 0

    @inlined
    def __advance__(self: Any, cursor: Any) -> Any:
        return _moved(cursor, next_entry(self._table, exactly("add", cursor[0], 1)))

    def _entry(self: Any, cursor: Any) -> Any:
        return get_item(self._table._entries, cursor[0])


class OwnKeys:
    """For a model that is itself the table, and whose items are its keys."""

    @property
    def _table(self: Any) -> Any:
        return self

    def __item__(self: Any, cursor: Any) -> Any:
        return self._entry(cursor)[1]


class OrderedWalk(Walk):
    """A walk that `reversed` accepts."""

    def __backward__(self: Any) -> Any:
        start = _cursor_at(self._table, self._table._used - 1)
        return record(_Backward, _inner=self, _start=start)

    def __reversed__(self: Any) -> Any:
        return iter(self.__backward__())


class _Backward:
    pass


@model(_Backward)
class _BackwardMethods:
    def __start__(self: Any) -> Any:
        return self._start

    @inlined
    def __more__(self: Any, cursor: Any) -> Any:
        return self._inner.__more__(cursor)

    @inlined
    def __item__(self: Any, cursor: Any) -> Any:
        return self._inner.__item__(cursor)

    @inlined
    def __advance__(self: Any, cursor: Any) -> Any:
        return _moved(cursor, previous_entry(self._inner._table, exactly("sub", cursor[0], 1)))


class _Entries:
    pass


def entries_of(table: Any) -> Any:
    """Walks (code, key, value), so that keys can go into another table without being hashed."""
    return record(_Entries, _table=table)


@model(_Entries)
class _EntriesMethods(Walk):
    __item__ = Walk._entry
