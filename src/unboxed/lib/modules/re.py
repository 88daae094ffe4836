"""`re`, for strings. Patterns and matches are objects of CPython, whose engine does the work."""

from __future__ import annotations

import ctypes
import re
import struct
import sys
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import Known, implements, model, observer_for, unchecked
from unboxed.lib.boundary.core import (
    class_at,
    converter,
    from_python,
    new_reference,
    own,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.plain import list_from, take_list
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.shared import Shared, SharedConverter, adopted, held, shared_type
from unboxed.lib.text.views import as_str
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import keep, load, record
from unboxed.runtime.reflection import (
    comptime,
    fatal,
    has_special,
    is_known,
    pack,
    unroll,
    unsupported,
)
from unboxed.types import INT, NONE, STR, Static, Type, join, tuple_of
from unboxed.types.machine import Address

_GROUP, _SPAN = join(STR, NONE), tuple_of([INT, INT])
_REPLACED = tuple_of([STR, INT])
_END, _PRINTS = sys.maxsize, re.DEBUG.value


def _find_bounds() -> int:
    """Where a match has the bounds of its groups, after its `lastindex` and their number."""
    sample = re.search("(a)(b)?(c)", "-" * 11 + "ac")
    words = ctypes.string_at(id(sample), sample.__sizeof__())
    return words.index(struct.pack("4q", 3, 4, 11, 13)) + 16


_BOUNDS_AT, _GROUP_COUNT, _LAST_INDEX = _find_bounds(), -1, -2


def _count_groups(pattern: Any) -> int | None:
    try:
        return re.compile(pattern).groups
    except (re.error, TypeError):  # which running will raise
        return None


_groups_in = comptime(_count_groups)
_variant_of = comptime(lambda kind: kind.items[-1].value)
_texts = comptime(lambda count: tuple_of([STR] * count) if count > 1 else STR)


@observer_for(re.Pattern)
def _observe(observer: Observer, pattern: Any, place: Place) -> Type:
    if not isinstance(pattern.pattern, str):
        raise CompileError("a pattern of bytes is not supported", "decode the data first.")
    return shared_type(re.Pattern, Static(pattern.groups))


def _has_groups(pattern: Any, count: int | None) -> bool:
    return isinstance(pattern.pattern, str) and count in (None, pattern.groups)


def _is_of_plain_text(pattern: Any) -> bool:
    return type(pattern.pattern) is str


@converter(re.Pattern)
class PatternConverter(SharedConverter):
    """A pattern's type has its number of groups, if that is known, for the sake of `findall`."""

    def accepts(kind: Any, python: Address) -> Any:
        is_pattern = class_at(python) == python_object(re.Pattern)
        return is_pattern and call_python(_has_groups, bool, python, _variant_of(kind))

    def load(kind: Any, python: Address) -> Any:
        return held(re.Pattern, new_reference(python), _variant_of(kind))


@converter(re.Match)
class MatchConverter(SharedConverter):
    def accepts(kind: Any, python: Address) -> bool:
        return False


def _text(value: Any) -> Any:
    if isinstance(value, bytes | bytearray):
        unsupported("a regular expression over bytes")
    return as_str(value)


def _given(value: Any) -> Any:
    """A pattern and a match each keep their string, which may be an enum's member."""
    return value if isinstance(value, str) else _text(value)


@implements(re.compile)
def compile_(pattern: Known, flags: Any = 0) -> Any:
    if isinstance(pattern, re.Pattern):
        if flags:
            raise ValueError("cannot process flags argument with a compiled pattern")
        return pattern
    python = _compiled(pattern, as_index(flags))
    if is_known(pattern) and not _may_be_verbose(pattern):
        return adopted(re.Pattern, python, 0, _groups_in(pattern))
    return adopted(re.Pattern, python, 0)


def _compiled(pattern: Known, flags: int) -> Any:
    if flags & _PRINTS:
        return call_python(re.compile, Address, _given(pattern), flags)
    is_literal = is_known(pattern) and type(pattern) is str
    text = python_object(pattern) if is_literal else _given(pattern)
    return call_python(re.compile, Address, text, flags)


# With `re.VERBOSE`, which is known only when running, a comment may hold brackets.
_may_be_verbose = comptime(lambda pattern: "#" in str(pattern))


@unchecked
def _match_or_none(python: Address, text: str) -> Any:
    if python == python_object(None):
        c.Py_DecRef(python)
        return None
    owner = adopted(re.Match, python, 0)._owner
    return record(re.Match, _python=python, _owner=owner, _text=text)


@unchecked
def _word(match: Any, at: int) -> Any:
    """The words of CPython's match, counted from the bounds of its first group."""
    word = load(match._python + (_BOUNDS_AT + 8 * at), int)
    keep(match._owner)
    return word


@unchecked
def _ask(pattern: Any, name: Known, string: Any, pos: Any, endpos: Any) -> Any:
    bounds = as_index(pos), as_index(endpos)
    if bounds[0] == 0:
        return call_python(name, Address, pattern, _given(string), *bounds)
    kept = to_python(_given(string))  # a scanner comes back, and Python's copy is remembered
    try:
        return call_python(name, Address, pattern, kept, *bounds)
    finally:
        c.Py_DecRef(kept)


@unchecked
def _text_or_texts(kind: Any, python: Address) -> Any:
    if class_at(python) == python_object(str):
        return from_python(STR, python)
    return tuple(list_from(python, STR))


def _matches(scanner: Any, text: str) -> Any:
    while (found := _match_or_none(call_python(next, Address, scanner, None), text)) is not None:
        yield found


@model(re.Pattern)
class PatternMethods(Shared):
    flags = property(lambda self: call_python(getattr, int, self, "flags"))
    groups = property(lambda self: call_python(getattr, int, self, "groups"))

    @property
    def pattern(self: Any) -> Any:
        if not call_python(_is_of_plain_text, bool, self):
            fatal(
                NotImplementedError,
                "`pattern` is not supported where it is an enum's member or another subclass of "
                "str: compile the plain string, such as the member's `value`",
            )
        return call_python(getattr, str, self, "pattern")

    def __hash__(self: Any) -> Any:
        return call_python(hash, int, self)

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, re.Pattern):
            return NotImplemented
        return call_python("__eq__", bool, self, other)

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)

    def search(self: Any, string: Any, pos: Any = 0, endpos: Any = _END) -> Any:
        return _match_or_none(_ask(self, "search", string, pos, endpos), _given(string))

    def match(self: Any, string: Any, pos: Any = 0, endpos: Any = _END) -> Any:
        return _match_or_none(_ask(self, "match", string, pos, endpos), _given(string))

    def fullmatch(self: Any, string: Any, pos: Any = 0, endpos: Any = _END) -> Any:
        return _match_or_none(_ask(self, "fullmatch", string, pos, endpos), _given(string))

    def finditer(self: Any, string: Any, pos: Any = 0, endpos: Any = _END) -> Any:
        return _matches(own(_ask(self, "finditer", string, pos, endpos)), _given(string))

    def findall(self: Any, string: Any, pos: Any = 0, endpos: Any = _END) -> Any:
        found = _ask(self, "findall", string, pos, endpos)
        if self._variant_static is None:
            return take_list(found, None, _text_or_texts)
        return take_list(found, _texts(self._variant_static))

    def split(self: Any, string: Any, maxsplit: Any = 0) -> Any:
        parts = call_python("split", Address, self, _text(string), as_index(maxsplit))
        return take_list(parts, STR if self._variant_static == 0 else _GROUP)

    def sub(self: Any, repl: Any, string: Any, count: Any = 0) -> Any:
        return self.subn(repl, string, count)[0]

    def subn(self: Any, repl: Any, string: Any, count: Any = 0) -> Any:
        text, most = _text(string), as_index(count)
        if not callable(repl):
            return call_python("subn", _REPLACED, self, _text(repl), text, most)
        pieces, done, total = [], 0, 0
        for found in self.finditer(string):
            if most and total >= most:
                break
            start, stop = found.span()
            given = repl(found)
            pieces += [text[done:start], "" if given is None else as_str(given)]
            done, total = stop, total + 1
        return "".join(pieces) + text[done:], total


@model(re.Match)
class MatchMethods(Shared):
    string = property(lambda self: self._text)
    lastgroup = property(lambda self: call_python(getattr, _GROUP, self, "lastgroup"))
    lastindex = property(lambda self: last if (last := _word(self, _LAST_INDEX)) >= 0 else None)

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)

    def __getitem__(self: Any, group: Any) -> Any:
        start, stop = self.span(group)
        return None if start < 0 else self._text[start:stop]

    def group(self: Any, *groups: Any) -> Any:
        if len(groups) == 0:
            return self._text[self.start() : self.end()]
        found: Any = ()
        for group in unroll(groups):
            found = pack(*found, self[group])
        return found[0] if len(groups) == 1 else found

    def groups(self: Any, default: Any = None) -> Any:
        numbers = range(1, _word(self, _GROUP_COUNT))
        return tuple([default if (text := self[n]) is None else text for n in numbers])

    def groupdict(self: Any, default: Any = None) -> Any:
        names = take_list(call_python("groupdict", Address, self), STR)
        return {name: default if (text := self[name]) is None else text for name in names}

    def span(self: Any, group: Any = 0, /) -> Any:
        if isinstance(group, str):
            return call_python("span", _SPAN, self, as_str(group))
        if not has_special(group, "__index__"):
            if group is not None and self.groupdict():
                hash(group)  # it is looked up among the names
            raise IndexError("no such group")
        if not 0 <= (number := as_index(group)) < _word(self, _GROUP_COUNT):
            raise IndexError("no such group")
        return _word(self, 2 * number), _word(self, 2 * number + 1)

    def start(self: Any, group: Any = 0, /) -> Any:
        return self.span(group)[0]

    def end(self: Any, group: Any = 0, /) -> Any:
        return self.span(group)[1]

    def expand(self: Any, template: Any) -> Any:
        return call_python("expand", str, self, _text(template))


def _searching(name: str) -> Any:
    def function(pattern: Known, string: Any, flags: Any = 0) -> Any:
        return getattr(compile_(pattern, flags), name)(string)

    return function


def _replacing(name: str) -> Any:
    def function(pattern: Known, repl: Any, string: Any, count: Any = 0, flags: Any = 0) -> Any:
        return getattr(compile_(pattern, flags), name)(repl, string, count)

    return function


for _name in ("search", "match", "fullmatch", "findall", "finditer"):
    implements(getattr(re, _name))(_searching(_name))
for _name in ("sub", "subn"):
    implements(getattr(re, _name))(_replacing(_name))


@implements(re.split)
def split(pattern: Known, string: Any, maxsplit: Any = 0, flags: Any = 0) -> Any:
    return compile_(pattern, flags).split(string, maxsplit)


@implements(re.escape)
def escape(pattern: Any) -> Any:
    return call_python(re.escape, str, _text(pattern))
