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

# Only a string keeps a hash in its header, so other objects can keep these marks there.
_OPEN_AT, _IN_TUPLE_AT = HASH_AT, HASH_AT + 1


def _mark(container: Any, at: int, is_set: int) -> None:
    store(offset(container, at), cast(is_set, U8), "header", container)


def _is_marked(container: Any, at: int) -> Any:
    return cast(load(offset(container, at), U8, "header", container), int) != 0


@outlined
def show_once(container: Any, show: Any, again: str) -> Any:
    """`show(container)`, or `again` if that has been called and has not yet returned."""
    if _is_marked(container, _OPEN_AT):
        return again
    _mark(container, _OPEN_AT, 1)
    try:
        return show(container)
    finally:
        _mark(container, _OPEN_AT, 0)


_is_mutable = comptime(lambda kind: isinstance(kind, Instance) and not kind.frozen)


def show_in_tuple(item: Any) -> Any:
    return for_each_member(_show_in_tuple, item)


def _show_in_tuple(item: Any) -> Any:
    """CPython shows `(...)` if it meets the same tuple again, and ours have no identity."""
    if not _is_mutable(type_of(item)) or isinstance(item, BaseException):
        return repr(item)
    if _is_marked(item, _IN_TUPLE_AT):
        fatal(NotImplementedError, "compiled code cannot show a tuple that may hold itself")
    _mark(item, _IN_TUPLE_AT, 1)
    try:
        return repr(item)
    finally:
        _mark(item, _IN_TUPLE_AT, 0)


def show_items(items: Any) -> Any:
    return ", ".join([repr(item) for item in items])


def show_list(items: Any) -> Any:
    return f"[{show_items(items)}]"


def show_pairs(pairs: Any) -> Any:
    return "{" + ", ".join([f"{key!r}: {value!r}" for key, value in pairs]) + "}"
