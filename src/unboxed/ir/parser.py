"""Reads the text that `printer` writes, so that a pass or the verifier can be tested alone.

The text names classes and static values but does not hold them, so each gets a stand-in of that
name. Parsed IR can be verified, transformed and printed, and cannot be run.
"""

from __future__ import annotations

import builtins
import functools
import json
import re
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from unboxed.errors import IntegerOverflow
from unboxed.ir import ops
from unboxed.ir.nodes import Block, Const, Edge, Fault, Function, Instr, Module, Value
from unboxed.types import (
    BOOL,
    FLOAT,
    INT,
    NEVER,
    NONE,
    STR,
    UNSET,
    Instance,
    Marker,
    Pointer,
    Record,
    Scalar,
    Static,
    Type,
    Variable,
    tuple_of,
    union_of,
)
from unboxed.types.machine import Struct
from unboxed.types.vectors import Vector

Item = TypeVar("Item")

_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*"|#.*|->|%\w+|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|-inf|[A-Za-z_][\w.]*|\S'
)
_NUMBER = re.compile(r"-?\d.*|-?inf|nan|True|False")
_FORMS = ("value", "object", "frozen", "struct")
_TAKES_FAULT = (ops.CHECK, ops.INDEX, ops.FAIL)
_TAKES_TYPE = (ops.IS, ops.KIND)
_TAKES_REGION = (ops.LOAD, ops.STORE, ops.STREAM, *ops.MASKED)


class ParseError(ValueError):
    """The text is not IR."""


def parse_module(text: str) -> Module:
    return _Parser(text).module()


class _Line:
    """The tokens of one line, and how many of them have been taken."""

    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text
        self.tokens: list[str] = [token for token in _TOKEN.findall(text) if token[0] != "#"]
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead] if self.at + ahead < len(self.tokens) else ""

    def take(self) -> str:
        token = self.peek() or self.fail("the line ends too soon")
        self.at += 1
        return token

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"expected `{token}`")

    def finish(self) -> None:
        if self.peek():
            self.fail(f"unexpected `{self.peek()}`")

    def word(self) -> str:
        if not re.match(r'[A-Za-z_]|".', self.peek()):
            self.fail("expected a name")
        return _unquoted(self.take())

    def listed(self, item: Callable[[], Item], close: str) -> list[Item]:
        """Items with commas between them, up to the token `close` or the end of the line."""
        items = []
        while self.peek() != close:
            items.append(item())
            if self.peek() != close:
                self.expect(",")
        self.at += 1
        return items

    def literal(self) -> Any:
        if self.accept("("):
            return tuple(self.listed(self.literal, ")"))
        if not _NUMBER.fullmatch(token := self.take()):
            self.fail(f"expected a value, not `{token}`")
        if token in ("True", "False"):
            return token == "True"
        return int(token) if token.lstrip("-").isdigit() else float(token)

    def fail(self, problem: str) -> NoReturn:
        raise ParseError(f"line {self.number}: {problem}\n  {self.text.strip()}")


def _unquoted(token: str) -> str:
    return json.loads(token) if token.startswith('"') else token


class _Named:
    """Stands in for a static value."""

    def __init__(self, name: str) -> None:
        self.__name__ = name


@functools.cache
def _static(name: str, copy: int = 0) -> Static:
    """`copy` tells apart the members of one union that print alike."""
    known = {**Marker.__members__, "NotImplemented": NotImplemented}
    return Static(known[name] if name in known and not copy else _Named(name))


@functools.cache
def _scalar(name: str) -> Scalar:
    """A scalar that the compiler has, or a stand-in for one of NumPy's or for an enum."""
    for scalar in Scalar.by_class.values():
        if scalar.describe(0) == name:
            return scalar
    sized = re.fullmatch(r"(u?int|float)(\d+)", name)
    kind, bits = (sized[1], int(sized[2])) if sized else ("int", 64)
    return Scalar(type(name, (), {}), kind, bits, is_listed=False)


class _Types:
    """The declarations at the top of a module. They may name each other in any order."""

    def __init__(self, lines: list[_Line]) -> None:
        self._lines = {_unquoted(line.peek(1)): line for line in lines}
        self._declared: dict[str, Type] = {}
        for name, line in self._lines.items():
            if line.peek() != "value":
                cls = type(name, (Struct,) if line.peek() == "struct" else (), {})
                self._declare(name, Instance(cls, frozen=line.peek() == "frozen"))
        for name, line in self._lines.items():
            if isinstance(held := self._named(name), Instance):
                held.seal(self._fields(line))

    def __contains__(self, name: str) -> bool:
        return name in self._lines

    def _declare(self, name: str, held: Record | Instance) -> None:
        # `Point` and `Point.2` are types of one class, which is what `is` and `convert` go by.
        assert isinstance(held.key, tuple)
        cls = re.sub(r"\.\d+$", "", name)
        held.key = (name if cls == "generator" else cls, *held.key[1:])
        self._declared[name] = held

    def _fields(self, line: _Line) -> dict[str, Type]:
        def field() -> tuple[str, Type]:
            name = line.word()
            line.expect(":")
            return name, self.type(line)

        if line.at:
            line.fail("a value cannot hold itself")
        line.at = 2
        line.expect("{")
        return dict(line.listed(field, "}"))

    def _named(self, name: str) -> Type:
        if name not in self._declared:
            fields = self._fields(self._lines[name])
            self._declare(name, Record(type(name, (), {}), tuple(fields), tuple(fields.values())))
        return self._declared[name]

    def type(self, line: _Line) -> Type:
        members = [self.member(line)]
        while line.accept("|"):
            member = self.member(line)
            if isinstance(member, Static) and member in members:
                member = _static(member.describe(0), len(members))
            members.append(member)
        return union_of(members)

    def member(self, line: _Line) -> Type:
        if line.accept("("):
            return tuple_of(line.listed(lambda: self.type(line), ")"))
        if line.accept("<"):
            name = line.word()
            line.expect(">")
            return _static(name)
        name = line.word()
        if name in self:
            return self._named(name)
        if name == "Lanes" and line.accept("<"):
            lane = self.member(line)
            line.expect(",")
            count = line.literal()
            line.expect(">")
            return Vector(lane, count)
        if name == "Address":
            return Pointer(*(line.listed(line.literal, ">") if line.accept("<") else ()))
        return {"None": NONE, "Never": NEVER, "str": STR}.get(name) or _scalar(name)


class _Parser:
    def __init__(self, text: str) -> None:
        numbered = (_Line(number, line) for number, line in enumerate(text.split("\n"), 1))
        lines = [line for line in numbered if line.tokens]
        self._types = _Types([line for line in lines if line.peek() in _FORMS])
        self._bodies: dict[Function, list[_Line]] = {}
        self._functions: dict[str, Function] = {}
        body: list[_Line] | None = None
        for line in lines:
            if line.tokens[0] in ("func", "export"):
                function = Function(_unquoted(line.peek(2)), exported=line.peek() == "export")
                self._functions[function.name] = function
                body = self._bodies[function] = [line]
            elif line.tokens[0] not in _FORMS:
                (line.fail("expected a function") if body is None else body).append(line)
        self._blocks: dict[str, Block] = {}
        self._values: dict[str, Value] = {}

    def module(self) -> Module:
        for function, lines in self._bodies.items():
            self._function(function, lines)
        instrs = (instr for function in self._bodies for instr in function.instrs())
        is_lower = any(instr.op.level == "lower" for instr in instrs)
        return Module(list(self._bodies), "lower" if is_lower else "upper")

    def _function(self, function: Function, lines: list[_Line]) -> None:
        """Operands are read last, since they may name a block or a value that comes later."""
        head, *body = lines
        labels = [line.peek() for line in body if _is_label(line)]
        self._blocks, self._values = {label: Block() for label in ["b0", *labels]}, {}
        function.blocks = list(self._blocks.values())
        head.take()
        head.expect("@")
        head.word()
        head.expect("(")
        block = function.entry
        block.params = head.listed(lambda: self._define(head, Value), ")")
        head.expect("->")
        function.result = self._types.type(head)
        head.finish()
        pending = []
        for line in body:
            if _is_label(line):
                block = self._label(line)
            else:
                block.instrs.append(self._instr(line))
                pending.append((block.last, line))
        for instr, line in pending:
            operands = line.listed(functools.partial(self._operand, line), "")
            instr.args = [operand for operand in operands if isinstance(operand, Value)]
            instr.edges = tuple(operand for operand in operands if isinstance(operand, Edge))
            _declare_if_unset(instr)
        function.resumes = any(instr.op is ops.YIELD for instr in function.instrs())

    def _label(self, line: _Line) -> Block:
        block = self._block(line)
        if line.accept("("):
            block.params = line.listed(lambda: self._define(line, Value), ")")
        if line.accept("except"):
            block.handler = self._block(line)
        line.expect(":")
        line.finish()
        return block

    def _block(self, line: _Line) -> Block:
        label = line.take()
        return self._blocks.get(label) or line.fail(f"there is no block {label}")

    def _define(self, line: _Line, make: Callable[[Type], Value]) -> Value:
        name = line.take()
        if name in self._values or not name.startswith("%"):
            line.fail(f"{name} is not a new name for a value")
        line.expect(":")
        self._values[name] = make(self._types.type(line))
        return self._values[name]

    def _instr(self, line: _Line) -> Instr:
        instr = Instr(ops.UNREACHABLE, NONE, [])
        if line.peek().startswith("%"):

            def typed(held: Type) -> Value:
                instr.type = held
                return instr

            self._define(line, typed)
            line.expect("=")
        name = line.take()
        instr.op = ops.BY_NAME.get(name) or line.fail(f"there is no operation `{name}`")
        if line.accept("["):
            instr.attr = self._attr(line, instr.op)
            line.expect("]")
        return instr

    def _attr(self, line: _Line, op: ops.Op) -> Any:
        if line.accept("@"):
            name = line.word()
            return self._functions.get(name) or line.fail(f"there is no function @{name}")
        if op in _TAKES_FAULT:
            fatal = line.accept("fatal")
            return Fault(_exception(line.word()), line.word(), fatal)
        is_region = op in _TAKES_REGION and _unquoted(line.peek()) in self._types
        if op in _TAKES_TYPE or is_region or line.peek() == "<":
            return self._types.type(line)
        is_literal = re.fullmatch(r"\(|-?\d.*|True|False", line.peek())
        return line.literal() if is_literal else line.word()

    def _operand(self, line: _Line) -> Value | Edge:
        if not re.fullmatch(r"b\d+", line.peek()):
            return self._value(line)
        target = self._block(line)
        return Edge(target, line.listed(lambda: self._value(line), ")") if line.accept("(") else [])

    def _value(self, line: _Line) -> Value:
        token = line.peek()
        if token.startswith("%"):
            return self._values.get(line.take()) or line.fail(f"{token} is never defined")
        if token.startswith('"') and line.peek(1) != "[":
            return Const(STR, line.word())
        if _NUMBER.fullmatch(token):
            number = line.literal()
            return Const({bool: BOOL, int: INT, float: FLOAT}[type(number)], number)
        if line.accept("zero"):
            line.expect("[")
            held, value = self._types.type(line), None
        elif isinstance(held := self._types.member(line), Static):
            return Const(held, held.value)
        else:
            line.expect("[")
            value = line.literal()
        line.expect("]")
        return Const(held, value)


def _declare_if_unset(instr: Instr) -> None:
    """A field that never has a value is left out of its object's declaration."""
    if instr.op in (ops.GET, ops.SET) and instr.args and isinstance(instr.args[0].type, Instance):
        if UNSET in (instr.type, instr.args[-1].type):
            instr.args[0].type.fields.setdefault(instr.attr, Variable(UNSET, sealed=True))


def _is_label(line: _Line) -> bool:
    return line.tokens[-1] == ":"


@functools.cache
def _exception(name: str) -> type[BaseException] | None:
    known = {**vars(builtins), "pending": None, "IntegerOverflow": IntegerOverflow}
    return known[name] if name in known else type(name, (Exception,), {})
