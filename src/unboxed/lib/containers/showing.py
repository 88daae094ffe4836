"""The `repr` of containers, which may hold themselves."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined
from unboxed.layouts.heap import HASH_AT
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import load, offset, store
from unboxed.types.machine import U32


def _mark(container: Any, is_open: int) -> None:
    """Only a string keeps a hash in its header, so a container can keep this mark there."""
    store(offset(container, HASH_AT), cast(is_open, U32), "header", container)


@outlined
def show_once(container: Any, show: Any, again: str) -> Any:
    """`show(container)`, or `again` if that has been called and has not yet returned."""
    if cast(load(offset(container, HASH_AT), U32, "header", container), int):
        return again
    _mark(container, 1)
    try:
        return show(container)
    finally:
        _mark(container, 0)


def show_items(items: Any) -> Any:
    return ", ".join([repr(item) for item in items])


def show_list(items: Any) -> Any:
    return f"[{show_items(items)}]"


def show_pairs(pairs: Any) -> Any:
    return "{" + ", ".join([f"{key!r}: {value!r}" for key, value in pairs]) + "}"
