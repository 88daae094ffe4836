"""Makes `text += piece` in a loop take linear time, as it does in CPython.

Such a variable may hold a `Builder` in place of its string. Appending, indexing, `len` and tests of
truth use the builder as it is. Any other read puts the finished string back in the variable.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from unboxed.frontend.flow import Join
from unboxed.frontend.patterns import Patterns
from unboxed.ir.nodes import Value
from unboxed.syntax.source import Source, walk_scope
from unboxed.syntax.trees import tested_in
from unboxed.types import STR, Type


class Builder:
    """`_count` characters at the start of `_buffer`. The library supplies its methods."""

    _buffer: str
    _count: int


class Appending(Patterns):
    def load(self, name: str) -> Value:
        value = super().load(name)
        if self.source.is_library:
            return value
        if STR in value.type.members and self.node in self._appends:
            return self.partition(value, STR.__eq__, self._start, lambda other: other)
        if not _may_be_builder(value) or self.node in self._appends or self.node in self._peeks:
            return value
        return self._finish(name, value)

    def _loop(self, node: ast.AST, *rest: Any) -> Join:
        # A loop that only reads a variable would otherwise finish its string on every turn.
        for name, value in self.env.items():
            if name in self._appends.values() and _may_be_builder(value):
                inside = list(walk_scope(self.node))
                if not any(self._appends.get(inner) == name for inner in inside) and any(
                    self._is_full_read(inner, name) for inner in inside
                ):
                    self._finish(name, value)
        return super()._loop(node, *rest)

    def make_closure(self, source: Source, defaults: dict[str, Value]) -> Value:
        for name in source.captures:
            if name in self.env and _may_be_builder(self.env[name]):
                self._finish(name, self.env[name])
        return super().make_closure(source, defaults)

    def _start(self, text: Value) -> Value:
        return self.helper("start_building", text)

    def _finish(self, name: str, value: Value) -> Value:
        value = self.partition(value, _is_builder, lambda b: self.helper("built", b), lambda v: v)
        self.bind(name, value)
        return value

    @cached_property
    def _appends(self) -> dict[ast.AST, str]:
        """The nodes that read a variable only to add to it, with the name of that variable."""
        source = self.source
        if source.is_library:
            return {}
        found: dict[ast.AST, str] = {}
        for loop in _own_nodes(source):
            if not isinstance(loop, ast.For | ast.While):
                continue
            for statement in _statements_of_one_turn(loop.body):
                reader, name = _appended_variable(statement)
                if name in source.locals and name not in source.cells:
                    found[reader] = name
                    # If every turn needs the whole string, a builder would only add a copy.
                    reads = (
                        inner for inner in _on_every_turn(loop) if self._is_full_read(inner, name)
                    )
                    if any(read is not reader for read in reads):
                        del found[reader]
        return found

    def _is_full_read(self, node: ast.AST, name: str) -> bool:
        is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id == name
        return is_read and node not in self._peeks

    @cached_property
    def _peeks(self) -> set[ast.AST]:
        """The expressions whose value is only indexed, measured or tested."""
        source, found = self.source, set[ast.AST]()
        is_builtin_len = not source.is_shadowed("len")
        for node in _own_nodes(source):
            found.update(tested_in(node))
            match node:
                case ast.Subscript(ctx=ast.Load()):
                    found.add(node.value)
                case ast.Call(func=ast.Name(id="len"), args=[sized]) if is_builtin_len:
                    found.add(sized)
        return found


def _own_nodes(source: Source) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(source.node):
        yield from walk_scope(child)


def _is_builder(held: Type) -> bool:
    return held.cls is Builder


def _may_be_builder(value: Value) -> bool:
    return any(map(_is_builder, value.type.members))


def _appended_variable(statement: ast.AST) -> tuple[ast.AST, str]:
    """For `x += a` or `x = x + a + b`, the node that reads `x`, and its name."""
    match statement:
        case ast.AugAssign(target=ast.Name(id=name), op=ast.Add()):
            return statement, name
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.BinOp(op=ast.Add()) as total):
            first: ast.expr = total
            while isinstance(first, ast.BinOp) and isinstance(first.op, ast.Add):
                first = first.left
            if isinstance(first, ast.Name) and first.id == name:
                return first, name
    return statement, ""


def _statements_of_one_turn(nodes: list[Any]) -> Iterator[ast.AST]:
    """The statements at any depth, leaving out those of inner loops and functions."""
    for node in nodes:
        yield node
        if not isinstance(node, ast.For | ast.While | ast.FunctionDef | ast.expr):
            yield from _statements_of_one_turn(list(ast.iter_child_nodes(node)))


def _on_every_turn(loop: ast.For | ast.While) -> Iterator[ast.AST]:
    for node in [loop.test, *loop.body] if isinstance(loop, ast.While) else loop.body:
        yield from ast.walk(node.test if isinstance(node, ast.If) else node)
