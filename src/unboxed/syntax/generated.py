"""Source for the methods that `dataclass` and `NamedTuple` generate, which come without any."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import os
from collections.abc import Callable
from types import FunctionType
from typing import Any

from unboxed.syntax import files
from unboxed.syntax.source import Source, source_of

_FILE = os.path.join(os.path.dirname(__file__), "<generated>")
_COMPARISONS = {"__eq__": "==", "__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}


def is_generated(method: object) -> bool:
    if not isinstance(method, FunctionType):
        return False
    return bool(inspect.unwrap(method).__code__.co_filename == "<string>")


def method_source(owner: type, method: FunctionType) -> Source:
    """The source of a method that `owner` defines, written out if it was generated."""
    if is_generated(method) and dataclasses.is_dataclass(owner):
        return _dataclass_method(owner, method) or source_of(method)
    return source_of(method)


@functools.lru_cache(maxsize=1024)
def _dataclass_method(cls: Any, method: FunctionType) -> Source | None:
    name = method.__name__
    fields = dataclasses.fields(cls)

    def row(owner: str, keep: Callable[[dataclasses.Field[Any]], object]) -> str:
        return "(" + "".join(f"{owner}.{f.name}, " for f in fields if keep(f)) + ")"

    if name == "__init__":
        me = method.__code__.co_varnames[0]
        values, scope = _initial_values(cls)
        lines = [f"{me}.{field} = {value}" for field, value in values.items()]
        return _define(cls, method, _signature(method), lines + _post_init(cls, me), scope)
    if name in _COMPARISONS:
        mine, theirs = (row(owner, lambda f: f.compare) for owner in ("self", "other"))
        test = f"if type(other) is type(self): return {mine} {_COMPARISONS[name]} {theirs}"
        return _define(cls, method, "self, other", [test, "return NotImplemented"], {})
    if name == "__hash__":
        hashed = row("self", lambda f: f.compare if f.hash is None else f.hash)
        return _define(cls, method, "self", [f"return hash({hashed})"], {})
    if name == "__repr__":
        shown = ", ".join(f"{f.name}={{self.{f.name}!r}}" for f in fields if f.repr)
        line = f"return f'{{type(self).__qualname__}}({shown})'"
        return _define(cls, method, "self", [line], {})
    return None


@functools.lru_cache(maxsize=1024)
def record_constructor(cls: Any, assemble: object) -> Source:
    """A function that takes `cls` and its arguments, and calls `assemble(cls, *fields)`."""
    named_tuple = issubclass(cls, tuple)
    method = cls.__new__ if named_tuple else cls.__init__
    me = method.__code__.co_varnames[0]
    values, scope = ({n: n for n in cls._fields}, {}) if named_tuple else _initial_values(cls)
    lines = [f"{me} = __assemble__({me}, {', '.join(values.values())})"]
    lines += [] if named_tuple else _post_init(cls, me)
    scope["__assemble__"] = assemble
    return _define(cls, method, _signature(method), [*lines, f"return {me}"], scope)


def _initial_values(cls: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """The expression that `__init__` gives each field, and the globals that those need."""
    parameters = inspect.signature(cls.__init__).parameters
    values, scope = {}, {}
    for field in dataclasses.fields(cls):
        name = field.name
        if field.default_factory is not dataclasses.MISSING:
            scope[f"__make_{name}__"] = field.default_factory
            values[name] = f"__make_{name}__()"
            if field.init:
                scope["__omitted__"] = parameters[name].default
                values[name] += f" if {name} is __omitted__ else {name}"
        elif field.init:
            values[name] = name
        elif field.default is not dataclasses.MISSING:
            scope[f"__default_{name}__"] = field.default
            values[name] = f"__default_{name}__"
    return values, scope


def _post_init(cls: Any, me: str) -> list[str]:
    if not hasattr(cls, "__post_init__"):
        return []
    stored = {field.name for field in dataclasses.fields(cls)}
    parameters = inspect.signature(cls.__init__).parameters
    passed = [n for n in cls.__dataclass_fields__ if n in parameters and n not in stored]
    return [f"{me}.__post_init__({', '.join(passed)})"]


def _signature(method: FunctionType) -> str:
    code = method.__code__
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if code.co_kwonlyargcount:
        names.insert(code.co_argcount, "*")
    return ", ".join(names)


def _define(
    cls: type, like: FunctionType, signature: str, lines: list[str], scope: dict[str, Any]
) -> Source:
    text = f"def {like.__name__}({signature}):\n" + "".join(
        f"    {line}\n" for line in lines or ["pass"]
    )
    exec(compile(text, _FILE, "exec"), scope)
    function = scope[like.__name__]
    function.__defaults__, function.__kwdefaults__ = like.__defaults__, like.__kwdefaults__
    function.__qualname__ = f"{cls.__name__}.{like.__name__}"
    node = ast.parse(text).body[0]
    assert isinstance(node, ast.FunctionDef)
    return Source(files.parse(_FILE, text), node, function)


def was_written_here(source: Source) -> bool:
    return source.file.name == _FILE
