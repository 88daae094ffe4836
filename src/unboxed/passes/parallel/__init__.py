"""Hands the shares of each `prange` loop to a team of threads, where that is safe.

The loop over the shares stays, for when no team is free. `runtime.team` is the other half.
"""

from __future__ import annotations

from unboxed.frontend.parallel import ON_ONE_THREAD
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, PENDING, Block, Const, Edge, Function, Value, integer
from unboxed.layouts.heap import CONTEXT, FAILURE, INTERRUPTED, MEMORY, RAISED
from unboxed.passes.parallel.ahead import Ahead
from unboxed.passes.parallel.facts import GLOBALS, ROOT, Fact, Turn
from unboxed.passes.parallel.gil import runtime_call, take_gil_where_needed
from unboxed.passes.parallel.marks import (
    TRUSTED_SHARES,
    has_mark,
    is_mark,
    runs_shares,
    share_runner,
)
from unboxed.passes.parallel.proof import Doubt, prove
from unboxed.passes.parallel.races import Verdict, judge
from unboxed.passes.parallel.sharing import Access, accesses
from unboxed.passes.parallel.uses import uses_in
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import INT, NONE, POINTER, Record, Static, Type

_NULL = Const(POINTER, None)
_LONG = 200


def share_out(function: Function, unit: Unit) -> None:
    if not runs_shares(function):
        return
    runner = share_runner(function)
    # A share's number is the index of its result, as a turn's item is of the user's.
    found = accesses(runner, [Fact(Turn.OWN), Fact(Turn.FIXED, True, ROOT)])
    unit_step = _field(_field(runner.params[1].type, "_span"), "_unit_static")
    is_unit = isinstance(unit_step, Static) and unit_step.value != 0
    verdict = judge(found, has_mark(function, TRUSTED_SHARES), is_unit, unit.layouts)
    # The new blocks are kept apart until it is sure that they are wanted.
    alone, draft = function.entry, Function(function.name, [Block()])
    count, job = (draft.entry.add_param(param.type) for param in alone.params)
    globals_ = next((a.instr.args[0].type for a in found if a.owner.path == GLOBALS), None)
    ahead = Ahead(Builder(draft, draft.entry), alone, job, globals_)
    try:
        if verdict.obstacle:
            raise Doubt(verdict.obstacle, verdict.site)
        _require_team(ahead, count, must_collect=False)
        _prove_safe(function, found, verdict, ahead, unit)
    except Doubt as doubt:
        if doubt.site:
            function.remarks.append((doubt.site, ON_ONE_THREAD + doubt.reason))
        return
    _prepare_body(runner, verdict, unit)
    if verdict.needs_gil:
        take_gil_where_needed(runner)
    _add_team(function, verdict, ahead, count, unit)
    edit.substitute(function.blocks, dict(zip(alone.params, (count, job), strict=True)))
    alone.params = []
    draft.entry.instrs[:0] = filter(is_mark, alone.instrs)
    alone.instrs = [instr for instr in alone.instrs if not is_mark(instr)]
    function.blocks[:0] = draft.blocks
    graph.sort_blocks(function)
    simplify(function)


def _prove_safe(
    function: Function, found: list[Access], verdict: Verdict, ahead: Ahead, unit: Unit
) -> None:
    """A kernel's threads may store numbers where they like."""
    is_trusted = has_mark(function, TRUSTED_SHARES)
    uses = uses_in(
        found, lambda use: not is_trusted or use.access in verdict.pointer_stores, unit.recursive
    )
    prove(uses, ahead, unit.layouts, _is_long(share_runner(function), unit))


def _is_long(runner: Function, unit: Unit) -> bool:
    """Whether a turn has a loop or a recursion, or else much to do."""
    reached = graph.postorder([runner], lambda f: [c for c in f.callees() if c.inline != "cold"])
    repeats = sum(f in unit.recursive for f in reached) + sum(
        any(block in later.successors for later in f.blocks[at:])
        for f in reached
        for at, block in enumerate(f.blocks)
    )
    return repeats > 1 or sum(len(block.instrs) for f in reached for block in f.blocks) > _LONG


def _require_team(ahead: Ahead, count: Value, must_collect: bool) -> None:
    wanted = runtime_call(ahead.builder, "wants_team", INT, count, integer(int(must_collect)))
    ahead.require(ahead.compare("ne", wanted, 0))


def _field(record: Type, name: str) -> Type:
    assert isinstance(record, Record)
    return record.items[record.names.index(name)]


def _prepare_body(runner: Function, verdict: Verdict, unit: Unit) -> None:
    """Other loops, and code outside any, may run these instructions too, and are none the worse."""
    places = {a.instr: a.block for a in (*verdict.pointer_stores, *verdict.error_takers)}
    for instr, block in places.items():
        builder = Builder(runner, Block(), instr.site)
        if instr.op is ops.CALL_C:
            # CPython has no error to give a member that has been stopped.
            why = builder.emit(ops.GET, INT, builder.emit(ops.CONTEXT, CONTEXT), attr="stopped")
            builder.emit(ops.CHECK, NONE, builder.compare("eq", why, integer(0)), attr=PENDING)
        elif unit.layouts.of(instr.args[2].type).pointer_offsets:
            runtime_call(builder, "note_store", NONE, *instr.args[:2])
        at = block.instrs.index(instr)
        block.instrs[at:at] = builder.block.instrs


def _add_team(function: Function, verdict: Verdict, ahead: Ahead, count: Value, unit: Unit) -> None:
    builder, job, runner = ahead.builder, ahead.job, share_runner(function)
    if runner.effects & ops.COLLECTS:
        _require_team(ahead, count, must_collect=True)
        builder.emit(ops.NEW_ITEMS, MEMORY, integer(0))
    stored = builder.emit(ops.SCRATCH, POINTER, attr=max(unit.layouts.of(job.type).size, 1))
    builder.emit(ops.STORE, NONE, stored, job, NOTHING)
    work = _member_loop(function, runner)
    address = builder.emit(ops.SYMBOL, POINTER, attr=f"unboxed_{work.name}")
    lender = (
        builder.emit(ops.SYMBOL, POINTER, attr="unboxed_lend_gil") if verdict.needs_gil else _NULL
    )
    member = runtime_call(builder, "start_team", POINTER, count, address, stored, lender)
    ahead.require(builder.compare("ne", member, _NULL))
    builder.emit(ops.CALL, NONE, builder.emit(ops.BITCAST, CONTEXT, member), stored, attr=work)
    outcome = runtime_call(builder, "finish_team", INT)
    builder.emit(
        ops.CHECK, NONE, builder.compare("ne", outcome, integer(INTERRUPTED)), attr=PENDING
    )
    builder.block, finished = builder.fork(builder.compare("eq", outcome, integer(RAISED)))
    builder.end(ops.RAISE, builder.emit(ops.CAUGHT, FAILURE), attr=False)
    builder.block = finished
    if function.result == NONE:
        builder.end(ops.RETURN, NOTHING)
    else:
        builder.end(ops.UNREACHABLE)


def _member_loop(function: Function, runner: Function) -> Function:
    """What each member of the team calls: it runs shares until none is left, or one fails."""
    work = Function(f"team{function.name}", [Block()], NONE, ops.READS | ops.WRITES, exported=True)
    _, stored = work.entry.add_param(CONTEXT), work.entry.add_param(POINTER)
    builder = Builder(work, work.entry)
    job = builder.emit(ops.LOAD, runner.params[1].type, stored, NOTHING)
    header, failed = builder.new_block(), builder.new_block()
    header.handler = failed
    builder.end(ops.TRY, edges=(Edge(header), Edge(failed)))
    builder.block = header
    number = runtime_call(builder, "next_share", INT)
    builder.block, finished = builder.fork(builder.compare("ge", number, integer(0)))
    builder.emit(ops.CALL, runner.result, number, job, attr=runner)
    builder.jump(header)
    builder.block = failed
    runtime_call(builder, "give_up", NONE)
    builder.end(ops.RETURN, NOTHING)
    builder.block = finished
    builder.end(ops.RETURN, NOTHING)
    graph.sort_blocks(work)
    return work
