"""Checks the invariants of a function:

1. Each block ends in its only terminator, and its edges lead to blocks of the function.
2. An operation has as many operands and edges as it declares, and belongs to this level.
3. A value is defined before it is used, in a block that dominates the use.
4. Edges, calls, returns and stores pass values of exactly the types that are expected.
5. Operands have the types that their operation needs, and an intrinsic is one that we know.
6. A handler has no parameters, and is named by a `try` that dominates the blocks it handles.
7. Only `cast_space` changes an address space, and vectors that meet have as many lanes.
"""

from __future__ import annotations

from unboxed.ir import graph, ops
from unboxed.ir.machine_rules import machine_problem
from unboxed.ir.nodes import Block, Const, Function, Instr, Value
from unboxed.ir.printer import Printer
from unboxed.types import BOOL, INT, ITEMS, Instance, Pointer, Record, Type
from unboxed.types.vectors import shaped_like

_SAME_TYPE = (
    ops.ADD,
    ops.SUB,
    ops.MUL,
    ops.DIV,
    ops.REM,
    ops.AND,
    ops.OR,
    ops.XOR,
    ops.SHL,
    ops.SHR,
    ops.NEG,
    ops.SCALE,
)


class InvalidIR(Exception):
    """A fault in the compiler, never in the user's program."""


#: The signatures of instructions that have passed, each with the objects whose ids it holds.
Sound = dict[tuple[int, ...], object]


def verify(function: Function, level: str, sound: Sound | None = None) -> None:
    sound = {} if sound is None else sound

    def require(holds: object, problem: str, instr: Instr | None = None) -> None:
        if not holds:
            printer = Printer()
            text = printer.function(function)
            raise InvalidIR(f"{problem}{f': {printer.instr(instr)}' if instr else ''}\n{text}")

    known = set(function.blocks)
    for block in function.blocks:
        require(block.instrs and block.last.op.edges is not None, "a block has no terminator")
        require(all(i.op.edges is None for i in block.instrs[:-1]), "a terminator is in mid-block")
        require(known.issuperset(block.successors), "an edge leaves the function", block.last)
    reached = graph.postorder([function.entry], lambda block: block.successors)
    require(len(reached) == len(function.blocks), "a block cannot be reached")
    dominators = graph.Dominators(function)
    tries = {b.last.edges[1].target: b for b in function.blocks if b.last.op is ops.TRY}
    home: dict[Value, Block] = {}
    for block in function.blocks:
        if handler := block.handler:
            opened = handler in tries and dominators.dominates(tries[handler], block)
            require(opened and not handler.params, "a handler is not opened by a dominating try")
        home.update(dict.fromkeys(block.params, block))
        for instr in block.instrs:
            for value in instr.operands:
                source = home.get(value)
                if source is not block and not isinstance(value, Const):
                    defined = source and dominators.dominates(source, block)
                    require(defined, "a value is used where it is not defined", instr)
            home[instr] = block
            parts = instr.op, level, instr.type, instr.attr, *[value.type for value in instr.args]
            signature = tuple(map(id, parts))
            if instr.edges or signature not in sound:
                problem = _problem_with(instr, function, level)
                require(not problem, problem, instr)
                if instr.op.edges is None and instr.op is not ops.CALL:
                    sound[signature] = parts


def _problem_with(instr: Instr, function: Function, level: str) -> str:
    op = instr.op
    if op.arity not in (None, len(instr.args)):
        return "wrong number of operands"
    if (op.edges or 0) != len(instr.edges):
        return "wrong number of edges"
    if op.level not in ("", level):
        return f"not an operation of the {level} level"
    if problem := machine_problem(instr):
        return problem
    if any(_types(edge.args) != _types(edge.target.params) for edge in instr.edges):
        return "an edge has the wrong types"
    return "" if _is_well_typed(instr, function) else "wrong operand types"


def _types(values: list[Value]) -> list[Type]:
    return [value.type for value in values]


def _is_well_typed(instr: Instr, function: Function) -> bool:
    op, result, types = instr.op, instr.type, _types(instr.args)
    first = types[0] if types else None
    if op in _SAME_TYPE:
        return all(operand == result for operand in types)
    match op:
        case ops.INTRINSIC:
            return all(operand == result for operand in types)
        case ops.CHECKED | ops.EXACT | ops.INDEX:
            return types == [INT, INT] and result is INT
        case ops.BRANCH | ops.CHECK:
            return first is BOOL
        case ops.SELECT:
            return types in ([BOOL, result, result], [shaped_like(BOOL, result), result, result])
        case ops.RETURN | ops.YIELD:
            return first == function.result
        case ops.CALL:
            return types == _types(instr.attr.params) and result == instr.attr.result
        case ops.MAKE:
            return isinstance(result, Record) and tuple(types) == result.items
        case ops.EXTRACT:
            return (
                isinstance(first, Record) and first.items[first.names.index(instr.attr)] == result
            )
        case ops.WRAP:
            return all(member in result.members for member in types[0].members)
        case ops.UNWRAP:
            return all(member in types[0].members for member in result.members)
        case ops.GET | ops.GET_ITEM | ops.SET | ops.SET_ITEM:
            held = result if op in (ops.GET, ops.GET_ITEM) else types[-1]
            field = first.fields.get(instr.attr or ITEMS) if isinstance(first, Instance) else None
            return field is not None and field.type == held
        case ops.LOAD | ops.STORE | ops.ATOMIC:
            return isinstance(first, Pointer)
    return True
