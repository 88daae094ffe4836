"""Finds the views that constant containers hold. The collector's maps show only their owners."""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library.extents import view_at, view_of_array
from unboxed.derivatives.library.reaching import items_of, pointer_slot, visit
from unboxed.derivatives.library.tables import NUMBERS, entry_of, new_table, subject_at
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.registry import Known, cold, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.layouts.shadows import ANY
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate_items, field, get_item, initialise_item, load, set_item
from unboxed.runtime.reflection import (
    comptime,
    field_names,
    for_each_member,
    has_identity,
    type_of,
    unroll,
)
from unboxed.types import Instance, Record, Type
from unboxed.types.classes import is_ndarray

#: A view that lies in more objects than this stands for all of its array.
_DEEPEST = 4

_is_array = comptime(lambda kind: is_ndarray(kind.cls))
_is_users = comptime(lambda kind: not any(map(is_builtin, kind.cls.__mro__[:-1])))


@intrinsic
def may_hold_views(t: Translator, value: Value) -> Value:
    seen: set[Type] = set()
    work = [*value.type.members]
    while work:
        if (held := work.pop()) not in seen and not is_ndarray(held.cls):
            if isinstance(held, Instance):
                t.read(held.root.shape)
                work += [m for part in held.fields.values() for m in t.read(part).members]
            elif isinstance(held, Record):
                work += [member for item in held.items for member in item.members]
        seen.add(held)
    return boolean(any(is_ndarray(held.cls) for held in seen))


def gather_views(value: Any, views: Any, seen: Any, depth: Known) -> None:
    kind = type_of(value)
    if _is_array(kind):
        visit(views, view_of_array(value), views)
    elif not may_hold_views(value):
        pass
    elif not has_identity(value):
        for name in unroll(field_names(kind)):
            for_each_member(gather_views, field(value, name), views, seen, depth)
    elif depth < _DEEPEST and entry_of(seen, bitcast(value, int)) < 0:
        visit(seen, bitcast(value, ANY), seen)
        if type(value) is list or type(value) is tuple or type(value) is dict:
            for item in value.values() if isinstance(value, dict) else value:
                for_each_member(gather_views, item, views, seen, depth + 1)
        elif _is_users(kind):
            for name in unroll(field_names(kind)):
                for_each_member(gather_views, field(value, name), views, seen, depth + 1)


@cold
@unchecked
def described_owners(reached: Any, views: Any) -> Any:
    """The owners to which the objects in `reached` have no pointers but those of the `views`."""
    unexplained, found = allocate_items(NUMBERS, reached.count), new_table()
    for at in range(reached.count):
        initialise_item(unexplained, at, 0)
    for at in range(reached.count):
        kind, first, count = items_of(subject_at(reached, at))
        for number in range(count * kind.pointers):
            _count(unexplained, entry_of(reached, load(pointer_slot(kind, first, number), int)), 1)
    for at in range(views.count):
        _count(unexplained, entry_of(reached, bitcast(view_at(views, at).owner, int)), -1)
    for at in range(views.count):
        entry = entry_of(reached, bitcast(view_at(views, at).owner, int))
        if entry >= 0 and get_item(unexplained, entry) == 0:
            visit(found, view_at(views, at).owner, found)
    return found


@unchecked
def _count(counts: Any, entry: int, more: int) -> None:
    if entry >= 0:
        set_item(counts, entry, get_item(counts, entry) + more)
