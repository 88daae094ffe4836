"""Cuts a program's outermost loops into segments, whose tapes can be dropped and made again.

The library decides, as the loop runs, how long each segment is and whether to keep its tape. Here
the loop becomes a routine that runs for a given number of turns, and the library is told which
objects that can reach.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, boolean, integer
from unboxed.layouts.heap import CONTEXT
from unboxed.layouts.shadows import ANY, is_collected, is_shadow
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.effects import is_repeatable
from unboxed.passes.autodiff.errors import reaching_return
from unboxed.passes.autodiff.forms import (
    APPLY,
    READ,
    RESULT,
    SCALE,
    TANGENT,
    WRITE,
    Access,
    Routine,
    exact,
)
from unboxed.passes.autodiff.frames import Link
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.levels import Level, Loop
from unboxed.passes.autodiff.linearise import Linearisation
from unboxed.passes.autodiff.regions import holder_of
from unboxed.passes.autodiff.transpose import Transposition
from unboxed.passes.simplify import simplify
from unboxed.types import BOOL, INT, NONE, POINTER, STR, Type

#: A loop with so few turns is not cut, and those inside it may be.
_FEW_TURNS = 16


def _note_roots(job: Job, builder: Builder, tape: Value, values: list[Value]) -> None:
    for value in values:
        if is_collected(value.type) and value.type is not STR and value is not tape:
            pointer = forms.recast(builder, value, ANY)
            job.use(builder, "note_root", tape, pointer, boolean(_is_shadow(job, value)))


def _is_shadow(job: Job, value: Value) -> bool:
    """A cast may have been moved out of the loop, and its type says nothing."""
    while isinstance(value, Instr) and value.op is ops.BITCAST and is_collected(value.args[0].type):
        value = value.args[0]
    if isinstance(value, Instr) and value.op is RESULT and isinstance(call := value.args[0], Instr):
        if call.op is APPLY and call.attr.attr is job.tools["shadow_memory"]:
            return True
    return is_shadow(value.type)


@dataclass
class Segment:
    job: Job
    call: Instr
    tape: Value
    checkpoint: Value

    def needs(self) -> list[Value]:
        given = [v for v in self.call.args if v.type is not TANGENT and v is not self.tape]
        return [*given, self.checkpoint]

    def walk_back(self, back: Transposition, link: Link, walk: Callable[[Link], None]) -> None:
        job, callee, tape = self.job, self.call.attr, back.tape
        primal = (value for value in self.call.args if value.type is not TANGENT)
        args = [tape if value is self.tape else back.value(value) for value in primal]
        checkpoint, builder = back.value(self.checkpoint), back.builder
        if callee not in back.frames.framed:
            return walk(link)
        for found in forms.when(builder, job.use(builder, "rewind", tape, checkpoint)[0], link):
            again = builder.emit(ops.CALL, NONE, *args, attr=callee)
            results = forms.results(builder, again, [t for t in callee.results if t is not TANGENT])
            _note_roots(job, builder, tape, results)
            job.use(builder, "hand_on_adjoints", tape, checkpoint)
            found += results[-len(link) :]
        walk(link)
        job.use(builder, "release", tape, checkpoint)


def cut_into_segments(
    linear: Linearisation, busy: list[Routine], find_levels: Callable[[Routine], Level]
) -> dict[Instr, Segment]:
    """`busy` has the root last."""
    segments: dict[Instr, Segment] = {}
    # The shadow of an inner derivative's tape holds pointers that a checkpoint cannot follow.
    if any(i.op is WRITE and i.attr.name == "tape" for r in busy for i in r.instrs()):
        return segments
    recursive = {r for g in graph.call_groups([busy[-1]]) if graph.is_recursive(g) for r in g}
    outermost: set[Function] = {busy[-1]}
    for routine in (r for r in reversed(busy) if r in outermost and r not in recursive):
        levels, chosen = [find_levels(routine)], []
        for level in levels:
            outermost.update(i.attr for b in level.blocks for i in b.instrs if i.op is ops.CALL)
            for loop in level.loops.values():
                if isinstance(loop.turns, Const) and loop.turns.value <= _FEW_TURNS:
                    levels.append(loop)
                elif _is_worth_cutting(loop, linear):
                    chosen.append(loop)
        for loop in chosen:
            segment = _cut(linear, routine, loop)
            segments[segment.call] = segment
        simplify(routine)
    return segments


def _is_worth_cutting(loop: Loop, linear: Linearisation) -> bool:
    """Whether it has a tape that may far outgrow its data, and can be run twice."""
    own = [instr for block in loop.all_blocks() for instr in block.instrs]
    called = graph.postorder([i.attr for i in own if i.op is ops.CALL], Function.callees)
    instrs = own + [i for r in called for block in reaching_return(r) for i in block.instrs]
    for instr in instrs:
        if (
            instr.op is APPLY
            and not is_repeatable(instr)
            and instr.attr.attr not in linear.job.tools.values()
        ):
            return False
        if instr.op in (READ, WRITE) and _is_beyond_saving(instr, linear):
            return False
    if not any(i.op is SCALE and not isinstance(i.args[1], Const) for i in instrs):
        return False
    scaled = {i.args[0] for i in own if i.op is SCALE}
    evolves = any(param in scaled for param in loop.header.params)
    is_bounded = loop.is_counted and any(_is_indexed(instr, loop) for instr in own)
    return bool(loop.loops or called) or evolves or not is_bounded


def _is_beyond_saving(access: Instr, linear: Linearisation) -> bool:
    """Whether it is to memory that no object owns, and that may have changed by the way back."""
    if access.op is WRITE and holder_of(access) is None:
        return not _is_scratch(access.args[0])
    region = linear.activity.regions(access.args[0])
    return access.attr.op is ops.LOAD and "wild" in region.traits


def _is_scratch(address: Value) -> bool:
    while isinstance(address, Instr) and address.op is ops.OFFSET:
        address = address.args[0]
    return isinstance(address, Instr) and address.op is ops.SCRATCH


def _is_indexed(instr: Instr, loop: Loop) -> bool:
    """Whether it reads an item that moves with the turns, so that there is data for each."""
    if instr.op is not READ:
        return False
    sources = graph.postorder(
        instr.args, lambda v: [*v.args] if isinstance(v, Instr) and v.op is not READ else []
    )
    return any(source in loop.steps for source in sources)


def _cut(linear: Linearisation, routine: Routine, loop: Loop) -> Segment:
    job, tape, header = linear.job, linear.tapes[routine], loop.header
    inside = graph.postorder([header], lambda block: block.exits, {loop.exit})[::-1]
    returning = reaching_return(routine)
    dead_ends = [block for block in inside if block not in returning]
    copies = edit.copy_blocks(dead_ends, {})  # the rest of the routine may lead there too
    inside = [copies.get(block, block) for block in inside]
    for block in inside:
        block.handler = block.handler and copies.get(block.handler, block.handler)
        for edge in block.last.edges:
            edge.target = copies.get(edge.target, edge.target)
    own = {value for block in inside for value in (*block.params, *block.instrs)}
    operands = (value for block in inside for instr in block.instrs for value in instr.operands)
    fixed = list({v: None for v in (tape, *operands) if v not in own and not isinstance(v, Const)})

    state, outputs = [p.type for p in header.params], [p.type for p in loop.exit.params]
    part = Routine(f"{routine.name}.segment", [Block(), *inside], inline="never")
    part.results = [BOOL, *state, *outputs]
    params = {value: part.entry.add_param(value.type) for value in fixed}
    edit.substitute(inside, params)
    _limit_turns(part, loop, state, outputs)
    linear.tapes[part] = params[tape]
    written = {place for block in inside for i in block.instrs for place in linear.writes.of(i)}
    linear.writes.by_routine[part] = written

    driver = Block()
    carried = list(map(driver.add_param, state))
    for builder in forms.inserting(routine, loop.preheader, -1):
        (pace,) = job.use(builder, "start_loop", tape)
    loop.entering.target = driver
    builder = Builder(routine, driver, header.last.site)
    _note_roots(job, builder, tape, [*fixed, *carried, *_globals(builder, part)])
    checkpoint, turns = job.use(builder, "begin_segment", tape, pace)
    call = builder.emit(ops.CALL, NONE, *fixed, *carried, turns, attr=part)
    finished, *results = forms.results(builder, call, part.results)
    _note_roots(job, builder, tape, results)
    job.use(builder, "end_segment", tape, pace, checkpoint)
    onward = Edge(loop.exit, results[len(state) :]), Edge(driver, results[: len(state)])
    builder.end(ops.BRANCH, finished, edges=onward)
    graph.sort_blocks(routine)
    edit.substitute(routine.blocks, loop.passed)  # in the dead ends that were shared with the loop
    simplify(part)
    assert isinstance(call, Instr)
    return Segment(job, call, tape, checkpoint)


def _globals(builder: Builder, part: Function) -> list[Value]:
    routines = graph.postorder([part], Function.callees)
    if not any(i.op is READ and i.attr.name == "globals" for r in routines for i in r.instrs()):
        return []
    access = Access(ops.GET, "globals", POINTER)
    found = builder.emit(READ, POINTER, builder.emit(ops.CONTEXT, CONTEXT), attr=access)
    return [builder.emit(ops.BITCAST, ANY.members[-1], found)]


def _limit_turns(part: Routine, loop: Loop, state: list[Type], outputs: list[Type]) -> None:
    """It gives whether the loop has ended, the values for the next turn, and those for after."""
    header, builder = loop.header, Builder(part, part.entry)
    start = list(map(part.entry.add_param, state))
    limit, done = part.entry.add_param(INT), builder.new_block()
    results, loop.leaving.target = list(map(done.add_param, outputs)), done
    if loop.is_counted:
        test = header.instrs[0]
        counter, bound = test.args
        first = start[header.params.index(counter)]
        left = builder.emit(ops.SUB, INT, bound, first)
        is_last = builder.emit(
            ops.OR, BOOL, builder.compare("ge", first, bound), _is_within(builder, left, limit)
        )
        test.args[1] = builder.emit(
            ops.SELECT, INT, is_last, bound, builder.emit(ops.ADD, INT, first, limit)
        )
        builder.jump(header, start)
        Builder(part, done).end(ops.RETURN, is_last, *header.params, *results)
        return
    stop = exact(builder, "add", start[header.params.index(loop.turn)], limit)
    builder.jump(header, start)
    Builder(part, done).end(ops.RETURN, boolean(True), *map(forms.unused, state), *results)
    again, builder.block = loop.again, builder.new_block()
    carried, paused = again.args, builder.new_block()
    again.target, again.args = builder.block, []
    goes_on = builder.compare("lt", carried[header.params.index(loop.turn)], stop)
    builder.end(ops.BRANCH, goes_on, edges=(Edge(header, [*carried]), Edge(paused)))
    Builder(part, paused).end(ops.RETURN, boolean(False), *carried, *map(forms.unused, outputs))


def _is_within(builder: Builder, count: Value, limit: Value) -> Value:
    """A count that has wrapped round is negative, and beyond any limit."""
    is_count = builder.compare("ge", count, integer(0))
    return builder.emit(ops.AND, BOOL, is_count, builder.compare("le", count, limit))
