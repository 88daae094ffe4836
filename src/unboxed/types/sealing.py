"""What the fields of a `jit` class accept.

A check is an ordinary closure, so the same one runs when Python assigns a field and is compiled
into code that does. There its tests are decided by types, and cost nothing.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import numbers
import operator
import types
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

from unboxed.errors import CompileError
from unboxed.host import HEAP_TYPE
from unboxed.types import classes
from unboxed.types.fields import fields_of

Test = Callable[[Any], Any]

_DEEPEST = 6
_SEQUENCES = (list, collections.deque)
_TABLES = (dict, collections.defaultdict, collections.OrderedDict, collections.Counter)
_SIMPLE = (int, float, complex, bool, str, bytes, bytearray, types.NoneType)
_CHECKED = (*_SIMPLE, *_SEQUENCES, *_TABLES, set, frozenset, tuple)


class Check(NamedTuple):
    """`conform` gives the value to store, or raises. It is the value itself if `keeps` says so."""

    conform: Test
    keeps: Test
    #: For a container: the check on what is put into it.
    item: Check | None = None


def sealed_fields(cls: type) -> tuple[tuple[Any, ...], ...]:
    """Each field that does not accept everything: its name, its owner, and the types that fit."""
    found = []
    with contextlib.suppress(CompileError):  # it has no source, which its first call will report
        for name, field in fields_of(cls).items():
            options = _options(field.annotations, field.owner)
            if _check(options, field.owner, "", 1):
                found.append((name, field.owner, *options))
    return tuple(found)


def check_of(cls: type, name: str, owner: type, *options: Any) -> Check | None:
    shown = " | ".join(map(_shown, options))
    problem = f"`{cls.__name__}.{name}` holds `{shown}`, so it cannot take a value of type "
    return _check(list(options), owner, problem, _DEEPEST)


def _shown(annotation: Any) -> str:
    if annotation is types.NoneType:
        return "None"
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def _options(annotations: Any, owner: type) -> list[Any]:
    """The members of a union, from inside whatever only qualifies them."""
    found = []
    for written in annotations:
        annotation = classes.evaluate(written, owner)
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin in (typing.Union, types.UnionType):
            found += _options(arguments, owner)
        elif origin in (typing.Annotated, typing.Final):
            found += _options(arguments[:1], owner)
        elif origin is typing.Literal:
            found += map(type, arguments)
        elif isinstance(annotation, typing.NewType):
            found += _options([annotation.__supertype__], owner)
        else:
            found.append(types.NoneType if annotation is None else annotation)
    return found


def _is_checked(cls: Any) -> bool:
    """Calling another built-in class, such as `reversed`, may not give an instance of it."""
    if cls in _CHECKED or (isinstance(cls, type) and cls.__name__ == "ndarray"):
        return True
    if not isinstance(cls, type) or typing.is_typeddict(cls):
        return False
    is_standard = cls.__module__.partition(".")[0] in ("typing", "collections", "itertools")
    return bool(cls.__flags__ & HEAP_TYPE) and not is_standard and cls.__module__ != "functools"


def _check(options: list[Any], owner: type, problem: str, levels: int) -> Check | None:
    named = [typing.get_origin(option) or option for option in options]
    if not options or not levels or not all(map(_is_checked, named)):
        return None

    def inner(annotation: Any) -> Check | None:
        return _check(_options([annotation], owner), owner, problem, levels - 1)

    check, items = Check(_converting(named, problem), _never), []
    for cls, option in zip(named, options, strict=True):
        arguments = typing.get_args(option) if named.count(cls) == 1 else ()
        parts = [inner(part) for part in arguments if part is not ...] if cls in _CHECKED else []
        conform = _inside(cls, parts, ... in arguments, problem) if any(parts) else _same
        check = _either(_matcher(cls), conform, cls is not tuple or conform is _same, check)
        items += parts[-1:] if cls not in (tuple, frozenset) else []
    containers = [cls for cls in named if cls is not types.NoneType]
    return check._replace(item=items[0]) if len(containers) == len(items) == 1 else check


def _same(value: Any) -> Any:
    return value


def _never(value: Any) -> bool:
    return False


def _always(value: Any) -> Any:
    return True


_ANYTHING = Check(_same, _always)


def _matcher(cls: type) -> Test:
    if cls is float:
        return lambda value: type(value) is float
    if not getattr(cls, "_is_protocol", False):
        return lambda value: isinstance(value, cls)
    methods = [n for n, member in vars(cls).items() if isinstance(member, types.FunctionType)]
    first: Test = _always
    return functools.reduce(_also_has, (name for name in methods if name[0] != "_"), first)


def _also_has(test: Test, name: str) -> Test:
    return lambda value: hasattr(value, name) and test(value)


def _either(matches: Test, conform: Test, is_kept: bool, otherwise: Check) -> Check:
    conform_other, keeps_other = otherwise.conform, otherwise.keeps
    return Check(
        lambda value: conform(value) if matches(value) else conform_other(value),
        lambda value: is_kept if matches(value) else keeps_other(value),
    )


def _converting(named: list[Any], problem: str) -> Test:
    takes_bool, takes_int, takes_float, takes_complex = (
        cls in named for cls in (bool, int, float, complex)
    )

    def convert(value: Any) -> Any:
        if takes_int and isinstance(value, numbers.Integral):
            return operator.index(value)
        if takes_float and isinstance(value, numbers.Real):
            return float(value)
        if takes_complex and isinstance(value, numbers.Complex):
            return complex(value)
        if takes_bool and hasattr(value, "dtype") and type(value).__name__ == "bool":
            return bool(value)
        raise TypeError(f"{problem}`{type(value).__name__}`")

    return convert


def _inside(cls: type, parts: list[Check | None], repeats: bool, problem: str) -> Test:
    """A list or a dict stays the same object, so its numbers are converted where they are."""
    first = (parts[0] or _ANYTHING).conform
    conform, keeps, _ = parts[-1] or _ANYTHING

    def in_sequence(items: Any) -> Any:
        for at, item in enumerate(items):
            if keeps(item):
                conform(item)
            else:
                items[at] = conform(item)
        return items

    def in_table(table: Any) -> Any:
        for key, item in table.items():
            first(key)
            if keeps(item):
                conform(item)
            else:
                table[key] = conform(item)
        return table

    def in_set(members: Any) -> Any:
        for member in members:
            conform(member)
        return members

    def in_tuple(items: Any) -> Any:
        return tuple([conform(item) for item in items]) if type(items) is tuple else items

    if cls is tuple:
        return in_tuple if repeats else _in_places(parts, problem)
    if cls is collections.Counter or cls in (set, frozenset):
        return in_set
    return in_sequence if cls is list else in_table if cls in _TABLES else in_set


def _in_places(parts: list[Check | None], problem: str) -> Test:
    def and_then(before: Test, at: int) -> Test:
        conform = (parts[at] or _ANYTHING).conform
        return lambda items: (*before(items), conform(items[at]))

    count = len(parts)
    rebuilt = functools.reduce(and_then, range(count), typing.cast(Test, lambda items: ()))

    def in_places(items: Any) -> Any:
        if len(items) != count:
            raise TypeError(f"{problem}`tuple` of that length")
        return rebuilt(items) if type(items) is tuple else items

    return in_places
