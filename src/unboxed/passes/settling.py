"""Gives a loop a second copy for when its totals have settled on one kind of number.

After `total = 0`, a conditional `total += x` leaves an int until the first float is added, and a
float from then on. The original loop runs until that turn. The copy has no union to test.
"""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import Edge, Function, Instr, Value, boolean
from unboxed.types import BOOL, Scalar, Type, Union

_LARGEST_LOOP = 200


def settle(function: Function, loop: Loop) -> bool:
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    if len(loop.latches) != 1 or len(instrs) > _LARGEST_LOOP:
        return False
    latch, back = loop.latches[0]
    if latch.last.op is not ops.JUMP or any(instr.op in (ops.TRY, ops.CALL) for instr in instrs):
        return False
    settled: dict[Value, Type] = {}
    for param, again in zip(loop.header.params, back.args, strict=True):
        settled |= _settling(loop, param, again) if isinstance(param.type, Union) else {}
    if not settled:
        return False

    values: dict[Value, Value] = {}
    copies = edit.copy_blocks(loop.blocks, values)
    function.blocks += copies.values()
    wholes: dict[Value, Value] = {}
    for block, copy in copies.items():
        for at, param in enumerate(block.params):
            if param in settled:
                copy.params[at] = Value(settled[param])
                whole = Instr(ops.WRAP, param.type, [copy.params[at]])
                wholes[values[param]] = whole
                values[param] = whole
                copy.instrs.insert(0, whole)
    edit.substitute(copies.values(), wholes)
    for edge in (edge for copy in copies.values() for edge in copy.last.edges):
        for at, (arg, param) in enumerate(zip(edge.args, edge.target.params, strict=True)):
            if isinstance(arg, Instr) and arg.type != param.type:
                edge.args[at] = arg.args[0]

    variants = {
        value: {block: value, copy: values[value]}
        for block, copy in copies.items()
        for value in (*block.params, *block.instrs[:-1])
    }
    builder = Builder(function, latch, latch.instrs.pop().site)
    passed = list(zip(loop.header.params, back.args, strict=True))
    has_settled: Value = boolean(True)
    for param, again in passed:
        if param in settled:
            holds = builder.emit(ops.IS, BOOL, again, attr=settled[param])
            has_settled = builder.emit(ops.AND, BOOL, holds, has_settled)
    onwards = builder.new_block()
    builder.end(ops.BRANCH, has_settled, edges=(Edge(onwards), back))
    builder.block = onwards
    state = [builder.emit(ops.UNWRAP, settled[p], v) if p in settled else v for p, v in passed]
    builder.jump(copies[loop.header], state)
    edit.repair(function, variants)
    return True


def _settling(loop: Loop, total: Value, again: Value) -> dict[Value, Type]:
    """The parameters that a total passes through, if every turn that adds gives it one type."""
    given: dict[Value, list[Value]] = {}
    for edge in (edge for block in loop.blocks for edge in block.last.edges):
        if edge.target in loop.blocks[1:]:
            for param, arg in zip(edge.target.params, edge.args, strict=True):
                given.setdefault(param, []).append(arg)
    links = graph.postorder([again], lambda value: list(given.get(value, ())))
    sources = [link for link in links if link not in given and link is not total]
    numbers = [s.args[0] for s in sources if isinstance(s, Instr) and s.op is ops.WRAP]
    kinds = {number.type for number in numbers}
    if len(numbers) < len(sources) or len(kinds) != 1 or not isinstance(numbers[0].type, Scalar):
        return {}
    inputs = graph.postorder(
        numbers,
        lambda value: list(value.args if isinstance(value, Instr) else given.get(value, ())),
    )
    passes = [total, *(link for link in links if link in given)]
    return dict.fromkeys(passes, numbers[0].type) if total in inputs else {}
