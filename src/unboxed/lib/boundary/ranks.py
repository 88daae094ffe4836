"""Visits an object's fields in the order that it got them. See `frontend.ranking`."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.lookup import CONTENTS
from unboxed.frontend.observer import LINKS
from unboxed.frontend.ranking import FIRST_ORDER, NEXT_RANK, RANK
from unboxed.frontend.registry import Known, helper, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.boundary.core import assign
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import UNSET, comptime, gathered, type_of, unroll
from unboxed.syntax.constructors import order_of_setting

_rank_field = comptime(lambda name: name + RANK)
_is_among = comptime(lambda kind, kinds: kind in kinds)


def _usual_order(t: Translator, held: Any) -> tuple[str, ...]:
    t.read(held.root.shape)
    if issubclass(held.cls, tuple):
        return tuple(held.fields)
    first = (*LINKS, *order_of_setting(held.cls))
    others = (n for n in held.fields.keys() - {*first, CONTENTS} if not n.endswith(RANK))
    later = sorted(others, key=lambda name: (held.fields[name].written_at, name))
    return tuple(name for name in (*first, *later) if name in held.fields)


@intrinsic
def attribute_names(t: Translator, kind: Value) -> Value:
    """In the constructor's order, and then in the program's."""
    return t.constant(_usual_order(t, t.known(kind)))


@intrinsic
def _numbered(t: Translator, kind: Value, are_ranked: Value) -> Value:
    """The attributes that have ranks, or the others, each with its position among them all."""
    ranked, names = t.ranked_fields(t.known(kind)), _usual_order(t, t.known(kind))
    chosen = (pair for pair in enumerate(names) if (pair[1] in ranked) == t.known(are_ranked))
    return t.constant(tuple(chosen))


@intrinsic
def _movable(t: Translator, kind: Value) -> Value:
    held = t.known(kind)
    return t.constant(tuple(t.ranked_fields(held)) if t.loses_fields(held.cls) else ())


@inlined
@unchecked
def visit_moved(action: Any, owner: Any, *args: Any) -> None:
    """`action(owner, name, *args)` for each field that Python may have in an earlier place."""
    for name in unroll(_movable(type_of(owner))):
        if isinstance(field(owner, _rank_field(name)), int):
            action(owner, name, *args)


def drop_rank(owner: Any, name: Known) -> None:
    assign(owner, _rank_field(name), UNSET)


def _remove(owner: Any, name: Known, names: Any) -> None:
    if name in names:
        names.remove(name)


def unmoved(owner: Any, names: Any) -> Any:
    visit_moved(_remove, owner, names)
    return names


@helper
@unchecked
def note_rank(owner: Any, name: Known) -> None:
    if field(owner, name) is UNSET:
        rank = _next_rank(owner)
        assign(owner, _rank_field(name), rank)
        assign(owner, NEXT_RANK, rank + 1)


def _next_rank(owner: Any) -> Any:
    rank = field(owner, NEXT_RANK)
    return rank if isinstance(rank, int) else 0


def _visit_in_first_order(action: Any, owner: Any, *args: Any) -> None:
    """A second visit changes nothing."""
    if isinstance(order := field(owner, FIRST_ORDER), str):
        names = attribute_names(type_of(owner))
        for wanted in unmoved(owner, order.split("\0")):
            for at in unroll(len(names)):
                if wanted == names[at]:
                    action(owner, names[at], at, *args)


@inlined
@unchecked
def visit_in_order(action: Any, owner: Any, *args: Any) -> None:
    """`action(owner, name, position, *args)`. Fields that came from Python have no rank."""
    if _is_among(type_of(owner), gathered(FIRST_ORDER)):
        _visit_in_first_order(action, owner, *args)
    for at, name in unroll(_numbered(type_of(owner), False)):
        action(owner, name, at, *args)
    if len(_numbered(type_of(owner), True)):
        count = _next_rank(owner)
        for turn in range(-1, count):
            for at, name in unroll(_numbered(type_of(owner), True)):
                rank = field(owner, _rank_field(name))
                if turn == (rank if isinstance(rank, int) and rank < count else -1):
                    action(owner, name, at, *args)
