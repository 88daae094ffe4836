"""Takes routines from the open form back to the ordinary IR."""

from __future__ import annotations

import math
from collections.abc import Iterator

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Function, Instr, Value, integer, is_same
from unboxed.layouts.shadows import Splitter, is_collected
from unboxed.passes.autodiff.forms import (
    APPLY,
    DERIVED,
    READ,
    RESULT,
    SCALE,
    TANGENT,
    WRITE,
    Access,
    Routine,
    ShadowItem,
    Signature,
)
from unboxed.passes.autodiff.marks import LASTING, MARK, Role, role_of
from unboxed.passes.autodiff.opening import has_tag, tag_of
from unboxed.passes.simplify import simplify
from unboxed.types import BOOL, FLOAT, NONE, Record, Scalar, Type, tuple_of
from unboxed.types.vectors import Vector, shaped_like

#: The names of accesses to a shadow that threads share. On the way back, a read and then a write
#: add to an adjoint, or take it and leave zero, or only see it.
ADDED, TAKEN, SEEN = "added", "taken", "seen"

_WRITES = {ops.GET: ops.SET, ops.GET_ITEM: ops.SET_ITEM, ops.LOAD: ops.STORE}


def take_apart(builder: Builder, split: Splitter, value: Value) -> list[Value]:
    held, whole = value.type, split(value.type)
    if isinstance(held, Record):
        return [one for part in builder.parts(value) for one in take_apart(builder, split, part)]
    if isinstance(held, Vector):
        lanes = (
            builder.emit(ops.GET_LANE, held.lane, value, integer(n)) for n in range(held.count)
        )
        return [take_apart(builder, split, lane)[0] for lane in lanes]
    if not split.has_tag(held):
        return [_as_type(builder, value, wanted) for wanted in whole.types]
    made: dict[int, Value] = {0: tag_of(held, held.members[0])}
    for member in held.members:
        is_held = builder.emit(ops.IS, BOOL, value, attr=member)
        inner = take_apart(builder, split, builder.emit(ops.UNWRAP, member, value))
        for at, one in [(0, tag_of(held, member)), *zip(whole.parts[member], inner, strict=True)]:
            other = made.get(at, edit.undefined(one.type) if is_collected(one.type) else one)
            made[at] = _choose(builder, is_held, one, other)
    return [made[at] for at in range(len(made))]


def put_together(builder: Builder, split: Splitter, held: Type, parts: list[Value]) -> Value:
    def part(key: str | Type, wanted: Type) -> Value:
        return put_together(builder, split, wanted, [parts[at] for at in split(held).parts[key]])

    if isinstance(held, Record):
        return builder.emit(ops.MAKE, held, *map(part, held.names, held.items))
    if isinstance(held, Vector):
        vector: Value = Const(held, None)
        for at, lane in enumerate(parts):
            lane = _as_type(builder, lane, held.lane)
            vector = builder.emit(ops.SET_LANE, held, vector, integer(at), lane)
        return vector
    if not split.has_tag(held):
        return _as_type(builder, parts[0], held) if parts else edit.undefined(held)
    made, *others = (builder.emit(ops.WRAP, held, part(m, m)) for m in held.members)
    for member, other in zip(held.members[1:], others, strict=True):
        made = _choose(builder, has_tag(builder, parts[0], held, member), other, made)
    return made


def _as_type(builder: Builder, value: Value, wanted: Type) -> Value:
    return builder.emit(ops.CAST, wanted, value) if isinstance(wanted, Scalar) else value


def _choose(builder: Builder, condition: Value, a: Value, b: Value) -> Value:
    return a if is_same(a, b) else builder.emit(ops.SELECT, a.type, condition, a, b)


class Closing:
    """`tangent` is what a tangent becomes. `nested` says that the result is differentiated too."""

    def __init__(self, split: Splitter, tangent: Type, nested: bool) -> None:
        self.split, self.tangent, self.nested = split, tangent, nested
        self.closed: dict[Function, Function] = {}

    def close(self, root: Function, names: Iterator[int]) -> Function:
        routines = graph.postorder([root], Function.callees)
        pending = [routine for routine in routines if routine not in self.closed]
        for routine in pending:
            assert isinstance(routine, Routine)
            self.closed[routine] = Function(
                f"{routine.name}.d{next(names)}",
                result=tuple_of(map(self._type, routine.results)),
                inline=routine.inline,
                interruptible=routine.interruptible,
            )
        for routine in pending:
            self._fill(routine, self.closed[routine])
        return self.closed[root]

    def _type(self, held: Type) -> Type:
        if isinstance(held, ShadowItem):  # to a second derivative, it is a record like any other
            return Record(held.cls, held.names, held.items)
        return self.tangent if held is TANGENT else held

    def _value(self, value: Value) -> Value:
        if isinstance(value, Const):
            return Const(self.tangent, value.value) if value.type is TANGENT else value
        return self.values[value]

    def _fill(self, routine: Function, function: Function) -> None:
        graph.sort_blocks(routine)
        blocks = {block: Block() for block in routine.blocks}
        function.blocks = list(blocks.values())
        self.values: dict[Value, Value] = {}
        self.results: dict[Value, list[Value]] = {}
        for block, twin in blocks.items():
            twin.handler = block.handler and blocks[block.handler]
            self.values |= {param: twin.add_param(self._type(param.type)) for param in block.params}
        for block, twin in blocks.items():
            builder = self.builder = Builder(function, twin)
            self.read: dict[object, list[Value]] = {}
            for instr in block.instrs[:-1]:
                builder.site = instr.site
                if instr.effects & ops.WRITES:
                    self.read = {}
                self.values[instr] = self._instr(instr, list(map(self._value, instr.args)))
            last, builder.site = block.last, block.last.site
            args = list(map(self._value, last.args))
            if last.op is ops.RETURN:
                args = [builder.emit(ops.MAKE, function.result, *args)]
            edges = (Edge(blocks[e.target], list(map(self._value, e.args))) for e in last.edges)
            builder.end(last.op, *args, attr=last.attr, edges=tuple(edges))
        simplify(function)

    def _instr(self, instr: Instr, args: list[Value]) -> Value:
        builder, op = self.builder, instr.op
        if op is READ:
            return self._read(instr, args)
        if op is WRITE:
            return self._write(instr, args)
        if op is RESULT:
            return self.results[instr.args[0]][int(instr.attr)]
        if op is SCALE:
            return self._scale(*args)
        if op is ops.CALL:
            callee = self.closed[instr.attr]
            self.results[instr] = builder.parts(builder.emit(op, callee.result, *args, attr=callee))
        elif op is APPLY:
            self.results[instr] = self._apply(instr.attr, args)
        elif role_of(instr) is Role.UNSEEN:
            self._apply(instr.attr.detail, args[2:])
        elif op is DERIVED and instr.attr.role not in LASTING:
            return args[0]
        elif op is not MARK or instr.attr.role is Role.HOLD:
            op = MARK if op is DERIVED else op
            return builder.emit(op, self._type(instr.type), *args, attr=instr.attr)
        return NOTHING

    def _apply(self, signature: Signature, args: list[Value]) -> list[Value]:
        operands = []
        for held in signature.operands:
            count = len(self.split(held).types)
            operands.append(put_together(self.builder, self.split, held, args[:count]))
            args = args[count:]
        made = self.builder.emit(signature.op, signature.result, *operands, attr=signature.attr)
        return take_apart(self.builder, self.split, made)

    def _whole(self, access: Access, place: list[Value]) -> Value:
        return self.builder.emit(access.op, self._type(access.type), *place, attr=access.name)

    def _read(self, instr: Instr, place: list[Value]) -> Value:
        access: Access = instr.attr
        assert access.part is not None
        if access.shared and access.type is TANGENT:
            return self._read_shared(access.name, *place)
        if access.type is TANGENT or access.op is ops.LOAD:
            return self._whole(access, place)
        key = access.op, access.name, *place
        if key not in self.read:
            whole = self._whole(access, place)
            if isinstance(access.type, ShadowItem):
                return self.builder.parts(whole)[access.part]
            self.read[key] = take_apart(self.builder, self.split, whole)
        return self.read[key][access.part]

    def _write(self, instr: Instr, args: list[Value]) -> Value:
        access, builder = instr.attr, self.builder
        place, parts = args[: access.operands], args[access.operands :]
        if access.shared and access.type is TANGENT:
            return self._write_shared(access.name, *place, *parts)
        if isinstance(access.type, ShadowItem):
            fields = builder.parts(self._whole(access, place))
            fields[access.part] = parts[0]
            value = builder.emit(ops.MAKE, self._type(access.type), *fields)
        elif access.type is TANGENT:
            value = parts[0]
        else:
            value = put_together(builder, self.split, access.type, parts)
        place.insert(1 if access.op is ops.LOAD else len(place), value)
        return builder.emit(_WRITES[access.op], NONE, *place, attr=access.name)

    def _read_shared(self, how: str, address: Value, owner: Value) -> Value:
        if how == SEEN:
            return self.builder.emit(ops.LOAD, FLOAT, address, owner, attr="device")
        if how == ADDED:
            return Const(FLOAT, -0.0)
        zero = Const(FLOAT, 0.0)
        return self.builder.emit(ops.ATOMIC, FLOAT, address, zero, owner, attr="exchange.relaxed")

    def _write_shared(self, how: str, address: Value, owner: Value, value: Value) -> Value:
        builder = self.builder
        if how == TAKEN:  # its read is gone if nothing wanted the adjoint
            builder.emit(ops.STORE, NONE, address, value, owner, attr="device")
        elif how == ADDED:
            builder.block, rest = builder.fork(builder.compare("ne", value, Const(FLOAT, 0.0)))
            builder.emit(ops.ATOMIC, FLOAT, address, value, owner, attr="add.relaxed")
            builder.jump(rest)
            builder.block = rest
        return NOTHING

    def _scale(self, tangent: Value, factor: Value) -> Value:
        builder, held = self.builder, self.tangent
        is_finite = isinstance(factor, Const) and math.isfinite(factor.value)
        if held is not FLOAT:
            factor = builder.emit(ops.SPLAT, held, factor)
        if is_finite:
            return builder.emit(ops.MUL, held, tangent, factor, attr="fast")
        if not self.nested:
            return builder.emit(SCALE, held, tangent, factor)
        # A tangent that happens to be zero may still have a derivative, so only a NaN is replaced.
        mask, zero = shaped_like(BOOL, held), Const(held, 0.0)
        product = builder.emit(ops.MUL, held, tangent, factor)
        is_zero = builder.emit(ops.COMPARE, mask, tangent, zero, attr="eq")
        is_nan = builder.emit(ops.COMPARE, mask, product, product, attr="ne")
        unused = builder.emit(ops.AND, mask, is_zero, is_nan)
        return builder.emit(ops.SELECT, held, unused, zero, product)
