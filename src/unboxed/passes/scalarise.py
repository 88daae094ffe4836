"""Escape analysis with scalar replacement: an object that only has its fields read and written
is not allocated, and each field becomes an SSA value."""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.nodes import Block, Function, Instr, Value
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit

Accesses = list[tuple[Block, Instr]]


def scalarise(function: Function, unit: Unit) -> None:
    # An object that was held only by a removed one is found on the next round.
    while local := _local_objects(function):
        replacements: dict[Value, Value] = {}
        edges = graph.incoming(function)
        for accesses in local.values():
            fields = {
                i.attr: (i.type if i.op is ops.GET else i.args[1].type) for _, i in accesses[1:]
            }
            for name, held in fields.items():
                _promote(name, edit.Slot(held, edges, edit.undefined(held)), accesses, replacements)
        gone = {instr for accesses in local.values() for _, instr in accesses}
        for block in function.blocks:
            block.instrs = [instr for instr in block.instrs if instr not in gone]
        edit.substitute(function.blocks, replacements)
        simplify(function)


def _local_objects(function: Function) -> dict[Value, Accesses]:
    """Each object that does not escape, with its allocation and then its accesses in order."""
    objects: dict[Value, Accesses] = {}
    escaped: set[Value] = set()
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op is ops.NEW:
                objects[instr] = [(block, instr)]
            elif objects and instr.op in (ops.GET, ops.SET) and instr.args[0] in objects:
                objects[instr.args[0]].append((block, instr))
                escaped.update(instr.args[1:])
            elif objects:
                escaped.update(instr.operands)
    return {
        o: uses for o, uses in objects.items() if o not in escaped and not _read_by_handler(uses)
    }


def _read_by_handler(accesses: Accesses) -> bool:
    """Whether a handler could read a field that was assigned after its `try`."""
    pads = [block.handler for block, instr in accesses if block.handler and instr.op is ops.SET]
    if not pads:
        return False
    home = accesses[0][0]
    reached = set(graph.postorder(pads, lambda block: block.successors, {home}))
    return any(instr.op is ops.GET and block in reached for block, instr in accesses)


def _promote(
    name: str, slot: edit.Slot, accesses: Accesses, replacements: dict[Value, Value]
) -> None:
    exposed = []
    for block, instr in accesses:
        if instr.op is ops.NEW:
            slot.at_end[block] = edit.undefined(slot.type)
        elif instr.attr != name:
            continue
        elif instr.op is ops.SET:
            slot.at_end[block] = instr.args[1]
        elif block in slot.at_end:
            replacements[instr] = slot.at_end[block]
        else:
            exposed.append((block, instr))
    for block, instr in exposed:
        replacements[instr] = slot.entering(block)
    slot.finish()
