"""Puts on the stack the objects of fixed size that scalar replacement could not take apart.

An object may live there if nothing that points to it is returned, is stored, or is still wanted
when the same instruction runs again.
"""

from __future__ import annotations

from collections import defaultdict

from unboxed.cuda.protocol import MOST_LOCAL_BYTES
from unboxed.frontend.program import instances_in
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Function, Instr, Value, integer
from unboxed.layouts import heap
from unboxed.layouts.engine import Layouts, align_up
from unboxed.types import INT, ITEMS, NONE, POINTER, STR, Instance

_LOADS = (ops.GET, ops.GET_ITEM, ops.LOAD)


def place_objects(functions: list[Function], layouts: Layouts) -> tuple[int, list[Instr]]:
    """Gives the bytes that they take in all, and the objects."""
    stores = (i for f in functions for i in f.instrs() if i.op in (ops.SET, ops.SET_ITEM))
    kept = {STR, *(kind for instr in stores for kind in instances_in(instr.args[-1].type))}
    total, placed = 0, []
    for function in functions:
        sizes = {}
        for block in function.blocks:
            for instr in block.instrs:
                size = _size_of(instr, layouts) if instr.type not in kept else 0
                if 0 < size <= MOST_LOCAL_BYTES - total and _stays(function, block, instr, layouts):
                    sizes[instr] = size
                    total += size

        def rule(builder: Builder, instr: Instr, sizes: dict[Instr, int] = sizes) -> Value | None:
            if instr not in sizes:
                return None
            start = builder.emit(ops.SCRATCH, POINTER, attr=sizes[instr])
            placed.append(made := object_at(builder, instr, start))
            return made

        if sizes:
            edit.rewrite(function, rule)
    return total, placed


def _size_of(instr: Instr, layouts: Layouts) -> int:
    """The bytes that an instruction allocates, or 0 if it does not or that is not known."""
    if instr.op not in (ops.NEW, ops.NEW_ITEMS):
        return 0
    assert isinstance(instr.type, Instance)
    size = heap.HEADER + layouts.contents(instr.type).size
    if instr.op is ops.NEW_ITEMS:
        count = instr.args[0]
        if not isinstance(count, Const) or count.value < 0:
            return 0
        size += count.value * layouts.item(instr.type).size
    return align_up(size, 16)


def _stays(function: Function, home: Block, new: Instr, layouts: Layouts) -> bool:
    flows: dict[Value, list[Value]] = defaultdict(list)
    for instr in function.instrs():
        leaves = layouts.of(instr.type).leaves
        if instr.op not in _LOADS and any("ptr" in leaf.llvm for leaf in leaves):
            for value in instr.args:
                flows[value].append(instr)
        for edge in instr.edges:
            for value, param in zip(edge.args, edge.target.params, strict=True):
                flows[value].append(param)
    made: Value = new
    holders = set(graph.postorder([made], lambda value: list(flows[value])))
    for instr in function.instrs():
        given = instr.args[-1:] if instr.op in (ops.RETURN, ops.SET, ops.SET_ITEM) else ()
        if not holders.isdisjoint(instr.args[1:2] if instr.op is ops.STORE else given):
            return False
    at = home.instrs.index(new)
    live = graph.live_in(function, holders.__contains__)
    wanted = {value for instr in home.instrs[at:] for value in instr.operands}
    wanted.update(*(live[block] for block in home.successors))
    return holders.isdisjoint(wanted.difference(home.instrs[at:]))


def object_at(builder: Builder, new: Instr, start: Value) -> Instr:
    """Its header is marked as static data's is, so that no collector follows it."""
    assert isinstance(new.type, Instance)
    kind = builder.emit(ops.KIND, INT, attr=new.type)
    kind = builder.emit(ops.SHL, INT, kind, integer(8 * (heap.HEADER + heap.KIND_AT)))
    header = builder.emit(ops.OR, INT, kind, integer(heap.MARKS))
    builder.emit(ops.STORE, NONE, start, header, NOTHING, attr="device")
    address = builder.emit(ops.OFFSET, POINTER, start, integer(heap.HEADER))
    made = builder.emit(ops.BITCAST, new.type, address)
    assert isinstance(made, Instr)
    if ITEMS in new.type.fields:
        builder.emit(ops.STORE, NONE, address, new.args[0], NOTHING)
    else:
        for name, variable in new.type.fields.items():
            builder.emit(ops.SET, NONE, made, edit.undefined(variable.type), attr=name)
    return made
