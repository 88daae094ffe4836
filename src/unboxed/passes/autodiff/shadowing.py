"""Makes the shadows of objects, and finds where in one a derivative lies."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import Any

from unboxed.errors import CompileError
from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Fault, Instr, Value, integer
from unboxed.layouts import heap
from unboxed.layouts.heap import DATA_AT
from unboxed.layouts.shadows import (
    ANY,
    ORIGIN_AT,
    SHADOW_MEMORY,
    TANGENTS_AT,
    TAPE,
    is_float,
    shadow_type,
)
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.activity import Activity
from unboxed.passes.autodiff.forms import (
    NULL,
    READ,
    TANGENT,
    WRITE,
    ZERO,
    Access,
    Routine,
    ShadowItem,
    Signature,
    Slot,
    beyond,
    exact,
    recast,
)
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.regions import Region
from unboxed.types import BOOL, INT, ITEMS, NONE, POINTER, Instance, Record, Scalar, Type
from unboxed.types.machine import U16

_ORIGIN = Access(ops.LOAD, Slot("origin"), INT)
_MEMSET = Signature(ops.CALL_C, None, (POINTER, POINTER, INT, INT), NONE)
_MOVED = Fault(
    CompileError, "an `array.array` that holds derivatives cannot grow; use a list", fatal=True
)
_KIND = Scalar.by_class[U16]


class Shadows:
    def __init__(self, job: Job, activity: Activity) -> None:
        self.job, self.activity = job, activity
        self.fields: dict[Type, dict[tuple[str, int], Type]] = defaultdict(dict)
        smallest = 8
        accesses = (i for r in activity.routines for i in r.instrs() if i.op in (READ, WRITE))
        for access in accesses:
            for at, value in activity.shadowed_parts(access):
                if access.attr.op is ops.LOAD:
                    smallest = min(smallest, getattr(value.type, "bits", 64) // 8)
                else:
                    held = job.tangent if is_float(value.type) else ANY
                    self.fields[access.args[0].type][access.attr.name or ITEMS, at] = held
        self.types = {held: shadow_type(fields) for held, fields in self.fields.items()}
        #: How many bytes of a shadow stand for each byte of raw memory.
        self.spread = 8 * job.request.lanes // (4 if job.request.in_kernel else smallest)
        self._names: dict[Region | None, str] = {}
        self._slots: dict[int, Slot] = {}

    def allocate(self, builder: Builder, tape: Value, new: Value, held: Type, region: Any) -> Value:
        """A shadow full of zeros for an object, or null if its type needs none."""
        if held == heap.MEMORY:
            size = exact(builder, "mul", builder.emit(ops.LENGTH, INT, new), self.spread)
            (shadow,) = self.job.use(builder, "shadow_memory", tape, size)
            self._wipe(builder, shadow, self._name(region))
            return recast(builder, shadow, ANY)
        if held not in self.types:
            return NULL
        twin = self.types[held]
        if ITEMS not in twin.fields:
            shadow = builder.emit(ops.NEW, twin)
            for name, variable in twin.fields.items():
                if variable.type is not ANY:
                    zero = Const(self.job.tangent, 0.0)
                    signature = Signature(ops.SET, name, (twin, variable.type), NONE)
                    zeros = [Const(held, 0.0) for held in self.job.split(zero.type).types]
                    forms.apply(builder, self.job.split, signature, shadow, *zeros)
        else:
            count = builder.emit(ops.LENGTH, INT, new)
            shadow, layouts = builder.emit(ops.NEW_ITEMS, twin, count), self.job.split.layouts
            items = beyond(builder, shadow, layouts.items_at(twin))
            size = exact(builder, "mul", count, layouts.item(twin).size)
            memset = builder.emit(ops.SYMBOL, POINTER, attr="memset")
            forms.apply(builder, self.job.split, _MEMSET, memset, items, integer(0), size)
        return recast(builder, shadow, ANY)

    def _wipe(self, builder: Builder, shadow: Value, name: str) -> None:
        """Memory is read before it is written, so a replay leaves adjoints that the next must not
        find. Writing a zero on the way forward clears them on the way back."""
        if self.job.is_repeated:
            size = exact(builder, "sub", builder.emit(ops.LENGTH, INT, shadow), 8)
            width = 8 * self.job.request.lanes
            for turn in forms.count_to(builder, builder.emit(ops.DIV, INT, size, integer(width))):
                start = beyond(builder, shadow, TANGENTS_AT)
                place = beyond(builder, start, exact(builder, "mul", turn, width)), shadow
                builder.emit(WRITE, NONE, *place, ZERO, attr=Access(ops.LOAD, name, TANGENT))

    def _wipe_object(self, builder: Builder, shadow: Value, new: Value, held: Type) -> None:
        floats = [key for key, part in self.fields[held].items() if part is not ANY]
        is_sequence = ITEMS in self.types[held].fields
        count = builder.emit(ops.LENGTH, INT, new) if is_sequence else integer(1)
        for turn in forms.count_to(builder, count):
            for key in floats:
                access, twin = self._typed(builder, held, key, shadow)
                builder.emit(WRITE, NONE, twin, *[turn] * is_sequence, ZERO, attr=access)

    def _name(self, region: Region | None) -> str:
        """Shadows of different regions never overlap, unless both came from outside."""
        region = region if region and "incoming" not in region.traits else None
        return self._names.setdefault(region, f"shadow.{len(self._names)}")

    def _typed(
        self, builder: Builder, held: Type, key: tuple[str, int], shadow: Value
    ) -> tuple[Access, Value]:
        fields, twin = self.fields[held], self.types[held]
        part = ANY if fields[key] is ANY else TANGENT
        if key[0] != ITEMS:
            access = Access(ops.GET, "{}.{}".format(*key), part)
        elif isinstance(item := twin.field(ITEMS).type, Record):
            whole = ShadowItem(item.cls, item.names, item.items)
            access = Access(ops.GET_ITEM, None, whole, list(fields).index(key))
        else:
            access = Access(ops.GET_ITEM, None, part)
        return access, recast(builder, shadow, twin)

    def place(
        self, builder: Builder, access: Instr, at: int, part: Type, shadow: Value
    ) -> tuple[Access, list[Value]]:
        """Where a component of an access is in the shadow of its holder."""
        if access.attr.op is not ops.LOAD:
            key = access.attr.name or ITEMS, at
            found, twin = self._typed(builder, access.args[0].type, key, shadow)
            return found, [twin, *access.args[1 : found.operands]]
        (base, owner), distances = access.args[:2], []
        while isinstance(base, Instr) and base.op in (ops.OFFSET, ops.CAST_SPACE):
            base, *steps = base.args
            distances += steps
        region, memory = self.activity.regions(owner), recast(builder, shadow, SHADOW_MEMORY)
        own_start = exact(builder, "add", builder.emit(ops.BITCAST, INT, owner), DATA_AT)
        if base is owner:
            skipped: Value = integer(-DATA_AT)
        else:
            origin = own_start
            if "incoming" in region.traits:
                given = beyond(builder, memory, ORIGIN_AT), memory
                stored = builder.emit(READ, INT, *given, attr=_ORIGIN)
                is_own = builder.compare("eq", stored, integer(0))
                origin = builder.emit(ops.SELECT, INT, is_own, own_start, stored)
            skipped = builder.emit(ops.SUB, INT, builder.emit(ops.BITCAST, INT, base), origin)
        address = beyond(builder, memory, TANGENTS_AT)
        for distance in (skipped, *reversed(distances)):
            address = beyond(builder, address, exact(builder, "mul", distance, self.spread))
        if "movable" in region.traits:
            _check_within(builder, address, recast(builder, memory, heap.MEMORY))
        name = self._name(region)
        if isinstance(access.attr.name, Slot):
            name = self._slots.setdefault(id(access.attr.name), Slot(name))
        return Access(ops.LOAD, name, part), [address, memory]

    def find(self, builder: Builder, tape: Value, known: Value, pointer: Value) -> Value:
        """`known`, or if that is null, the shadow that the tape has for an object from outside."""
        return forms.call(builder, self._finder, tape, known, recast(builder, pointer, ANY))[0]

    @functools.cached_property
    def _finder(self) -> Routine:
        routine = Routine("find_shadow", [Block()], results=[ANY])
        tape, known, pointer = map(routine.entry.add_param, (TAPE, ANY, ANY))
        builder = Builder(routine, routine.entry)

        def give(value: Value, condition: Value) -> None:
            builder.block, rest = builder.fork(condition)
            builder.end(ops.RETURN, value)
            builder.block = rest

        def is_null(value: Value) -> Value:
            return builder.emit(ops.IS, BOOL, value, attr=NONE)

        give(
            known,
            builder.emit(ops.OR, BOOL, builder.negate(is_null(known)), is_null(pointer)),
        )
        (found,) = self.job.use(builder, "find_shadow", tape, pointer)
        give(found, builder.negate(is_null(found)))
        header = beyond(builder, pointer, heap.KIND_AT), NOTHING
        kind = builder.emit(READ, _KIND, *header, attr=Access(ops.LOAD, Slot("header"), _KIND))
        outside = [region for region in self.activity.shadowed if "incoming" in region.traits]
        types = {held for region in outside for held in region.types}
        wanted: list[Instance] = [held for held in self.types if held in types]  # type: ignore[misc]
        for held in wanted + [heap.MEMORY, heap.FOREIGN] * bool(
            types & {heap.MEMORY, heap.FOREIGN}
        ):
            number = builder.emit(ops.CAST, _KIND, builder.emit(ops.KIND, INT, attr=held))
            builder.block, rest = builder.fork(builder.compare("eq", kind, number))
            typed = recast(builder, pointer, held)
            if held is heap.FOREIGN:
                shadow, is_new = self.job.use(
                    builder, "shadow_foreign", tape, typed, integer(self.spread)
                )
                for _ in forms.when(builder, is_new, []):
                    self._wipe(builder, shadow, self._name(None))
                shadow = recast(builder, shadow, ANY)
            else:
                shadow = self.allocate(builder, tape, typed, held, None)
                if self.job.is_repeated and held in self.types:
                    self._wipe_object(builder, shadow, typed, held)
            self.job.use(builder, "add_shadow", tape, pointer, shadow)
            builder.end(ops.RETURN, shadow)
            builder.block = rest
        builder.end(ops.RETURN, edit.undefined(ANY))
        return routine


def _check_within(builder: Builder, address: Value, shadow: Value) -> None:
    distance = builder.emit(ops.SUB, INT, *(recast(builder, p, INT) for p in (address, shadow)))
    is_after = builder.compare("ge", distance, integer(TANGENTS_AT))
    is_before = builder.compare("le", distance, builder.emit(ops.LENGTH, INT, shadow))
    builder.emit(ops.CHECK, NONE, builder.emit(ops.AND, BOOL, is_after, is_before), attr=_MOVED)
