"""A tiny language of shapes on `llvmlite.ir`, whose data comes from `unboxed.lowering`.

A program is a nested tuple. The compiler here knows nothing about tags, payloads or padding.
"""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Protocol

import llvmlite.binding as llvm
from llvmlite import ir

from unboxed import lowering


class Shape(Protocol):
    def area(self) -> float: ...


@dataclass(frozen=True)
class Circle:
    radius: float


@dataclass(frozen=True)
class Box:
    width: float
    height: float


@dataclass
class Style:
    name: str
    scale: float | None
    parent: Style | None


SHAPE = lowering.existential(Shape, capacity=8)  # so a Box goes out of line
SCALE, PARENT = float | None, Style | None
DOUBLE = ir.DoubleType()


class Compiler:
    def __init__(self) -> None:
        self.module = ir.Module()
        malloc = ir.Function(
            self.module, ir.FunctionType(ir.PointerType(), [ir.IntType(64)]), "malloc"
        )
        self.lower = lowering.Lowering(
            self.module, lambda b, size: b.call(malloc, [ir.IntType(64)(size)])
        )
        self.main = ir.Function(self.module, ir.FunctionType(DOUBLE, [DOUBLE]), "program")
        self.builder = ir.IRBuilder(self.main.append_basic_block())

    def value(self, node):
        b, lower = self.builder, self.lower
        match node:
            case "x":
                return self.main.args[0]
            case float():
                return DOUBLE(node)
            case ("circle" | "box" as name, *sizes):
                cls = Circle if name == "circle" else Box
                return lowering.Known(cls, lower.make(b, cls, *map(self.value, sizes)))
            case ("if positive", test, *shapes):
                yes, no = (lower.packed(b, SHAPE, self.value(shape)) for shape in shapes)
                return b.select(b.fcmp_ordered(">", self.value(test), DOUBLE(0)), yes, no)
            case ("area", shape):
                return lower.dispatch(
                    b, SHAPE, self.value(shape), {Circle: self.circle, Box: self.box}
                )
            case ("scale by parent of", Style() as style, number):
                parent = lower.unwrap(
                    b, PARENT, Style, lower.get(b, Style, lower.constant(style), "parent")
                )
                scale = lower.get(b, Style, parent, "scale")
                given = lower.holds(b, SCALE, float, scale)
                factor = b.select(given, lower.unwrap(b, SCALE, float, scale), DOUBLE(1))
                return b.fmul(self.value(number), factor)
        raise SyntaxError(f"not a program: {node!r}")

    def circle(self, circle):
        radius = self.lower.get(self.builder, Circle, circle, "radius")
        return self.builder.fmul(self.builder.fmul(radius, radius), DOUBLE(3.0))

    def box(self, box):
        return self.builder.fmul(
            *(self.lower.get(self.builder, Box, box, side) for side in ("width", "height"))
        )


def compile_program(program):
    compiler = Compiler()
    compiler.builder.ret(compiler.value(program))
    library = llvm.JITLibraryBuilder().add_ir(str(compiler.module)).add_current_process()
    engine = llvm.create_lljit_compiler()
    loaded = library.export_symbol("program").link(engine, "tiny")
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(loaded["program"])
    function.code = engine, loaded
    return function


BASE = Style("base", 10.0, None)
BASE.parent = Style("bold", None, BASE)  # constants may have cycles
PROGRAM = (
    "scale by parent of",
    BASE.parent,
    ("area", ("if positive", "x", ("circle", "x"), ("box", "x", -2.0))),
)

if __name__ == "__main__":
    run = compile_program(PROGRAM)
    print(run(2.0), run(-4.0))
    print(
        "A collector must follow these offsets of a Style:", Compiler().lower.pointer_offsets(Style)
    )
