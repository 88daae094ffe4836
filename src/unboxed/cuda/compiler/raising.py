"""Errors in a kernel. A thread can only say where it failed, and the host makes the exception.

The end of a `raise`, which builds the exception and its message, becomes a function of the host.
The numbers and strings that go into it are the *payload*.
"""

from __future__ import annotations

from collections.abc import Sequence

from unboxed.cuda import protocol
from unboxed.cuda.compiler.operations import RAISE_ON_HOST
from unboxed.frontend.program import instances_in
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Fault, Function, Instr, Site, Value, integer
from unboxed.layouts.engine import Layouts
from unboxed.passes.simplify import simplify
from unboxed.types import INT, NEVER, NONE, POINTER, STR, Record, Type, tuple_of

#: A place that an error passes: what starts there, if anything, and the user's lines.
Origin = tuple[Fault | Function | None, Site | None]

# These give an object that already exists.
_FETCHES = (ops.GET, ops.GET_ITEM, ops.EXTRACT, ops.UNWRAP, ops.BITCAST, ops.SELECT)


def drop_handlers(function: Function) -> None:
    """A generator notes that an error has ended it, which matters only if the error is caught."""
    for opener in [block for block in function.blocks if block.last.op is ops.TRY]:
        body, pad = opener.last.edges[0], opener.successors[1]
        if all(instr.op in (ops.CAUGHT, ops.SET, ops.RAISE) for instr in pad.instrs):
            opener.instrs[-1] = Instr(ops.JUMP, NONE, [], edges=(body,))
            for block in function.blocks:
                if block.handler is pad:
                    block.handler = pad.handler
    simplify(function)


def outline_raises(
    function: Function, originals: dict[Function, Function], layouts: Layouts
) -> None:
    for number, block in enumerate(function.blocks):
        if block.last.op is not ops.RAISE or block.handler:
            continue
        moved = _making_of(block)
        inputs = {v: None for i in moved for v in i.args if not isinstance(v, Const)}
        payload = [value for value in inputs if value not in moved]
        if not can_leave([value.type for value in payload], layouts, strings=True):
            _drop_arguments(block, moved)
            continue
        host = Function(f"{function.name}.raise{number}", [Block()], NEVER, inline="cold")
        params: dict[Value, Value] = {value: host.entry.add_param(value.type) for value in payload}
        last = block.last
        block.instrs = [instr for instr in block.instrs if instr not in moved]
        builder = Builder(function, block)
        builder.emit(RAISE_ON_HOST, NONE, *payload, attr=host)
        builder.site = last.site
        builder.end(ops.UNREACHABLE)
        for instr in moved:
            edit.substitute_in(instr, params)
            instr.attr = originals[instr.attr] if instr.op is ops.CALL else instr.attr
        host.entry.instrs = moved


def can_leave(types: list[Type], layouts: Layouts, strings: bool) -> bool:
    """Whether values of these types can be a payload."""
    plain = layouts.of(tuple_of(held for held in types if not (strings and held == STR)))
    fits = layouts.of(tuple_of(types)).size <= protocol.MOST_PAYLOAD_BYTES
    return fits and not any("ptr" in leaf.llvm for leaf in plain.leaves)


def _drop_arguments(block: Block, moved: list[Instr]) -> None:
    """The library's own error keeps its class, as for a missing key that is an object."""
    cls = block.last.args[0].type.cls
    if block.last.site is None and cls.__module__ == "builtins" and issubclass(cls, Exception):
        block.instrs = [instr for instr in block.instrs if instr not in moved]
        fault = Fault(cls, "(its argument stays on the device)")
        block.instrs.append(Instr(ops.FAIL, NONE, [], fault))


def _making_of(block: Block) -> list[Instr]:
    """The instructions of a block that make or use the objects which go into its exception."""
    moved: set[Value] = {block.last}
    size = 0
    while size != (size := len(moved)):
        for instr in block.instrs:
            if instr in moved:
                moved.update(v for v in instr.args if v in block.instrs and _is_made(v))
            elif not moved.isdisjoint(instr.args):
                moved.add(instr)
    return [instr for instr in block.instrs if instr in moved]


def _is_made(value: Value) -> bool:
    return isinstance(value, Instr) and value.op not in _FETCHES and any(instances_in(value.type))


def payload_of(host: Function) -> Record:
    return tuple_of(param.type for param in host.params)


def replayer(name: str, origins: Sequence[Origin], take_text: Function) -> Function:
    """A function of a trace and a record, which raises what a thread did, through the same lines.

    `take_text` copies the string at a position in the record.
    """
    function = Function(name, [Block()], NEVER, inline="cold")
    trace, record = function.entry.add_param(INT), function.entry.add_param(POINTER)
    builder = Builder(function, function.entry)
    place = builder.emit(ops.AND, INT, trace, integer((1 << protocol.PLACE_BITS) - 1))
    for number, (start, site) in enumerate(origins, 1):
        builder.block, rest = builder.fork(builder.compare("eq", place, integer(number)))
        builder.site = site
        if isinstance(start, Fault):
            builder.end(ops.FAIL, attr=start)
        else:
            if start is None:
                inner = builder.emit(ops.SHR, INT, trace, integer(protocol.PLACE_BITS))
                builder.emit(ops.CALL, NEVER, inner, record, attr=function)
            else:
                builder.emit(ops.CALL, NEVER, *_payload(builder, start, take_text), attr=start)
            builder.end(ops.UNREACHABLE)
        builder.block, builder.site = rest, None
    builder.end(ops.FAIL, attr=Fault(RuntimeError, "the GPU has reported an unknown error"))
    graph.sort_blocks(function)
    return function


def _payload(builder: Builder, host: Function, take_text: Function) -> list[Value]:
    record, wanted = builder.function.params[1], payload_of(host)
    stored = wanted.with_items(INT if kind == STR else kind for kind in wanted.items)
    address = builder.emit(ops.OFFSET, POINTER, record, integer(protocol.PAYLOAD_AT))
    parts = builder.parts(builder.emit(ops.LOAD, stored, address, NOTHING))
    return [
        builder.emit(ops.CALL, STR, record, part, attr=take_text) if kind == STR else part
        for part, kind in zip(parts, wanted.items, strict=True)
    ]
