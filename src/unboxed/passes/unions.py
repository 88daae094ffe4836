"""Lowers `convert` to tests, `wrap` and `unwrap`. A closed existential is just a union."""

from __future__ import annotations

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Instr, Value, integer
from unboxed.layouts.engine import Form, Layouts
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import BOOL, ITEMS, NONE, Instance, Record, Type


def lower_unions(function: Function, unit: Unit) -> None:
    def rule(builder: Builder, instr: Instr) -> Value | None:
        return (
            _convert(builder, unit.layouts, instr.args[0], instr.type)
            if instr.op is ops.CONVERT
            else None
        )

    if function.has(ops.CONVERT):
        edit.rewrite(function, rule)
        simplify(function)


def _convert(builder: Builder, layouts: Layouts, value: Value, wanted: Type) -> Value:
    held = value.type
    if held == wanted:
        return value
    counterparts = {member.key: member for member in wanted.members}
    shared = [member for member in held.members if member.key in counterparts]
    if not shared:  # the test that guards this conversion cannot pass
        return edit.undefined(wanted)
    if layouts.of(held).form is layouts.of(wanted).form is Form.BOXED:
        if all(member in wanted.members for member in held.members):
            return builder.emit(ops.WRAP, wanted, value)
        if all(member in held.members for member in wanted.members):
            return builder.emit(ops.UNWRAP, wanted, value)

    def as_member(member: Type) -> Value:
        one = builder.emit(ops.UNWRAP, member, value)
        return builder.emit(
            ops.WRAP, wanted, _reshape(builder, layouts, one, counterparts[member.key])
        )

    if len(shared) == 1:
        return as_member(shared[0])
    done = builder.new_block()
    for member in shared[:-1]:
        builder.block, rest = builder.fork(builder.emit(ops.IS, BOOL, value, attr=member))
        builder.jump(done, [as_member(member)])
        builder.block = rest
    builder.jump(done, [as_member(shared[-1])])
    builder.block = done
    return done.add_param(wanted)


def _reshape(builder: Builder, layouts: Layouts, value: Value, wanted: Type) -> Value:
    """A record with wider fields, or a tuple as one of unknown length."""
    if value.type == wanted:
        return value
    parts = builder.parts(value)
    if isinstance(wanted, Record):
        fields = [
            _convert(builder, layouts, part, item)
            for part, item in zip(parts, wanted.items, strict=True)
        ]
        return builder.emit(ops.MAKE, wanted, *fields)
    assert isinstance(wanted, Instance)
    items = [_convert(builder, layouts, part, wanted.field(ITEMS).type) for part in parts]
    boxed = builder.emit(ops.NEW_ITEMS, wanted, integer(len(items)))
    for at, item in enumerate(items):
        builder.emit(ops.SET_ITEM, NONE, boxed, integer(at), item)
    return boxed
