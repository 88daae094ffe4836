"""Lets a walk go to any depth, by putting off what lies too deep for the stack.

Every walk puts off the same objects, so all still meet the floats in one order.
"""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library.tables import Box
from unboxed.frontend.registry import inlined, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir import graph
from unboxed.ir.nodes import Value, boolean
from unboxed.layouts.shadows import ANY
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate, kind_number
from unboxed.runtime.reflection import gather, gathered, pack, type_of, unroll
from unboxed.types import INT, Instance, Record, Type

_DEEPEST = 1000


class Waiting:
    """A link in the list of the walks that have been put off, each in a box of some `kind`."""


WAITING = Instance(Waiting).seal({"kind": INT, "box": ANY, "rest": ANY})


@intrinsic
def _may_hold_itself(t: Translator, value: Value) -> Value:
    def inner(held: Type) -> list[Type]:
        parts = held.items if isinstance(held, Record) else ()
        if isinstance(held, Instance):
            t.read(held.root.shape)
            parts = tuple(map(t.read, held.fields.values()))
        return [m.root if isinstance(m, Instance) else m for part in parts for m in part.members]

    assert isinstance(value.type, Instance)
    return boolean(value.type.root in graph.postorder(inner(value.type), inner))


@inlined
def has_chains() -> Any:
    """Whether the program walks any object that may lead to another of its type."""
    return len(gathered("chains")) > 0


@inlined
def go_inside(walk: Any, value: Any, other: Any, action: Any, cursor: Any) -> None:
    """`walk(value, other, action, cursor)`, either now or in `finish`."""
    if _may_hold_itself(value):
        gather("chains", type_of(None))
    if not has_chains() or hasattr(action, "on_special"):
        walk(value, other, action, cursor)
    elif cursor.depth < _DEEPEST:
        cursor.depth += 1
        walk(value, other, action, cursor)
        cursor.depth -= 1
    else:
        box = allocate(Box, call=pack(walk, value, other))
        gather(type_of(action), type_of(box))
        link = allocate(WAITING, kind=kind_number(box), box=bitcast(box, ANY), rest=cursor.waiting)
        cursor.waiting, cursor.is_deep = bitcast(link, ANY), True


@inlined
def finish(action: Any, cursor: Any) -> None:
    while len(gathered(type_of(action))) and cursor.waiting is not None:
        link = bitcast(cursor.waiting, WAITING)
        cursor.waiting = link.rest
        for kind in unroll(gathered(type_of(action))):
            if link.kind == kind_number(kind):
                walk, value, other = bitcast(link.box, kind).call
                walk(value, other, action, cursor)
                break
