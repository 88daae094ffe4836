"""The verifier's rules for address spaces, lanes, atomics and the names of intrinsics."""

from __future__ import annotations

from unboxed.ir import ops
from unboxed.ir.intrinsics import INTRINSICS, mangled, stem
from unboxed.ir.nodes import Instr, Value
from unboxed.layouts.engine import llvm_scalar
from unboxed.types import BOOL, INT, NONE, Instance, Pointer, Scalar, Type
from unboxed.types.vectors import Vector, lane_of, shaped_like

_LANEWISE = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.REM, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.SHR),
    *(ops.NEG, ops.COMPARE, ops.SELECT, ops.CAST, ops.INTRINSIC, ops.OFFSET, ops.CAST_SPACE),
    *(ops.SCALE, ops.SET_LANE, *ops.MASKED),
)
_WITHIN_A_SPACE = (
    *(ops.OFFSET, ops.COMPARE, ops.SELECT, ops.CAST, ops.BITCAST),
    *(ops.SPLAT, ops.SHUFFLE, ops.GET_LANE, ops.SET_LANE),
)
_BITWISE = ("and", "or", "xor")


def machine_problem(instr: Instr) -> str:
    """What is wrong with an instruction, or ""."""
    op, values = instr.op, [instr, *instr.args]
    if op in _LANEWISE:
        counts = {value.type.count for value in values if isinstance(value.type, Vector)}
        if len(counts) > 1:
            return f"mismatched lanes ({_listed(counts)})"
    meetings: list[list[Value]] = [values] if op in _WITHIN_A_SPACE else []
    for edge in instr.edges:
        pairs = zip(edge.args, edge.target.params, strict=False)
        meetings += ([given, param] for given, param in pairs if given.type is not param.type)
    for meeting in meetings:
        if len(spaces := {_space(value.type) for value in meeting} - {-1}) > 1:
            return f"mixed address spaces ({_listed(spaces)}) need a `cast_space`"
    if op is ops.INTRINSIC:
        return _intrinsic_problem(instr.attr, instr.type)
    if op is ops.TARGET_INTRINSIC and instr.attr not in INTRINSICS:
        return f"`{instr.attr}` is not a known intrinsic"
    return "" if _is_well_typed(instr) else "wrong operand types"


def _listed(numbers: set[int]) -> str:
    return " and ".join(map(str, sorted(numbers)))


def _space(held: Type) -> int:
    """Objects are in space 0. What is no pointer gives -1."""
    lane = lane_of(held)
    return lane.space if isinstance(lane, Pointer) else 0 if isinstance(lane, Instance) else -1


def _intrinsic_problem(name: str, held: Type) -> str:
    """The name may spell out its suffix, which must then be the one that its type gives."""
    known, lane = INTRINSICS.get(stem(name)), lane_of(held)
    if known is None or not known.lanes:
        return f"`{name}` is not a known intrinsic"
    if not isinstance(lane, Scalar) or (lane.kind == "float") != (known.lanes == "float"):
        return f"`{name}` takes {known.lanes}s"
    llvm = llvm_scalar(lane)
    right = mangled(stem(name), [f"<{held.count} x {llvm}>" if isinstance(held, Vector) else llvm])
    if name != stem(name) and f"llvm.{name}" != right:
        return f"`{name}` has the wrong suffix: its types make it {right}"
    return ""


def _is_well_typed(instr: Instr) -> bool:
    op, result, types = instr.op, instr.type, [value.type for value in instr.args]
    if op in ops.MASKED:
        data, address = result if len(types) == 3 else types[1], lane_of(types[0])
        scattered = shaped_like(address, data) if op in ops.MASKED[:2] else address
        return (
            isinstance(data, Vector)
            and types[-2] == shaped_like(BOOL, data)
            and isinstance(address, Pointer)
            and types[0] in (address, scattered)
        )
    match op:
        case ops.OFFSET:
            return isinstance(lane_of(result), Pointer) and lane_of(types[1]) is INT
        case ops.CAST_SPACE:
            moved = lane_of(result)
            is_pointer = isinstance(moved, Pointer) and isinstance(lane_of(types[0]), Pointer)
            return is_pointer and result == shaped_like(moved, types[0])
        case ops.SPLAT:
            return isinstance(result, Vector) and types == [result.lane]
        case ops.SHUFFLE:
            return (
                isinstance(given := types[0], Vector)
                and types[1] == given
                and result == Vector(given.lane, len(instr.attr))
                and max(instr.attr) < 2 * given.count
            )
        case ops.GET_LANE:
            return isinstance(types[0], Vector) and (types[0].lane, types[1]) == (result, INT)
        case ops.SET_LANE:
            return isinstance(result, Vector) and types == [result, INT, result.lane]
        case ops.REDUCE:
            known = instr.attr in ("add", "mul", "min", "max") or _takes_bits(instr.attr, result)
            return known and isinstance(types[0], Vector) and types[0].lane == result
        case ops.ATOMIC:
            return _is_atomic(instr.attr.removesuffix(".relaxed"), result, types[1:-1])
    return True


def _takes_bits(how: str, held: Type) -> bool:
    return how in _BITWISE and isinstance(held, Scalar) and held.kind != "float"


def _is_atomic(how: str, result: Type, values: list[Type]) -> bool:
    held = values[0] if values else result
    if ops.ATOMICS.get(how) != len(values) or result != (NONE if how == "store" else held):
        return False
    if how in _BITWISE and not _takes_bits(how, held):
        return False
    only_moves = how in ("load", "store", "exchange", "compare_exchange")
    is_number = isinstance(held, Scalar) and held.kind != "bool"
    return values[1:] in ([], [held]) and (is_number or (only_moves and isinstance(held, Pointer)))
