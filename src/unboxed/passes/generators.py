"""Turns a function that yields into one that resumes a generator object.

The values that live across a `yield` become fields of the generator, and `_state` says where to
carry on. Once this is inlined and the object is scalarised, what remains is an ordinary loop.
"""

from __future__ import annotations

import types

from unboxed.frontend.lookup import is_library_generator
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Edge, Fault, Function, Value, integer, static
from unboxed.layouts.heap import FAILURE
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import INT, NONE, Instance, Marker, widen

RUNNING, FINISHED = -2, -1
_REENTERED = Fault(ValueError, "generator already executing")
_INTERRUPTED = Fault(
    NotImplementedError, "this iterator cannot be used again once it has raised", fatal=True
)


def make_state_machine(function: Function, unit: Unit) -> None:
    if not function.resumes:
        return
    simplify(function)
    generator, start = function.params[0], function.entry
    assert isinstance(generator.type, Instance) and generator.type.cls is types.GeneratorType
    live = graph.live_in(function, lambda value: value is not generator)
    homes = graph.homes(function.blocks)
    resumptions = [start]
    variants: dict[Value, dict[Block, Value]] = {}
    builder = Builder(function, start)

    def set_state(state: int) -> None:
        builder.emit(ops.SET, NONE, generator, integer(state), attr="_state")

    for block in [b for b in function.blocks if b.last.op in (ops.YIELD, ops.RETURN)]:
        builder.block, last = block, block.instrs.pop()
        needed = {v for edge in last.edges for v in (*live[edge.target], *edge.args)} - {generator}
        saved = [(f"_saved{at}", value) for at, value in enumerate(homes) if value in needed]
        for name, value in saved:
            widen(generator.type.field(name), value.type)
            builder.emit(ops.SET, NONE, generator, value, attr=name)
        set_state(len(resumptions) if last.edges else FINISHED)
        builder.end(ops.RETURN, *last.args)
        if last.edges:
            builder.block = resumed = builder.new_block()
            resumed.handler = None
            resumptions.append(resumed)
            for name, value in saved:
                loaded = builder.emit(ops.GET, value.type, generator, attr=name)
                variants.setdefault(value, {homes[value]: value})[resumed] = loaded
            builder.end(ops.JUMP, edges=last.edges)

    entry, dispatch, pad = Block(), Block(), Block()
    entry.params, start.params = start.params, []
    for block in function.blocks:
        block.handler = block.handler or pad
    function.blocks = [entry, dispatch, pad, *function.blocks]
    builder.block = entry
    builder.end(ops.TRY, edges=(Edge(dispatch), Edge(pad)))
    builder.block = pad  # an exception ends the generator
    error = builder.emit(ops.CAUGHT, FAILURE)
    # One of CPython's own iterators would carry on, which a generator in its place cannot.
    stands_in = is_library_generator(generator.type)
    if not stands_in:
        set_state(FINISHED)
    builder.end(ops.RAISE, error, attr=False)

    builder.block = dispatch
    state = builder.emit(ops.GET, INT, generator, attr="_state")
    for number, target in reversed(list(enumerate(resumptions))):
        builder.block, rest = builder.fork(builder.compare("eq", state, integer(number)))
        set_state(RUNNING)
        builder.jump(target)
        builder.block = rest
    running, builder.block = builder.fork(builder.compare("eq", state, integer(RUNNING)))
    builder.end(ops.RETURN, builder.emit(ops.WRAP, function.result, static(Marker.DONE)))
    builder.block = running
    builder.end(ops.FAIL, attr=_INTERRUPTED if stands_in else _REENTERED)
    edit.repair(function, variants)
    simplify(function)
