"""Walks the list of paired objects, to fill them, write them back or load them again.

Nothing here checks for signals, because stopping half way through a write-back would lose data.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import unchecked
from unboxed.layouts.heap import PAIRED, WIDTH_AT
from unboxed.lib.boundary.core import converter_for, converter_of, has_kind
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import context, store
from unboxed.runtime.reflection import (
    comptime,
    gather,
    gathered,
    type_of,
    unroll,
)
from unboxed.runtime.signals import OVERRULED
from unboxed.runtime.stacks import load_int, peek
from unboxed.types.machine import U8, Address

_MOST_VISITED = 8


@unchecked
def pairs() -> Any:
    """A position in the list of pairs, for the functions below to start from or stop at."""
    return context().crossed.size


@unchecked
def _visit(at: int, kinds: Any, action: Any) -> bool:
    if len(kinds) > _MOST_VISITED:  # the list grows while compiling, and its start is then reused
        older, newer = _halves(kinds)
        return _visit(at, older, action) or _visit(at, newer, action)
    native = peek(context().crossed, at)
    for kind in unroll(kinds):
        if has_kind(native, kind):
            action(converter_of(kind), bitcast(native, kind), peek(context().crossed, at + 1))
            return True
    return False


@comptime
def _halves(kinds: tuple[Any, ...]) -> tuple[Any, Any]:
    middle = 1 << (len(kinds) - 1).bit_length() - 1
    return kinds[:middle], kinds[middle:]


@unchecked
def fill_loads(start: int) -> None:
    """Fill every object that has been brought in since `start`."""
    while len(gathered("loaded")) and start < pairs():
        _visit(start, gathered("loaded"), _fill)
        start += 2


@unchecked
def finish_loads(start: int) -> None:
    """Index the filled containers that hash, the innermost first."""
    at = pairs()
    while len(_hashing(gathered("loaded"))) and at > start:
        at -= 2
        _visit(at, _hashing(gathered("loaded")), _finish)


@unchecked
def reload_pairs(stop: int) -> None:
    """From here on, an object that went out is kept up to date like one that came in."""
    for kind in unroll(gathered("exported")):
        gather("loaded", kind)
    if len(mutable_kinds(gathered("loaded"))):
        for at in range(stop // 2):
            _visit(2 * at, mutable_kinds(gathered("loaded")), _reload)


_hashing = comptime(lambda kinds: tuple(kind for kind in kinds if converter_for(kind).hashes))
mutable_kinds = comptime(lambda kinds: tuple(kind for kind in kinds if not kind.frozen))
_plain = comptime(lambda kinds: tuple(kind for kind in kinds if not converter_for(kind).hashes))


def _fill(methods: Any, native: Any, python: Address) -> None:
    methods.fill(native, python)


def _finish(methods: Any, native: Any, python: Address) -> None:
    methods.finish(native)


def _reload(methods: Any, native: Any, python: Address) -> None:
    store(bitcast(native, Address) + WIDTH_AT, cast(PAIRED, U8))
    methods.reload(native, python)


def _update(methods: Any, native: Any, python: Address) -> None:
    if not _is_overruled(native):
        methods.update(native, python)


@unchecked
def _is_overruled(native: Any) -> Any:
    return load_int(bitcast(native, Address) + WIDTH_AT, U8) == OVERRULED


def _update_if_changed(methods: Any, native: Any, python: Address) -> None:
    if methods.may_change(type_of(native)) and not _is_overruled(native):
        methods.write_back(native, python)


@unchecked
def any_may_change(kinds: Any) -> bool:
    for kind in unroll(kinds):
        if converter_of(kind).may_change(kind):
            return True
    return False


@unchecked
def write_back(stop: int) -> None:
    """Copy the changes in the objects that were brought in before `stop` to their twins."""
    if any_may_change(gathered("loaded")):
        for at in range(stop // 2):
            _visit(2 * at, _plain(gathered("loaded")), _update_if_changed)
        for at in range(stop // 2):
            _visit(2 * at, _hashing(gathered("loaded")), _update_if_changed)


@unchecked
def complete_keys() -> None:
    """Fill the objects that have been taken out so far, bar those that hash what they hold."""
    while len(gathered("exported")) and context().filled < pairs():
        context().filled += 2
        _visit(context().filled - 2, _plain(gathered("exported")), _update)


@unchecked
def finish_exports(start: int) -> None:
    """Fill every object that has been taken out since `start`."""
    complete_keys()
    while len(_hashing(gathered("exported"))) and start < pairs():
        _visit(start, _hashing(gathered("exported")), _update)
        complete_keys()
        start += 2


for _action in (_fill, _finish, _reload, _update, _update_if_changed):
    unchecked(_action)
