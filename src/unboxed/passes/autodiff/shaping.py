"""Gives a routine the shape that can be walked back: one `return`, and nested loops that each have
one way in, one way round and one way out."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Edge, Function, Instr, Value, integer
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.errors import reaching_return
from unboxed.passes.autodiff.forms import READ, Routine, exact
from unboxed.passes.autodiff.levels import Level, Loop, Way
from unboxed.passes.loops import step_of
from unboxed.types import INT, NONE

#: Whether a read gives the same on every turn of a loop with these blocks.
IsUnchanged = Callable[[Instr, list[Block]], bool]


def find_levels(routine: Routine, is_unchanged: IsUnchanged) -> Level:
    graph.sort_blocks(routine)
    end = Block()
    end.params = list(map(Value, routine.results))
    for block in routine.blocks:
        if block.last.op is ops.RETURN:
            block.instrs[-1] = Instr(ops.JUMP, NONE, [], edges=(Edge(end, block.last.args),))
    Builder(routine, end).end(ops.RETURN, *end.params)
    graph.sort_blocks(routine)
    if end not in routine.blocks:
        return Level(end, end, [end])
    returning = reaching_return(routine)
    headers = _single_entries(routine, [block for block in routine.blocks if block in returning])
    loops = [_LoopShaper(routine, header, is_unchanged).run() for header in headers]
    graph.sort_blocks(routine)
    top = Level(routine.entry, end)
    _arrange(top, {loop.preheader: loop for loop in loops}, reaching_return(routine))
    return top


def _arrange(level: Level, loops: dict[Block, Loop], returning: set[Block]) -> None:
    def following(block: Block) -> list[Block]:
        if block in loops:
            return [loops[block].exit]
        return [] if block is level.last else [b for b in block.successors if b in returning]

    level.blocks = graph.postorder([level.first], following)[::-1]
    for loop in (loops[block] for block in level.blocks if block in loops):
        level.loops[loop.exit], loop.parent = loop, level
        _arrange(loop, loops, returning)


def _single_entries(routine: Routine, blocks: list[Block]) -> list[Block]:
    """The header of each loop, inner ones first. A generator resumes in the middle of a loop, and
    such a loop gets a new header that goes to the right place."""
    headers = []
    for cycle in graph.cycles(blocks):
        edges = graph.incoming(routine)
        entries = [block for block in cycle if any(s not in cycle for s, _ in edges[block])]
        header = entries[0]
        if len(entries) > 1:
            before = len(routine.blocks)
            header, builder, onward = _funnel(routine, [w for b in entries for w in edges[b]])
            _dispatch(builder, header.params[0], onward)
            cycle += routine.blocks[before:]
        headers += [*_single_entries(routine, [b for b in cycle if b is not header]), header]
    return headers


def _funnel(routine: Routine, ways: list[Way]) -> tuple[Block, Builder, list[Edge]]:
    """Send edges to one new block, whose first parameter says which of the onward edges to take."""
    block = Block()
    routine.blocks.append(block)
    block.add_param(INT)
    targets = list({edge.target: None for _, edge in ways})
    onward = [Edge(target, [block.add_param(p.type) for p in target.params]) for target in targets]
    for _, edge in ways:
        given: list[Value] = [integer(targets.index(edge.target))]
        for target in targets:
            given += (
                edge.args
                if target is edge.target
                else [forms.unused(p.type) for p in target.params]
            )
        edge.target, edge.args = block, given
    return block, Builder(routine, block), onward


def _dispatch(builder: Builder, choice: Value, onward: list[Edge], start: int = 0) -> None:
    for number, edge in enumerate(onward[:-1], start):
        rest = builder.new_block()
        is_chosen = builder.compare("eq", choice, integer(number))
        builder.end(ops.BRANCH, is_chosen, edges=(edge, Edge(rest)))
        builder.block = rest
    builder.end(ops.JUMP, edges=(onward[-1],))


def _merge(routine: Routine, ways: list[Way]) -> Block:
    """A new block on these edges, which all have one target."""
    block, target = Block(), ways[0][1].target
    columns = list(zip(*(edge.args for _, edge in ways), strict=True))
    differ = [any(value is not column[0] for value in column) for column in columns]
    pairs = zip(columns, differ, strict=True)
    onward = [block.add_param(column[0].type) if varies else column[0] for column, varies in pairs]
    for _, edge in ways:
        edge.target, edge.args = block, list(itertools.compress(edge.args, differ))
    routine.blocks.append(block)
    Builder(routine, block).jump(target, onward)
    return block


def steps_of(header: Block, latches: list[Way]) -> dict[Value, int]:
    """What each turn adds to a parameter, if that is a constant."""
    steps = {}
    for at, param in enumerate(header.params):
        given = (edge.args[at] for _, edge in latches)
        step, *others = {0 if again is param else step_of(param, again) for again in given}
        if param.type is INT and step is not None and not others:
            steps[param] = step
    return steps


class _LoopShaper:
    def __init__(self, routine: Routine, header: Block, is_unchanged: IsUnchanged) -> None:
        graph.sort_blocks(routine)
        self.routine, self.header, self.dominators = routine, header, graph.Dominators(routine)
        edges, returning = graph.incoming(routine), reaching_return(routine)
        self.latches = [way for way in edges[header] if self.dominators.dominates(header, way[0])]
        inside = graph.loop_blocks(header, (source for source, _ in self.latches), edges)
        blocks = [block for block in routine.blocks if block in inside]
        self.exits = _ways_out(blocks, returning - inside)
        self.steps = steps_of(header, self.latches)
        self.preheader = _merge(routine, [w for w in edges[header] if w not in self.latches])
        self.homes = graph.homes(blocks)
        self._hoist(lambda read: is_unchanged(read, blocks))
        after = graph.postorder(
            [edge.target for _, edge in self.exits], lambda b: b.exits, {*blocks}
        )
        operands = [value for block in after for i in block.instrs for value in i.operands]
        operands += [value for _, edge in self.exits for value in edge.args]
        #: The loop's values that are used after it.
        self.used = list({value: None for value in operands if value in self.homes})

    def run(self) -> Loop:
        turn = self.header.add_param(INT)
        self.steps[turn] = 1
        self.preheader.last.edges[0].args.append(integer(0))
        for _, edge in self.latches:
            edge.args.append(turn)
        first, last, exit_, turns = self._counted(turn) if self._is_counted() else self._other(turn)
        passed = {value: exit_.add_param(value.type) for value in self.used}
        _use_after(self.routine, exit_, passed, self.homes)
        return Loop(
            first,
            last,
            preheader=self.preheader,
            header=self.header,
            exit=exit_,
            turn=turn,
            turns=turns,
            steps=self.steps,
            passed=passed,
        )

    def _hoist(self, is_unchanged: Callable[[Instr], bool]) -> None:
        """Move out what the header computes first, and the same each time: mostly, the bound."""
        for instr in self.header.instrs[:-1]:
            is_pure = instr.effects <= ops.GUARDED or instr.op is ops.CHECKED
            if forms.is_linear(instr) or not (
                is_pure or (instr.op is READ and is_unchanged(instr))
            ):
                return
            if not any(value in self.homes for value in instr.args):
                self.header.instrs.remove(instr)
                self.preheader.instrs.insert(-1, instr)
                del self.homes[instr]

    def _is_counted(self) -> bool:
        test, branch = self.header.instrs[0], self.header.last
        return (
            self.header.instrs == [test, branch]
            and branch.args == [test]
            and self.exits == [(self.header, branch.edges[-1])]
            and (test.op, test.attr) == (ops.COMPARE, "lt")
            and self.steps.get(test.args[0]) == 1
            and test.args[1] not in self.homes
        )

    def _counted(self, turn: Value) -> tuple[Block, Block, Block, Value]:
        routine, header = self.routine, self.header
        first = _merge(routine, [(header, header.last.edges[0])])
        ways_round = [
            way for way in graph.incoming(routine)[header] if way[0] is not self.preheader
        ]
        last, exit_ = _merge(routine, ways_round), _merge(routine, self.exits)
        header.last.edges[1].args += self.used
        counter, bound = header.instrs[0].args
        start = self.preheader.last.edges[0].args[header.params.index(counter)]
        for builder in forms.inserting(routine, self.preheader, -1):
            span, runs = (
                builder.emit(ops.SUB, INT, bound, start),
                builder.compare("lt", start, bound),
            )
            turns = builder.emit(ops.SELECT, INT, runs, span, integer(0))
        for builder in forms.inserting(routine, last, -1):
            last.last.edges[0].args[-1] = exact(builder, "add", turn, 1)
        return first, last, exit_, turns

    def _other(self, turn: Value) -> tuple[Block, Block, Block, Value]:
        """Every way round and every way out meet in one block, which then tells them apart."""
        last, builder, (again, *onward) = _funnel(self.routine, self.latches + self.exits)
        for value in self.used:
            for way in self.latches + self.exits:
                is_set = way in self.exits and self.dominators.dominates(self.homes[value], way[0])
                way[1].args.append(value if is_set else forms.unused(value.type))
        passed = [last.add_param(value.type) for value in self.used]
        choice, exit_ = last.params[0], builder.new_block()
        for at, param in enumerate(self.header.params):  # so that the steps can still be seen
            if param in self.steps:
                again.args[at] = exact(builder, "add", param, self.steps[param])
        turns = again.args[-1]
        carried = [choice, turns, *(value for edge in onward for value in edge.args)]
        outer = {value: exit_.add_param(value.type) for value in carried}
        goes_on = builder.compare("eq", choice, integer(0))
        builder.end(ops.BRANCH, goes_on, edges=(again, Edge(exit_, carried + passed)))
        builder.block = exit_
        onward = [Edge(edge.target, [outer[value] for value in edge.args]) for edge in onward]
        _dispatch(builder, outer[choice], onward, 1)
        return self.header, last, exit_, outer[turns]


def _ways_out(blocks: list[Block], outside: set[Block]) -> list[Way]:
    """The edge of a `try` can have no arguments, so the block that it leads to joins the loop."""
    ways = [
        (block, edge) for block in blocks for edge in block.last.edges if edge.target in outside
    ]
    for at, (block, edge) in enumerate(ways):
        if block.last.op is ops.TRY:
            ways[at] = edge.target, edge.target.last.edges[0]
            blocks.append(edge.target)
    return ways


def _use_after(
    routine: Function, exit_: Block, passed: dict[Value, Value], homes: dict[Value, Block]
) -> None:
    """Have what follows a loop use the parameters of its exit in place of the loop's values."""
    graph.sort_blocks(routine)
    dominators, edges = graph.Dominators(routine), graph.incoming(routine)
    edit.substitute([b for b in routine.blocks if dominators.dominates(exit_, b)], passed)
    for block in routine.blocks:  # one that only raises may be shared with the loop
        for instr in block.instrs:
            for value in {v for v in instr.operands if v in passed}:
                if not dominators.dominates(homes[value], block):
                    slot = edit.Slot(value.type, edges, forms.unused(value.type))
                    slot.at_end = {homes[value]: value, exit_: passed[value]}
                    edit.substitute_in(instr, {value: slot.entering(block)})
                    slot.finish()
