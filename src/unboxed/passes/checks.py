"""Range analysis: removes the overflow checks, index checks and comparisons that cannot fail."""

from __future__ import annotations

import operator
from dataclasses import dataclass

from unboxed.ir import edit, graph, ops
from unboxed.ir.nodes import Block, Const, Function, Instr, Value, boolean
from unboxed.passes.loops import OPPOSITE, step_of
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import INT, Scalar

Range = tuple[int, int]

ANY: Range = (-(1 << 63), (1 << 63) - 1)
_LENGTHS: Range = (0, 1 << 56)


@dataclass(frozen=True)
class _Facts:
    """What the tests on the way to a point have shown."""

    ranges: dict[Value, Range]
    below: frozenset[tuple[Value, Value]]


def drop_checks(function: Function, unit: Unit) -> None:
    replacements = _analyse(function).replacements
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if instr not in replacements]
    edit.substitute(function.blocks, replacements)
    if replacements:
        simplify(function)


def bypass_checks(function: Function) -> None:
    """An index that cannot be negative is its own position. Its check stays, but nothing then
    depends on that, so the way back of a derivative need not repeat it."""
    edit.substitute(function.blocks, _analyse(function).positions)


def _analyse(function: Function) -> _Analysis:
    analysis = _Analysis()
    dominators, edges = graph.Dominators(function), graph.incoming(function)
    leaving: dict[Block, _Facts] = {}
    for block in function.blocks:
        analysis.facts = leaving.get(dominators.parent[block], analysis.facts)
        if len(edges[block]) == 1 and (last := edges[block][0][0].last).op is ops.BRANCH:
            analysis.assume(last.args[0], edges[block][0][1] is last.edges[0])
        for at, param in enumerate(block.params):
            if param.type is INT and block is not function.entry:
                analysis.merge(
                    param, [(leaving.get(source), edge.args[at]) for source, edge in edges[block]]
                )
        for instr in block.instrs:
            analysis.visit(instr)
        leaving[block] = analysis.facts
    return analysis


def _result(how: str, a: Range, b: Range) -> Range:
    corners = [getattr(operator, how)(x, y) for x in a for y in b]
    return min(corners), max(corners)


def _fits(bounds: Range) -> bool:
    return ANY[0] <= bounds[0] and bounds[1] <= ANY[1]


def _clamped(bounds: Range) -> Range:
    return max(bounds[0], ANY[0]), min(bounds[1], ANY[1])


class _Analysis:
    def __init__(self) -> None:
        self.defined: dict[Value, Range] = {}
        self.facts = _Facts({}, frozenset())
        self.replacements: dict[Value, Value] = {}
        self.positions: dict[Value, Value] = {}

    def range(self, value: Value, facts: _Facts | None = None) -> Range:
        if isinstance(value, Const):
            return value.value, value.value
        return (facts or self.facts).ranges.get(value) or self.defined.get(value, ANY)

    def merge(self, param: Value, incoming: list[tuple[_Facts | None, Value]]) -> None:
        """A parameter spans its arguments. One that a loop only steps keeps one bound."""
        spans = [self.range(value, facts) for facts, value in incoming if facts]
        low, high = min(span[0] for span in spans), max(span[1] for span in spans)
        for facts, value in incoming:
            if facts is None:
                step = 0 if value is param else step_of(param, value)
                low = low if step is not None and step >= 0 else ANY[0]
                high = high if step is not None and step <= 0 else ANY[1]
        self.defined[param] = low, high

    def assume(self, condition: Value, outcome: bool) -> None:
        if not isinstance(condition, Instr):
            return
        if condition.op is ops.XOR and isinstance(condition.args[1], Const):
            self.assume(condition.args[0], outcome != condition.args[1].value)
        elif condition.op is ops.COMPARE and condition.args[0].type is INT:
            how = condition.attr if outcome else OPPOSITE[condition.attr]
            a, b = condition.args[::-1] if how in ("gt", "ge") else condition.args
            if how not in ("eq", "ne"):
                gap = int(how in ("lt", "gt"))
                (a_low, a_high), (b_low, b_high) = self.range(a), self.range(b)
                learnt = {
                    a: (a_low, min(a_high, b_high - gap)),
                    b: (max(b_low, a_low + gap), b_high),
                }
                below = self.facts.below | {(a, b)} if gap else self.facts.below
                self.facts = _Facts(self.facts.ranges | learnt, below)

    def visit(self, instr: Instr) -> None:
        edit.substitute_in(instr, self.replacements)
        if instr.op is ops.CHECK:
            self.assume(instr.args[0], True)
        elif instr.op is ops.LENGTH:
            self.defined[instr] = _LENGTHS
        elif instr.op is ops.CAST and instr.type is INT:
            source = instr.args[0].type
            if isinstance(source, Scalar) and source.kind != "float" and source.bits < 64:
                low = -(1 << source.bits - 1) if source.kind == "int" else 0
                self.defined[instr] = low, low + (1 << source.bits) - 1
        elif len(instr.args) == 2 and instr.args[0].type is instr.args[1].type is INT:
            self._binary(instr, self.range(instr.args[0]), self.range(instr.args[1]))

    def _binary(self, instr: Instr, a: Range, b: Range) -> None:
        match instr.op:
            case ops.CHECKED | ops.EXACT:
                bounds = _result(instr.attr, a, b)
                self.defined[instr] = _clamped(bounds)
                if _fits(bounds):
                    instr.op = ops.EXACT
            case ops.ADD | ops.SUB | ops.MUL if _fits(bounds := _result(instr.op.name, a, b)):
                self.defined[instr] = bounds
                instr.op, instr.attr = ops.EXACT, instr.op.name
            case ops.OVERFLOWS if _fits(_result(instr.attr, a, b)):
                self.replacements[instr] = boolean(False)
            case ops.INDEX if a[0] >= 0 and (a[1] < b[0] or tuple(instr.args) in self.facts.below):
                self.replacements[instr] = instr.args[0]
            case ops.INDEX:
                self.defined[instr] = 0, b[1] - 1
                if a[0] >= 0:
                    self.positions[instr] = instr.args[0]
            case ops.REM if b[0] > 0:
                self.defined[instr] = (0 if a[0] >= 0 else 1 - b[1]), b[1] - 1
            case ops.DIV | ops.SHR if a[0] >= 0 and b[0] >= 0:
                self.defined[instr] = 0, a[1]
            case ops.AND if a[0] >= 0 or b[0] >= 0:
                self.defined[instr] = 0, min(high for low, high in (a, b) if low >= 0)
            case ops.COMPARE if instr.attr not in ("eq", "ne"):
                outcomes = {getattr(operator, instr.attr)(x, y) for x in a for y in b}
                if len(outcomes) == 1:
                    self.replacements[instr] = boolean(outcomes.pop())
