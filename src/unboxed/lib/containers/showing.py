"""The `repr` of containers, which may hold themselves."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined
from unboxed.layouts.heap import HASH_AT
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import load, offset, store
from unboxed.runtime.reflection import comptime, fatal, for_each_member, type_of
from unboxed.types import Instance
from unboxed.types.machine import U8

# Only a string keeps a hash in its header. Other objects keep these marks in its last byte.
_MARKS_AT = HASH_AT + 3
_OPEN, _IN_TUPLE = 1, 2


def _marks(container: Any) -> Any:
    return cast(load(offset(container, _MARKS_AT), U8, "header", container), int)


def _flip(container: Any, mark: int) -> None:
    store(offset(container, _MARKS_AT), cast(_marks(container) ^ mark, U8), "header", container)


@outlined
def show_once(container: Any, show: Any, again: str) -> Any:
    """`show(container)`, or `again` if that has been called and has not yet returned."""
    if _marks(container) & _OPEN:
        return again
    _flip(container, _OPEN)
    try:
        return show(container)
    finally:
        _flip(container, _OPEN)


_is_mutable = comptime(lambda kind: isinstance(kind, Instance) and not kind.frozen)


def show_in_tuple(item: Any) -> Any:
    return for_each_member(_show_in_tuple, item)


def _show_in_tuple(item: Any) -> Any:
    """CPython shows `(...)` if it meets the same tuple again, and ours have no identity."""
    if not _is_mutable(type_of(item)) or isinstance(item, BaseException):
        return repr(item)
    if _marks(item) & _IN_TUPLE:
        fatal(NotImplementedError, "compiled code cannot show a tuple that may hold itself")
    _flip(item, _IN_TUPLE)
    try:
        return repr(item)
    finally:
        _flip(item, _IN_TUPLE)


def show_items(items: Any) -> Any:
    return ", ".join([repr(item) for item in items])


def show_list(items: Any) -> Any:
    return f"[{show_items(items)}]"


def show_pairs(pairs: Any) -> Any:
    return "{" + ", ".join([f"{key!r}: {value!r}" for key, value in pairs]) + "}"
