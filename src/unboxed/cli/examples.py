"""Arguments to compile a function for, when no call supplies them.

They are made up from its annotations, or taken from a call with literal arguments in the same file.
Nothing runs on them: the compiler only looks at their types.
"""

from __future__ import annotations

import ast
import contextlib
import doctest
import enum
import inspect
import itertools
from collections import abc
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

from unboxed.cli.script import Script, is_call_of
from unboxed.errors import CompileError
from unboxed.layouts.declarations import is_c_class
from unboxed.syntax.signatures import signature_of
from unboxed.types import STR, UNSET, Existential, Instance, Record, Scalar, Static, Type
from unboxed.types.annotations import Container, Sealer
from unboxed.types.fields import parameter_annotations

_MAX_NESTING = 5
# What callers usually pass for an abstract collection.
_USUAL: dict[type, type] = {
    **dict.fromkeys([abc.Iterable, abc.Collection, abc.Sequence, abc.MutableSequence], list),
    **dict.fromkeys([abc.Mapping, abc.MutableMapping], dict),
    **dict.fromkeys([abc.Set, abc.MutableSet], set),
}


class NoExample(Exception):
    """Says which parameter's type is unknown."""


def arguments_for(
    function: FunctionType, script: Script, owner: type | None = None
) -> list[list[Any]]:
    """For each positional parameter, values that between them cover its type."""
    try:
        return _from_annotations(function, script, owner)
    except NoExample:
        for call in _literal_calls(function, script) if owner is None else ():
            return [[value] for value in call]
        raise


def _from_annotations(
    function: FunctionType, script: Script, owner: type | None
) -> list[list[Any]]:
    maker, annotations = _Maker(script), parameter_annotations(function)
    found = []
    for at, parameter in enumerate(signature_of(function).parameters.values()):
        name, optional = parameter.name, parameter.default is not parameter.empty
        if parameter.kind is parameter.KEYWORD_ONLY and not optional:
            raise NoExample(f"`{name}` can only be passed by keyword")
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            continue
        if at == 0 and owner and isinstance(vars(owner).get(function.__name__), classmethod):
            found.append([owner])
            continue
        annotation = owner if owner and at == 0 else annotations.get(name, Any)
        values = []
        with contextlib.suppress(CompileError):
            values = maker.examples(maker.sealer.type_of(annotation, function), 0)
        if not values and not optional:
            problem = "has no annotation" if annotation is Any else "could be of many types"
            raise NoExample(f"`{name}` {problem}")
        found.append(values or [parameter.default])
    return found


def _literal_calls(function: FunctionType, script: Script) -> Iterator[list[Any]]:
    trees: list[ast.AST] = [script.tree]
    with contextlib.suppress(ValueError, SyntaxError):
        for example in doctest.DocTestParser().get_examples(function.__doc__ or ""):
            trees.append(ast.parse(example.source))
    for node in itertools.chain.from_iterable(map(ast.walk, trees)):
        if isinstance(node, ast.Call) and is_call_of(node, function.__name__) and not node.keywords:
            with contextlib.suppress(ValueError, TypeError):
                values = [ast.literal_eval(argument) for argument in node.args]
                signature_of(function).bind(*values)
                yield values


class _Maker:
    def __init__(self, script: Script) -> None:
        self.sealer = Sealer(_USUAL)
        self._classes = [
            value
            for value in vars(script.module).values()
            if isinstance(value, type) and value.__module__ == script.module.__name__
        ]
        self._objects: dict[Type, list[Any]] = {}
        self._open: set[Type] = set()

    def examples(self, held: Type, depth: int) -> list[Any]:
        """Values of each member of a type. There are none of a type that could be anything."""
        return [value for member in held.members for value in self._member(member, depth)]

    def _member(self, held: Type, depth: int) -> list[Any]:
        match held:
            case Static():
                return [] if held == UNSET else [held.value]
            case Scalar() if issubclass(held.cls, enum.Enum):
                return list(held.cls)[:1]
            case Scalar():
                return [held.cls(1)]
            case Container():
                return self._container(held, depth + 1) if depth < _MAX_NESTING else []
            case Record() if is_c_class(held.cls):
                return [held.cls.__new__(held.cls)]
            case Record():
                rows = _rows([self.examples(item, depth) for item in held.items])
                return [_value(held, row) for row in rows]
            case Instance() if held.cls is not tuple:
                return ["a"] if held is STR else self._instances(held)
            case Existential() if held not in self._open:
                self._open.add(held)
                found = (self.sealer.type_of(c) for c in self._classes if _implements(c, held.cls))
                values = [value for other in found for value in self.examples(other, depth)]
                self._open.remove(held)
                return values
        return []

    def _container(self, held: Container, depth: int) -> list[Any]:
        if held.cls in (bytes, bytearray):
            return [held.cls(b"a")]
        rows = _rows([self.examples(argument, depth) for argument in held.arguments])
        if not held.arguments or not rows:
            return []
        container = held.cls
        with contextlib.suppress(TypeError, ValueError, AttributeError, RecursionError):
            if not issubclass(container, Mapping):
                return [container(row[0] for row in rows)]
            mappings = [container() for _ in rows]  # one each, since made-up keys are all equal
            for mapping, (key, *value) in zip(mappings, rows, strict=True):
                mapping[key] = value[0] if value else 1
            return mappings
        return []

    def _field(self, held: Type) -> list[Any]:
        """A container of unknown items starts empty, and the class's own methods fill it."""
        empty = [member.cls() for member in held.members if isinstance(member, Container)]
        return self.examples(held, 0) or empty

    def _instances(self, held: Instance) -> list[Any]:
        if held not in self._objects:
            objects = self._objects[held] = [object.__new__(held.cls)]  # a field may lead back here
            columns = {name: self._field(field.type) for name, field in held.fields.items()}
            columns = {
                name: values
                for name, values in columns.items()
                if values or UNSET not in held.fields[name].type.members
            }
            rows = _rows(list(columns.values()))
            objects[:] = [objects[0], *(object.__new__(held.cls) for _ in rows[1:])][: len(rows)]
            for target, row in zip(objects, rows, strict=True):
                for name, value in zip(columns, row, strict=True):
                    object.__setattr__(target, name, value)
        return self._objects[held]


def _rows(columns: list[list[Any]]) -> list[tuple[Any, ...]]:
    """As few rows as use every value of every column, or none if a column is empty."""
    if not all(columns):
        return []
    count = max(map(len, columns), default=1)
    return [tuple(column[at % len(column)] for column in columns) for at in range(count)]


def _value(held: Record, row: tuple[Any, ...]) -> Any:
    if issubclass(held.cls, tuple):
        return tuple.__new__(held.cls, row)
    if held.cls is complex:
        return complex(*row)
    value = object.__new__(held.cls)
    for name, item in zip(held.names, row, strict=True):
        object.__setattr__(value, name, item)
    return value


def _implements(cls: type, interface: type) -> bool:
    if interface is object or inspect.isabstract(cls) or getattr(cls, "_is_protocol", False):
        return False
    if not getattr(interface, "_is_protocol", False):
        return interface in cls.__mro__[1:]
    wanted = [name for name, member in vars(interface).items() if inspect.isfunction(member)]
    wanted = [name for name in wanted if name not in ("__init__", "__subclasshook__")]
    return bool(wanted) and all(hasattr(cls, name) for name in wanted)
