"""Stops a function that could tell that it runs on copies of the primals.

That takes a primal, or a part of one, which the function can reach in a second way too. Such an
object and its copy get the same number in their headers, which `passes.autodiff.sharing` looks for.
"""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.buffers import are_any_punned
from unboxed.derivatives.library.extents import (
    VIEW,
    forms_of,
    may_overlap,
    overlapping,
    view_at,
    view_of_array,
    view_of_owner,
)
from unboxed.derivatives.library.floats import sort
from unboxed.derivatives.library.holdings import described_owners, gather_views, may_hold_views
from unboxed.derivatives.library.keepers import digest_of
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
from unboxed.derivatives.sight import can_reach
from unboxed.frontend.registry import cold, inlined, outlined, outside, unchecked
from unboxed.layouts.heap import ALIAS_AT, FLAGS_AT, FOREIGN, MARKS, MEMORY
from unboxed.layouts.shadows import ANY, HELD
from unboxed.lib.boundary.core import checked, has_kind, new_reference, own
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime import c
from unboxed.runtime.crossing import partner
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, allocate, context, field, load, store
from unboxed.runtime.reflection import (
    comptime,
    fatal,
    field_names,
    for_each_member,
    gathered,
    type_of,
    unroll,
)
from unboxed.runtime.stacks import load_int
from unboxed.types import BOOL, INT, NONE, STR, Instance, Record, Type, join
from unboxed.types.classes import is_ndarray
from unboxed.types.machine import U8, U16, Address

#: The numbers for the insides of a shared object, for a copy whose original may have been kept
#: out of sight, for shared memory, and for the first pair.
_INSIDE, _KEPT, _BYTES, _FIRST_PAIR = 1, 2, 3, 4
_MAYBE = join(BOOL, NONE)
_PAIRS = 0xFFFF - _FIRST_PAIR
_ADVICE = ", but a derivative runs it on a copy of that argument. Pass it once, or copy it first."
_SHARED = "what a differentiated argument shares with another argument, a global or a closure"
_CHANGED = f"the function writes to, or takes the `id` or `hash` of, {_SHARED}{_ADVICE}"
_COMPARED = f"the function uses `is` on {_SHARED}{_ADVICE}"
_LENT = f"the function lets C, Python or a kernel change {_SHARED}{_ADVICE}"
_SEEN = (
    "the function calls Python code that shares a differentiated argument through a global, a "
    f"closure or an attribute{_ADVICE}"
)
_MAY_BE_KEPT = (
    "a differentiated argument changes, or is hashed by identity, in a function that calls C or an "
    "installed package. A derivative runs it on a copy of that argument, and they may have kept "
    "the original. Have the function work on a copy of its own."
)
_PUNNED = (
    "two arrays that the function uses are the same bytes as different types, and a float that is "
    "turned into bits has no derivative that can be known. Copy one of them first."
)


class Watch:
    """For one run: the `globals` that it reads, and a table of the objects that are `marked`.

    It also notes whether the user's Python `is_called`, and whether that `is_given` any object.
    If the primals `may_be_kept` out of sight, it lists those `originals`, and has their `digest`.
    """


WATCH = Instance(Watch).seal(
    {"globals": ANY, "marked": ANY, "originals": ANY, "digest": INT}
    | dict.fromkeys(("is_called", "is_given", "may_be_kept"), BOOL)
)


def new_watch() -> Any:
    return allocate(
        WATCH,
        globals=None,
        marked=None,
        originals=None,
        digest=0,
        is_called=False,
        is_given=False,
        may_be_kept=False,
    )


@inlined
def _calls_out() -> Any:
    return len(gathered("callouts")) + len(gathered("libraries of C")) > 0


def end_watch(watch: Any) -> None:
    if watch.marked is not None:
        _unmark(watch.marked)
    if _calls_out() and watch.originals is not None:
        _check_originals(watch)


@outside("inert")
@cold
def _check_originals(watch: Any) -> None:
    if digest_of(bitcast(watch.originals, TABLE)) != watch.digest:
        fatal(ValueError, _MAY_BE_KEPT)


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
    if _calls_out() and _number_of(pointer) == _KEPT:
        fatal(ValueError, _MAY_BE_KEPT)
    if _number_of(pointer):
        fatal(ValueError, _CHANGED)


@outside("identity")
@outlined
def check_unrelated(a: Any, b: Any) -> None:
    if a is not b and _number_of(a) == _number_of(b) and _number_of(a) > _KEPT:
        if not has_kind(bitcast(a, Address), STR):
            fatal(ValueError, _COMPARED)


@outside("inert")
@outlined
def note_global(watch: Any, pointer: Any) -> None:
    watch.globals = bitcast(allocate(HELD, value=pointer, rest=watch.globals), ANY)


@outside("inert")
@outlined
def note_callee(watch: Any, function: Address, is_given_objects: bool) -> None:
    """`function` is Python's, or null for one of C's, which may call back."""
    if len(gathered("callouts")) and function != NULL:
        note_global(watch, bitcast(own(new_reference(function)), ANY))
    watch.is_called |= function != NULL or len(gathered("c_callbacks")) > 0
    watch.is_given |= is_given_objects
    watch.may_be_kept |= function == NULL and len(gathered("libraries of C")) > 0


@outside("inert")
@cold
def mark_shared(
    values: Any, function: Any, found: Any, watch: Any, is_blind: bool, may_pun: bool
) -> None:
    """`found` is what the cursor has noted. `is_blind` says that some writes cannot be checked."""
    (primals, copies), (seen, owners) = values, found
    pairs, views = new_table() if seen is None else seen, new_table()
    while owners is not None:
        original, twin = bitcast(owners, HELD), bitcast(bitcast(owners, HELD).rest, HELD)
        enter(pairs, bitcast(twin.value, int), original.value, twin.value)
        owners = twin.rest
    for at in unroll(len(primals)):
        for_each_member(_pair_views, primals[at], copies[at], pairs)
    if may_pun:
        _check_puns(watch, bitcast(allocate(Box, function=function), ANY))
    note_global(watch, bitcast(allocate(Box, copies=copies), ANY))
    held = new_table() if may_hold_views(function) else None
    _note_parts(function, watch, views, held, None if held is None else new_table())
    _mark_shared(watch, pairs, views, held)
    if is_blind and watch.marked is not None and bitcast(watch.marked, TABLE).count:
        fatal(ValueError, _LENT)
    if _calls_out() and watch.may_be_kept:
        _guard_kept(watch, pairs)


@cold
@unchecked
def _guard_kept(watch: Any, pairs: Any) -> None:
    originals, twins, watched, nothing = new_table(), new_table(), new_table(), new_table()
    for at in range(pairs.count):
        if not _add_view(watched, subject_at(pairs, at)):
            visit(originals, subject_at(pairs, at), nothing)
        visit(twins, value_at(pairs, at), nothing)
    follow(originals, None, nothing)
    follow(twins, None, nothing)
    for at in range(originals.count):
        if not _is_owner(subject_at(originals, at)):
            visit(watched, subject_at(originals, at), twins)  # unless it was never copied
    watch.originals, watch.digest = bitcast(watched, ANY), digest_of(watched)
    if watch.marked is None:
        watch.marked = bitcast(new_table(), ANY)
    for at in range(twins.count):
        if not _has(originals, subject_at(twins, at)):
            _mark(watch, subject_at(twins, at), _KEPT)


def _pair_views(primal: Any, copy: Any, pairs: Any) -> None:
    """An array that is a whole argument is copied without being looked up."""
    if sort(primal) == "array":
        for_each_member(_pair_with, copy, view_of_array(primal), pairs)


def _pair_with(copy: Any, view: Any, pairs: Any) -> None:
    if sort(copy) == "array":
        enter(pairs, bitcast(copy._owner, int), view, copy._owner)


def _leads_to_array(kind: Type) -> bool:
    records = [member for member in kind.members if isinstance(member, Record)]
    return any("_rank_static" in r.names or any(map(_leads_to_array, r.items)) for r in records)


_has_array = comptime(_leads_to_array)
_is_array = comptime(lambda kind: is_ndarray(kind.cls) and "_rank_static" in kind.names)


def _note_parts(value: Any, watch: Any, views: Any, held: Any, seen: Any) -> None:
    """An array that lies in no object goes in `views`, and any other that is found in `held`."""
    if not _has_array(type_of(value)):
        note_global(watch, bitcast(allocate(Box, value=value), ANY))
        if held is not None:
            gather_views(value, held, seen, 0)
    elif _is_array(type_of(value)):
        visit(views, view_of_array(value), views)
    else:
        for name in unroll(field_names(type_of(value))):
            for_each_member(_note_parts, field(value, name), watch, views, held, seen)


@cold
@unchecked
def _mark_shared(watch: Any, pairs: Any, other_views: Any, held: Any) -> None:
    others, originals, shared = new_table(), new_table(), new_table()
    follow(others, watch.globals, shared)
    views, accounted_for = new_table(), new_table()
    for at in range(pairs.count):
        original = subject_at(pairs, at)
        if _has(others, original) or _has(originals, original):
            visit(shared, original, shared)
        visit(originals, original, originals)
        if _add_view(views, original):
            visit(accounted_for, value_at(pairs, at), accounted_for)
    count = views.count
    if len(gathered("callouts")) and watch.is_called:
        _check_out_of_sight(watch, others, originals, views)
    for at in range(other_views.count if count else 0):
        _add_view(views, subject_at(other_views, at))
    if held is not None and count and held.count:
        described = described_owners(others, held)
        for at in range(held.count):
            if _has(described, view_at(held, at).owner):
                visit(accounted_for, view_at(held, at).owner, accounted_for)
                _add_view(views, subject_at(held, at))
    for at in range(others.count if count else 0):
        if not _has(accounted_for, subject_at(others, at)):
            _add_view(views, subject_at(others, at))
    if may_overlap(views, count):
        found = overlapping(views, count)
        for at in range(views.count):
            if found[at]:
                visit(shared, value_at(views, at), shared)
    if shared.count:
        _mark_all(watch, pairs, shared)


@cold
@unchecked
def _add_view(views: Any, pointer: Any) -> Any:
    """Enter a view, or one of all an owner's bytes, with the pointer as its value."""
    is_view = pointer is not None and has_kind(bitcast(pointer, Address), VIEW)
    if not (is_view or _is_owner(pointer)):
        return False
    view = pointer if is_view else bitcast(view_of_owner(pointer), ANY)
    enter(views, bitcast(view, int), view, pointer)
    return True


@unchecked
def _is_owner(pointer: Any) -> Any:
    start = bitcast(pointer, Address)
    return pointer is not None and (has_kind(start, MEMORY) or has_kind(start, FOREIGN))


@cold
@unchecked
def _mark_all(watch: Any, pairs: Any, shared: Any) -> None:
    twins, nothing = new_table(), new_table()
    watch.marked = bitcast(new_table(), ANY)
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
        number = _BYTES if _is_owner(pointer) and number != _KEPT else number
        store(start + ALIAS_AT, cast(number, U16))
        enter(bitcast(watch.marked, TABLE), bitcast(pointer, int), pointer, pointer)


@cold
@unchecked
def _check_out_of_sight(watch: Any, others: Any, originals: Any, views: Any) -> None:
    """Python has globals and attributes that compiled code knows nothing of."""
    roots, wanted = _python_objects(others, watch.is_given), _python_objects(originals, True)
    for at in range(views.count):  # Python may have a copy of a small array
        if _is_owner(view_at(views, at).owner):
            _append_partner(wanted, view_at(views, at).owner)
    forms = forms_of(views)
    is_seen = call_python(can_reach, _MAYBE, roots, wanted, forms)
    for made in unroll((roots, wanted, forms)):
        c.Py_DecRef(made)
    watch.may_be_kept |= is_seen is None
    if is_seen:
        fatal(ValueError, _SEEN)


@cold
@unchecked
def _python_objects(reached: Any, with_partners: bool) -> Any:
    """A new list of CPython's."""
    found = checked(c.PyList_New(0))
    for at in range(reached.count):
        pointer = subject_at(reached, at)
        if has_kind(bitcast(pointer, Address), FOREIGN):
            checked(c.PyList_Append(found, bitcast(pointer, FOREIGN)._object))
        elif len(gathered("callouts")) and with_partners:
            _append_partner(found, pointer)
    return found


@unchecked
def _append_partner(found: Address, pointer: Any) -> None:
    python = partner(context(), bitcast(pointer, Address))
    if python != NULL:
        checked(c.PyList_Append(found, python))


@cold
@unchecked
def _check_puns(watch: Any, function: Any) -> None:
    others, views = new_table(), new_table()
    visit(others, function, views)
    follow(others, watch.globals, views)
    if len(gathered("retyped")):
        _check_seen_once(others)
    for at in range(others.count):
        _add_view(views, subject_at(others, at))
    if may_overlap(views, views.count):
        buffers = _python_objects(others, False)
        is_punned = call_python(are_any_punned, bool, buffers)
        c.Py_DecRef(buffers)
        if is_punned:
            fatal(ValueError, _PUNNED)


@cold
@unchecked
def _check_seen_once(reached: Any) -> None:
    """In a program that makes views of another dtype, any two views of one array may be such."""
    owners = new_table()
    for at in range(reached.count):
        kind, first, count = items_of(subject_at(reached, at))
        for number in range(count * kind.pointers):
            target = load(pointer_slot(kind, first, number), ANY)
            if _is_owner(target):
                if _has(owners, target):
                    fatal(ValueError, _PUNNED)
                visit(owners, target, owners)
