"""Adds a tangent for each active float, and a shadow for each pointer that needs one.

The result is forward mode. Reverse mode transposes its linear instructions.
"""

from __future__ import annotations

from unboxed.errors import CompileError
from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Fault, Function, Instr, Value, boolean
from unboxed.layouts.heap import DATA_AT
from unboxed.layouts.shadows import ANY, TAPE, is_collected, is_float
from unboxed.passes.autodiff import forms, refusals, rules
from unboxed.passes.autodiff.activity import Activity
from unboxed.passes.autodiff.forms import (
    APPLY,
    DEFER,
    DERIVED,
    NULL,
    READ,
    RESULT,
    SCALE,
    TANGENT,
    WRITE,
    ZERO,
    Access,
    Routine,
    values_of,
)
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.marks import MARK, Role, role_of
from unboxed.passes.autodiff.regions import Location, returned_by
from unboxed.passes.autodiff.shadowing import Shadows
from unboxed.passes.autodiff.tidying import number_values
from unboxed.types import NONE, Type

_SEEDS = Access(ops.LOAD, "seeds", TANGENT)


class Linearisation:
    """Each routine that changes takes the tape, and then its twins, after its own parameters."""

    def __init__(self, job: Job, activity: Activity, shadows: type[Shadows] = Shadows) -> None:
        self.job, self.activity, self.writes = job, activity, activity.writes
        self.shadows = shadows(job, activity)
        #: The location of each read of something other than a tangent, if it may change.
        self.locations: dict[Instr, Location] = {}
        self.tapes: dict[Function, Value] = {}
        self._twins: dict[Value, Value] = {}
        self._passed: dict[Block, list[int]] = {}
        self._returned: dict[Function, dict[int, int]] = {}

    def run(self, root: Function) -> None:
        changed: set[Function] = {root}
        for group in graph.call_groups([root]):
            if any(self._changes(r) or changed.intersection(r.callees()) for r in group):
                changed.update(group)
        for routine in self.activity.routines:
            if routine in changed:
                self._declare(routine, is_root=routine is root)  # type: ignore[arg-type]
        for routine in self.activity.routines:
            self._rewrite(routine, is_root=routine is root)
        for routine in changed:
            number_values(routine)
        for helper in set(graph.postorder([root], Function.callees)) - {*self.activity.routines}:
            self.tapes[helper] = helper.params[0]

    def _twin_type(self, value: Value) -> Type | None:
        if is_float(value.type):
            return TANGENT if value in self.activity.active else None
        return ANY if self.activity.has_shadow(value) else None

    def _changes(self, routine: Function) -> bool:
        return any(role_of(instr) is Role.UNSEEN for instr in routine.instrs()) or any(
            self._twin_type(value) or getattr(value, "op", None) is MARK
            for value in values_of(routine)
            if not isinstance(value, Instr) or value.op is not MARK or value in self.activity.active
        )

    def _declare(self, routine: Routine, is_root: bool) -> None:
        for block in routine.blocks:
            own = [] if is_root and block is routine.entry else list(enumerate(block.params))
            if block is routine.entry:
                self.tapes[routine] = block.add_param(TAPE)
            twinned = [(at, param, held) for at, param in own if (held := self._twin_type(param))]
            self._passed[block] = [at for at, _, _ in twinned]
            self._twins |= {param: block.add_param(held) for _, param, held in twinned}
        self._returned[routine] = {}
        for at, held in enumerate([] if is_root else list(routine.results)):
            has_shadow = any(self.activity.has_shadow(row[at]) for row in returned_by(routine))
            if has_shadow or (is_float(held) and (routine, at) in self.activity.active):
                self._returned[routine][at] = len(routine.results)
                routine.results.append(ANY if has_shadow else TANGENT)

    def twin(self, value: Value) -> Value:
        return self._twins.get(value) or (ZERO if is_float(value.type) else NULL)

    def _rewrite(self, routine: Function, is_root: bool) -> None:
        self.tape = self.tapes.get(routine, NULL)
        for block in list(routine.blocks):
            instrs, block.instrs = block.instrs, []
            builder = self.builder = Builder(routine, block)
            for param in block.params if is_root and block is routine.entry else ():
                if self.activity.has_shadow(param):
                    self._twins[param] = self.shadows.find(builder, self.tape, NULL, param)
            for instr in instrs:
                builder.site = instr.site
                if instr in self.activity.losses:  # the library's, on a path that is seldom taken
                    fault = Fault(CompileError, refusals.when_reached(instr), fatal=True)
                    builder.emit(ops.CHECK, NONE, boolean(False), attr=fault)
                builder.block.instrs.append(instr)
                self._instr(routine, instr)
        graph.sort_blocks(routine)

    def _instr(self, routine: Function, instr: Instr) -> None:
        op = instr.op
        if op is ops.CALL:
            self._call(instr)
        elif op is READ:
            self.locations[instr] = self.activity.regions.location(instr)
        if routine not in self.tapes:
            return
        for edge in instr.edges:
            edge.args = [
                *edge.args,
                *(self.twin(edge.args[at]) for at in self._passed[edge.target]),
            ]
        if op is ops.RETURN:
            instr.args = [
                *instr.args,
                *(self.twin(instr.args[at]) for at in self._returned[routine]),
            ]
        elif op is WRITE:
            self._write(instr)
        elif op is MARK:
            self._mark(instr, instr.attr.role)
        elif held := self._twin_type(instr):
            self._twins[instr] = self._tangent(instr) if held is TANGENT else self._shadow(instr)

    def _call(self, instr: Instr) -> None:
        callee = instr.attr
        if callee in self.tapes:
            twins = (self.twin(instr.args[at]) for at in self._passed[callee.entry])
            instr.args = [*instr.args, self.tape, *twins]
        elif callee.original:
            self.writes.by_instr[instr] = self.writes.of(instr)
            instr.op, instr.attr = APPLY, forms.signature_of(callee.original)

    def _result(self, instr: Instr, held: Type) -> Value | None:
        call = instr.args[0]
        assert isinstance(call, Instr)
        at = self._returned.get(call.attr, {}).get(instr.attr) if call.op is ops.CALL else None
        return None if at is None else self.builder.emit(RESULT, held, call, attr=at)

    def _place(self, access: Instr, at: int, held: Type) -> tuple[Access, list[Value]]:
        holder = self.activity.holder(access)
        assert holder
        return self.shadows.place(self.builder, access, at, held, self.twin(holder))

    def _read(self, instr: Instr, held: Type) -> Value | None:
        if not self.activity.shadowed_parts(instr):
            return None
        access, place = self._place(instr, instr.attr.part, held)
        read = self.builder.emit(READ, held, *place, attr=access)
        if held is ANY:
            self.locations[read] = self.locations[instr]  # type: ignore[index]
        return read

    def _write(self, instr: Instr) -> None:
        for at, value in self.activity.shadowed_parts(instr):
            twin = self.twin(value)
            access, place = self._place(instr, at, twin.type)
            self.builder.emit(WRITE, NONE, *place, twin, attr=access)

    def _shadow(self, instr: Instr) -> Value:
        op, args, builder = instr.op, instr.args, self.builder
        region = self.activity.regions(instr)
        found: Value | None = None
        if op is ops.SELECT:
            return builder.emit(op, ANY, args[0], *map(self.twin, args[1:]))
        if op is DERIVED:
            return forms.recast(builder, args[1], ANY)
        if op in (ops.NEW, ops.NEW_ITEMS) and "laundered" not in region.traits:
            return self.shadows.allocate(builder, self.tape, instr, instr.type, region)
        if op is READ:
            found = self._read(instr, ANY)
            if found and "incoming" not in self.activity.regions(args[0]).traits:
                return found
        elif op is RESULT and args[0].op is ops.CALL:  # type: ignore[attr-defined]
            return self._result(instr, ANY) or NULL
        elif op is not RESULT and args and is_collected(args[0].type):
            return self.twin(args[0])
        return self.shadows.find(builder, self.tape, found or NULL, instr)

    def _seed(self, buffer: Value, position: Value) -> list[Value]:
        start = forms.beyond(self.builder, buffer, DATA_AT)
        distance = forms.exact(self.builder, "mul", position, 8 * self.job.request.lanes)
        return [forms.beyond(self.builder, start, distance), buffer]

    def _tangent(self, instr: Instr) -> Value:
        op, args, builder = instr.op, instr.args, self.builder
        if op is READ:
            return self._read(instr, TANGENT) or ZERO
        if op is RESULT:
            return self._result(instr, TANGENT) or ZERO
        if op is ops.SELECT:
            return builder.emit(op, TANGENT, args[0], *map(self.twin, args[1:]))
        if op is DERIVED and instr.attr.role in (Role.GRAFT, Role.SMOOTH):
            return self.twin(args[1])
        if op is DERIVED:
            seed = builder.emit(READ, TANGENT, *self._seed(*args[1:]), attr=_SEEDS)
            return self._sum([self.twin(args[0]), seed])
        varying = [
            at for at, v in enumerate(args) if v in self._twins and rules.varies_with(instr, at)
        ]
        return self._sum(
            [self._scaled(args[at], rules.partial(builder, instr, at)) for at in varying]
        )

    def _scaled(self, value: Value, factor: Value) -> Value:
        if isinstance(factor, Const) and factor.value in (1.0, -1.0):
            tangent = self.twin(value)
            return tangent if factor.value > 0 else self.builder.emit(ops.NEG, TANGENT, tangent)
        return self.builder.emit(SCALE, TANGENT, self.twin(value), factor)

    def _sum(self, terms: list[Value]) -> Value:
        total, *others = terms or [ZERO]
        for term in others:
            total = self.builder.emit(ops.ADD, TANGENT, total, term, attr="fast")
        return total

    def _mark(self, instr: Instr, role: Role) -> None:
        args, builder = instr.args, self.builder
        if role in (Role.SINK, Role.SEND) and args[0] in self._twins:
            builder.emit(WRITE, NONE, *self._seed(*args[1:]), self.twin(args[0]), attr=_SEEDS)
        elif role is Role.HOLD and args[1] in self._twins:
            builder.emit(MARK, NONE, args[0], self.twin(args[1]), attr=instr.attr)
        elif instr in self.activity.active and (role is Role.REVERSE_HOOK) == self.job.is_reverse:
            op = DEFER if self.job.is_reverse else APPLY
            builder.emit(op, NONE, *args[2:], attr=instr.attr.detail)
