"""Counts the turns of an innermost loop in advance, where it tests its counters as it goes.

A loop over lists, above all through `zip`, reads their sizes and buffers on every turn, and has a
way out for each. Counted, it needs no links between its frames, and those reads are kept once.
They are moved out behind the tests of the first turn, so none is made that would not have been.
A copy of the tests then takes the way out.
"""

from __future__ import annotations

from typing import NamedTuple

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Edge, Instr, Value, integer
from unboxed.passes.autodiff.errors import reaching_return
from unboxed.passes.autodiff.forms import READ, Routine, exact, is_linear
from unboxed.passes.autodiff.regions import Location
from unboxed.passes.autodiff.shaping import IsUnchanged, steps_of
from unboxed.passes.loops import MOST_TURNS, OPPOSITE, step_of, steps_between
from unboxed.types import INT


class _Test(NamedTuple):
    """The loop goes on while `counter + shift` compares so with `bound`."""

    block: Block
    counter: Value
    shift: int
    how: str
    bound: Value
    stays: Edge
    leaves: Edge


def count_turns(
    routine: Routine, is_unchanged: IsUnchanged, locations: dict[Instr, Location]
) -> None:
    graph.sort_blocks(routine)
    for header in [loop.header for loop in graph.innermost_loops(routine)]:
        loop = next(loop for loop in graph.innermost_loops(routine) if loop.header is header)
        counting = _Counting(routine, loop, is_unchanged)
        if counting.is_worth_it():
            twins = counting.run()
            locations |= {twins[read]: locations[read] for read in twins.keys() & locations}  # type: ignore[index, misc]


class _Counting:
    def __init__(self, routine: Routine, loop: graph.Loop, is_unchanged: IsUnchanged) -> None:
        self.routine, self.loop, self.is_unchanged = routine, loop, is_unchanged
        self.steps = steps_of(loop.header, loop.latches)
        self.varying = set(graph.homes(loop.blocks))
        self.tests: list[_Test] = []
        self.fixed: dict[Block, list[Instr]] = {}
        block, edges = loop.header, graph.incoming(routine)
        while block is loop.header or (len(edges[block]) == 1 and not block.params):
            self._find_fixed(block)
            if not (test := self._test_in(block)):
                break
            self.tests.append(test)
            block = test.stays.target

    def _find_fixed(self, block: Block) -> None:
        fixed = self.fixed[block] = list[Instr]()
        for instr in block.instrs[:-1]:
            if instr.effects & ops.FAILS and instr.op not in (ops.CHECKED, ops.INDEX):
                break  # it may be what makes a pointer safe to follow
            is_field = instr.op is READ and instr.attr.op is ops.GET
            if is_linear(instr) or not self.varying.isdisjoint(instr.args):
                continue
            is_cast = instr.op in (ops.BITCAST, ops.LENGTH)
            if is_cast or (is_field and self.is_unchanged(instr, self.loop.blocks)):
                self.varying.remove(instr)
                fixed.append(instr)

    def _test_in(self, block: Block) -> _Test | None:
        *body, last = block.instrs
        test = last.args[0] if last.op is ops.BRANCH else None
        if not isinstance(test, Instr) or test.op is not ops.COMPARE:
            return None
        if not all(map(_can_repeat, body)) or test.args[1] in self.varying:
            return None
        stays, leaves = last.edges
        how = test.attr
        if stays.target not in self.loop.blocks:
            stays, leaves, how = leaves, stays, OPPOSITE[how]
        if leaves.target in self.loop.blocks or stays.target is self.loop.header:
            return None
        for counter, step in self.steps.items():
            shift = 0 if test.args[0] is counter else step_of(counter, test.args[0])
            if shift is not None and step and how in (("lt", "le") if step > 0 else ("gt", "ge")):
                return _Test(block, counter, shift, how, test.args[1], stays, leaves)
        return None

    def is_worth_it(self) -> bool:
        blocks, tests = self.loop.blocks, self.tests
        onward = reaching_return(self.routine).difference(blocks)
        ways_out = [edge for block in blocks for edge in block.last.edges if edge.target in onward]
        if not tests or ways_out != [test.leaves for test in tests]:
            return False
        if any(block.last.op is ops.TRY for block in blocks):
            return False
        (first, *others), body = tests, self.fixed.get(tests[-1].stays.target, ())
        is_plain = (first.shift, first.how, self.steps[first.counter]) == (0, "lt", 1)
        return bool(others) or not is_plain or any(instr.op is READ for instr in body)

    def run(self) -> dict[Value, Value]:
        """Gives the copies that it makes of the values in the tests."""
        header, twins = self.loop.header, dict[Value, Value]()
        copies = edit.copy_blocks([test.block for test in self.tests], twins)
        self.routine.blocks += copies.values()
        last = self.tests[-1]
        edit.decide(copies[last.block].last, last.block.last.edges.index(last.leaves))

        builder = Builder(self.routine, header, header.last.site)
        top, builder.block = builder.new_block(), builder.new_block()
        top.params, header.params = header.params, []
        state = [*top.params]
        initial = {param: builder.block.add_param(param.type) for param in state}
        for _, edge in self.loop.entries:
            edge.target = builder.block
        turns: Value = integer(MOST_TURNS)
        for test in self.tests:
            self._move_fixed(builder, test.block)
            otherwise = Edge(copies[header], [*initial.values()])
            later = self._later_turns(builder, test, initial[test.counter], otherwise)
            turns = builder.emit(ops.INTRINSIC, INT, turns, later, attr="umin")
            edit.decide(test.block.last, test.block.last.edges.index(test.stays))
        self._move_fixed(builder, last.stays.target)
        turns = exact(builder, "add", turns, 1)
        builder.jump(top, [*initial.values(), integer(0)])

        turn, builder.block = top.add_param(INT), top
        edges = Edge(header), Edge(copies[header], state)
        builder.end(ops.BRANCH, builder.compare("lt", turn, turns), edges=edges)
        header.instrs.insert(0, following := Instr(ops.EXACT, INT, [turn, integer(1)], "add"))
        for _, edge in self.loop.latches:
            edge.target, edge.args = top, [*edge.args, following]

        homes = graph.homes(self.routine.blocks)
        both = ((v, twin) for v, twin in twins.items() if v in homes)
        edit.repair(self.routine, {v: {homes[v]: v, homes[twin]: twin} for v, twin in both})
        return twins

    def _move_fixed(self, builder: Builder, block: Block) -> None:
        fixed = self.fixed.get(block, [])
        builder.block.instrs += fixed
        block.instrs = [instr for instr in block.instrs if instr not in fixed]

    def _later_turns(self, builder: Builder, test: _Test, start: Value, otherwise: Edge) -> Value:
        """How many turns pass a test after the first, if that does, as an unsigned number."""
        step, passed = self.steps[test.counter], builder.new_block()
        first = builder.emit(ops.ADD, INT, start, integer(test.shift))
        passes = builder.compare(test.how, first, test.bound)
        builder.end(ops.BRANCH, passes, edges=(Edge(passed), otherwise))
        builder.block = passed
        low, high = (first, test.bound) if step > 0 else (test.bound, first)
        return steps_between(builder, low, high, integer(abs(step)), test.how in ("lt", "gt"))


def _can_repeat(instr: Instr) -> bool:
    is_harmless = instr.effects <= ops.GUARDED or instr.op in (READ, ops.CHECKED)
    return is_harmless and not is_linear(instr)
