"""Address spaces, atomic operations and the names of intrinsics."""

import numpy as np
import pytest
from llvmlite import ir
from test_lowering import I1, I64, POINTER, Program

import unboxed
from unboxed.ir.intrinsics import problem_with
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import atomic, atomic_load, cast_space, load, scratch, store
from unboxed.types.machine import U8


def through_a_space(x):
    near = scratch(16)
    far = cast_space(near, 1)
    store(far + 8, x)
    return load(near + 8, float), load(cast_space(far + 8, 0), float), load(far + 8, float)


def test_a_space_survives_offsets():
    assert unboxed.jit(through_a_space)(2.5) == (2.5, 2.5, 2.5)
    assert "Address<1> = offset" in unboxed.code(through_a_space, 2.5, stage="ir")


def atomics(first, second):
    cell = cast_space(scratch(8), 1)
    atomic("store", cell, first)
    return (
        atomic("add", cell, second),
        atomic("min", cell, second, relaxed=True),
        atomic("max", cell, first),
        atomic("sub", cell, second),
        atomic("exchange", cell, second),
        atomic("compare_exchange", cell, first, first),
        atomic("compare_exchange", cell, second, first),
        atomic_load(cell, type(first)),
    )


@pytest.mark.parametrize(("a", "b"), [(7, -2), (7.5, -2.25)])
def test_atomics_give_the_old_value(a, b):
    assert unboxed.jit(atomics)(a, b) == (a, a + b, b, a, a - b, b, b, a)


def unsigned_atomics():
    cell = scratch(1)
    store(cell, cast(200, U8))
    atomic("min", cell, cast(6, U8))
    atomic("or", cell, cast(9, U8))
    return cast(load(cell, U8), int)


def test_atomics_follow_the_sign():
    assert unboxed.jit(unsigned_atomics)() == 15


V, M, P = "<8 x double>", "<8 x i1>", "ptr addrspace(1)"


@pytest.mark.parametrize(
    ("symbol", "signature", "problem"),
    [
        (
            "masked.load.v8f64.p0",
            [V, P, M, V],
            "wrong suffix: its types make it llvm.masked.load.v8f64.p1",
        ),
        (
            "masked.gather.v8f64.a_1",
            [V, f"<8 x {P}>", M, V],
            "make it llvm.masked.gather.v8f64.v8p1",
        ),
        ("masked.store.v8f64.p1", ["void", V, P, "<4 x i1>"], "mismatched lanes: 4 and 8"),
        ("masked.expandload.v8f64", [V, P, M, V], "address space 0, not 1"),
        ("masked.lode.v8f64.p1", [V, P, M, V], "not a known intrinsic"),
        ("nvvm.read.ptx.sreg.tid.x", ["i32"], "an intrinsic of nvptx, not of x86_64"),
    ],
)
def test_a_wrong_declaration_is_named(symbol, signature, problem):
    assert problem in problem_with(f"llvm.{symbol}", signature, "x86_64-linux-gnu")


def lanes_of(lane, *numbers):
    return ir.Constant(ir.VectorType(lane, len(numbers)), list(numbers))


@pytest.mark.parametrize("space", [0, 1])
def test_lowering_has_every_masked_operation(space):
    program = Program(ir.VoidType(), POINTER, POINTER)
    b, lower, single = program.builder, program.lower, ir.FloatType()
    source, target = (lower.cast_space(b, given, space) for given in program.function.args)
    mask, fill = lanes_of(I1, 0, 1, 1, 1), lanes_of(single, 9, 9, 9, 9)
    places = lower.offset(b, source, lanes_of(I64, 1 << 40, 12, 0, 12))
    lower.masked_store(
        b, single, lower.expand(b, single, source, mask, fill), target, lanes_of(I1, 1, 1, 1, 1)
    )
    gathered = lower.gather(b, single, places, mask)
    lower.compress(b, single, gathered, lower.offset(b, target, I64(16)), mask)
    lower.scatter(b, single, gathered, lower.offset(b, target, lanes_of(I64, 28, 32, 32, 36)), mask)
    b.ret_void()
    given, out = np.arange(1, 5, dtype=np.float32), np.zeros(10, np.float32)
    program.run(None, given.ctypes.data, out.ctypes.data)
    assert out.tolist() == [9, 1, 2, 3, 4, 1, 4, 0, 1, 4]
    assert f"llvm.masked.scatter.v4f32.v4p{space}" in str(program.module)
    assert ("llvm.masked.compressstore.v4f32" in str(program.module)) == (space == 0)


def test_lowering_names_what_is_wrong():
    far = ir.PointerType(addrspace=1)
    program = Program(ir.VoidType(), far, triple="nvptx64-nvidia-cuda")
    b, lower, (pointer,) = program.builder, program.lower, program.function.args
    mask, values = lanes_of(I1, 1, 0), lanes_of(I64, 1, 2)
    with pytest.raises(TypeError, match="mismatched lanes"):
        lower.compress(b, int, lanes_of(I64, 1, 2, 3), pointer, mask)
    with pytest.raises(unboxed.CompileError, match="constant address space"):
        lower.masked_store(b, int, values, lower.cast_space(b, pointer, 4), mask)
    kind = ir.FunctionType(values.type, [far, mask.type, values.type])
    ir.Function(program.module, kind, "llvm.masked.load.v2i64.p1")
    lower.verify(program.module)
    ir.Function(program.module, kind, "llvm.masked.load.v2i64.p0")
    with pytest.raises(ValueError, match="wrong suffix"):
        lower.verify(program.module)
