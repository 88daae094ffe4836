"""Masked memory operations and address spaces, for another compiler's builder."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from unboxed.ir import intrinsics, ops
from unboxed.ir.nodes import NOTHING, Value
from unboxed.lowering.text import Snippet, spelling
from unboxed.lowering.values import Values
from unboxed.types import BOOL, FLOAT, INT, NONE, Pointer, Scalar, Type
from unboxed.types.machine import U8, U16, U32
from unboxed.types.vectors import Vector, shaped_like

_BYTE = Scalar.by_class[U8]
_LANES: dict[str, Type] = {
    "i1": BOOL,
    "i8": _BYTE,
    "i16": Scalar.by_class[U16],
    "i32": Scalar.by_class[U32],
    "i64": INT,
    "float": Scalar(ir.FloatType, "float", 32, is_listed=False),
    "double": FLOAT,
}


class Masked(Values):
    """A lane is a scalar type, ours or LLVM's. A lane that is off touches no memory."""

    def masked_load(
        self, builder: Any, lane: Any, pointer: Any, mask: Any, fill: Any = None
    ) -> Any:
        """Load from one address on, or gather from a vector of them. Other lanes are `fill`'s."""
        return self._read(builder, ops.LOAD_LANES, lane, pointer, mask, fill)

    def masked_store(self, builder: Any, lane: Any, values: Any, pointer: Any, mask: Any) -> None:
        """Store from one address on, or scatter to a vector of them, the last lane last."""
        self._write(builder, ops.STORE_LANES, lane, values, pointer, mask)

    def gather(self, builder: Any, lane: Any, pointers: Any, mask: Any, fill: Any = None) -> Any:
        return self.masked_load(builder, lane, _many(pointers), mask, fill)

    def scatter(self, builder: Any, lane: Any, values: Any, pointers: Any, mask: Any) -> None:
        self.masked_store(builder, lane, values, _many(pointers), mask)

    def expand(self, builder: Any, lane: Any, pointer: Any, mask: Any, fill: Any = None) -> Any:
        """Load adjacent items into the lanes that are on."""
        return self._read(builder, ops.EXPAND, lane, _one(pointer), mask, fill)

    def compress(self, builder: Any, lane: Any, values: Any, pointer: Any, mask: Any) -> None:
        """Store the lanes that are on as adjacent items."""
        self._write(builder, ops.COMPRESS, lane, values, _one(pointer), mask)

    def offset(self, builder: Any, pointer: Any, distance: Any) -> Any:
        """Move by an `i64` of bytes, within the space. Either operand may be a vector."""
        code, held, by = Snippet(builder, self._data), _pointers(pointer), _shaped(INT, distance)
        if isinstance(held, Vector) and isinstance(by, Vector):
            _require_lanes(distance, "distances", held.count)
        result = held if isinstance(held, Vector) else shaped_like(held, by)
        operands = code.given(pointer, held), code.given(distance, by)
        return code.result(code.build.emit(ops.OFFSET, result, *operands, attr="anywhere"))

    def cast_space(self, builder: Any, pointer: Any, space: int) -> Any:
        """A pointer, or a vector of them, in another address space."""
        code, held = Snippet(builder, self._data), _pointers(pointer)
        moved = shaped_like(Pointer(space), held)
        return code.result(code.build.emit(ops.CAST_SPACE, moved, code.given(pointer, held)))

    def verify(self, module: Any) -> None:
        """Check a module's declarations of masked intrinsics, and of others that we know."""
        for function in module.functions:
            name, kind = intrinsics.stem(function.name), function.ftype
            is_ours = name in intrinsics.INTRINSICS or name.startswith("masked.")
            if function.name.startswith("llvm.") and is_ours:
                signature = [spelling(held) for held in (kind.return_type, *kind.args)]
                if problem := intrinsics.problem_with(function.name, signature, module.triple):
                    raise ValueError(problem)

    def _read(self, builder: Any, op: ops.Op, lane: Any, pointer: Any, mask: Any, fill: Any) -> Any:
        code = Snippet(builder, self._data)
        held, where, on = self._operands(code, lane, pointer, mask)
        stored = code.build.emit(op, _in_memory(held), where, on, NOTHING)
        loaded = code.build.emit(ops.CAST, held, stored)
        if fill is not None:
            others = code.given(_require_lanes(fill, "fill", held.count), held)
            loaded = code.build.emit(ops.SELECT, held, on, loaded, others)
        return code.result(loaded)

    def _write(
        self, builder: Any, op: ops.Op, lane: Any, values: Any, pointer: Any, mask: Any
    ) -> None:
        code = Snippet(builder, self._data)
        held, where, on = self._operands(code, lane, pointer, mask)
        given = code.given(_require_lanes(values, "values", held.count), held)
        stored = code.build.emit(ops.CAST, _in_memory(held), given)
        code.build.emit(op, NONE, where, stored, on, NOTHING)
        code.flush()

    def _operands(
        self, code: Snippet, lane: Any, pointer: Any, mask: Any
    ) -> tuple[Vector, Value, Value]:
        if not isinstance(mask.type, ir.VectorType):
            raise TypeError(f"a mask is a vector of i1, not {mask.type}")
        count, held = mask.type.count, _pointers(pointer)
        if isinstance(held, Vector):
            _require_lanes(pointer, "pointers", count)
        on = code.given(mask, Vector(BOOL, count))
        return Vector(self._lane(lane), count), code.given(pointer, held), on

    def _lane(self, lane: Any) -> Type:
        if isinstance(lane, ir.PointerType):
            return Pointer(lane.addrspace)
        held = _LANES.get(str(lane)) if isinstance(lane, ir.Type) else self._type(lane)
        if not isinstance(held, Scalar):
            raise TypeError(f"a lane is a number or a pointer, not {lane}")
        return held


def _in_memory(held: Vector) -> Type:
    return shaped_like(_BYTE, held) if getattr(held.lane, "kind", "") == "bool" else held


def _shaped(lane: Type, value: Any) -> Type:
    return Vector(lane, value.type.count) if isinstance(value.type, ir.VectorType) else lane


def _pointers(value: Any) -> Type:
    one = value.type.element if isinstance(value.type, ir.VectorType) else value.type
    if not isinstance(one, ir.PointerType):
        raise TypeError(f"expected a pointer or a vector of them, not {value.type}")
    return _shaped(Pointer(one.addrspace), value)


def _one(pointer: Any) -> Any:
    if isinstance(pointer.type, ir.VectorType):
        raise TypeError(f"expected one pointer, not {pointer.type}")
    return pointer


def _many(pointers: Any) -> Any:
    if not isinstance(pointers.type, ir.VectorType):
        raise TypeError(f"expected a vector of pointers, not {pointers.type}")
    return pointers


def _require_lanes(value: Any, role: str, count: int) -> Any:
    if isinstance(held := value.type, ir.VectorType) and held.count != count:
        wanted = ir.VectorType(held.element, count)
        raise TypeError(
            f"mismatched lanes: the {role} must have the LLVM type {wanted}, not {held}"
        )
    return value
