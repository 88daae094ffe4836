"""Opens an operation on vectors into one for each lane."""

from __future__ import annotations

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Const, Instr, Value, integer
from unboxed.layouts.shadows import is_float
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.forms import READ, WRITE, Access, exact
from unboxed.types import INT, NONE, Type
from unboxed.types.vectors import Vector


def step(builder: Builder, address: Value, lane: Type, count: Value | int) -> Value:
    """The address that is `count` lanes further on."""
    distance = exact(builder, "mul", count, getattr(lane, "bits", 64) // 8)
    if isinstance(distance, Const) and not distance.value:
        return address
    return builder.emit(ops.OFFSET, address.type, address, distance, attr="anywhere")


def by_lanes(
    builder: Builder, instr: Instr, types: tuple[Type, ...], args: list[list[Value]]
) -> list[Value] | None:
    """Gives None for an operation that has no such form."""
    match instr.op:
        case ops.SPLAT:
            return args[0] * len(types)
        case ops.SHUFFLE:
            return [(args[0] + args[1])[at] for at in instr.attr]
        case ops.GET_LANE:
            found = args[0][0]
            for at, lane in enumerate(args[0]):
                found = _if_lane(builder, args[1][0], at, lane, found)
            return [found]
        case ops.SET_LANE:
            return [
                _if_lane(builder, args[1][0], at, args[2][0], v) for at, v in enumerate(args[0])
            ]
        case ops.REDUCE:
            return _reduce(builder, instr.attr, args[0]) if is_float(types[0]) else None
        case op if op in ops.MASKED:
            return _masked(builder, instr, types, args)
    is_elementwise = instr.op.effects in (ops.PURE, ops.GUARDED) and isinstance(instr.type, Vector)
    counts = (len(types),) if instr.op is ops.BITCAST else (1, len(types))
    if not is_elementwise or any(len(arg) not in counts for arg in args):
        return None
    return [
        builder.emit(instr.op, held, *(arg[at % len(arg)] for arg in args), attr=instr.attr)
        for at, held in enumerate(types)
    ]


def _if_lane(builder: Builder, position: Value, at: int, value: Value, other: Value) -> Value:
    is_here = builder.compare("eq", position, integer(at))
    return builder.emit(ops.SELECT, value.type, is_here, value, other)


def _reduce(builder: Builder, how: str, values: list[Value]) -> list[Value]:
    op, attr = (ops.INTRINSIC, f"{how}imum") if how in ("min", "max") else (ops.BY_NAME[how], None)
    while len(values) > 1:
        half = 1 << (len(values) - 1).bit_length() - 1  # as `reduce` itself folds them
        pairs = zip(values, values[half:], strict=False)
        folded = [builder.emit(op, a.type, a, b, attr=attr) for a, b in pairs]
        values = folded + values[len(folded) : half]
    return values


def _masked(
    builder: Builder, instr: Instr, types: tuple[Type, ...], args: list[list[Value]]
) -> list[Value]:
    addresses, mask, owner = args[0], args[-2], (*args[-1], NOTHING)[0]
    held = types[0] if types else args[1][0].type
    access, made = Access(ops.LOAD, instr.attr, held), []
    used: Value = integer(0)
    for at, is_on in enumerate(mask):
        is_gather = isinstance(instr.args[0].type, Vector)
        place = addresses[at] if is_gather else step(builder, addresses[0], held, used), owner
        lane = [edit.undefined(held)] if types else []
        for found in forms.when(builder, is_on, lane):
            if types:
                found.append(builder.emit(READ, held, *place, attr=access))
            else:
                builder.emit(WRITE, NONE, *place, args[1][at], attr=access._replace(part=None))
        made += lane
        is_packed = instr.op in (ops.EXPAND, ops.COMPRESS)
        used = exact(builder, "add", used, builder.emit(ops.CAST, INT, is_on) if is_packed else 1)
    return made
