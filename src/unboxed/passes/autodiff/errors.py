"""Makes each way in which an exception is caught into an edge, so that it can be walked back."""

from __future__ import annotations

from collections import defaultdict

from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Edge, Function, Instr, Value, boolean, integer
from unboxed.layouts.heap import FAILURE
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.forms import APPLY, RESULT, Routine, Signature
from unboxed.passes.autodiff.job import Job
from unboxed.types import BOOL, NONE

_CAUGHT = Signature(ops.CAUGHT, None, (), FAILURE)


def reaching_return(routine: Function, by_handlers: bool = False) -> set[Block]:
    """The blocks that are walked back. From any other, an exception ends the whole call."""
    sources: dict[Block, list[Block]] = {block: [] for block in routine.blocks}
    for block in routine.blocks:
        for following in block.exits if by_handlers else block.successors:
            sources[following].append(block)
    returns = [block for block in routine.blocks if block.last.op is ops.RETURN]
    return set(graph.postorder(returns, lambda block: [*sources[block]]))


def expose_errors(job: Job, routines: list[Routine], tapes: dict[Function, Value]) -> None:
    """A routine whose exception may be caught has done part of its work, and so it returns, with a
    last result that says it failed. Its caller raises the exception again."""

    def guarded_calls(routine: Function, is_all: bool) -> list[Function]:
        resumed = reaching_return(routine, by_handlers=True)
        blocks = (block for block in routine.blocks if is_all or block.handler in resumed)
        calls = (i.attr for block in blocks for i in block.instrs if i.op is ops.CALL)
        return [callee for callee in calls if callee in routines]

    guarded = [callee for routine in routines for callee in guarded_calls(routine, False)]
    reporting = set(graph.postorder(guarded, lambda routine: guarded_calls(routine, True)))
    for routine in routines:
        if routine in reporting:
            _report_failure(routine)
    for routine in routines:
        _check_reports(routine, reporting)
        if any(block.handler for block in routine.blocks):
            _isolate_failures(job, routine, tapes[routine], reporting)


def _report_failure(routine: Routine) -> None:
    entry, pad, start = Block(), Block(), routine.entry
    entry.params, start.params = start.params, []
    for block in routine.blocks:
        block.handler = block.handler or pad
        if block.last.op is ops.RETURN:
            block.last.args.append(boolean(False))
    Builder(routine, entry).end(ops.TRY, edges=(Edge(start), Edge(pad)))
    Builder(routine, pad).end(ops.RETURN, *map(forms.unused, routine.results), boolean(True))
    routine.blocks = [entry, *routine.blocks, pad]
    routine.results.append(BOOL)


def _take_results(routine: Routine) -> dict[Value, list[Instr]]:
    """They go back beside their calls, since no edge out of a loop may come between."""
    taken: dict[Value, list[Instr]] = defaultdict(list)
    for block in routine.blocks:
        for instr in (instr for instr in block.instrs if instr.op is RESULT):
            taken[instr.args[0]].append(instr)
        block.instrs = [instr for instr in block.instrs if instr.op is not RESULT]
    return taken


def _check_reports(routine: Routine, reporting: set[Function]) -> None:
    results = _take_results(routine)
    for block in list(routine.blocks):
        instrs, block.instrs = block.instrs, []
        builder = Builder(routine, block)
        for instr in instrs:
            builder.block.instrs += [instr, *results[instr]]
            if instr.op is ops.CALL and instr.attr in reporting:
                failed = builder.emit(RESULT, BOOL, instr, attr=len(instr.attr.results) - 1)
                builder.block, rest = builder.fork(failed)
                caught = builder.emit(APPLY, NONE, attr=_CAUGHT)
                builder.end(ops.RAISE, builder.emit(RESULT, FAILURE, caught, attr=0), attr=False)
                builder.block = rest
    graph.sort_blocks(routine)


def _may_fail(instr: Instr, reporting: set[Function]) -> bool:
    if instr.op is ops.CALL:
        return instr.attr not in reporting
    return bool((instr.attr.op if instr.op is APPLY else instr.op).effects & ops.FAILS)


def _isolate_failures(job: Job, routine: Routine, tape: Value, reporting: set[Function]) -> None:
    """Give each instruction that may fail a `try` of its own, which is then only a branch."""
    rank = {block: at for at, block in enumerate(routine.blocks)}
    resumed, results = reaching_return(routine, by_handlers=True), _take_results(routine)
    for block in rank:
        instrs, handler, block.instrs, block.handler = block.instrs, block.handler, [], None
        if instrs[-1].op is ops.TRY:
            instrs[-1] = Instr(ops.JUMP, NONE, [], edges=instrs[-1].edges[:1])
        if handler in resumed and any(rank[e.target] <= rank[block] for e in instrs[-1].edges):
            instrs.insert(-1, Instr(ops.POLL, NONE, [integer(1)], site=instrs[-1].site))
        builder = Builder(routine, block)
        for instr in instrs:
            if not (handler and _may_fail(instr, reporting)):
                builder.block.instrs += [instr, *results[instr]]
                continue
            attempt, pad, after = builder.new_block(), builder.new_block(), builder.new_block()
            builder.end(ops.TRY, edges=(Edge(attempt), Edge(pad)))
            attempt.handler, attempt.instrs = pad, [instr, *results[instr]]
            if instr.op.edges is None:
                Builder(routine, attempt).jump(after)
            builder.block = pad
            if handler in resumed:  # the tape may allocate before the handler has taken it
                job.hold(builder, tape, forms.apply(builder, job.split, _CAUGHT)[0])
            builder.jump(handler)
            builder.block = after
    graph.sort_blocks(routine)
