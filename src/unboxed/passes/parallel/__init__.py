"""Hands the shares of each `prange` loop to a team of threads, where that is safe.

The loop over the shares stays, for when no team is free. `runtime.team` is the other half.
"""

from __future__ import annotations

from unboxed.frontend.parallel import ON_ONE_THREAD
from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, PENDING, Block, Const, Edge, Function, Value, integer
from unboxed.layouts.heap import CONTEXT, FAILURE, INTERRUPTED, MEMORY, RAISED
from unboxed.passes.parallel.aliases import Aliases
from unboxed.passes.parallel.facts import GLOBALS, ROOT, Fact, Turn
from unboxed.passes.parallel.gil import runtime_call, take_gil_where_needed
from unboxed.passes.parallel.marks import (
    TRUSTED_SHARES,
    has_mark,
    is_mark,
    runs_shares,
    share_runner,
)
from unboxed.passes.parallel.races import Verdict, judge
from unboxed.passes.parallel.sharing import accesses
from unboxed.passes.unit import Unit
from unboxed.types import BOOL, INT, NONE, POINTER, Record, Static, Type

_NULL = Const(POINTER, None)


def share_out(function: Function, unit: Unit) -> None:
    if not runs_shares(function):
        return
    runner = share_runner(function)
    # A share's number is the index of its result, as a turn's item is of the user's.
    found = accesses(runner, [Fact(Turn.OWN), Fact(Turn.FIXED, True, ROOT)])
    unit_step = _field(_field(runner.params[1].type, "_span"), "_unit_static")
    is_unit = isinstance(unit_step, Static) and unit_step.value != 0
    verdict = judge(found, has_mark(function, TRUSTED_SHARES), is_unit, unit.layouts)
    if verdict.obstacle:
        if verdict.site:
            function.remarks.append((verdict.site, ON_ONE_THREAD + verdict.obstacle))
        return
    _prepare_body(runner, verdict, unit)
    if verdict.needs_gil:
        take_gil_where_needed(runner)
    globals_ = next((a.instr.args[0].type for a in found if a.owner.path == GLOBALS), None)
    _add_team(function, runner, verdict, globals_, unit)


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


def _add_team(
    function: Function, runner: Function, verdict: Verdict, globals_: Type | None, unit: Unit
) -> None:
    alone, start = function.entry, Block()
    start.params, alone.params = alone.params, []
    start.instrs = [instr for instr in alone.instrs if is_mark(instr)]
    function.blocks.insert(0, start)
    count, is_never_negative, job = start.params
    builder = Builder(function, start)

    def require(condition: Value) -> None:
        if isinstance(condition, Const) and condition.value:
            return
        onwards = builder.new_block()
        builder.end(ops.BRANCH, condition, edges=(Edge(onwards), Edge(alone)))
        builder.block = onwards

    if verdict.may_wrap or any(access.site for access in verdict.pointer_stores):
        require(is_never_negative)  # or two turns could mean the same item
    if verdict.least_step > 1:
        step = builder.extract(builder.extract(job, "_span"), "step")
        up = builder.compare("ge", step, integer(verdict.least_step))
        down = builder.compare("le", step, integer(-verdict.least_step))
        require(builder.emit(ops.OR, BOOL, up, down))
    aliases = Aliases(builder, job, globals_, require)
    for paths, may_coincide in verdict.distinct.items():
        aliases.require_apart(paths, may_coincide)
    allocates = bool(runner.effects & ops.COLLECTS)
    wanted = runtime_call(builder, "wants_team", INT, count, integer(int(allocates)))
    require(builder.compare("ne", wanted, integer(0)))
    if allocates:
        builder.emit(ops.NEW_ITEMS, MEMORY, integer(0))
    stored = builder.emit(ops.SCRATCH, POINTER, attr=max(unit.layouts.of(job.type).size, 1))
    builder.emit(ops.STORE, NONE, stored, job, NOTHING)
    work = _member_loop(function, runner)
    address = builder.emit(ops.SYMBOL, POINTER, attr=f"unboxed_{work.name}")
    lender = (
        builder.emit(ops.SYMBOL, POINTER, attr="unboxed_lend_gil") if verdict.needs_gil else _NULL
    )
    member = runtime_call(builder, "start_team", POINTER, count, address, stored, lender)
    require(builder.compare("ne", member, _NULL))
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
    graph.sort_blocks(function)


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
