"""Stops a function that could tell that it runs on copies of the primals.

That takes a primal, or a part of one, which the function can reach in a second way too. Such an
object and its copy get the same number in their headers, which `passes.autodiff.sharing` looks for.
"""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.buffers import PUNNED, find_overlaps
from unboxed.derivatives.library.floats import sort
from unboxed.derivatives.library.reaching import follow, items_of, pointer_slot, visit
from unboxed.derivatives.library.tables import (
    TABLE,
    Box,
    enter,
    entry_of,
    new_table,
    subject_at,
    value_at,
)
from unboxed.frontend.registry import cold, outlined, outside, unchecked
from unboxed.layouts.heap import ALIAS_AT, FLAGS_AT, FOREIGN, MARKS, MEMORY
from unboxed.layouts.shadows import ANY, HELD
from unboxed.lib.boundary.core import checked, has_kind
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import allocate, load, store
from unboxed.runtime.reflection import fatal, for_each_member, gathered, unroll
from unboxed.runtime.stacks import load_int
from unboxed.types import STR, Instance
from unboxed.types.machine import I32, U8, U16, Address

_new_list, _append = extern("PyList_New", Address), extern("PyList_Append", I32)
#: The numbers for the insides of a shared object, for shared memory, and for the first pair.
_INSIDE, _BYTES, _FIRST_PAIR = 1, 2, 3
_PAIRS = 0xFFFF - _FIRST_PAIR
_ADVICE = ", but a derivative runs it on a copy of that argument. Pass it once, or copy it first."
_SHARED = "what a differentiated argument shares with another argument, a global or a closure"
_CHANGED = f"the function writes to, or takes the `id` or `hash` of, {_SHARED}{_ADVICE}"
_COMPARED = f"the function uses `is` on {_SHARED}{_ADVICE}"
_LENT = f"the function lets C, Python or a kernel change {_SHARED}{_ADVICE}"
_PUNNED = (
    "two arrays that the function uses are the same bytes as different types, and a float that is "
    "turned into bits has no derivative that can be known. Copy one of them first."
)


class Watch:
    """For one run: the `globals` that it reads, and a table of the objects that are `marked`."""


WATCH = Instance(Watch).seal({"globals": ANY, "marked": ANY})


def new_watch() -> Any:
    return allocate(WATCH, globals=None, marked=None)


def end_watch(watch: Any) -> None:
    if watch.marked is not None:
        _unmark(watch.marked)


@outside("inert")
@cold
@unchecked
def _unmark(marked: Any) -> None:
    for at in range(bitcast(marked, TABLE).count):
        store(bitcast(subject_at(bitcast(marked, TABLE), at), Address) + ALIAS_AT, cast(0, U16))


@unchecked
def _number_of(pointer: Any) -> Any:
    return 0 if pointer is None else cast(load(bitcast(pointer, Address) + ALIAS_AT, U16), int)


@outside("identity")
@outlined
def check_unshared(pointer: Any) -> None:
    if _number_of(pointer):
        fatal(ValueError, _CHANGED)


@outside("identity")
@outlined
def check_unrelated(a: Any, b: Any) -> None:
    if a is not b and _number_of(a) == _number_of(b) and _number_of(a) > _INSIDE:
        if not has_kind(bitcast(a, Address), STR):
            fatal(ValueError, _COMPARED)


@outside("inert")
@outlined
def note_global(watch: Any, pointer: Any) -> None:
    watch.globals = bitcast(allocate(HELD, value=pointer, rest=watch.globals), ANY)


@outside("inert")
@cold
def mark_shared(
    values: Any, function: Any, found: Any, watch: Any, is_blind: bool, may_pun: bool
) -> None:
    """`found` is what the cursor has noted. `is_blind` says that some writes cannot be checked."""
    (primals, copies), (seen, owners) = values, found
    pairs = new_table() if seen is None else seen
    while owners is not None:
        original, twin = bitcast(owners, HELD), bitcast(bitcast(owners, HELD).rest, HELD)
        enter(pairs, bitcast(twin.value, int), original.value, twin.value)
        owners = twin.rest
    for at in unroll(len(primals)):
        for_each_member(_pair_owners, primals[at], copies[at], pairs)
    note_global(watch, bitcast(allocate(Box, function=function, copies=copies), ANY))
    _mark_shared(watch, pairs, may_pun)
    if is_blind and bitcast(watch.marked, TABLE).count:
        fatal(ValueError, _LENT)


def _pair_owners(primal: Any, copy: Any, pairs: Any) -> None:
    """An array that is a whole argument is copied without being looked up."""
    if sort(primal) == "array":
        for_each_member(_pair_with, copy, primal._owner, pairs)


def _pair_with(copy: Any, owner: Any, pairs: Any) -> None:
    if sort(copy) == "array":
        enter(pairs, bitcast(copy._owner, int), owner, copy._owner)


@cold
@unchecked
def _mark_shared(watch: Any, pairs: Any, may_pun: bool) -> None:
    others, shared, nothing = new_table(), new_table(), new_table()
    watch.marked = bitcast(new_table(), ANY)
    follow(others, watch.globals, nothing)
    originals = new_table()
    for at in range(pairs.count):
        original = subject_at(pairs, at)
        if _has(others, original) or _has(originals, original):
            visit(shared, original, nothing)
        visit(originals, original, nothing)
    _find_overlaps(originals, others, shared, may_pun)
    twins = new_table()
    for at in range(pairs.count):
        if _has(shared, subject_at(pairs, at)):
            visit(twins, value_at(pairs, at), nothing)
            _mark(watch, subject_at(pairs, at), _FIRST_PAIR + at % _PAIRS)
            _mark(watch, value_at(pairs, at), _FIRST_PAIR + at % _PAIRS)
    follow(shared, None, nothing)
    follow(twins, None, nothing)
    for side, other in ((shared, twins), (twins, shared)):
        for at in range(side.count):
            if not _has(other, subject_at(side, at)):  # or else it was never copied
                _mark(watch, subject_at(side, at), _INSIDE)


@unchecked
def _has(table: Any, pointer: Any) -> Any:
    return entry_of(table, bitcast(pointer, int)) >= 0


@cold
@unchecked
def _mark(watch: Any, pointer: Any, number: int) -> None:
    start = bitcast(pointer, Address)
    if not _number_of(pointer) and load_int(start + FLAGS_AT, U8) != MARKS:
        is_memory = has_kind(start, MEMORY) or has_kind(start, FOREIGN)
        store(start + ALIAS_AT, cast(_BYTES if is_memory else number, U16))
        enter(bitcast(watch.marked, TABLE), bitcast(pointer, int), pointer, pointer)


@cold
@unchecked
def _find_overlaps(originals: Any, others: Any, shared: Any, may_pun: bool) -> None:
    """Memory that Python owns has an owner here for each view of it, so only Python can say."""
    if may_pun and len(gathered("retyped")):
        _check_seen_once(others)
    owners, nothing = new_table(), new_table()
    _add_foreign(owners, originals)
    count = owners.count
    _add_foreign(owners, others)
    if not count and not (may_pun and owners.count > 1):
        return
    views = checked(_new_list(0))
    for at in range(owners.count):
        checked(_append(views, bitcast(subject_at(owners, at), FOREIGN)._object))
    found = call_python(find_overlaps, bytes, views, count, may_pun)
    c.Py_DecRef(views)
    for at in range(owners.count):
        if found[at] == PUNNED:
            fatal(ValueError, _PUNNED)
        if found[at]:
            visit(shared, subject_at(owners, at), nothing)


@cold
@unchecked
def _add_foreign(owners: Any, reached: Any) -> None:
    for at in range(reached.count):
        if has_kind(bitcast(subject_at(reached, at), Address), FOREIGN):
            visit(owners, subject_at(reached, at), owners)


@cold
@unchecked
def _check_seen_once(reached: Any) -> None:
    """In a program that makes views of another dtype, any two views of one array may be such."""
    owners = new_table()
    for at in range(reached.count):
        kind, first, count = items_of(subject_at(reached, at))
        for number in range(count * kind.pointers):
            target = load(pointer_slot(kind, first, number), ANY)
            start = bitcast(target, Address)
            if target is not None and (has_kind(start, MEMORY) or has_kind(start, FOREIGN)):
                if _has(owners, target):
                    fatal(ValueError, _PUNNED)
                visit(owners, target, owners)
