"""Adds a write barrier wherever an old object may come to point at a young one."""

from __future__ import annotations

from unboxed.ir import ops
from unboxed.ir.graph import incoming
from unboxed.ir.nodes import Block, Const, Function, Instr, Value
from unboxed.passes.unit import Unit
from unboxed.types import ITEMS, NONE, Instance


def add_barriers(function: Function, unit: Unit) -> None:
    edges = incoming(function)
    leaving: dict[Block, set[Value]] = {}
    for block in function.blocks:
        # Objects that are young, or remembered, and stay so until the next collection.
        sources = [
            leaving.get(source, set()) if source.last.op is not ops.TRY else set()
            for source, _ in edges[block]
        ]
        unwatched: set[Value] = set.intersection(*sources) if sources else set()
        instrs = []
        for instr in block.instrs:
            instrs.append(instr)
            if instr.effects & ops.COLLECTS:
                unwatched = {instr} if instr.op in (ops.NEW, ops.NEW_ITEMS) else set()
            elif _stores_pointer(instr, unit) and instr.args[0] not in unwatched:
                instrs.append(Instr(ops.BARRIER, NONE, [instr.args[0]]))
                unwatched.add(instr.args[0])
        block.instrs, leaving[block] = instrs, unwatched


def _stores_pointer(instr: Instr, unit: Unit) -> bool:
    if instr.op not in (ops.SET, ops.SET_ITEM, ops.COPY_ITEMS):
        return False
    owner, value = instr.args[0].type, instr.args[-1]
    assert isinstance(owner, Instance)
    if instr.op is ops.COPY_ITEMS:
        return bool(unit.layouts.of(owner.field(ITEMS).type).pointer_offsets)
    while isinstance(value, Instr) and value.op is ops.WRAP:
        value = value.args[0]
    return not isinstance(value, Const) and bool(unit.layouts.of(value.type).pointer_offsets)
