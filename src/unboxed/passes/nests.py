"""Unrolls short loops, above all one whose counter bounds another, as over a small triangle.

The inner loop is too short to repay its guards, and LLVM cannot see how short. Once the outer one
is gone, every count is a constant, and the inner ones go too.
"""

from __future__ import annotations

from typing import NamedTuple

from unboxed.ir import edit, graph, ops
from unboxed.ir.nodes import Block, Const, Function, Instr, Value
from unboxed.passes.guards import origin_of
from unboxed.passes.loops import step_of
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit

_MOST_TURNS, _LARGEST_RESULT, _LARGEST_SHORT = 12, 3000, 300


class _Short(NamedTuple):
    """A loop of the form `while counter < bound`, whose counter starts at a constant."""

    blocks: list[Block]
    counter: Value
    turns: int

    @property
    def size(self) -> int:
        return sum(len(block.instrs) for block in self.blocks)


def unroll_nests(function: Function, unit: Unit) -> None:
    for header in _deciding_bounds(function):
        outer = _short_loop(function, header)
        if outer and (inner := _bounded_by(outer)):
            if outer.size * outer.turns**2 // 2 <= _LARGEST_RESULT:
                for copy in _unroll(function, outer, inner):
                    if loop := _short_loop(function, copy):
                        _unroll(function, loop, [])


def unroll_short_loops(function: Function, unit: Unit) -> None:
    """Before differentiating, since a loop needs frames on the tape and hides what it stores."""
    for header in function.blocks[::-1]:
        loop = _short_loop(function, header)
        if loop and loop.size * loop.turns <= _LARGEST_SHORT:
            _unroll(function, loop, [])


def _deciding_bounds(function: Function) -> list[Block]:
    """The headers whose counter may be the bound of another loop."""
    tests = {block: test for block in function.blocks if (test := _test_of(block))}
    bounds = {origin_of(t.args[1], lambda by: isinstance(by, Const))[0] for t in tests.values()}
    return [header for header, test in tests.items() if test.args[0] in bounds]


def _test_of(header: Block) -> Instr | None:
    test = header.last.args[0] if header.last.op is ops.BRANCH else None
    is_test = isinstance(test, Instr) and (test.op, test.attr) == (ops.COMPARE, "lt")
    return test if is_test and test.args[0] in header.params else None  # type: ignore[return-value, union-attr]


def _short_loop(function: Function, header: Block) -> _Short | None:
    test = _test_of(header)
    if not test or not isinstance(bound := test.args[1], Const) or bound.value > _MOST_TURNS:
        return None
    edges, counter = graph.incoming(function), test.args[0]
    given = [(s, edge.args[header.params.index(counter)]) for s, edge in edges.get(header, ())]
    starts = {value.value for _, value in given if isinstance(value, Const)}
    latches = [source for source, value in given if not isinstance(value, Const)]
    steps = {step_of(counter, value) for source, value in given if source in latches}
    if len(starts) != 1 or steps != {1} or (start := starts.pop()) < 0:
        return None
    inside = graph.loop_blocks(header, latches, edges)
    blocks = [block for block in function.blocks if block in inside]
    if blocks[0] is not header or header.successors[1] in inside:
        return None
    if any(source in inside and source not in latches for source, _ in given):
        return None
    if any(block.handler or block.last.op is ops.TRY for block in blocks):
        return None
    return _Short(blocks, counter, max(bound.value - start, 0))


def _bounded_by(outer: _Short) -> list[Block]:
    """The headers of the loops inside whose bound is the outer counter, or a constant from it."""

    def is_counter(bound: Value) -> bool:
        return bound is outer.counter or step_of(outer.counter, bound) is not None

    return [b for b in outer.blocks[1:] if (test := _test_of(b)) and is_counter(test.args[1])]


def _unroll(function: Function, loop: _Short, wanted: list[Block]) -> list[Block]:
    """Gives the copies of the `wanted` blocks. The last copy of the header only leaves."""
    header, found = loop.blocks[0], list[Block]()
    ways_in = [
        edge for source, edge in graph.incoming(function)[header] if source not in loop.blocks
    ]
    own = graph.homes(loop.blocks)
    outside = (i for b in function.blocks if b not in loop.blocks for i in b.instrs)
    variants = {v: {own[v]: v} for instr in outside for v in instr.operands if v in own}
    for _ in range(loop.turns + 1):
        values: dict[Value, Value] = {}
        copies = edit.copy_blocks(loop.blocks, values)
        function.blocks += copies.values()
        for edge in ways_in:
            edge.target = copies[header]
        ways_in = [e for b in copies.values() for e in b.last.edges if e.target is copies[header]]
        for value, definitions in variants.items():
            definitions[copies[own[value]]] = values[value]
        found += [copies[block] for block in wanted]
    for edge in ways_in:
        edge.target = header
    edit.repair(function, variants)
    simplify(function)
    return found
