"""Open existentials: (type descriptor, witness id, payload), for implementers not yet defined."""

from __future__ import annotations

import operator
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from unboxed.backend.data import zero
from unboxed.layouts.engine import EXISTENTIAL_BYTES, SizedExistential
from unboxed.lowering.masked import Masked
from unboxed.lowering.text import Snippet
from unboxed.types import Existential

# Each word of a payload is a register.
_LARGEST_PAYLOAD = 1 << 16


def existential(protocol: type, capacity: int | None = None) -> Existential:
    """The type of any implementer of `protocol`, with `capacity` bytes of plain payload."""
    cls = typing.get_origin(protocol) or protocol
    if not isinstance(cls, type):
        raise TypeError(f"an existential needs a Protocol or a base class, not {protocol!r}")
    size = EXISTENTIAL_BYTES if capacity is None else operator.index(capacity)
    if not 0 <= size <= _LARGEST_PAYLOAD:
        raise ValueError(f"the capacity must be from 0 to {_LARGEST_PAYLOAD} bytes, not {size}")
    return Existential(cls) if size == EXISTENTIAL_BYTES else SizedExistential(cls, size)


@dataclass(frozen=True)
class Known:
    """An existential whose class is known. It is packed only if `Lowering.packed` is asked to."""

    cls: Any
    value: Any


class Lowering(Masked):
    """The layout engine, writing into one `llvmlite.ir.Module`."""

    def witness(self, cls: Any) -> int:
        """A class's id, which is the same in every module, and never zero."""
        return self._types.witness(self._type(cls))

    def pack(self, builder: Any, kind: Any, cls: Any, value: Any = None) -> Any:
        """A value of `cls` as an existential. One that does not fit the payload is boxed."""
        whole, held = self._existential(kind), self._type(cls)
        if (stored := self._types.stored(whole, held)) is not held:
            inside, value = value, self.new(builder, stored)
            self.set(builder, stored, value, "value", inside)
        code = Snippet(builder, self._data)
        slots = code.leaves(whole)
        operands = [zero(slot.llvm) for slot in slots]
        operands[:2] = self._data.string(held.describe(8)), str(self.witness(held))
        own = zip(code.leaves(stored), code.operands(code.given(value, stored)), strict=True)
        places = self._layouts.payload(whole, stored) or ()
        for (at, shift), (leaf, operand) in sorted(
            zip(places, own, strict=True), key=lambda p: p[0]
        ):
            llvm = slots[at].llvm
            bits = code.recast(operand, leaf.llvm, llvm)
            if shift:
                bits = code.let(f"shl {llvm} {bits}, {shift}")
                bits = code.let(f"or {llvm} {operands[at]}, {bits}")
            operands[at] = bits
        return code.result(code.defined(whole, operands))

    def open(self, builder: Any, kind: Any, cls: Any, value: Any) -> Any:
        """The value inside an existential that is known to hold a `cls`."""
        whole, held = self._existential(kind), self._type(cls)
        if isinstance(value, Known):
            if self.witness(value.cls) != self.witness(held):
                raise TypeError(f"this existential holds {self._type(value.cls)}")
            return value.value
        stored, code = self._types.stored(whole, held), Snippet(builder, self._data)
        slots, operands, own = code.leaves(whole), code.operands(code.given(value, whole)), []
        places = self._layouts.payload(whole, stored) or ()
        for (at, shift), leaf in zip(places, code.leaves(stored), strict=True):
            llvm = slots[at].llvm
            bits = code.let(f"lshr {llvm} {operands[at]}, {shift}") if shift else operands[at]
            own.append(code.recast(bits, llvm, leaf.llvm))
        inside = code.result(code.defined(stored, own))
        return inside if stored is held else self.get(builder, stored, inside, "value")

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
            for cls, arm in arms.items():
                if self.witness(cls) == self.witness(value.cls):
                    return arm(value.value)
            raise TypeError(f"there is no arm for {self._type(value.cls)}")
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
