"""Puts a function in the open form."""

from __future__ import annotations

from collections.abc import Callable

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Function, Instr, Value, boolean, integer
from unboxed.layouts.shadows import Splitter, is_collected, is_float
from unboxed.passes.autodiff import forms, lanes
from unboxed.passes.autodiff.forms import DERIVED, READ, WRITE, Access, Routine, Signature, exact
from unboxed.passes.autodiff.marks import HOOKS, LASTING, MARK, Role
from unboxed.types import BOOL, INT, ITEMS, NONE, STR, Instance, Scalar, Type
from unboxed.types.vectors import Vector

_READS = {ops.SET: ops.GET, ops.SET_ITEM: ops.GET_ITEM, ops.STORE: ops.LOAD}
_PURE_ROLES = (*LASTING, Role.GRAFT, Role.SOURCE, Role.RECEIVE, Role.SHARED)
#: These have effects, but none on what memory holds.
_KEPT = (ops.CHECKED, ops.INDEX, ops.CHECK, ops.POLL, ops.NEW, ops.NEW_ITEMS, ops.SCRATCH)


def open_function(
    function: Function, routine: Routine, split: Splitter, opened: dict[Function, Routine]
) -> None:
    """Fill `routine`. The callees that are not in `opened` stay as they are."""
    _Opening(function, routine, split, opened).run()


class _Opening:
    def __init__(
        self, function: Function, routine: Routine, split: Splitter, opened: dict[Function, Routine]
    ) -> None:
        self.function, self.routine, self.split, self.opened = function, routine, split, opened
        self.blocks = {block: Block() for block in function.blocks}
        routine.blocks = list(self.blocks.values())
        self.builder = Builder(routine, routine.entry)
        self.components: dict[Value, list[Value]] = {}

    def run(self) -> None:
        for block, twin in self.blocks.items():
            twin.handler = block.handler and self.blocks[block.handler]
            for param in block.params:
                self.components[param] = list(map(twin.add_param, self.split(param.type).types))
        for block, twin in self.blocks.items():
            self.builder.block = twin
            for instr in block.instrs[:-1]:
                self.builder.site = instr.site
                self.components[instr] = self._instr(instr)
            last = block.last
            edges = tuple(Edge(self.blocks[e.target], self._all(e.args)) for e in last.edges)
            self.builder.site = last.site
            self.builder.end(last.op, *self._all(last.args), attr=last.attr, edges=edges)
        graph.sort_blocks(self.routine)

    def _of(self, value: Value) -> list[Value]:
        if not isinstance(value, Const):
            return self.components[value]
        types = self.split(value.type).types
        if value.value is None or not isinstance(value.type, Scalar | Vector | Instance):
            return list(map(edit.undefined, types))
        numbers = value.value if isinstance(value.value, tuple) else [value.value] * len(types)
        return list(map(Const, types, numbers))

    def _all(self, values: list[Value]) -> list[Value]:
        return [component for value in values for component in self._of(value)]

    def _instr(self, instr: Instr) -> list[Value]:
        rule: Callable[..., list[Value] | None] | None = getattr(self, f"_{instr.op.name}", None)
        made = rule(instr, *instr.args) if rule else None
        if made is not None:
            return made
        types = self.split(instr.type).types
        if any(isinstance(value.type, Vector) for value in (instr, *instr.args)):
            made = lanes.by_lanes(self.builder, instr, types, list(map(self._of, instr.args)))
        elif instr.op.effects in (ops.PURE, ops.GUARDED) or instr.op in _KEPT:
            made = self._as_it_is(instr)
        if made is not None:
            return made
        operands = tuple(value.type for value in instr.args)
        signature = Signature(instr.op, instr.attr, operands, instr.type)
        return forms.apply(self.builder, self.split, signature, *self._all(instr.args))

    def _as_it_is(self, instr: Instr, op: ops.Op | None = None) -> list[Value] | None:
        types, args = self.split(instr.type).types, self._all(instr.args)
        if len(types) > 1 or len(args) != len(instr.args):
            return None
        held = types[0] if types else NONE
        return [self.builder.emit(op or instr.op, held, *args, attr=instr.attr)][: len(types)]

    def _make(self, instr: Instr, *fields: Value) -> list[Value]:
        return self._all(instr.args)

    def _extract(self, instr: Instr, record: Value) -> list[Value]:
        return [self._of(record)[at] for at in self.split(record.type).parts[instr.attr]]

    def _wrap(self, instr: Instr, member: Value) -> list[Value] | None:
        whole = self.split(instr.type)
        made = list(map(edit.undefined, whole.types))
        if not self.split.has_tag(instr.type):
            return None if self._of(member) else made
        made[0] = tag_of(instr.type, member.type)
        for at, component in zip(whole.parts[member.type], self._of(member), strict=True):
            made[at] = component
        return made

    def _unwrap(self, instr: Instr, union: Value) -> list[Value] | None:
        if not self.split.has_tag(union.type):
            return None
        return [self._of(union)[at] for at in self.split(union.type).parts[instr.type]]

    def _is(self, instr: Instr, union: Value) -> list[Value] | None:
        if not self.split.has_tag(union.type):
            return None
        keys, found = {member.key for member in instr.attr.members}, boolean(False)
        tests = [
            has_tag(self.builder, self._of(union)[0], union.type, member)
            for member in union.type.members
            if member.key in keys
        ]
        for test in tests:
            found = self.builder.emit(ops.OR, BOOL, found, test)  # type: ignore[assignment]
        return [found]

    def _select(self, instr: Instr, condition: Value, a: Value, b: Value) -> list[Value] | None:
        if isinstance(condition.type, Vector):
            return None
        return [
            self.builder.emit(ops.SELECT, x.type, *self._of(condition), x, y)
            for x, y in zip(self._of(a), self._of(b), strict=True)
        ]

    def _place(self, op: ops.Op, operands: list[Value]) -> list[Value]:
        if op is not ops.LOAD:
            return self._all(operands)
        owners = [value for value in self._of(operands[1]) if is_collected(value.type)]
        return [*self._of(operands[0]), owners[0] if owners else NOTHING]

    def _read(self, access: Access, place: list[Value]) -> list[Value]:
        return [
            self.builder.emit(READ, held, *place, attr=access._replace(part=at))
            for at, held in enumerate(self.split(access.type).types)
        ]

    def _write(self, access: Access, place: list[Value], values: list[Value]) -> list[Value]:
        if values:
            self.builder.emit(WRITE, NONE, *place, *values, attr=access._replace(part=None))
        return []

    def _get(self, instr: Instr, *operands: Value) -> list[Value]:
        return self._read(Access(instr.op, instr.attr, instr.type), self._all(instr.args))

    _get_item = _get

    def _set(self, instr: Instr, *operands: Value) -> list[Value]:
        access = Access(_READS[instr.op], instr.attr, operands[-1].type)
        return self._write(access, self._all(instr.args[:-1]), self._of(operands[-1]))

    _set_item = _set

    def _cells(self, instr: Instr, held: Type) -> list[tuple[Access, list[Value]]] | None:
        """Raw memory is read and written one number or pointer at a time."""
        address, owner = self._place(ops.LOAD, [instr.args[0], instr.args[-1]])
        types = self.split(held).types
        if len(types) != 1 and not (isinstance(held, Vector) and types[0] is not BOOL):
            return None
        return [
            (
                Access(ops.LOAD, instr.attr, lane),
                [lanes.step(self.builder, address, lane, n), owner],
            )
            for n, lane in enumerate(types)
        ]

    def _load(self, instr: Instr, *operands: Value) -> list[Value] | None:
        cells = self._cells(instr, instr.type)
        return [self._read(*cell)[0] for cell in cells] if cells else None

    def _store(self, instr: Instr, address: Value, value: Value, _: Value) -> list[Value] | None:
        cells = self._cells(instr, value.type)
        for cell, component in zip(cells or (), self._of(value), strict=False):
            self._write(*cell, [component])
        return [] if cells else None

    def _atomic(self, instr: Instr, address: Value, *operands: Value) -> list[Value] | None:
        how = instr.attr.partition(".")[0]
        cells = self._cells(instr, instr.type)
        if how not in ("add", "sub") or not is_float(instr.type) or not cells:
            return None
        ((access, place),) = cells
        (old,) = self._read(access._replace(shared=True), place)
        new = self.builder.emit(ops.BY_NAME[how], old.type, old, *self._of(operands[0]))
        self._write(access._replace(shared=True), place, [new])
        return [old]

    def _copy_items(self, instr: Instr, *operands: Value) -> list[Value] | None:
        target, at, source, start, count = self._all(instr.args)
        assert isinstance(target.type, Instance)
        access, builder = Access(ops.GET_ITEM, None, target.type.field(ITEMS).type), self.builder
        types = self.split(access.type).types
        if not any(is_float(held) or (is_collected(held) and held != STR) for held in types):
            return None
        backwards, last = builder.compare("gt", at, start), exact(builder, "sub", count, 1)
        for turn in forms.count_to(builder, count):
            item = builder.emit(ops.SELECT, INT, backwards, exact(builder, "sub", last, turn), turn)
            values = self._read(access, [source, exact(builder, "add", start, item)])
            self._write(access, [target, exact(builder, "add", at, item)], values)
        return []

    def _call(self, instr: Instr, *args: Value) -> list[Value] | None:
        callee = self.opened.get(instr.attr)
        return forms.call(self.builder, callee, *self._all(instr.args)) if callee else None

    def _mark(self, instr: Instr, *args: Value) -> list[Value] | None:
        role = instr.attr.role
        if role in HOOKS:
            self.builder.emit(MARK, NONE, *self._all(instr.args), attr=instr.attr)
            return []
        return self._as_it_is(instr, DERIVED if role in _PURE_ROLES else MARK)


def tag_of(union: Type, member: Type) -> Value:
    number = union.members.index(member)
    return boolean(bool(number)) if len(union.members) == 2 else integer(number)


def has_tag(builder: Builder, tag: Value, union: Type, member: Type) -> Value:
    if tag.type is BOOL:
        return tag if union.members.index(member) else builder.negate(tag)
    return builder.compare("eq", tag, tag_of(union, member))
