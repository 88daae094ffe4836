"""Linearises one thread of a kernel, whose arguments the other threads are using too.

All that was given has its adjoints in one shadow, which the tape holds. An array's item finds its
place there by its address. An object has a *twin* of its own type, in which each float has been
replaced by the number of its place. `closing` makes the accesses to that shadow atomic.
"""

from __future__ import annotations

import functools
from collections import Counter
from typing import NoReturn

from unboxed.errors import CompileError, Span
from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Const, Instr, Value, integer
from unboxed.layouts.heap import MEMORY
from unboxed.layouts.shadows import ANY, SHADOW_MEMORY, TANGENTS_AT, is_float
from unboxed.passes.autodiff.activity import Activity
from unboxed.passes.autodiff.closing import ADDED, SEEN, TAKEN
from unboxed.passes.autodiff.forms import (
    APPLY,
    NULL,
    READ,
    RESULT,
    TANGENT,
    WRITE,
    Access,
    Slot,
    beyond,
    exact,
    recast,
)
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.linearise import Linearisation
from unboxed.passes.autodiff.overlaps import Overlaps
from unboxed.passes.autodiff.regions import is_pointer
from unboxed.passes.autodiff.shadowing import Shadows
from unboxed.types import BOOL, FLOAT, INT, STR, Type

#: A twin has its numbers times this, which keeps them exact in a `float32`, and unlike real data.
PLACE_UNIT = -(2.0**-120)

_SIZE = Access(ops.LOAD, Slot("size"), INT)


def _refuse(instr: Value, what: str, fix: str) -> NoReturn:
    site = instr.site if isinstance(instr, Instr) else None
    span = site and Span(site.file, site.line, site.function)
    raise CompileError(f"a kernel that {what} cannot be differentiated", fix, span)


def _check_atomics(activity: Activity) -> None:
    """The way back runs each thread again, and they may then come in another order."""
    instrs = [instr for routine in activity.routines for instr in routine.instrs()]
    uses = Counter(value for instr in instrs for value in instr.operands)
    for instr in instrs:
        if instr.op is RESULT and (call := instr.args[0]).op is APPLY:  # type: ignore[attr-defined]
            is_used = call.attr.op is ops.ATOMIC and uses[instr] > 0  # type: ignore[attr-defined]
        elif instr.op is READ and instr.attr.shared:
            is_used = uses[instr] > 1
        else:
            is_used = instr.op is WRITE and instr.attr.shared and uses[instr.args[-1]] > 1
        if is_used:
            _refuse(instr, "uses the result of an atomic operation", "do that in a launch before.")


def _check_hidden_accesses(activity: Activity) -> None:
    """An array that nothing in sight touches has no cells, so the analysis would miss these."""
    for instr in (i for routine in activity.routines for i in routine.instrs() if i.op is APPLY):
        is_atomic = instr.attr.op is ops.ATOMIC
        if (is_atomic and not is_float(instr.attr.result)) or instr.attr.op in (ops.KEEP, ops.CALL):
            continue
        for region in map(activity.regions, filter(is_pointer, instr.args)):
            if "given" in region.traits and STR not in region.types:
                what = "changes a float by an atomic operation other than `atomic_add`"
                _refuse(
                    instr,
                    what if is_atomic else "moves an array's items as bytes",
                    "give the launch a rule with `unboxed.custom_vjp`.",
                )


class _InOneArray(Overlaps):
    """Two arguments that hold different types at one address share only bits."""

    def between(self, first: Instr, second: Instr) -> bool:
        is_raw = first.attr.op is second.attr.op is ops.LOAD
        return not (is_raw and first.args[1] is not second.args[1]) and super().between(
            first, second
        )


class ThreadActivity(Activity):
    @functools.cached_property
    def _overlaps(self) -> Overlaps:
        return _InOneArray(self.routines, self.regions)


class _OwnShadows(Shadows):
    def find(self, builder: Builder, tape: Value, known: Value, pointer: Value) -> Value:
        if isinstance(pointer, Instr) and known is NULL:
            _refuse(pointer, "loses track of an object here", "pass its numbers instead.")
        return known


class ThreadLinearisation(Linearisation):
    def __init__(self, job: Job, activity: Activity) -> None:
        super().__init__(job, activity, _OwnShadows)
        _check_atomics(activity)
        _check_hidden_accesses(activity)

    def _is_given(self, pointer: Value) -> bool:
        return "given" in self.activity.regions(pointer).traits

    def _common_shadow(self) -> Value:
        return self.builder.emit(READ, ANY, self.tape, attr=Access(ops.GET, "shadows", ANY))

    def _in_twin(self, read: Instr) -> Value:
        holder, *position = read.args
        twin = recast(self.builder, self.twin(holder), holder.type)
        return self.builder.emit(READ, read.type, twin, *position, attr=read.attr)

    def _shadow(self, instr: Instr) -> Value:
        if instr.op is READ and self._is_given(instr.args[0]):
            if instr.type == MEMORY:
                return self._common_shadow()
            return recast(self.builder, self._in_twin(instr), ANY)
        if instr.op in (ops.NEW, ops.NEW_ITEMS) and instr.type != MEMORY and self._is_given(instr):
            _refuse(
                instr,
                "keeps an object that it makes in the same variable as one that it was given",
                "make the class a frozen dataclass.",
            )
        return super()._shadow(instr)

    def _place(self, access: Instr, at: int, held: Type) -> tuple[Access, list[Value]]:
        if not self._is_given(access.args[0]):
            return super()._place(access, at, held)
        is_raw = access.attr.op is ops.LOAD
        place = super()._place(access, at, held)[1] if is_raw else self._numbered_place(access)
        how = ADDED if access.op is READ else SEEN if access.attr.shared else TAKEN
        return Access(ops.LOAD, how, TANGENT, shared=True), place

    def _read(self, instr: Instr, held: Type) -> Value | None:
        """An atomic sum passes on what was there, so its adjoint stays where it is."""
        if instr.attr.shared and self._is_given(instr.args[0]):
            return None
        return super()._read(instr, held)

    def _numbered_place(self, read: Instr) -> list[Value]:
        """What has no number, such as a member that a union does not hold, gets place zero."""
        builder, zero = self.builder, Const(FLOAT, 0.0)
        shadow = recast(builder, self._common_shadow(), SHADOW_MEMORY)
        code = builder.emit(ops.CAST, FLOAT, self._in_twin(read))
        number = builder.emit(ops.MUL, FLOAT, code, Const(FLOAT, 1 / PLACE_UNIT))
        size = builder.emit(READ, INT, beyond(builder, shadow, 0), shadow, attr=_SIZE)
        count = builder.emit(ops.CAST, FLOAT, builder.emit(ops.DIV, INT, size, integer(8)))
        bounds = builder.compare("gt", number, zero), builder.compare("lt", number, count)
        number = builder.emit(ops.SELECT, FLOAT, builder.emit(ops.AND, BOOL, *bounds), number, zero)
        distance = exact(builder, "mul", builder.emit(ops.CAST, INT, number), 8)
        return [beyond(builder, beyond(builder, shadow, TANGENTS_AT), distance), shadow]
