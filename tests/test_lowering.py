"""`unboxed.lowering` builds code that LLVM runs, on the layouts that `unboxed.layout` reports."""

from __future__ import annotations

import ctypes
import enum
import functools
import random
from dataclasses import dataclass
from typing import Protocol

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir
from oracle import load

import unboxed
from unboxed import lowering

I1, I64, DOUBLE, POINTER = ir.IntType(1), ir.IntType(64), ir.DoubleType(), ir.PointerType()


class Thing(Protocol):
    def weigh(self) -> float: ...


@dataclass(frozen=True)
class Wide:
    a: float
    b: float
    c: int


@dataclass
class Mesh:
    name: str
    mass: float
    extra: float | int | None
    next: Mesh | None


class Program:
    def __init__(self, result, *params, triple=None):
        self.module = ir.Module()
        self.module.triple = triple or self.module.triple
        malloc = ir.Function(self.module, ir.FunctionType(POINTER, [I64]), "malloc")
        self.lower = lowering.Lowering(self.module, lambda b, size: b.call(malloc, [I64(size)]))
        self.function = ir.Function(self.module, ir.FunctionType(result, params), "f")
        self.builder = ir.IRBuilder(self.function.append_basic_block())

    def run(self, result, *args):
        self.engine = llvm.create_lljit_compiler()
        library = llvm.JITLibraryBuilder().add_ir(str(self.module)).add_current_process()
        self.loaded = library.export_symbol("f").link(self.engine, "test")
        return ctypes.CFUNCTYPE(result, *[ctypes.c_void_p] * len(args))(self.loaded["f"])(*args)


def test_the_tiny_language():
    tiny = load("examples/tiny_language.py")
    run = tiny.compile_program(tiny.PROGRAM)
    assert (run(2.0), run(-4.0)) == (120.0, 80.0)


class Colour(enum.Enum):
    RED = "r"
    GREEN = "g"


def generate(rng, depth):
    """An annotation, and a value of it."""
    scalars = [(int, -(2**40)), (float, 2.5), (bool, True), (str, "añb"), (Colour, Colour.GREEN)]
    scalars += [(np.float32, np.float32(1.5)), (np.int16, np.int16(-3)), (np.uint8, np.uint8(200))]
    scalars += [(Wide, Wide(1.0, -2.0, 3)), (Mesh, Mesh("m", 1.0, 2, None)), (complex, 1 - 2j)]
    scalars += [(list[int], [1, 2]), (Thing, rng.choice([Wide(0.5, 1.5, -1), np.float32(2), "a"]))]
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([*scalars, (None, None)])
    if rng.random() < 0.4:
        members = [*rng.sample(scalars[:-1], 2), (None, None)]
        return members[0][0] | members[1][0] | None, rng.choice(members)[1]
    kinds, values = zip(*(generate(rng, depth - 1) for _ in range(rng.randint(1, 4))), strict=True)
    return tuple[kinds], values


def are_same(b, x, y):
    if isinstance(x.type, ir.LiteralStructType):
        pairs = [(b.extract_value(x, at), b.extract_value(y, at)) for at in range(len(x.type))]
        return functools.reduce(b.and_, (are_same(b, *pair) for pair in pairs), I1(1))
    is_float = isinstance(x.type, ir.FloatType | ir.DoubleType)
    return (b.fcmp_ordered if is_float else b.icmp_unsigned)("==", x, y)


@pytest.mark.parametrize("seed", range(2))
def test_packing_round_trips_generated_types(seed):
    rng, program = random.Random(seed), Program(I1)
    b, lower, same = program.builder, program.lower, I1(1)
    room = b.alloca(ir.ArrayType(I64, 32))
    for _ in range(80):
        annotation, value = generate(rng, 3)
        kind = lowering.existential(Thing, rng.choice([0, 3, 4, 12, None, 64]))
        before = lower.constant(value, annotation or type(None))
        lower.store(b, kind, lower.pack(b, kind, annotation, before), room)
        arms = {annotation: functools.partial(are_same, b, before), bytes: lambda _: I1(0)}
        same = b.and_(same, lower.dispatch(b, kind, lower.load(b, kind, room), arms))
        if isinstance(annotation, type) and type(value) is annotation:
            opened = lower.open(b, kind, annotation, lower.constant(value, kind))
            same = b.and_(same, are_same(b, before, opened))
    b.ret(same)
    assert program.run(ctypes.c_uint8) & 1


@dataclass(frozen=True)
class Rect:
    width: np.float32
    height: np.float32


def test_the_capacity_counts_bytes():
    program = Program(DOUBLE, triple="nvptx64-nvidia-cuda")
    value = program.lower.constant(Rect(2, 3))
    program.lower.pack(program.builder, lowering.existential(Thing, 8), Rect, value)
    with pytest.raises(unboxed.CompileError, match=r"Rect takes 8 bytes.* has 4"):
        program.lower.pack(program.builder, lowering.existential(Thing, 4), Rect, value)
    sizes = [unboxed.layout(lowering.existential(Thing, n)).size for n in (0, 8, None, 40)]
    assert sizes == [24, 32, 48, 64]
    with pytest.raises(ValueError, match="capacity"):
        lowering.existential(Thing, -1)


def test_containers_are_constants():
    table, ring = dict[str, list[float] | bytes | None], [2.5]
    ring.append(ring)
    program = Program(DOUBLE)
    b, lower = program.builder, program.lower
    entries = lower.constant({"none": None, "bytes": b"\1\2", "list": [0.5, 4]}, table)
    either = list[float] | bytes | None
    binary, listed = (
        lower.get(b, lower.item_type(table), lower.item(b, table, entries, I64(at)), 1)
        for at in (1, 2)
    )
    again = lower.open(b, object, list, lower.item(b, list, lower.constant(ring), I64(1)))
    found = [
        lower.item(b, list[float], lower.unwrap(b, either, list[float], listed), I64(1)),
        lower.open(b, object, float, lower.item(b, list, again, I64(0))),
        b.uitofp(lower.item(b, bytes, lower.unwrap(b, either, bytes, binary), I64(1)), DOUBLE),
        b.uitofp(lower.length(b, table, entries), DOUBLE),
        b.uitofp(lower.holds(b, either, bytes, binary), DOUBLE),
        b.uitofp(lower.holds(b, either, bytes, listed), DOUBLE),
    ]
    b.ret(functools.reduce(lambda x, y: b.fadd(b.fmul(x, DOUBLE(100)), y), found))
    assert program.run(ctypes.c_double) == functools.reduce(
        lambda x, y: 100 * x + y, [4, 2.5, 2, 3, 1, 0]
    )


def test_a_known_class_is_neither_packed_nor_dispatched_on():
    program = Program(DOUBLE, DOUBLE)
    known = lowering.Known(float, program.function.args[0])
    program.builder.ret(program.lower.dispatch(program.builder, Thing, known, {float: lambda x: x}))
    assert len(program.function.blocks) == len(program.builder.block.instructions) == 1


def test_a_gpu_refuses_an_oversized_value_with_both_sizes():
    program = Program(DOUBLE, triple="nvptx64-nvidia-cuda")
    value = program.lower.constant(Wide(1.0, 2.0, 3))
    with pytest.raises(unboxed.CompileError, match=r"24 bytes.* has 16"):
        program.lower.pack(program.builder, lowering.existential(Thing, 16), Wide, value)


@pytest.mark.parametrize(("extra", "expected"), [(4.5, 0), (9, 9)])
def test_a_shadow_has_zero_floats_and_shares_the_rest(extra, expected):
    mesh = Mesh("hull", 2.5, extra, None)
    mesh.next = mesh
    program = Program(POINTER)
    program.builder.ret(program.lower.shadow(program.builder, Mesh, program.lower.constant(mesh)))
    shadow, layout = program.run(ctypes.c_void_p), unboxed.layout(Mesh)

    def word(at, *path):
        return ctypes.c_int64.from_address(at + layout.offset_of(*path)).value

    original = word(shadow, "next")
    assert word(original, "next") == original
    assert word(shadow, "name") == word(original, "name")
    assert (word(shadow, "mass"), word(shadow, "extra", int)) == (0, expected)
    assert program.lower.pointer_offsets(Mesh) == layout.pointer_offsets


class S(ctypes.Structure):
    _fields_ = (("s0", ctypes.c_long), ("s1", ctypes.c_int))


class U(ctypes.Union):
    _fields_ = (("f0", ctypes.c_int), ("f1", S))


class Holder(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char_p), ("inside", ctypes.POINTER(S)))


def test_a_constant_points_into_the_middle_of_another():
    unions = (U * 3)(U(f0=1), U(f1=S(2, 3)), U(f0=4))
    holder = Holder(b"name", ctypes.pointer(unions[1].f1))
    program = Program(POINTER)
    program.builder.store(ir.IntType(32)(42), program.lower.pointer_into(unions, 1, "f1", "s1"))
    program.builder.ret(program.lower.constant(holder))
    copy = Holder.from_address(program.run(ctypes.c_void_p))
    assert (copy.text, copy.inside[0].s0, copy.inside[0].s1, unions[1].f1.s1) == (b"name", 2, 42, 3)


def test_views_of_a_numpy_array_point_into_its_constant():
    table, program = np.arange(6.0).reshape(2, 3), Program(DOUBLE)
    lower, builder, kind = program.lower, program.builder, list[np.ndarray]
    builder.store(DOUBLE(40.0), lower.pointer_into(table, 1, 1))
    rows, row = lower.constant([table[1, 1:]], kind), ctypes.c_double * 2
    view = lower.open(builder, lower.item_type(kind), row, lower.item(builder, kind, rows, I64(0)))
    first = builder.load(lower.get(builder, row, view, "_c_data"), typ=DOUBLE)
    builder.ret(builder.fadd(first, builder.load(lower.constant(table[0, 2:]), typ=DOUBLE)))
    assert program.run(ctypes.c_double) == 42.0 and table[1, 1] == 4.0


def test_a_constant_that_does_not_fit_is_refused():
    program, callback = Program(I1), ctypes.CFUNCTYPE(None)(print)
    heavy, huge = Mesh("a", "heavy", None, None), Mesh("a", 1.0, 2**70, None)
    for value in (heavy, huge, Holder(12345), callback, [np.zeros(1, object)], np.eye(2).T):
        with pytest.raises(unboxed.CompileError):
            program.lower.constant(value)
    with pytest.raises(unboxed.CompileError, match="differ on i686"):
        Program(I1, triple="i686-linux-gnu").lower.constant(Holder())
    program.builder.ret(I1(1))
    assert program.run(ctypes.c_uint8) & 1


def test_masked_memory_keeps_its_address_space():
    space = ir.PointerType(addrspace=1)
    program = Program(ir.VoidType(), space, space)
    b, lower, (source, target) = program.builder, program.lower, program.function.args
    mask = ir.Constant(ir.VectorType(I1, 4), [1, 0, 1, 0])
    pointers = ir.Constant(ir.VectorType(space, 4), ir.Undefined)
    for lane in range(4):
        pointers = b.insert_element(
            pointers, b.gep(source, [I64(3 - lane)], source_etype=DOUBLE), I64(lane)
        )
    lower.masked_store(b, float, lower.masked_load(b, float, pointers, mask), target, mask)
    b.ret_void()
    assert "llvm.masked.gather.v4f64.v4p1" in str(program.module)
    assert "llvm.masked.store.v4f64.p1" in str(program.module)
    given, out = np.arange(4.0), np.full(4, -1.0)
    program.run(None, given.ctypes.data, out.ctypes.data)
    assert out.tolist() == [3, -1, 1, -1]
    with pytest.raises(TypeError, match="must have the LLVM type"):
        lower.masked_load(b, float, pointers, ir.Constant(ir.VectorType(I1, 8), None))
