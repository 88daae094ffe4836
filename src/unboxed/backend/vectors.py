"""Emits the operations that only vectors have. Arithmetic is shared with scalars.

Where a processor lacks a masked operation, LLVM tests each lane and accesses it alone.
"""

from __future__ import annotations

from collections.abc import Sequence

from unboxed.backend.raw import check_writable, region_of
from unboxed.backend.values import emits, kind_of
from unboxed.backend.writer import Operands, Writer
from unboxed.ir import ops
from unboxed.ir.nodes import Instr, Value
from unboxed.types.vectors import Vector


def _vector(value: Value) -> Vector:
    assert isinstance(value.type, Vector)
    return value.type


def _shuffle(w: Writer, llvm: str, a: str, b: str, picks: Sequence[int]) -> str:
    lanes = ", ".join(f"i32 {pick if pick >= 0 else 'poison'}" for pick in picks)
    return w.let(f"shufflevector {llvm} {a}, {llvm} {b}, <{len(picks)} x i32> <{lanes}>")


@emits(ops.SPLAT)
def _splat(w: Writer, instr: Instr, value: Value) -> Operands:
    llvm = w.llvm(instr)
    first = w.let(f"insertelement {llvm} poison, {w.typed(value)[0]}, i32 0")
    return [_shuffle(w, llvm, first, "poison", [0] * _vector(instr).count)]


@emits(ops.SHUFFLE)
def _shuffle_lanes(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    return [_shuffle(w, w.llvm(a), w.one(a), w.one(b), instr.attr)]


@emits(ops.GET_LANE)
def _get_lane(w: Writer, instr: Instr, vector: Value, position: Value) -> Operands:
    return [w.let(f"extractelement {', '.join(w.typed(vector, position))}")]


@emits(ops.SET_LANE)
def _set_lane(w: Writer, instr: Instr, vector: Value, position: Value, value: Value) -> Operands:
    return [w.let(f"insertelement {', '.join(w.typed(vector, value, position))}")]


@emits(ops.REDUCE)
def _reduce(w: Writer, instr: Instr, vector: Value) -> Operands:
    how, kind = instr.attr, kind_of(instr.type)
    if how in ("min", "max"):
        how = {"float": f"f{how}imum", "int": f"s{how}"}.get(kind, f"u{how}")
    elif kind == "float":
        return [_fold_halves(w, f"f{how}", vector, w.llvm(instr))]
    return [w.intrinsic(f"vector.reduce.{how}", [w.llvm(vector)], w.llvm(instr), w.typed(vector))]


def _fold_halves(w: Writer, operation: str, vector: Value, lane: str) -> str:
    """LLVM's own reduction is either serial or in an order that depends on the processor."""
    lanes, count = w.one(vector), _vector(vector).count
    neutral = f"splat ({lane} {'-0.0' if operation == 'fadd' else '1.0'})"
    while count > 1:
        half, llvm = 1 << (count - 1).bit_length() - 1, f"<{count} x {lane}>"
        low = _shuffle(w, llvm, lanes, neutral, range(half))
        high = _shuffle(w, llvm, lanes, neutral, range(half, 2 * half))
        lanes, count = w.let(f"{operation} <{half} x {lane}> {low}, {high}"), half
    return w.let(f"extractelement <1 x {lane}> {lanes}, i32 0")


@emits(ops.LOAD_LANES, ops.EXPAND)
def _load_lanes(w: Writer, instr: Instr, address: Value, mask: Value, owner: Value) -> Operands:
    llvm = w.llvm(instr)
    form, overloads, where = _access(w, instr, instr, address, mask)
    name = {"next": "load", "each": "gather", "packed": "expandload"}[form]
    arguments = [where, *w.typed(mask), f"{llvm} zeroinitializer"]
    return [w.intrinsic(f"masked.{name}", overloads, llvm, arguments, region_of(w, instr))]


@emits(ops.STORE_LANES, ops.COMPRESS)
def _store_lanes(
    w: Writer, instr: Instr, address: Value, value: Value, mask: Value, owner: Value
) -> None:
    check_writable(w, address)
    form, overloads, where = _access(w, instr, value, address, mask)
    name = {"next": "store", "each": "scatter", "packed": "compressstore"}[form]
    arguments = [*w.typed(value), where, *w.typed(mask)]
    w.intrinsic(f"masked.{name}", overloads, "void", arguments, region_of(w, instr))


@emits(ops.STREAM)
def _stream(w: Writer, instr: Instr, address: Value, vector: Value, owner: Value) -> None:
    facts = f"!nontemporal {w.data.metadata('i32 1')}{region_of(w, instr)}"
    w.do(f"store {', '.join(w.typed(vector, address))}, align 64, {facts}")


def _access(
    w: Writer, instr: Instr, data: Value, address: Value, mask: Value
) -> tuple[str, list[str], str]:
    """How the lanes find their places, the types that name the intrinsic, and its address."""
    pointer, where = w.llvm(address), w.one(address)
    if instr.op in (ops.EXPAND, ops.COMPRESS):
        if pointer == "ptr":
            return "packed", [w.llvm(data)], f"ptr align 1 {where}"
        # LLVM has these in space 0 alone. Each lane's place follows from the mask before it.
        lane, count = w.leaves(_vector(data).lane)[0], _vector(data).count
        before = f"<{count} x i32> {_active_before(w, mask)}"
        where = w.let(f"getelementptr {lane.llvm}, {pointer} {where}, {before}")
        pointer = f"<{count} x {pointer}>"
    form = "each" if pointer.startswith("<") else "next"
    return form, [w.llvm(data), pointer], f"{pointer} align 1 {where}"


def _active_before(w: Writer, mask: Value) -> str:
    """For each lane, how many of the lanes below it are on."""
    count = _vector(mask).count
    llvm = f"<{count} x i32>"

    def shifted(lanes: str, by: int) -> str:
        picks = [at - by if at >= by else count for at in range(count)]
        return _shuffle(w, llvm, lanes, "zeroinitializer", picks)

    sums = shifted(w.let(f"zext {w.typed(mask)[0]} to {llvm}"), 1)
    for step in range((count - 1).bit_length()):
        sums = w.let(f"add {llvm} {sums}, {shifted(sums, 1 << step)}")
    return sums
