"""The fields of a class, from its annotations and its own methods alone.

A field with no annotation takes one from the values that those methods assign to it. Where such a
value's class cannot be read off the source, the field may hold anything.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import dis
import functools
import inspect
import re
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from unboxed.syntax.constructors import always_set
from unboxed.syntax.generated import is_generated
from unboxed.syntax.source import Source, source_of
from unboxed.types import classes

_DISPLAYS: dict[type, type] = {
    **dict.fromkeys([ast.List, ast.ListComp], list),
    **dict.fromkeys([ast.Dict, ast.DictComp], dict),
    **dict.fromkeys([ast.Set, ast.SetComp], set),
    ast.JoinedStr: str,
}
_INTEGER_FUNCTIONS = (len, ord, hash)
_MAX_ROUNDS = 8


@dataclass
class Field:
    #: The class in whose body the annotations were written.
    owner: type
    #: The field holds a value of any one of these.
    annotations: list[Any] = field(default_factory=list)
    declared: bool = False
    maybe_unset: bool = False


def fields_of(cls: type) -> dict[str, Field]:
    """Declared fields come first, and then the others in the order that they are assigned."""
    fields = dict(_declared(cls))
    if classes.is_value_class(cls):
        return {name: fields.get(name) or Field(cls, [Any]) for name in classes.field_names(cls)}
    methods = [_Method(cls, owner, source_of(f), fields) for owner, f in _own_methods(cls)]
    for _ in range(_MAX_ROUNDS):  # one field may be assigned from another
        if not sum(method.collect() for method in methods):
            break
    certain = always_set(cls) - {name for method in methods for name in method.deleted()}
    for name, found in fields.items():
        found.maybe_unset = name not in certain
        # A field that starts as None is there for other code to fill.
        if not found.declared and all(held is types.NoneType for held in found.annotations):
            found.annotations = [Any]
    return fields


def parameter_annotations(function: Any) -> dict[str, Any]:
    """The annotations of a function's parameters and of its result, evaluated or not."""
    try:
        return dict(inspect.get_annotations(function))
    except NameError:  # from Python 3.14 they are evaluated here, and may name what is not there
        return {}


def _declared(cls: type) -> Iterator[tuple[str, Field]]:
    annotations = classes.annotations_of(cls)
    for base in reversed(cls.__mro__[:-1]):
        for name, annotation in annotations.items():
            if name in classes.own_annotations(base) and _is_stored(annotation):
                yield name, Field(base, [annotation], declared=True)
        for name, attribute in vars(base).items():
            if isinstance(attribute, types.MemberDescriptorType) and name not in annotations:
                if base.__module__ != "builtins":
                    yield name, Field(base)
            elif isinstance(attribute, functools.cached_property):
                result = parameter_annotations(attribute.func).get("return", Any)
                yield name, Field(base, [result], declared=True)


def _is_stored(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return not re.match(r"(\w+\.)?(ClassVar|InitVar)\b", annotation)
    marker = typing.get_origin(annotation) or annotation
    return not isinstance(marker, dataclasses.InitVar) and not any(
        marker is other for other in (typing.ClassVar, dataclasses.InitVar, dataclasses.KW_ONLY)
    )


def _own_methods(cls: type) -> Iterator[tuple[type, types.FunctionType]]:
    """The methods that the user wrote and that may change a field, with `__init__` first."""
    for base in reversed(cls.__mro__):
        for _, attribute in sorted(vars(base).items(), key=lambda item: item[0] != "__init__"):
            for method in functions_in(attribute):
                is_written = method.__module__ not in ("dataclasses", "typing")
                takes_self = not isinstance(attribute, staticmethod | classmethod)
                if is_written and takes_self and not is_generated(method):
                    if _sets_attributes(method.__code__):
                        yield base, method


def functions_in(attribute: Any) -> Iterator[types.FunctionType]:
    """The functions that were written for an attribute, from inside any decorators."""
    is_property = isinstance(attribute, property)
    for part in (attribute.fget, attribute.fset, attribute.fdel) if is_property else (attribute,):
        function = inspect.unwrap(
            part.func if isinstance(part, functools.cached_property) else part
        )
        if isinstance(function, types.FunctionType):
            yield function


def _sets_attributes(code: types.CodeType) -> bool:
    return (
        any(step.opname in ("STORE_ATTR", "DELETE_ATTR") for step in dis.get_instructions(code))
        or not {"setattr", "delattr", "__setattr__"}.isdisjoint(code.co_names)
        or any(_sets_attributes(c) for c in code.co_consts if isinstance(c, types.CodeType))
    )


class _Method:
    """What one method does to the fields of `self`."""

    def __init__(self, cls: type, owner: type, source: Source, fields: dict[str, Field]) -> None:
        self.cls = cls
        self.owner = owner
        self.source = source
        self.fields = fields
        self.me = next(iter(source.positional), None)
        self.nodes = sorted(
            (node for node in ast.walk(source.node) if isinstance(node, ast.stmt | ast.expr)),
            key=lambda node: (node.lineno, node.col_offset),
        )
        self.values = dict(pair for node in self.nodes for pair in _assignments(node))

    def deleted(self) -> Iterator[str]:
        for node in self.nodes:
            match node:
                case ast.Attribute(ctx=ast.Del()) if name := self._field(node):
                    yield name
                case ast.Call(func=ast.Name(id="delattr"), args=[ast.Name(id=self.me), attribute]):
                    is_fixed = isinstance(attribute, ast.Constant)
                    yield from [ast.literal_eval(attribute)] if is_fixed else self.fields

    def collect(self) -> bool:
        """Add what this method assigns to the fields, and say whether any of it was new."""
        changed = False
        for node in self.nodes:
            match node:
                case ast.AnnAssign() if name := self._field(node.target):
                    if not self.fields.setdefault(name, Field(self.owner)).declared:
                        written = ast.unparse(node.annotation)
                        self.fields[name] = Field(self.owner, [written], declared=True)
                        changed = True
                case ast.Attribute(ctx=ast.Store()) if name := self._field(node):
                    changed |= self._assign(name, self.values.get(node))
                case ast.Call(
                    func=ast.Name(id="setattr") | ast.Attribute(attr="__setattr__"),
                    args=[ast.Name(id=self.me), ast.Constant(value=str(name)), value],
                ):
                    changed |= self._assign(name, value)
        return changed

    def _assign(self, name: str, value: ast.expr | None) -> bool:
        found = self.fields.setdefault(name, Field(self.owner))
        before = len(found.annotations)
        for annotation in () if found.declared else self._guess(value):
            if annotation not in found.annotations:
                found.annotations.append(annotation)
        return len(found.annotations) > before

    def _field(self, node: ast.AST) -> str | None:
        match node:
            case ast.Attribute(value=ast.Name(id=self.me), attr=name):
                is_computed = isinstance(inspect.getattr_static(self.cls, name, None), property)
                return None if is_computed else name
        return None

    def _guess(self, node: ast.expr | None) -> list[Any]:
        """Annotations that between them cover the value of an expression."""
        match node:
            case ast.Constant():
                return [type(node.value)]
            case ast.Name() if node.id in self.source.parameters:
                return self._parameter(node.id)
            case ast.Attribute() if (name := self._field(node)) in self.fields:
                known = self.fields[name]
                return [classes.evaluate(held, known.owner) for held in known.annotations]
            case ast.Name() | ast.Attribute() if (value := self._global(node)) is not None:
                return [type(value)]
            case ast.IfExp():
                return self._guess(node.body) + self._guess(node.orelse)
            case ast.BoolOp():
                return [held for value in node.values for held in self._guess(value)]
            case ast.UnaryOp(op=ast.Not()):
                return [bool]
            case ast.UnaryOp():
                return [_arithmetic(node.op, held, int) for held in self._guess(node.operand)]
            case ast.BinOp():
                lefts, rights = self._guess(node.left), self._guess(node.right)
                return [_arithmetic(node.op, a, b) for a in lefts for b in rights]
            case ast.Tuple() if not any(isinstance(item, ast.Starred) for item in node.elts):
                items = [
                    guess[0] if len(guess) == 1 else Any for guess in map(self._guess, node.elts)
                ]
                return [types.GenericAlias(tuple, tuple(items))]
            case ast.Call():
                return [self._result(self._global(node.func))]
        return [_DISPLAYS.get(type(node), Any)]

    def _parameter(self, name: str) -> list[Any]:
        parameter = inspect.Parameter
        argument = next(a for a in self.source.arguments if a.arg == name)
        spec = self.source.node.args
        if name == self.me or argument in (spec.vararg, spec.kwarg):
            return [self.cls if name == self.me else tuple if argument is spec.vararg else dict]
        annotation = parameter_annotations(self.source.function).get(name, parameter.empty)
        if annotation is parameter.empty:
            annotation = ast.unparse(argument.annotation) if argument.annotation else Any
        rebound = [
            self.values.get(node)
            for node in self.nodes
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
        ]
        return [Any if rebound else classes.evaluate(annotation, self.owner)]

    def _global(self, node: ast.expr) -> Any:
        """What a dotted name means outside the method, or None."""
        match node:
            case ast.Name(id=name) if name not in self.source.locals:
                scope = vars(builtins) | self.source.function.__globals__
                return self.owner if name == self.owner.__name__ else scope.get(name)
            case ast.Attribute():
                holder = self._global(node.value)
                if isinstance(holder, types.ModuleType | type):
                    return getattr(holder, node.attr, None)
        return None

    def _result(self, callee: Any) -> Any:
        if isinstance(callee, type):
            return callee
        if isinstance(callee, types.FunctionType):
            return parameter_annotations(callee).get("return", Any)
        return int if any(callee is known for known in _INTEGER_FUNCTIONS) else Any


def _assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target of a statement, with the expression that gives its new value."""
    match node:
        case ast.Assign():
            for target in node.targets:
                yield from _paired(target, node.value)
        case ast.AugAssign():
            yield node.target, ast.BinOp(node.target, node.op, node.value)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    if not (isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)):
        yield target, value
    elif not any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts)):
        for part, item in zip(target.elts, value.elts, strict=False):
            yield from _paired(part, item)


def _arithmetic(op: ast.AST, a: Any, b: Any) -> Any:
    if all(operand in (int, float) for operand in (a, b)) and not isinstance(op, ast.Pow):
        return float if float in (a, b) or isinstance(op, ast.Div) else int
    repeats = isinstance(op, ast.Mult) and a in (list, str) and b in (int, Any)
    return a if repeats or (a is b and a in (list, str)) else Any
