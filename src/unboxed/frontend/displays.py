"""Values that are written out part by part: tuples, lists, sets, dicts and formatted strings."""

from __future__ import annotations

import ast
import itertools
import sys
from collections.abc import Callable, Iterable

from unboxed.frontend.arguments import Spread
from unboxed.frontend.arithmetic import Arithmetic
from unboxed.frontend.observer import MAX_TUPLE_LENGTH
from unboxed.ir.nodes import Const, Value, integer, static
from unboxed.syntax.templates import converted_in_turn
from unboxed.types import STR, Record
from unboxed.types.model import name_of

Evaluate = Callable[[ast.expr], Value]

_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_CONVERTS_BEFORE_SPEC = sys.version_info >= (3, 13)
# CPython evaluates all of a display of up to this many values before it hashes any.
_MOST_WAITING = 30


class Displays(Arithmetic):
    def _Tuple(self, node: ast.Tuple) -> Value:
        return self.rest_of(self._elements(node.elts))

    def _List(self, node: ast.List) -> Value:
        if not any(isinstance(element, ast.Starred) for element in node.elts):
            items: Iterable[Value] = map(self.expression, node.elts)
            if len(node.elts) <= MAX_TUPLE_LENGTH:  # or else too many would be waiting at once
                items = list(items)
            result = self.helper("list_of_size", integer(len(node.elts)))
            for at, item in enumerate(items):
                self.helper("list_put", result, integer(at), item)
            return result
        return self._collect(self.helper("list_of_size", integer(0)), node.elts, "append", "extend")

    def _Set(self, node: ast.Set) -> Value:
        result = self.call(static(set), [])
        plain = itertools.takewhile(lambda part: not isinstance(part, ast.Starred), node.elts)
        first = [*map(self.expression, plain)] if len(node.elts) <= _MOST_WAITING else []
        for item in first:
            self.call_method(result, "add", [item])
        return self._collect(result, node.elts[len(first) :], "add", "update")

    def _collect(self, result: Value, elements: list[ast.expr], one: str, many: str) -> Value:
        for element in elements:
            if isinstance(element, ast.Starred):
                self.call_method(result, many, [self.expression(element.value)])
            else:
                self.call_method(result, one, [self.expression(element)])
        return result

    def _Dict(self, node: ast.Dict) -> Value:
        result = self.call(static(dict), [])
        if node.keys and all(node.keys):
            self.helper("start_with_room", result, integer(len(node.keys)))
        waiting: list[tuple[Value, Value]] = []

        def put_waiting() -> None:
            while waiting:
                self.helper("put_displayed", result, *waiting.pop(0))

        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                put_waiting()
                self.call_method(result, "update", [self._mapping(self.expression(value))])
            else:
                waiting.append((self.expression(key), self.expression(value)))
                if 2 * len(node.keys) > _MOST_WAITING:
                    put_waiting()
        put_waiting()
        return result

    def _mapping(self, value: Value) -> Value:
        """Unlike `update`, `**` takes no pairs."""

        def checked(one: Value) -> Value:
            has_keys = self.call(static(hasattr), [one, Const(STR, "keys")])
            problem = f"'{name_of(one.type.cls)}' object is not a mapping"
            return self.choose(has_keys, lambda: one, lambda: self.fail(TypeError, problem))

        return self.split(value, checked)

    def _elements(self, nodes: list[ast.expr], evaluate: Evaluate | None = None) -> list[Value]:
        """The values of arguments or tuple items. From a `*` of unknown length on, one spread."""
        values: list[Value] = []
        rest: Value | None = None
        is_gathered, evaluate = evaluate is None, evaluate or self.expression
        for node in nodes:
            value = evaluate(node.value if isinstance(node, ast.Starred) else node)
            fixed = isinstance(value.type, Record) and issubclass(value.type.cls, tuple)
            if isinstance(node, ast.Starred) and not fixed:
                # CPython gathers these in a list, unless one is all that a call is given.
                value = self.helper("for_list", value) if is_gathered else value
                more = self.call(static(tuple), [value])
            else:
                items = self.parts(value) if isinstance(node, ast.Starred) else [value]
                if rest is None:
                    values += items
                    continue
                more = self.make_tuple(items)
            rest = more if rest is None else self.helper("concatenate_tuples", rest, more)
        return values if rest is None else [*values, self.make_record(Spread, items=rest)]

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        pieces = [self.expression(piece) for piece in node.values] or [Const(STR, "")]
        return (
            pieces[0] if len(pieces) == 1 else self.helper("concatenate", self.make_tuple(pieces))
        )

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.expression(node.value)
        convert = _CONVERSIONS.get(node.conversion)
        if convert and _CONVERTS_BEFORE_SPEC:
            value = self.call(static(convert), [value])
        spec = self.expression(node.format_spec) if node.format_spec else Const(STR, "")
        if convert and not _CONVERTS_BEFORE_SPEC:
            value = self.call(static(convert), [value])
        return self.call(static(format), [value, spec])

    def _BinOp(self, node: ast.BinOp) -> Value:
        if template := converted_in_turn(node):
            plain, operands = template
            texts = [self.call(static(_CONVERSIONS[c]), [self.expression(n)]) for c, n in operands]
            return self.binary("mod", Const(STR, plain), self.make_tuple(texts))
        return super()._BinOp(node)
