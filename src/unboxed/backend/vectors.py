"""Emits the operations that only vectors have. Arithmetic is shared with scalars."""

from __future__ import annotations

from unboxed.backend.values import emits
from unboxed.backend.writer import Operands, Writer
from unboxed.ir import ops
from unboxed.ir.nodes import Instr, Value
from unboxed.types.vectors import Vector


def _vector(value: Value) -> Vector:
    assert isinstance(value.type, Vector)
    return value.type


def _shuffle(w: Writer, a: str, b: str, picks: list[int] | tuple[int, ...]) -> str:
    lanes = ", ".join(f"i32 {pick if pick >= 0 else 'poison'}" for pick in picks)
    return w.let(f"shufflevector {a}, {b}, <{len(picks)} x i32> <{lanes}>")


@emits(ops.SPLAT)
def _splat(w: Writer, instr: Instr, value: Value) -> Operands:
    llvm = w.llvm(instr)
    first = w.let(f"insertelement {llvm} poison, {w.typed(value)[0]}, i32 0")
    return [_shuffle(w, f"{llvm} {first}", f"{llvm} poison", [0] * _vector(instr).count)]


@emits(ops.SHUFFLE)
def _shuffle_lanes(w: Writer, instr: Instr, a: Value, b: Value) -> Operands:
    return [_shuffle(w, w.typed(a)[0], w.typed(b)[0], instr.attr)]


@emits(ops.REDUCE)
def _reduce(w: Writer, instr: Instr, vector: Value) -> Operands:
    name = f"vector.reduce.{instr.attr}"
    return [w.intrinsic(name, [w.llvm(vector)], w.llvm(instr), w.typed(vector))]


def _masked(
    w: Writer, name: str, instr: Instr, data: Value, address: Value, arguments: list[str]
) -> str:
    result = w.llvm(instr) if data is instr else "void"
    region = w.data.region(instr.attr) if instr.attr else ""
    return w.intrinsic(f"masked.{name}", [w.llvm(data), w.llvm(address)], result, arguments, region)


def _unaligned(w: Writer, address: Value) -> str:
    return f"{w.llvm(address)} align 1 {w.one(address)}"


@emits(ops.LOAD_LANES)
def _load_lanes(w: Writer, instr: Instr, address: Value, mask: Value, owner: Value) -> Operands:
    name = "gather" if isinstance(address.type, Vector) else "load"
    arguments = [_unaligned(w, address), *w.typed(mask), f"{w.llvm(instr)} zeroinitializer"]
    return [_masked(w, name, instr, instr, address, arguments)]


@emits(ops.STORE_LANES)
def _store_lanes(
    w: Writer, instr: Instr, address: Value, value: Value, mask: Value, owner: Value
) -> None:
    name = "scatter" if isinstance(address.type, Vector) else "store"
    _masked(
        w, name, instr, value, address, [*w.typed(value), _unaligned(w, address), *w.typed(mask)]
    )
