"""Builds the code that runs before a team starts. It must be safe whatever the loop is given."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Value, boolean, integer
from unboxed.layouts.heap import CONTEXT
from unboxed.passes.parallel.facts import GLOBALS, ROOT, Path
from unboxed.types import BOOL, INT, NONE, POINTER, Instance, Record, Type


def holders(held: Type, name: str) -> list[Type]:
    """The members of a type that have a field."""
    return [
        member
        for member in held.members
        if (isinstance(member, Record) and name in member.names)
        or (isinstance(member, Instance) and name in member.fields)
    ]


def field_type(holder: Type, name: str) -> Type:
    if isinstance(holder, Record):
        return holder.items[holder.names.index(name)]
    assert isinstance(holder, Instance)
    return holder.fields[name].type


class Ahead:
    """Emits each computation once, so two results are equal if they are the same object."""

    def __init__(self, builder: Builder, alone: Block, job: Value, globals_: Type | None) -> None:
        self.builder, self.job = builder, job
        self._alone, self._globals = alone, globals_
        self._emitted: dict[object, Value] = {}
        self._constants: dict[object, Value] = {}

    def value(self, given: Value | int) -> Value:
        if isinstance(given, int):
            given = boolean(given) if isinstance(given, bool) else integer(given)
        if isinstance(given, Const):
            return self._constants.setdefault(given.identity, given)
        return given

    def emit(self, op: ops.Op, type_: Type, *args: Value | int, attr: Any = None) -> Value:
        operands = [*map(self.value, args)]
        key = op, type_, attr, *operands
        if key not in self._emitted:
            self._emitted[key] = self.value(self.builder.emit(op, type_, *operands, attr=attr))
        return self._emitted[key]

    def add(self, a: Value | int, b: Value | int) -> Value:
        return self.emit(ops.ADD, INT, a, b)

    def sub(self, a: Value | int, b: Value | int) -> Value:
        return self.value(0) if a is b else self.emit(ops.SUB, INT, a, b)

    def mul(self, a: Value | int, b: Value | int) -> Value:
        zero = self.value(0)
        return zero if zero in map(self.value, (a, b)) else self.emit(ops.MUL, INT, a, b)

    def compare(self, how: str, a: Value | int, b: Value | int) -> Value:
        if a is b:
            return self.value(how in ("eq", "le", "ge"))
        return self.emit(ops.COMPARE, BOOL, a, b, attr=how)

    def choose(self, condition: Value, a: Value | int, b: Value | int) -> Value:
        a, b = self.value(a), self.value(b)
        return a if a is b else self.emit(ops.SELECT, a.type, condition, a, b)

    def least(self, a: Value | int, b: Value | int) -> Value:
        return self.choose(self.compare("lt", a, b), a, b)

    def greatest(self, a: Value | int, b: Value | int) -> Value:
        return self.choose(self.compare("lt", a, b), b, a)

    def all(self, *conditions: Value) -> Value:
        return self._fold(ops.AND, conditions, True)

    def any(self, *conditions: Value) -> Value:
        return self._fold(ops.OR, conditions, False)

    def _fold(self, op: ops.Op, conditions: tuple[Value, ...], neutral: bool) -> Value:
        if self.value(not neutral) in conditions:
            return self.value(not neutral)
        operands = dict.fromkeys(conditions)
        return functools.reduce(
            functools.partial(self.emit, op, BOOL), operands, self.value(neutral)
        )

    def negated(self, condition: Value) -> Value:
        return self.emit(ops.XOR, BOOL, condition, True)

    def address(self, pointer: Value) -> Value:
        return self.emit(ops.BITCAST, INT, pointer)

    def require(self, condition: Value) -> None:
        """Unless it holds, the loop runs on one thread."""
        if condition is not self.value(True) and ("holds", condition) not in self._emitted:
            self._emitted["holds", condition] = condition
            self._branch(condition, self._alone)

    def _branch(self, condition: Value, otherwise: Block) -> None:
        onwards = self.builder.new_block()
        self.builder.end(ops.BRANCH, condition, edges=(Edge(onwards), Edge(otherwise)))
        self.builder.block = onwards

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        after, emitted = self.builder.new_block(), dict(self._emitted)
        self._branch(condition, after)
        yield
        self.builder.jump(after)
        self.builder.block, self._emitted = after, emitted

    @contextlib.contextmanager
    def counting(self, first: Value, last: Value) -> Iterator[Value]:
        header, after = self.builder.new_block(), self.builder.new_block()
        at, emitted = header.add_param(INT), dict(self._emitted)
        self.builder.jump(header, [first])
        self.builder.block = header
        self._branch(self.compare("le", at, last), after)
        yield at
        self.builder.jump(header, [self.add(at, 1)])
        self.builder.block, self._emitted = after, emitted

    def call(self, name: str, result: Type, *args: Value | int) -> Value:
        """A function of the runtime."""
        address = self.emit(ops.SYMBOL, POINTER, attr=f"unboxed_{name}")
        return self.builder.emit(ops.CALL_C, result, address, *map(self.value, args))

    def table(self, words: Sequence[Value | int]) -> Value:
        """The address of some words on the stack."""
        memory = self.builder.emit(ops.SCRATCH, POINTER, attr=8 * max(len(words), 1))
        self.store(memory, words)
        return memory

    def store(self, memory: Value, words: Sequence[Value | int]) -> None:
        for at, word in enumerate(words):
            place = self.emit(ops.OFFSET, POINTER, memory, 8 * at)
            self.builder.emit(ops.STORE, NONE, place, self.value(word), NOTHING)

    def load(self, memory: Value, at: int) -> Value:
        return self.builder.emit(
            ops.LOAD, INT, self.emit(ops.OFFSET, POINTER, memory, 8 * at), NOTHING
        )

    def is_there(self, value: Value, member: Type) -> Value:
        """Whether a value is that member of its type. An object may still be null."""
        return self.emit(ops.IS, BOOL, value, attr=member)

    def is_object(self, value: Value) -> Value:
        """A slot that is not in use holds null."""
        is_boxed = isinstance(value.type, Instance)
        return self.compare("ne", self.address(value), 0) if is_boxed else self.value(True)

    def narrowed(self, value: Value | None, member: Type) -> Value | None:
        if value is None or member not in value.type.members:
            return None
        self.require(self.is_there(value, member))
        value = self.emit(ops.UNWRAP, member, value)
        self.require(self.is_object(value))
        return value

    def read(self, holder: Value, name: str) -> Value:
        op = ops.GET if isinstance(holder.type, Instance) else ops.EXTRACT
        return self.emit(op, field_type(holder.type, name), holder, attr=name)

    def fetch(self, value: Value | None, fields: Path) -> Value | None:
        """What some fields lead to, or None if that is not clear. They must prove to be there."""
        for name in fields:
            if value is None or name is None or len(members := holders(value.type, name)) != 1:
                return None
            holder = self.narrowed(value, members[0])
            value = holder and self.read(holder, name)
        return value

    def root(self, path: Path) -> Value | None:
        if path[:1] == ROOT:
            return self.job
        if path[:1] != GLOBALS or self._globals is None:
            return None
        raw = self.emit(ops.GET, POINTER, self.emit(ops.CONTEXT, CONTEXT), attr="globals")
        return self.emit(ops.BITCAST, self._globals, raw)

    def follow(self, path: Path) -> Value | None:
        return self.fetch(self.root(path), path[1:])
