"""Guards a body that could tell its copies from their originals, if something else shares those.

It could by writing to either, by asking whether two objects are one, or by reading as one type what
it wrote as another. Most bodies do none of these, and pay nothing. In the rest, the library marks
what is shared (`library/copies.py`), and each such instruction looks for the mark.
"""

from __future__ import annotations

from collections import defaultdict
from types import FunctionType

from unboxed.frontend.program import Globals
from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Function, Instr, Value, boolean
from unboxed.layouts.heap import CONTEXT, MEMORY
from unboxed.layouts.shadows import ANY, is_collected
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.activity import Activity
from unboxed.passes.autodiff.effects import Reach, base_of, outside_of, reach_of, written_regions
from unboxed.passes.autodiff.forms import APPLY, READ, WRITE, Access
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.marks import Role, role_of
from unboxed.passes.autodiff.regions import RAW, holder_of, is_pointer, key_of
from unboxed.types import NONE, POINTER, STR, Instance, Static

_GLOBALS = Access(ops.GET, "globals", POINTER)


def guard_copies(job: Job, activity: Activity) -> None:
    for routine in activity.routines if not job.request.on_device else ():
        for block in routine.blocks:
            for hook in [instr for instr in block.instrs if role_of(instr) is Role.WATCH]:
                _Guards(job, activity, routine, block, hook).add()


class _Guards:
    def __init__(
        self, job: Job, activity: Activity, routine: Function, block: Block, hook: Instr
    ) -> None:
        self.job, self.activity, self.regions = job, activity, activity.regions
        self.routine, self.block, self.hook = routine, block, hook
        rest = block.instrs[block.instrs.index(hook) + 1 :]
        #: What runs once the copies have been made.
        self.later = rest + [i for b in graph.postorder([*block.exits], _exits) for i in b.instrs]
        callees = graph.postorder(
            [i.attr for i in self.later if i.op is ops.CALL], Function.callees
        )
        self.later += [instr for callee in callees for instr in callee.instrs()]
        # The operands are the pair of the primals and the copies, and then the call's own.
        count = len(job.split(hook.attr.detail.operands[0]).types)
        pointers = filter(is_pointer, hook.args[:count])
        self.watched = {inner for value in pointers for inner in self.regions(value).reached()}
        self.args = hook.args[count:]
        if any(RAW in region.locations for region in self.watched):
            given = (region for region in self.regions.all() if "given" in region.traits)
            self.watched.update(region for region in given if RAW in region.locations)

    def add(self) -> None:
        made = {instr for instr in self.later if instr.op in (ops.NEW, ops.NEW_ITEMS)}
        changing = (i for i in self.later if i.op is WRITE and base_of(i.args[0]) not in made)
        writes = {instr for instr in changing if self._is_watched(instr.args[0])}
        tests = set(filter(self._tests_identity, self.later))
        is_blind = any(not holder_of(write) for write in writes) or any(
            self._writes_unseen(instr) for instr in self.later if instr.op is APPLY
        )
        may_pun = self._may_pun()
        if not (writes or tests or is_blind or may_pun):
            return
        for builder in forms.inserting(
            self.routine, self.block, self.block.instrs.index(self.hook)
        ):
            self._note_globals(builder, self.args[-3])
            self._note_callees(builder, self.args[-3])
            flags = boolean(is_blind), boolean(may_pun)
            builder.emit(APPLY, NONE, *self.args[:-2], *flags, attr=self.hook.attr.detail)
        for routine in self.activity.routines:
            self._check(routine, writes, tests)

    def _is_watched(self, value: Value) -> bool:
        return is_pointer(value) and self.regions(value) in self.watched

    def _tests_identity(self, instr: Instr) -> bool:
        if instr.op is APPLY:
            return outside_of(instr) == "identity" and any(map(self._is_watched, instr.args))
        return instr.op is ops.COMPARE and all(
            is_collected(value.type) and self._is_watched(value) for value in instr.args
        )

    def _writes_unseen(self, applied: Instr) -> bool:
        if outside_of(applied) in ("constants", "numpy", "python"):
            return False
        return applied.attr.op in (ops.CALL, ops.CALL_C) and not self.watched.isdisjoint(
            written_regions(applied, self.regions)
        )

    def _may_pun(self) -> bool:
        """Whether given memory is written as one type and read as another, by different ways."""
        kinds = defaultdict(set)
        for instr in self.later:
            if instr.op in (READ, WRITE) and key_of(instr) is RAW and instr.attr.op is ops.LOAD:
                if "given" in self.regions(instr.args[0]).traits and instr.attr.name != "seeds":
                    varies = self.activity.cell(instr, 0, instr.attr.type) in self.activity.varied
                    kinds[instr.op].add((instr.attr.type, varies))
        return any(a != b and (x or y) for a, x in kinds[WRITE] for b, y in kinds[READ])

    def _note_globals(self, builder: Builder, watch: Value) -> None:
        """Only those that the body reads. Its caller may well have the primals in others."""
        reads = (i for i in self.later if i.op is READ and is_collected(i.type))
        found = {i.attr: i for i in reads if i.args[0].type.cls is Globals}
        for access, read in found.items():
            table = builder.emit(READ, POINTER, builder.emit(ops.CONTEXT, CONTEXT), attr=_GLOBALS)
            owner = forms.recast(builder, table, read.args[0].type)
            value = builder.emit(READ, read.type, owner, attr=access)
            self.job.use(builder, "note_global", watch, forms.recast(builder, value, ANY))

    def _note_callees(self, builder: Builder, watch: Value) -> None:
        """The user's Python can reach more than it is given. So can C, if it calls back."""
        callees: dict[Static | None, bool] = {}
        for applied in (instr for instr in self.later if instr.op is APPLY):
            if applied.attr.op is ops.CALL_C and reach_of(applied) is Reach.EVERYTHING:
                callees[None] = False
            for held in applied.attr.operands if outside_of(applied) in ("user", "python") else ():
                if isinstance(held, Static) and _is_users_function(held.value):
                    callees[held] = callees.get(held) or any(map(_is_object, applied.args))
        for held, is_given_objects in callees.items():
            address = builder.emit(ops.SYMBOL, POINTER, attr=held) if held else Const(POINTER, None)
            self.job.use(builder, "note_callee", watch, address, boolean(is_given_objects))

    def _check(self, routine: Function, writes: set[Instr], tests: set[Instr]) -> None:
        places = _Places(routine)
        wanted: dict[tuple[Block, str, tuple[Value, ...]], Instr] = {}
        for block in routine.blocks:
            for instr in block.instrs:
                if instr in writes and (holder := holder_of(instr)):
                    place = places.outside_loops(block, holder)
                    first = instr if place is block else place.last
                    wanted.setdefault((place, "check_unshared", (holder,)), first)
                elif instr in tests and instr.op is ops.COMPARE:
                    wanted.setdefault((block, "check_unrelated", (*instr.args,)), instr)
        for (block, tool, pointers), first in wanted.items():
            for builder in forms.inserting(routine, block, block.instrs.index(first)):
                self.job.use(builder, tool, *(forms.recast(builder, p, ANY) for p in pointers))


def _is_users_function(known: object) -> bool:
    return isinstance(known, FunctionType) and not str(known.__module__).startswith("unboxed.")


def _is_object(value: Value) -> bool:
    held = (member for member in value.type.members if isinstance(member, Instance))
    return any(member not in (STR, MEMORY) for member in held)


def _exits(block: Block) -> list[Block]:
    return [*block.exits]


class _Places:
    def __init__(self, routine: Function) -> None:
        graph.sort_blocks(routine)
        self.dominators = graph.Dominators(routine)
        self.homes = graph.homes(routine.blocks)
        rank = self.dominators.rank
        self.loops: dict[Block, set[Block]] = {}
        edges = graph.incoming(routine)
        for header in routine.blocks:
            if latches := [source for source, _ in edges[header] if rank[source] >= rank[header]]:
                self.loops[header] = graph.loop_blocks(header, latches, edges)

    def outside_loops(self, block: Block, value: Value) -> Block:
        """The block before the outermost loop around this one in which the value is fixed."""
        for header, inside in self.loops.items():
            if block in inside and self.homes[value] not in inside:
                return self.dominators.parent[header]
        return block
