"""Lets our backend, which writes LLVM text, write into a module that `llvmlite.ir` is building."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from unboxed.backend import functions  # noqa: F401  (registers every rule)
from unboxed.backend.data import ModuleData
from unboxed.backend.values import RULES
from unboxed.backend.writer import Operands, Writer
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Function, Value
from unboxed.layouts.engine import Leaf
from unboxed.types import Instance, Type
from unboxed.types.annotations import Container


def llvmlite_type(text: str) -> Any:
    if vector := re.fullmatch(r"<(\d+) x (.*)>", text):
        return ir.VectorType(llvmlite_type(vector[2]), int(vector[1]))
    if text.startswith("ptr"):
        return ir.PointerType(addrspace=int(re.sub(r"\D", "", text) or 0))
    floats = {"half": ir.HalfType, "float": ir.FloatType, "double": ir.DoubleType}
    return floats[text]() if text in floats else ir.IntType(int(text[1:]))


def register_type(leaves: tuple[Leaf, ...]) -> Any:
    """A value with one leaf is that scalar, and any other a flat struct of them."""
    parts = [llvmlite_type(leaf.llvm) for leaf in leaves]
    return parts[0] if len(parts) == 1 else ir.LiteralStructType(parts)


class Operand(ir.FormattedConstant):  # type: ignore[misc]
    """A name or a constant that our backend has written."""

    def __init__(self, leaf: Leaf, text: str) -> None:
        self.type, self.constant = llvmlite_type(leaf.llvm), text


class GuestData(ModuleData):
    """Static data as one global of the host module, printed when the module is."""

    name = "unboxed.data"

    def metadata(self, body: str) -> str:
        return f"!{{{body}}}"  # numbered nodes would clash with the module's own

    def kind(self, instance: Instance) -> int:
        """Each mention of a container is a type of its own, and all of one class share a kind."""
        if isinstance(instance, Container):
            instance = self._containers.setdefault(instance.cls, instance)
        return super().kind(instance)

    @functools.cached_property
    def _containers(self) -> dict[type, Instance]:
        return {}

    def region(self, name: str | Instance, is_private: bool = False) -> str:
        return ""

    def __str__(self) -> str:
        return "\n".join(self.definitions())


class _Lines(ir.Instruction):  # type: ignore[misc]
    def __init__(self, block: Any, lines: list[str]) -> None:
        super().__init__(block, ir.VoidType(), "unboxed", ())
        self._lines = lines

    def descr(self, text: list[str]) -> None:
        text.append("\n".join(self._lines).lstrip())


class Snippet(Writer):
    """Straight-line code at the position of an `llvmlite.ir` builder."""

    def __init__(self, host: Any, data: GuestData) -> None:
        super().__init__(Function("snippet", [Block()]), data)
        self.host = host
        self.build = Builder(self.function, self.block)

    def fresh(self, prefix: str = "") -> str:
        return f'%"{self.host.function.scope.register("unboxed", deduplicate=True)}"'

    def given(self, value: Any, held: Type) -> Value:
        """One of the host's values as one of ours."""
        leaves = self.leaves(held)
        if leaves and spelling(value.type) != spelling(wanted := register_type(leaves)):
            raise TypeError(f"a value of {held} must have the LLVM type {wanted}, not {value.type}")
        parts = (
            [value]
            if len(leaves) == 1
            else [self.host.extract_value(value, at) for at in range(len(leaves))]
        )
        return self.defined(held, [part.get_reference() for part in parts])

    def defined(self, held: Type, operands: Operands) -> Value:
        value = Value(held)
        self.values[value] = operands
        return value

    def flush(self) -> None:
        """Write out the instructions that `build` has gathered."""
        instrs, self.block.instrs = self.block.instrs, []
        for instr in instrs:
            self.values[instr] = RULES[instr.op](self, instr, *instr.args) or []
        if self.lines:
            self.host._insert(_Lines(self.host.block, self.lines))
        self.lines = []

    def result(self, value: Value) -> Any:
        """One of our values as one of the host's."""
        self.flush()
        leaves = self.leaves(value.type)
        pairs = zip(leaves, self.operands(value), strict=True)
        parts = [Operand(leaf, operand) for leaf, operand in pairs]
        if len(parts) == 1:
            return parts[0]
        whole = ir.Constant(register_type(leaves), ir.Undefined)
        for at, part in enumerate(parts):
            whole = self.host.insert_value(whole, part, at)
        return whole


def spelling(held: Any) -> str:
    """The text of a type, in which any typed pointer is just a pointer."""
    if isinstance(held, ir.PointerType):
        return str(ir.PointerType(addrspace=held.addrspace))
    return (
        f"<{held.count} x {spelling(held.element)}>"
        if isinstance(held, ir.VectorType)
        else str(held)
    )


Allocator = Callable[[Any, int], Any]
