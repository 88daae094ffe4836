"""Gives a routine the shape that can be walked back: nested loops, each with one way in, one way
round and one way out, and one `return`. A *level* is one turn of a loop, or the routine itself."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, integer
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.errors import reaching_return
from unboxed.passes.autodiff.forms import READ, Routine, exact
from unboxed.types import INT, NONE

Way = tuple[Block, Edge]
#: Whether a read gives the same on every turn of a loop with these blocks.
IsUnchanged = Callable[[Instr, list[Block]], bool]


@dataclass(eq=False)
class Level:
    first: Block
    last: Block
    #: Its own blocks, each after those that lead to it. A loop is a step to that loop's `exit`.
    blocks: list[Block] = field(default_factory=list)
    loops: dict[Block, Loop] = field(default_factory=dict)
    parent: Level | None = None

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def all_blocks(self) -> list[Block]:
        """Its blocks and those of its loops, in the order that they run."""
        found = []
        for block in self.blocks:
            if loop := self.loops.get(block):
                found += [loop.header] * loop.is_counted + loop.all_blocks()
            found.append(block)
        return found

    def all_levels(self) -> list[Level]:
        """Inner ones first."""
        return [*(level for loop in self.loops.values() for level in loop.all_levels()), self]


@dataclass(eq=False, kw_only=True)
class Loop(Level):
    """A counted loop tests in its header, which does nothing else. Any other tests in `last`."""

    preheader: Block
    header: Block
    exit: Block
    #: The number of the turn, from zero, and how many there were.
    turn: Value
    turns: Value
    #: What each turn adds to a parameter of the header, if that is a constant.
    steps: dict[Value, int]

    @property
    def is_counted(self) -> bool:
        return self.header is not self.first

    @property
    def entering(self) -> Edge:
        return self.preheader.last.edges[0]

    @property
    def again(self) -> Edge:
        return self.last.last.edges[0]

    @property
    def leaving(self) -> Edge:
        return (self.header if self.is_counted else self.last).last.edges[1]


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
    loops = [_shape_loop(routine, header, is_unchanged) for header in headers]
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


def _cycles(blocks: list[Block]) -> list[list[Block]]:
    """The groups of blocks in which each leads to every other."""
    inside = set(blocks)
    sources: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for following in inside.intersection(block.successors):
            sources[following].append(block)
    order = graph.postorder(blocks, lambda block: [b for b in block.successors if b in inside])
    seen: set[Block] = set()
    groups = [graph.postorder([block], lambda b: [*sources[b]], seen) for block in reversed(order)]
    return [g for g in groups if len(g) > 1 or (g and g[0] in g[0].successors)]


def _single_entries(routine: Routine, blocks: list[Block]) -> list[Block]:
    """The header of each loop, inner ones first. A generator resumes in the middle of a loop, and
    such a loop gets a new header that goes to the right place."""
    headers = []
    for cycle in _cycles(blocks):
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


def _step(param: Value, again: Value) -> int | None:
    if again is param:
        return 0
    if isinstance(again, Instr) and again.op in (ops.CHECKED, ops.EXACT) and again.attr != "mul":
        earlier, by = _step(param, again.args[0]), again.args[1]
        if earlier is not None and isinstance(by, Const):
            return int(earlier + by.value if again.attr == "add" else earlier - by.value)
    return None


def _shape_loop(routine: Routine, header: Block, is_unchanged: IsUnchanged) -> Loop:
    graph.sort_blocks(routine)
    edges, dominators = graph.incoming(routine), graph.Dominators(routine)
    latches = [way for way in edges[header] if dominators.dominates(header, way[0])]
    inside = {header}
    graph.postorder([s for s, _ in latches], lambda b: [s for s, _ in edges[b]], inside)
    blocks, returning = (
        [block for block in routine.blocks if block in inside],
        reaching_return(routine),
    )
    exits = [(b, e) for b in blocks for e in b.last.edges if e.target in returning - inside]
    for at, (block, edge) in enumerate(exits):
        if block.last.op is ops.TRY:  # whose edges can have no arguments
            exits[at] = edge.target, edge.target.last.edges[0]
            blocks.append(edge.target)
    steps = {}
    for at, param in enumerate(header.params):
        found = {_step(param, edge.args[at]) for _, edge in latches}
        if param.type is INT and len(found) == 1 and (step := found.pop()) is not None:
            steps[param] = step
    preheader = _merge(routine, [way for way in edges[header] if way not in latches])
    homes = {value: block for block in blocks for value in (*block.params, *block.instrs)}
    _hoist(header, preheader, homes, lambda read: is_unchanged(read, blocks))
    outside = graph.postorder([edge.target for _, edge in exits], lambda b: b.exits, {*blocks})
    used = {v: None for block in outside for i in block.instrs for v in i.operands if v in homes}
    used |= {v: None for _, edge in exits for v in edge.args if v in homes}
    turn = header.add_param(INT)
    preheader.last.edges[0].args.append(integer(0))
    steps[turn] = 1
    test = header.instrs[0]
    is_counted = (
        len(header.instrs) == 2
        and exits == [(header, header.last.edges[-1])]
        and header.last.args == [test]
        and (test.op, test.attr) == (ops.COMPARE, "lt")
        and steps.get(test.args[0]) == 1
        and test.args[1] not in homes
    )
    for _, edge in latches:
        edge.args.append(turn)
    if is_counted:
        first, last = (
            _merge(routine, [(header, header.last.edges[0])]),
            _merge(routine, _ways_to(routine, header, preheader)),
        )
        exit_ = _merge(routine, exits)
        leaving, passed = exits[0][1], list(used)
        start = preheader.last.edges[0].args[header.params.index(test.args[0])]
        for builder in forms.inserting(routine, preheader, -1):
            span = builder.emit(ops.SUB, INT, test.args[1], start)
            runs = builder.compare("lt", start, test.args[1])
            turns = builder.emit(ops.SELECT, INT, runs, span, integer(0))
        for builder in forms.inserting(routine, last, -1):
            last.last.edges[0].args[-1] = exact(builder, "add", turn, 1)
    else:
        first, (last, builder, (again, *onward)) = header, _funnel(routine, latches + exits)
        for value in used:
            for source, edge in latches + exits:
                is_set = (source, edge) in exits and dominators.dominates(homes[value], source)
                edge.args.append(value if is_set else forms.unused(value.type))
        passed = [last.add_param(value.type) for value in used]
        again.args[-1] = exact(builder, "add", turn, 1)
        exit_ = builder.new_block()
        carried = [last.params[0], again.args[-1], *(v for edge in onward for v in edge.args)]
        leaving = Edge(exit_, [*carried])
        outer = {value: exit_.add_param(value.type) for value in carried}
        goes_on = builder.compare("eq", last.params[0], integer(0))
        builder.end(ops.BRANCH, goes_on, edges=(again, leaving))
        builder.block, turns = exit_, exit_.params[1]
        onward = [Edge(edge.target, [outer[v] for v in edge.args]) for edge in onward]
        _dispatch(builder, exit_.params[0], onward, 1)
    leaving.args += passed
    _use_after(routine, exit_, {value: exit_.add_param(value.type) for value in used}, homes)
    return Loop(
        first,
        last,
        preheader=preheader,
        header=header,
        exit=exit_,
        turn=turn,
        turns=turns,
        steps=steps,
    )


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


def _ways_to(routine: Function, header: Block, preheader: Block) -> list[Way]:
    return [way for way in graph.incoming(routine)[header] if way[0] is not preheader]


def _hoist(
    header: Block,
    preheader: Block,
    homes: dict[Value, Block],
    is_unchanged: Callable[[Instr], bool],
) -> None:
    """Move out of the header what it computes first, and the same each time: mostly, the bound."""
    for instr in header.instrs[:-1]:
        is_pure = instr.effects <= ops.GUARDED or instr.op is ops.CHECKED
        if forms.is_linear(instr) or not (is_pure or (instr.op is READ and is_unchanged(instr))):
            return
        if not any(value in homes for value in instr.args):
            header.instrs.remove(instr)
            preheader.instrs.insert(-1, instr)
            del homes[instr]
