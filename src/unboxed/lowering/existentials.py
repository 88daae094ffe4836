"""Open existentials: (type descriptor, witness id, payload), for implementers not yet defined."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from unboxed.backend.data import zero
from unboxed.errors import CompileError
from unboxed.layouts.engine import EXISTENTIAL_WORDS, SizedExistential
from unboxed.lowering.masked import Masked
from unboxed.lowering.text import Allocator, Snippet
from unboxed.types import Existential, Instance, Type

_GPUS = ("nvptx", "amdgcn", "spirv")
_WORD = 8


def existential(protocol: type, capacity: int | None = None) -> Existential:
    """The type of any implementer of `protocol`, with `capacity` bytes of plain payload."""
    if capacity is not None and (capacity < 0 or capacity % _WORD):
        raise ValueError(f"the capacity must be a multiple of {_WORD} bytes, not {capacity}")
    words = EXISTENTIAL_WORDS if capacity is None else capacity // _WORD
    return (
        Existential(protocol) if words == EXISTENTIAL_WORDS else SizedExistential(protocol, words)
    )


@dataclass(frozen=True)
class Known:
    """An existential whose class is known. It is packed only if `Lowering.packed` is asked to."""

    cls: Any
    value: Any


class Lowering(Masked):
    """The layout engine, writing into one `llvmlite.ir.Module`."""

    def __init__(self, module: Any, allocate: Allocator | None = None) -> None:
        """`allocate(builder, size)` emits code that gives the address of that many bytes."""
        super().__init__(module, allocate)
        self._witnesses: dict[int, Type] = {}
        self._boxes: dict[Type, Instance] = {}

    def witness(self, cls: Any) -> int:
        """A class's id, which is the same in every module, and never zero."""
        held = self._type(cls)
        name = f"{held.cls.__module__}.{held.describe(8)}"
        number = zlib.crc32(name.encode()) >> 1 or 1
        if self._witnesses.setdefault(number, held) != held:
            raise CompileError(f"{held} and {self._witnesses[number]} have one id", "rename one.")
        return number

    def pack(self, builder: Any, kind: Any, cls: Any, value: Any) -> Any:
        """A value of `cls` as an existential. One that does not fit the payload is boxed."""
        whole, held = self._existential(kind), self._type(cls)
        slots = self._layouts.payload(whole, held)
        if slots is None:
            box = self.new(builder, self._box(whole, held))
            self.set(builder, self._box(whole, held), box, "value", value)
            return self._pack(builder, whole, cls, self._box(whole, held), box)
        return self._pack(builder, whole, cls, held, value)

    def _pack(self, builder: Any, whole: Existential, cls: Any, held: Type, value: Any) -> Any:
        code = Snippet(builder, self._data)
        leaves = code.leaves(whole)
        operands = [zero(leaf.llvm) for leaf in leaves]
        operands[:2] = self._data.string(self._type(cls).describe(8)), str(self.witness(cls))
        own = zip(code.leaves(held), code.operands(code.given(value, held)), strict=True)
        for slot, (leaf, operand) in zip(
            self._layouts.payload(whole, held) or (), own, strict=True
        ):
            operands[slot] = code.recast(operand, leaf.llvm, leaves[slot].llvm)
        return code.result(code.defined(whole, operands))

    def open(self, builder: Any, kind: Any, cls: Any, value: Any) -> Any:
        """The value inside an existential that is known to hold a `cls`."""
        if isinstance(value, Known):
            if self._type(value.cls) != self._type(cls):
                raise TypeError(f"this existential holds {self._type(value.cls)}")
            return value.value
        whole, held = self._existential(kind), self._type(cls)
        slots = self._layouts.payload(whole, held)
        stored = self._box(whole, held) if slots is None else held
        code = Snippet(builder, self._data)
        leaves, operands = code.leaves(whole), code.operands(code.given(value, whole))
        places = zip(self._layouts.payload(whole, stored) or (), code.leaves(stored), strict=True)
        own = [code.recast(operands[slot], leaves[slot].llvm, leaf.llvm) for slot, leaf in places]
        inside = code.result(code.defined(stored, own))
        return self.get(builder, stored, inside, "value") if slots is None else inside

    def packed(self, builder: Any, kind: Any, value: Any) -> Any:
        """An existential as LLVM data, to be stored or passed."""
        return (
            self.pack(builder, kind, value.cls, value.value) if isinstance(value, Known) else value
        )

    def dispatch(
        self, builder: Any, kind: Any, value: Any, arms: Mapping[Any, Callable[[Any], Any]]
    ) -> Any:
        """Call the arm for the class that an existential holds, on the value inside, and give its
        result. An id that no arm has traps."""
        if not arms:
            raise ValueError("a dispatch needs at least one arm")
        if isinstance(value, Known):
            return arms[value.cls](value.value)
        unknown, done = (
            builder.append_basic_block("unknown"),
            builder.append_basic_block("dispatched"),
        )
        switch = builder.switch(builder.extract_value(value, 1), unknown)
        results = []
        for cls, arm in arms.items():
            builder.position_at_end(builder.append_basic_block("arm"))
            switch.add_case(ir.IntType(32)(self.witness(cls)), builder.block)
            results.append((arm(self.open(builder, kind, cls, value)), builder.block))
            builder.branch(done)
        builder.position_at_end(unknown)
        code = Snippet(builder, self._data)
        code.intrinsic("trap", [], "void", [])
        code.flush()
        builder.unreachable()
        builder.position_at_end(done)
        if results[0][0] is None:
            return None
        joined = builder.phi(results[0][0].type)
        for result, block in results:
            joined.add_incoming(result, block)
        return joined

    def _existential(self, kind: Any) -> Existential:
        whole = self._type(kind)
        if not isinstance(whole, Existential):
            raise TypeError(f"{whole} is not a Protocol, an abstract base or a Callable")
        return whole

    def _box(self, whole: Existential, held: Type) -> Instance:
        if self.target.triple.startswith(_GPUS):
            capacity = _WORD * getattr(whole, "words", EXISTENTIAL_WORDS)
            raise CompileError(
                f"{held} takes {self._layouts.of(held).size} bytes, "
                f"and the payload of {whole} has {capacity}",
                "raise the capacity, since a GPU has no heap to box it on.",
            )
        return self._boxes.setdefault(held, Instance(held.cls, frozen=True).seal({"value": held}))
