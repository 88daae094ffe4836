"""`str.format` and `%`. A constant template is taken apart when compiling, like an f-string.

Any other template is filled by CPython, and so takes only numbers, strings and bytes.
"""

from __future__ import annotations

import _string  # type: ignore[import-not-found]
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from unboxed.frontend.arguments import OTHER_KEYWORDS
from unboxed.frontend.registry import Known, any_keywords, model, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.plain import python_list
from unboxed.lib.numbers.floats import as_float
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.letters import python_method
from unboxed.lib.text.views import BYTES, like, text_of
from unboxed.runtime.reflection import (
    comptime,
    has_special,
    is_fixed,
    is_known,
    type_error,
    type_of,
    unsupported,
)
from unboxed.types import STR, Record, Scalar, Type

_CONVERSIONS: dict[str, Callable[[object], str]] = {"s": str, "r": repr, "a": ascii}
_PERCENT = re.compile(
    r"%%|%(?:\((?P<key>[^()]*)\))?(?P<flags>[-+ #0]*)(?P<width>[0-9]{0,6})"
    r"(?P<precision>\.[0-9]{0,6}(?![diuoxX0-9]))?(?P<style>[sradiuoxXeEfFgG])"
)
_COPIED = (int, float, bool, complex, str, bytes, type(None))


def _joined(t: Translator, pieces: list[Value]) -> Value:
    if pieces and any(held is not STR for held in pieces[-1].type.members):
        return t.call(static(_ending_in), [_joined(t, [*map(t.as_plain, pieces[:-1])]), pieces[-1]])
    pieces = [t.as_plain(p) for p in pieces if not (isinstance(p, Const) and p.value == "")]
    if all(isinstance(piece, Const) for piece in pieces):
        return t.constant("".join(map(t.known, pieces)))
    return pieces[0] if len(pieces) == 1 else t.helper("concatenate", t.make_tuple(pieces))


def _ending_in(start: str, last: Any) -> Any:
    """CPython gives the last piece itself if there is no other, even if it is an enum's member."""
    return start + last if start or not len(last) else last


class _Fields:
    """Translates the fields of one template of `str.format`, in the order that CPython does."""

    def __init__(self, t: Translator, args: Value | None, named: Callable[[str], Value]) -> None:
        self.t, self.args, self.named = t, args, named
        self.automatic = 0
        self.manual = False

    def fill(self, template: str, levels: int = 2) -> Value:
        t, pieces = self.t, []
        if levels == 0:
            t.fail(ValueError, "Max string recursion exceeded")
        for literal, name, spec, conversion in self._checked(_string.formatter_parser(template)):
            pieces.append(t.constant(literal))
            if name is None:
                continue
            value = self._value(name)
            if conversion is not None:
                if conversion not in _CONVERSIONS:
                    t.fail(ValueError, f"Unknown conversion specifier {conversion}")
                value = t.call(static(_CONVERSIONS[conversion]), [value])
            filled = self.fill(spec, levels - 1) if "{" in spec else t.constant(spec)
            pieces.append(t.call(static(format), [value, filled]))
        return _joined(t, pieces)

    def _checked(self, parts: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from parts
        except ValueError as error:
            self.t.fail(ValueError, str(error))

    def _value(self, name: str) -> Value:
        t = self.t
        first, steps = self._checked(_split_name(name))
        value = self.named(first) if first and isinstance(first, str) else self._positional(first)
        for is_attribute, step in self._checked(steps):
            value = (
                t.get_attribute(value, step)
                if is_attribute
                else t.get_item(value, t.constant(step))
            )
        return value

    def _positional(self, number: int | str) -> Value:
        t = self.t
        if number == "":
            number, self.automatic = self.automatic, self.automatic + 1
        else:
            self.manual = True
        if self.automatic and self.manual:
            t.fail(ValueError, "cannot mix automatic field numbering and manual specification")
        if self.args is None:
            t.fail(ValueError, "Format string contains positional fields")
        return t.get_item(self.args, t.constant(number))


def _split_name(name: str) -> Iterator[Any]:
    yield from _string.formatter_field_name_split(name)


@primitive
def _fill_fields(t: Translator, template: Value, args: Value, keywords: Value) -> Value:
    given = t.keywords_in(keywords)

    def named(name: str) -> Value:
        if name in given or OTHER_KEYWORDS not in given:
            return given.get(name) or t.fail(KeyError, name)
        return t.get_item(given[OTHER_KEYWORDS], t.constant(name))

    return _Fields(t, args, named).fill(t.known(template))


@primitive
def _fill_from(t: Translator, template: Value, mapping: Value) -> Value:
    fields = _Fields(t, None, lambda name: t.get_item(mapping, t.constant(name)))
    return fields.fill(t.known(template))


@primitive
def _names_and_values(t: Translator, keywords: Value) -> Value:
    given = t.keywords_in(keywords)
    return t.make_tuple([t.constant(" ".join(given)), t.make_tuple(list(given.values()))])


def _mod_in_python(template: Any, args: list[Any]) -> Any:
    return template % tuple(args)


def _format_in_python(template: str, args: Any, names: str, values: Any) -> str:
    return template.format(*args, **dict(zip(names.split(), values, strict=True)))


@comptime
def _is_usual(template: str) -> bool:
    """Whether a `%` template has only the directives that a format spec can express."""
    keyed = {m["key"] is not None for m in _PERCENT.finditer(template) if m["style"]}
    return "%" not in _PERCENT.sub("", template) and len(keyed) <= 1


@primitive
def _fill_directives(t: Translator, template: Value, given: Value) -> Value:
    text, cls = t.known(template), given.type.cls
    args = given if issubclass(cls, tuple) else t.make_tuple([given])
    is_mapping = hasattr(cls, "__getitem__") and not issubclass(cls, tuple | str)
    pieces, done, used = [], 0, 0
    for directive in _PERCENT.finditer(text):
        pieces.append(t.constant(text[done : directive.start()]))
        done = directive.end()
        if directive["style"] is None:
            pieces.append(t.constant("%"))
            continue
        if directive["key"] is None:
            _require(t, t.binary("gt", _length(t, args), t.constant(used)), "not enough arguments")
            value, used = t.get_item(args, t.constant(used)), used + 1
        elif is_mapping:
            value = t.get_item(given, t.constant(directive["key"]))
        else:
            t.fail(TypeError, "format requires a mapping")
        convert, spec = _as_format(directive)
        pieces.append(t.call(static(format), [t.call(static(convert), [value]), t.constant(spec)]))
    if not is_mapping:
        _require(t, t.binary("eq", _length(t, args), t.constant(used)), "too many arguments")
    return _joined(t, [*pieces, t.constant(text[done:])])


def _length(t: Translator, args: Value) -> Value:
    return t.call_method(args, "__len__", [])


def _require(t: Translator, condition: Value, problem: str) -> None:
    t.choose(
        condition, lambda: condition, lambda: t.fail(TypeError, f"{problem} for format string")
    )


def _as_format(directive: re.Match[str]) -> tuple[Any, str]:
    """The conversion and the format spec that together do what a `%` directive does."""
    flags, width, style = directive["flags"], directive["width"], directive["style"]
    precision = f".{directive['precision'][1:] or 0}" if directive["precision"] else ""
    if style in _CONVERSIONS:
        align = "" if not width else "<" if "-" in flags else ">"
        return _CONVERSIONS[style], align + width + precision
    sign = "+" if "+" in flags else " " if " " in flags else ""
    align, zero = ("<", "") if "-" in flags else ("", "0" * ("0" in flags))
    spec = align + sign + "#" * ("#" in flags) + zero + width + precision
    if style in "diu":
        return _truncated, spec
    return as_index if style in "oxX" else as_float, spec + style


def _truncated(number: Any) -> Any:
    if has_special(number, "__int__") or has_special(number, "__index__"):
        return int(number)
    return type_error("%d format: a real number is required, not {}", number)


def _is_copied(kind: Type) -> bool:
    return all(
        all(map(_is_copied, m.items))
        if isinstance(m, Record) and m.cls is tuple
        else m.cls in _COPIED or (isinstance(m, Scalar) and m.cls.__module__ == "numpy")
        for m in kind.members
    )


can_copy = comptime(_is_copied)


def copied(values: Any) -> Any:
    """The values, which must be of the kinds that can be handed to CPython at once."""
    if not can_copy(type_of(values)):
        unsupported("filling a template that is not a plain constant with {}", values)
    return values


def _arguments(args: Any) -> Any:
    return copied(args) if is_fixed(args) else python_list(copied(value) for value in args)


def _filled(template: Any, values: Any, result: Any) -> Any:
    if type(values) is tuple and not is_fixed(values):
        return call_python(_mod_in_python, result, template, _arguments(values))
    return call_python(operator.mod, result, template, copied(values))


@model(str)
class TemplateMethods:
    @any_keywords
    def format(self: Known, /, *args: Any, **keywords: Any) -> Any:
        if is_known(self):
            return _fill_fields(self, args, keywords)
        names, values = _names_and_values(keywords)
        if is_fixed(args) and len(values) == 0:
            return call_python(python_method(str, "format"), str, self, *copied(args))
        return call_python(_format_in_python, str, self, _arguments(args), names, copied(values))

    def format_map(self: Known, mapping: Any, /) -> Any:
        return _fill_from(self, mapping)

    def __mod__(self: Known, values: Any) -> Any:
        if is_known(self) and _is_usual(self):
            return _fill_directives(self, values)
        return _filled(self, values, str)

    def __rmod__(self: Any, template: Any) -> Any:
        return template % self if isinstance(template, str) else NotImplemented


@model(bytes, bytearray)
class BinaryTemplateMethods:
    def __mod__(self: Any, values: Any) -> Any:
        return like(self, text_of(_filled(bytes(self), values, BYTES)))

    def __rmod__(self: Any, template: Any) -> Any:
        return template % self if isinstance(template, type(self)) else NotImplemented
