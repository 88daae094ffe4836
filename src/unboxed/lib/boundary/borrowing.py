"""Chooses the lists and dicts that a solved program reads in place, and has `borrowed` do that.

An item is then checked only when it is read, so the call must be able to start again. It can if it
changes nothing but its own copies. And reading in place beats copying only if there are few reads,
so the call must have no loop and no recursion.
"""

from __future__ import annotations

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from unboxed.frontend.bindings import Restart
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir import graph, ops
from unboxed.ir.nodes import Instr
from unboxed.layouts.heap import CONTEXT
from unboxed.lib.boundary.borrowed import READERS, STEPS
from unboxed.lib.boundary.core import converter_for
from unboxed.lib.boundary.dicts import DictConverter
from unboxed.lib.boundary.functions import CallLessons
from unboxed.lib.boundary.objects import InstanceConverter, ListConverter, TupleConverter
from unboxed.syntax.source import source_of
from unboxed.types import (
    BOOL,
    FLOAT,
    INT,
    ITEMS,
    NONE,
    STR,
    Instance,
    Record,
    Scalar,
    Static,
    Type,
    Variable,
)

_PLAIN_CONVERTERS = (InstanceConverter, ListConverter, DictConverter, TupleConverter)
# These write only to the call's own heap, if at all.
_OWN_WRITES = (
    *(ops.SET_ITEM, ops.COPY_ITEMS, ops.CLEAR_ITEMS),
    *(ops.CALL, ops.RAISE, ops.CAUGHT, ops.KEEP),
)


def borrow(program: Program, roots: list[Specialisation], entry: FunctionType) -> None:
    """`entry` is the user's function that the roots call."""
    lessons, loaded = program.lessons, program.gathered.get("loaded", ([],))[0]
    if not isinstance(lessons, CallLessons) or lessons.copies_all or lessons.stand_ins:
        return
    if not all(converter_for(kind) in _PLAIN_CONVERTERS for kind in loaded):
        return
    if not (kinds := borrowable(program, roots, entry, loaded)):
        return
    while replaced := [found for found in program.solve(roots) if _replacement(found, kinds)]:
        for found in replaced:
            found.source, found.stale = source_of(_replacement(found, kinds)), True
    # A search that the types had ruled out is made after all, and may lead to more code.
    if borrowable(program, roots, entry, kinds) != kinds:
        lessons.copies_all = True
        raise Restart


def _contents(kind: Instance) -> Variable:
    return kind.field("_items" if kind.cls is list else "_entries")


def _is_candidate(kind: Any) -> bool:
    if kind.cls not in (list, dict) or any(field.written for field in kind.fields.values()):
        return False
    buffer = _contents(kind).type
    if not isinstance(buffer, Instance):
        return False
    items = buffer.field(ITEMS)
    has_keys = isinstance(items.type, Record) and kind.cls is dict and _is_key(items.type.items[1])
    return not items.written and (kind.cls is list or has_keys)


def _is_key(held: Type) -> bool:
    """Whether CPython hashes and compares it without running Python."""
    return all(
        member.cls is tuple and all(map(_is_key, member.items))
        if isinstance(member, Record)
        else member in (INT, FLOAT, BOOL, STR, NONE)
        for member in held.members
    )


def _replacement(found: Specialisation, kinds: set[Instance]) -> Any:
    function = found.source.function
    if found.source.parent or not (function in READERS or function in STEPS):
        return None
    owner, *rest = found.arguments
    if (owner.value if isinstance(owner, Static) else owner) not in kinds:
        return None
    if function in STEPS:
        return STEPS[function]
    is_index = all(isinstance(member, Scalar) for member in rest[0].members)
    return READERS[function] if (is_index if owner.cls is list else _is_key(rest[0])) else None


def _is_replaced(found: Specialisation, kinds: set[Instance]) -> bool:
    function = found.source.function
    is_done = function in READERS.values() or function in STEPS.values()
    return is_done or _replacement(found, kinds) is not None


def _reached(starts: Iterable[Specialisation], kinds: set[Instance]) -> list[Specialisation]:
    """What would run, besides the functions of `borrowed`. Callees come first."""

    def callees(found: Specialisation) -> list[Specialisation]:
        return [callee for callee, _ in found.calls if not _is_replaced(callee, kinds)]

    return graph.postorder(starts, callees)


def borrowable(
    program: Program, roots: list[Specialisation], entry: FunctionType, loaded: Iterable[Any]
) -> set[Instance]:
    source, kinds = source_of(entry), set(filter(_is_candidate, loaded))
    starts = [found for found in program.solve(roots) if found.source is source] if kinds else []
    while kinds and starts and not source.is_library and _is_short(_reached(starts, kinds)):
        reached = _reached(roots, kinds)
        opened = {_opened(step) for found in reached for step in _steps(found)}
        # The types of the items are not checked on entry, so nothing else may rely on them.
        opened |= {kind for kind in kinds if not _contents(kind).readers.isdisjoint(reached)}
        if not opened & kinds:
            return kinds
        kinds = kinds - opened
    return set()


def _steps(found: Specialisation) -> Iterable[Instr]:
    return (instr for block in found.function.blocks for instr in block.instrs)


def _opened(instr: Instr) -> Type | None:
    """The type of the object that an instruction makes, or of which it needs more than the size."""
    if instr.op is ops.NEW:
        return instr.type
    is_read = instr.op is ops.GET and instr.attr != "_size"
    return instr.args[0].type if is_read or instr.op is ops.SET else None


def _is_short(reached: list[Specialisation]) -> bool:
    """Whether it all takes a bounded time, and leaves no trace outside the call's heap."""
    order = {found: at for at, found in enumerate(reached)}
    return not any(
        found.function.outside
        or graph.has_cycle(found.function)
        or any(order.get(callee, -1) >= order[found] for callee, _ in found.calls)
        or any(map(_leaves_trace, _steps(found)))
        for found in reached
    )


def _leaves_trace(instr: Instr) -> bool:
    if instr.op is ops.SET:
        owner = instr.args[0].type
        return not (isinstance(owner, Instance) and (owner.collected or owner == CONTEXT))
    return instr.op is ops.POLL or (
        bool(instr.op.effects & ops.WRITES) and instr.op not in _OWN_WRITES
    )
