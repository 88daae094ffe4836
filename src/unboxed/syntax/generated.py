"""Source for the methods that `dataclass` and `NamedTuple` generate, which come without any."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from unboxed.host import Marker
from unboxed.syntax import files
from unboxed.syntax.signatures import signature_of
from unboxed.syntax.source import Source, source_of

_FILE = os.path.join(os.path.dirname(__file__), "<generated>")
_LEAVES = ("int", "float", "str", "bool")
# cloudpickle erases the name of a function's file, but not that of the function around it.
_GENERATORS = ("namedtuple.<locals>", "__create_fn__.<locals>")
COMPARES_FIELD_BY_FIELD = sys.version_info >= (3, 13)
_KEPT = Marker.MISSING
_COMPARISONS = {"__eq__": "==", "__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}


def is_generated(method: object) -> bool:
    if not isinstance(method, FunctionType):
        return False
    code = method.__code__
    if hasattr(method, "__wrapped__"):
        code = getattr(inspect.unwrap(method), "__code__", code)
    if code.co_filename == "<string>" or code.co_qualname.startswith(_GENERATORS):
        return True
    return method.__name__ == "__new__" and str(method.__module__).startswith("namedtuple_")


def require_distinct(mine: tuple[Any, ...], theirs: tuple[Any, ...]) -> None:
    """Stands for the test of identity in a dataclass's `__eq__`. The library supplies it."""


def is_missing(value: object) -> bool:
    """Whether a field has no default, or no factory. A pickled class has a copy of the marker."""
    return type(value) is type(dataclasses.MISSING)


def method_source(owner: type, method: FunctionType) -> Source:
    """The source of a method that `owner` defines, written out if it was generated."""
    if not is_generated(method):
        return source_of(method)
    if dataclasses.is_dataclass(owner):
        return _dataclass_method(owner, method) or source_of(method)
    if hasattr(owner, "_fields"):
        return _named_tuple_method(owner, method) or source_of(method)
    return source_of(method)


@functools.lru_cache(maxsize=1024)
def _named_tuple_method(cls: Any, method: FunctionType) -> Source | None:
    names = cls._fields
    # A field's name never starts with an underscore, so these parameters cannot clash with one.
    match method.__name__:
        case "__repr__":
            return _define(cls, method, "self", [_shown("__name__", names)], {})
        case "_asdict":
            items = ", ".join(f"{name!r}: self.{name}" for name in names)
            return _define(cls, method, "self", [f"return {{{items}}}"], {})
        case "_make":
            lines = [
                "items = (*iterable,)",
                f"if len(items) != {len(names)}: raise TypeError('wrong number of items')",
                "return cls(*items)",
            ]
            return _define(cls, method, "cls, iterable", lines, {})
        case "_replace" if names:
            values = ", ".join(f"_self.{n} if {n} is _kept else {n}" for n in names)
            signature, line = f"_self, /, *, {', '.join(names)}", f"return _type(_self)({values})"
            source = _define(cls, method, signature, [line], {"_kept": _KEPT, "_type": type})
            source.function.__kwdefaults__ = dict.fromkeys(names, _KEPT)
            return source
    return None


def _shown(title: str, names: Iterable[str]) -> str:
    fields = ", ".join(f"{name}={{self.{name}!r}}" for name in names)
    return f"return f'{{type(self).{title}}}({fields})'"


@functools.lru_cache(maxsize=1024)
def _dataclass_method(cls: Any, method: FunctionType) -> Source | None:
    name = method.__name__
    fields = dataclasses.fields(cls)

    def row(owner: str, keep: Callable[[dataclasses.Field[Any]], object]) -> str:
        return "(" + "".join(f"{owner}.{f.name}, " for f in fields if keep(f)) + ")"

    if name == "__init__":
        me = method.__code__.co_varnames[0]
        values, scope = _initial_values(cls)
        lines = [f"{me}.{f.name} = {values[f.name]}" for f in fields if _is_assigned(cls, f)]
        return _define(cls, method, _signature(method), lines + _post_init(cls, me), scope)
    if name in _COMPARISONS:
        mine, theirs = (row(owner, lambda f: f.compare) for owner in ("self", "other"))
        answer, check = f"{mine} {_COMPARISONS[name]} {theirs}", ""
        is_frozen = cls.__dataclass_params__.frozen
        if name == "__eq__" and COMPARES_FIELD_BY_FIELD:
            each = [f"self.{f.name} == other.{f.name}" for f in fields if f.compare]
            answer = " and ".join(each) or "True"
        if name == "__eq__" and (is_frozen or not COMPARES_FIELD_BY_FIELD):
            check = f"require_distinct({mine}, {theirs}); "
        lines = [f"if type(other) is type(self): {check}return {answer}", "return NotImplemented"]
        if name == "__eq__" and not is_frozen:
            lines.insert(0, "if self is other: return True")
        return _define(cls, method, "self, other", lines, {"require_distinct": require_distinct})
    if name == "__hash__":
        hashed = row("self", lambda f: f.compare if f.hash is None else f.hash)
        return _define(cls, method, "self", [f"return hash({hashed})"], {})
    if name == "__repr__":
        lines = [_shown("__qualname__", (f.name for f in fields if f.repr))]
        may_hold_itself = any(getattr(f.type, "__name__", f.type) not in _LEAVES for f in fields)
        if may_hold_itself and not cls.__dataclass_params__.frozen:
            lines = [
                "if hasattr(self, '_being_shown'): return '...'",
                "self._being_shown = None",
                f"try: {lines[0]}",
                "finally: del self._being_shown",
            ]
        return _define(cls, method, "self", lines, {})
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
    parameters = signature_of(cls.__init__).parameters
    values, scope = {}, {}
    for field in dataclasses.fields(cls):
        name = field.name
        if not is_missing(field.default_factory):
            scope[f"__make_{name}__"] = field.default_factory
            values[name] = f"__make_{name}__()"
            if field.init:
                scope["__omitted__"] = parameters[name].default
                values[name] += f" if {name} is __omitted__ else {name}"
        elif field.init:
            values[name] = name
        elif not is_missing(field.default):
            scope[f"__default_{name}__"] = field.default
            values[name] = f"__default_{name}__"
    return values, scope


def _is_assigned(cls: type, field: dataclasses.Field[Any]) -> bool:
    """A default that is no parameter is left to the class's attribute, unless a slot hides that."""
    is_hidden = "__slots__" in vars(cls) and not is_missing(field.default)
    return field.init or is_hidden or not is_missing(field.default_factory)


def _post_init(cls: Any, me: str) -> list[str]:
    if not hasattr(cls, "__post_init__"):
        return []
    stored = {field.name for field in dataclasses.fields(cls)}
    parameters = signature_of(cls.__init__).parameters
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
