"""The inside of CPython's `lru_cache` objects. This runs in the interpreter."""

from __future__ import annotations

import ctypes
import functools
import gc
import threading
from typing import Any

from unboxed.host import Marker

Wrapper: Any = functools._lru_cache_wrapper

# The fields of a wrapper, and of the links that keep a bounded one's entries in order of use.
# The wrapper is itself the root link.
_NEXT_AT, _KEY_AT, _RESULT_AT = 24, 40, 48
TYPED_AT, TABLE_AT, HITS_AT, FUNCTION_AT, LIMIT_AT, MISSES_AT, _MARK_AT = range(64, 120, 8)


def _word(address: int) -> ctypes.c_ssize_t:
    return ctypes.c_ssize_t.from_address(address)


def _object_at(address: int) -> Any:
    return ctypes.py_object.from_address(address).value


def _probe() -> object | None:
    """What parts the positional arguments of a key from its keywords, if the layout is as above."""
    probe = functools.lru_cache(5, typed=True)(abs)
    for number in (1, 1, 1, 2, 3):
        probe(number)
    held = {id(item): item for item in gc.get_referents(probe)}
    table, function, mark = (
        held.get(_word(id(probe) + at).value) for at in (TABLE_AT, FUNCTION_AT, _MARK_AT)
    )
    counts = [_word(id(probe) + at).value for at in (HITS_AT, MISSES_AT, LIMIT_AT)]
    is_typed = ctypes.c_int.from_address(id(probe) + TYPED_AT).value == 1
    as_expected = type(table) is dict and function is abs and type(mark) is object
    return mark if as_expected and is_typed and counts == [2, 3, 5] else None


KEYWORD_MARK = _probe()


def function_of(wrapper: Any) -> Any:
    return _object_at(id(wrapper) + FUNCTION_AT)


def table_of(wrapper: Any) -> Any:
    """The results of an unbounded wrapper, by key."""
    return _object_at(id(wrapper) + TABLE_AT)


def entries_of(wrapper: Any) -> list[tuple[Any, Any]]:
    """The keys and results of a bounded wrapper, from the least recently used."""
    links = {id(link): link for link in table_of(wrapper).values()}  # keeps them alive
    entries, link = [], _word(id(wrapper) + _NEXT_AT).value
    while links.pop(link, None) is not None:
        entries.append((_object_at(link + _KEY_AT), _object_at(link + _RESULT_AT)))
        link = _word(link + _NEXT_AT).value
    return entries


def recall(wrapper: Any, key: Any) -> Any:
    """Use an entry of a bounded wrapper, if it is there."""
    return _call(wrapper, key) if key in table_of(wrapper) else Marker.DONE


def _call(wrapper: Any, key: Any) -> Any:
    return wrapper(*(key if type(key) is tuple else (key,)))


def refill(wrapper: Any, entries: list[tuple[Any, Any]]) -> None:
    wrapper.cache_clear()
    add(wrapper, *entries)


def add(wrapper: Any, *entries: tuple[Any, Any]) -> None:
    """Give a bounded wrapper these entries, by calling it with a function that knows them."""
    function, thread = function_of(wrapper), threading.get_ident()

    def stand_in(*args: Any, **keywords: Any) -> Any:
        return result if threading.get_ident() == thread else function(*args, **keywords)

    slot = _word(id(wrapper) + FUNCTION_AT)
    slot.value = id(stand_in)
    try:
        for key, result in entries:  # noqa: B007
            _call(wrapper, key)
    finally:
        slot.value = id(function)
