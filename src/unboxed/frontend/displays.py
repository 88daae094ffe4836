"""Values that are written out part by part: tuples, lists, sets, dicts and formatted strings."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from unboxed.frontend.arguments import Spread
from unboxed.frontend.arithmetic import Arithmetic
from unboxed.frontend.observer import MAX_TUPLE_LENGTH
from unboxed.ir.nodes import Const, Value, integer, static
from unboxed.syntax.templates import converted_in_turn
from unboxed.types import STR, Record

Evaluate = Callable[[ast.expr], Value]

_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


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
        return self._collect(self.call(static(set), []), node.elts, "add", "update")

    def _collect(self, result: Value, elements: list[ast.expr], one: str, many: str) -> Value:
        for element in elements:
            if isinstance(element, ast.Starred):
                self.call_method(result, many, [self.expression(element.value)])
            else:
                self.call_method(result, one, [self.expression(element)])
        return result

    def _Dict(self, node: ast.Dict) -> Value:
        result = self.call(static(dict), [])
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                self.call_method(result, "update", [self.expression(value)])
            else:
                self.helper("put_displayed", result, self.expression(key), self.expression(value))
        return result

    def _elements(self, nodes: list[ast.expr], evaluate: Evaluate | None = None) -> list[Value]:
        """The values of arguments or tuple items. From a `*` of unknown length on, one spread."""
        values: list[Value] = []
        rest: Value | None = None
        evaluate = evaluate or self.expression
        for node in nodes:
            value = evaluate(node.value if isinstance(node, ast.Starred) else node)
            fixed = isinstance(value.type, Record) and issubclass(value.type.cls, tuple)
            if isinstance(node, ast.Starred) and not fixed:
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
        if node.conversion in _CONVERSIONS:
            value = self.call(static(_CONVERSIONS[node.conversion]), [value])
        spec = self.expression(node.format_spec) if node.format_spec else Const(STR, "")
        return self.call(static(format), [value, spec])

    def _BinOp(self, node: ast.BinOp) -> Value:
        if template := converted_in_turn(node):
            plain, operands = template
            texts = [self.call(static(_CONVERSIONS[c]), [self.expression(n)]) for c, n in operands]
            return self.binary("mod", Const(STR, plain), self.make_tuple(texts))
        return super()._BinOp(node)
