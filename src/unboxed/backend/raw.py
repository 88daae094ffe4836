"""Emits the operations on raw addresses. Each takes its address space from the pointer's type."""

from __future__ import annotations

from unboxed.backend.values import emits, kind_of
from unboxed.backend.writer import Operands, Writer
from unboxed.errors import CompileError
from unboxed.ir import ops
from unboxed.ir.nodes import Instr, Value
from unboxed.types.vectors import lane_of

# A GPU's generic and global spaces, which hold buffers, and its constant one.
_GPU_BUFFERS, _GPU_CONSTANTS = (0, 1), 4


def _gpu_space(w: Writer, address: Value) -> int:
    is_gpu = w.layouts.target.triple.startswith("nvptx")
    return getattr(lane_of(address.type), "space", 0) if is_gpu else 0


def check_writable(w: Writer, address: Value) -> None:
    """LLVM would emit the store without complaint."""
    if _gpu_space(w, address) == _GPU_CONSTANTS:
        raise CompileError("a GPU cannot write to its constant address space", "use space 0 or 1.")


def region_of(w: Writer, instr: Instr) -> str:
    return w.data.region(instr.attr) if instr.attr else ""


@emits(ops.OFFSET)
def _offset(w: Writer, instr: Instr, base: Value, distance: Value) -> Operands:
    bounded = "" if instr.attr else "inbounds "
    return [w.let(f"getelementptr {bounded}i8, {', '.join(w.typed(base, distance))}")]


@emits(ops.CAST_SPACE)
def _cast_space(w: Writer, instr: Instr, address: Value) -> Operands:
    if instr.attr == "buffer" and (space := _gpu_space(w, instr)) not in _GPU_BUFFERS:
        raise CompileError(f"on a GPU, a buffer is not in address space {space}", "use 0 or 1.")
    return [w.let(f"addrspacecast {w.typed(address)[0]} to {w.llvm(instr)}")]


@emits(ops.LOAD)
def _load(w: Writer, instr: Instr, address: Value, owner: Value) -> Operands:
    layout, region = w.layouts.of(instr.type), region_of(w, instr)
    return w.load(layout, w.one(address), 0, region, align=1, pointer=w.llvm(address))


@emits(ops.STORE)
def _store(w: Writer, instr: Instr, address: Value, value: Value, owner: Value) -> None:
    check_writable(w, address)
    layout, region = w.layouts.of(value.type), region_of(w, instr)
    w.store(layout, w.operands(value), w.one(address), 0, region, align=1, pointer=w.llvm(address))


@emits(ops.ATOMIC)
def _atomic(w: Writer, instr: Instr, address: Value, *rest: Value) -> Operands:
    how, _, relaxed = instr.attr.partition(".")
    values, where = rest[:-1], w.typed(address)[0]
    held = values[0].type if values else instr.type
    (leaf,), order = w.leaves(held), "monotonic" if relaxed else "seq_cst"
    ending = f"{order}, align {leaf.size}"
    if how == "load":
        return [w.let(f"load atomic {leaf.llvm}, {where} {ending}")]
    check_writable(w, address)
    if how == "store":
        w.do(f"store atomic {w.typed(*values)[0]}, {where} {ending}")
        return []
    if how == "compare_exchange":
        bits = f"i{8 * leaf.size}" if kind_of(held) == "float" else leaf.llvm
        both = ", ".join(f"{bits} {w.recast(w.one(value), leaf.llvm, bits)}" for value in values)
        outcome = w.let(f"cmpxchg {where}, {both} {order} {ending}")
        return [w.recast(w.let(f"extractvalue {{{bits}, i1}} {outcome}, 0"), bits, leaf.llvm)]
    if how == "exchange":
        how = "xchg"
    elif kind_of(held) == "float":
        how = f"f{how}"
    elif kind_of(held) == "uint" and how in ("min", "max"):
        how = f"u{how}"
    return [w.let(f"atomicrmw {how} {where}, {w.typed(*values)[0]} {ending}")]
