"""Writes the text of one LLVM function: names, blocks, the leaves of values, and error edges."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict

from unboxed.backend.data import ModuleData, number, zero
from unboxed.ir.intrinsics import FLOAT_BITS, mangled, problem_with, split_vector
from unboxed.ir.nodes import Block, Const, Fault, Function, Instr, Value
from unboxed.ir.verifier import InvalidIR
from unboxed.layouts import heap
from unboxed.layouts.engine import Layout, Leaf
from unboxed.types import ITEMS, Instance, Scalar, Type
from unboxed.types.vectors import Vector

# The scalars that a value is made of, as LLVM operands, in the order of its layout's leaves.
Operands = list[str]

_TYPE = re.compile(r"^(<.*?>|ptr addrspace\(\d+\)|\w+)")


class Writer:
    def __init__(self, function: Function, data: ModuleData) -> None:
        self.function = function
        self.data = data
        self.layouts = data.layouts
        self.lines: list[str] = []
        self.allocas: list[str] = []
        self.values: dict[Value, Operands] = {}
        self.labels = {block: f"b{index}" for index, block in enumerate(function.blocks)}
        self.block = function.entry
        self.label = "b0"
        self.context, self.frames = "%context", "%frames"
        #: The pointers that must survive the next instruction, and the room that the most need.
        self.roots: Operands = []
        self.frame_size = 0
        #: For each handler, or None for the caller, the origin that each failing edge brings.
        self.failures: dict[Block | None, list[tuple[str, str]]] = defaultdict(list)
        self._numbers = itertools.count()

    def leaves(self, held: Type) -> tuple[Leaf, ...]:
        return self.layouts.of(held).leaves

    def operands(self, value: Value) -> Operands:
        if not isinstance(value, Const):
            return self.values[value]
        if isinstance(value.type, Scalar):
            return [number(value.type, value.value)]
        if (
            isinstance(value.type, Vector)
            and isinstance(lane := value.type.lane, Scalar)
            and value.value is not None
        ):
            llvm = self.leaves(lane)[0].llvm
            if not isinstance(value.value, tuple):
                return [f"splat ({llvm} {number(lane, value.value)})"]
            return [f"<{', '.join(f'{llvm} {number(lane, item)}' for item in value.value)}>"]
        if isinstance(value.type, Instance) and value.value is not None:
            return [self.data.string(value.value)]
        return [zero(leaf.llvm) for leaf in self.leaves(value.type)]

    def llvm(self, value: Value) -> str:
        return self.leaves(value.type)[0].llvm

    def one(self, value: Value) -> str:
        return self.operands(value)[0]

    def typed(self, *values: Value) -> list[str]:
        return [
            f"{leaf.llvm} {operand}"
            for value in values
            for leaf, operand in zip(self.leaves(value.type), self.operands(value), strict=True)
        ]

    def fresh(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def let(self, text: str) -> str:
        name = self.fresh()
        self.lines.append(f"  {name} = {text}")
        return name

    def start(self, label: str) -> None:
        self.label = label
        self.lines.append(f"{label}:")

    def branch_rarely(self, usual: str, to: str, otherwise: str) -> None:
        weights = self.data.metadata('!"branch_weights", i32 2000, i32 1')
        self.do(f"br i1 {usual}, label %{to}, label %{otherwise}, !prof {weights}")

    def detour(self, usual: str) -> str:
        """Start the rare path that is taken unless `usual` holds. Gives the label to rejoin at."""
        rare, rejoin = self.fresh("rare"), self.fresh("on")
        self.branch_rarely(usual, rejoin, rare)
        self.start(rare)
        return rejoin

    def rejoin(self, label: str) -> None:
        self.do(f"br label %{label}")
        self.start(label)

    def failure_label(self, handler: Block | None) -> str:
        return f"fail.{self.labels[handler]}" if handler else "fail"

    def failing(self, instr: Instr, fault: Fault | None) -> str:
        """Record an edge from here to the handler, and give the label that it goes to."""
        self.failures[self.block.handler].append((self.data.origin(fault, instr.site), self.label))
        return self.failure_label(self.block.handler)

    def require(self, holds: str, instr: Instr, fault: Fault | None) -> None:
        passed = self.fresh("ok")
        self.branch_rarely(holds, passed, self.failing(instr, fault))
        self.start(passed)

    def at(self, base: str, offset: int | str, pointer: str = "ptr") -> str:
        """`pointer` is the LLVM type of `base`, which names its address space."""
        return (
            base
            if offset == 0
            else self.let(f"getelementptr inbounds i8, {pointer} {base}, i64 {offset}")
        )

    def load(
        self,
        layout: Layout,
        base: str,
        offset: int,
        region: str,
        align: int = 0,
        pointer: str = "ptr",
    ) -> Operands:
        loaded = []
        for leaf in layout.leaves:
            stored = "i8" if leaf.llvm == "i1" else leaf.llvm
            facts = region + (f", !nonnull {self.data.metadata('')}" if leaf.nonnull else "")
            if leaf.choices:
                facts += f", !range {self.data.metadata(f'{stored} 0, {stored} {leaf.choices}')}"
            address = f"{pointer} {self.at(base, offset + leaf.offset, pointer)}"
            value = self.let(f"load {stored}, {address}, align {align or leaf.align}{facts}")
            loaded.append(self.let(f"icmp ne i8 {value}, 0") if leaf.llvm == "i1" else value)
        return loaded

    def store(
        self,
        layout: Layout,
        values: Operands,
        base: str,
        offset: int,
        region: str,
        align: int = 0,
        pointer: str = "ptr",
    ) -> None:
        for leaf, value in zip(layout.leaves, values, strict=True):
            stored = "i8" if leaf.llvm == "i1" else leaf.llvm
            bits = self.recast(value, leaf.llvm, stored)
            address = f"{pointer} {self.at(base, offset + leaf.offset, pointer)}"
            self.do(f"store {stored} {bits}, {address}, align {align or leaf.align}{region}")

    def _field(self, owner: Type, name: str) -> tuple[Layout, int, str]:
        assert isinstance(owner, Instance)
        part = self.layouts.contents(owner).parts[name]
        number = self.data.kind(owner) if owner.collected else owner.cls.__name__
        if ITEMS in owner.fields and owner.shape.sealed:
            number = "bytes"  # the library may view one run of bytes as another kind
        region = self.data.region(f"{number}.{name}", owner.collected and not owner.shape.sealed)
        return self.layouts.of(part.type), part.offset, region

    def get(self, owner: Type, base: str, name: str) -> Operands:
        layout, offset, region = self._field(owner, name)
        return self.load(layout, base, offset, region)

    def set(self, owner: Type, base: str, name: str, values: Operands) -> None:
        layout, offset, region = self._field(owner, name)
        self.store(layout, values, base, offset, region)

    def get_context(self, name: str) -> str:
        return self.get(heap.CONTEXT, self.context, name)[0]

    def set_context(self, name: str, value: str) -> None:
        self.set(heap.CONTEXT, self.context, name, [value])

    def recast(self, value: str, held: str, wanted: str) -> str:
        """The same low bits in another LLVM type."""
        if held == wanted:
            return value
        if held.startswith("<") or wanted.startswith("<"):
            return self._recast_vector(value, held, wanted)
        if held in FLOAT_BITS:
            bits = f"i{FLOAT_BITS[held]}"
            return self.recast(self.let(f"bitcast {held} {value} to {bits}"), bits, wanted)
        if wanted in FLOAT_BITS:
            bits = f"i{FLOAT_BITS[wanted]}"
            return self.let(f"bitcast {bits} {self.recast(value, held, bits)} to {wanted}")
        how = _pointer_cast(held, wanted) or ("zext" if _bits(held) < _bits(wanted) else "trunc")
        return self.let(f"{how} {held} {value} to {wanted}")

    def _recast_vector(self, value: str, held: str, wanted: str) -> str:
        how = _pointer_cast(split_vector(held)[1], split_vector(wanted)[1])
        if how or _bits(held) == _bits(wanted):
            return self.let(f"{how or 'bitcast'} {held} {value} to {wanted}")
        bits = f"i{_bits(held if held.startswith('<') else wanted)}"
        return self.recast(self.recast(value, held, bits), bits, wanted)

    def intrinsic(
        self, name: str, overloads: list[str], result: str, arguments: list[str], facts: str = ""
    ) -> str:
        """Call an LLVM intrinsic that `ir/intrinsics.py` allows on this target."""
        symbol = mangled(name, overloads)
        params = [_TYPE.split(argument)[1] for argument in arguments]
        if problem := problem_with(symbol, [result, *params], self.layouts.target.triple):
            raise InvalidIR(problem)
        callee = self.data.function(symbol, result, params)
        call = f"call {result} {callee}({', '.join(arguments)}){facts}"
        if result != "void":
            return self.let(call)
        self.do(call)
        return ""


def _pointer_cast(held: str, wanted: str) -> str:
    return "ptrtoint" if held.startswith("ptr") else "inttoptr" if wanted.startswith("ptr") else ""


def _bits(llvm: str) -> int:
    count, lane = split_vector(llvm)
    return max(count, 1) * (FLOAT_BITS.get(lane) or int(lane[1:]))
