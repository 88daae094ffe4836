"""A thread that takes a derivative has a small heap for its tape, which is never collected."""

from __future__ import annotations

from unboxed.cuda import protocol
from unboxed.cuda.compiler.operations import HEAP
from unboxed.cuda.compiler.stack import object_at
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Fault, Function, Instr, Value, integer
from unboxed.layouts import heap
from unboxed.layouts.engine import Layouts
from unboxed.types import BOOL, INT, NONE, POINTER, Instance

_FULL = Fault(MemoryError, f"a derivative in a kernel has {protocol.TAPE_BYTES} bytes for its tape")
# The state of a heap: its next free byte, and how many are left.
_NEXT_AT, _LEFT_AT, _STATE_SIZE = 0, 8, 16
_MOST_ITEMS = 1 << 40


def give_heap(functions: list[Function], layouts: Layouts) -> int:
    """The first function is the kernel. Gives the bytes of stack that the heap takes, which are
    none if the kernel says where it is."""
    root = functions[0]
    is_placed = any(instr.op is HEAP for function in functions for instr in function.instrs())
    size = 0 if is_placed else protocol.TAPE_BYTES
    builder, rest = Builder(root, root.entry), root.entry.instrs
    root.entry.instrs = []
    state = builder.emit(ops.SCRATCH, POINTER, attr=_STATE_SIZE)
    if size:
        builder.emit(HEAP, NONE, builder.emit(ops.SCRATCH, POINTER, attr=size), integer(size))
    root.entry.instrs += rest
    for function in functions:
        _use_heap(
            function, state if function is root else function.entry.add_param(POINTER), layouts
        )
    return size


def _use_heap(function: Function, state: Value, layouts: Layouts) -> None:
    def rule(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.CALL:
            instr.args = [*instr.args, state]
        elif instr.op is HEAP:
            return _set(builder, state, *instr.args)
        elif instr.op in (ops.NEW, ops.NEW_ITEMS):
            return _allocate(builder, instr, state, layouts)
        return None

    edit.rewrite(function, rule)
    graph.sort_blocks(function)


def _word(builder: Builder, state: Value, at: int) -> Value:
    return builder.emit(ops.OFFSET, POINTER, state, integer(at))


def _set(builder: Builder, state: Value, start: Value, left: Value) -> Value:
    for at, value in ((_NEXT_AT, start), (_LEFT_AT, left)):
        builder.emit(ops.STORE, NONE, _word(builder, state, at), value, NOTHING, attr="device")
    return NOTHING


def _allocate(builder: Builder, new: Instr, state: Value, layouts: Layouts) -> Value:
    assert isinstance(new.type, Instance)
    size: Value = integer(heap.HEADER + layouts.contents(new.type).size + 16)
    fits: Value | None = None
    if new.op is ops.NEW_ITEMS:
        fits = builder.compare("lt", new.args[0], integer(_MOST_ITEMS))
        items = builder.emit(ops.MUL, INT, new.args[0], integer(layouts.item(new.type).size))
        size = builder.emit(ops.ADD, INT, size, items)
    size = builder.emit(ops.AND, INT, size, integer(-16))
    start, left = (
        builder.emit(ops.LOAD, held, _word(builder, state, at), NOTHING, attr="device")
        for held, at in ((POINTER, _NEXT_AT), (INT, _LEFT_AT))
    )
    has_room = builder.compare("le", size, left)
    has_room = builder.emit(ops.AND, BOOL, fits, has_room) if fits else has_room
    builder.emit(ops.CHECK, NONE, has_room, attr=_FULL)
    end = builder.emit(ops.OFFSET, POINTER, start, size)
    _set(builder, state, end, builder.emit(ops.SUB, INT, left, size))
    if new.op is ops.NEW_ITEMS and new.type != heap.MEMORY:  # its pointers must start null
        memset = builder.emit(ops.SYMBOL, POINTER, attr="memset")
        builder.emit(ops.CALL_C, NONE, memset, start, integer(0), size)
    return object_at(builder, new, start)
