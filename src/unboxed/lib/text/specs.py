"""Format specs. One parser serves both constant specs, in the compiler, and the rest, when run."""

from __future__ import annotations

from typing import Any, NamedTuple

from unboxed.frontend.registry import intrinsic, outlined
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static

# A width or precision beyond this is left for CPython to carry out or reject.
_LARGEST = 1_000_000


class Spec(NamedTuple):
    """A part that the spec leaves out is empty, or -1 for the precision."""

    fill: str
    align: str
    sign: str
    alternate: bool
    zero: bool
    width: int
    grouping: str
    precision: int
    style: str
    #: Which classes can be formatted natively. If none, the spec is rare or wrong.
    suits_str: bool
    suits_float: bool
    #: For an int, the base of its digits, or zero.
    base: int


def _number(text: str, at: int) -> tuple[int, int]:
    value = 0
    while at < len(text) and text[at] in "0123456789" and value < _LARGEST:
        value, at = value * 10 + ord(text[at]) - ord("0"), at + 1
    return value, at


@outlined
def _option(text: str, at: int, choices: str) -> tuple[str, int]:
    return (text[at], at + 1) if at < len(text) and text[at] in choices else ("", at)


@outlined
def _parse(text: str) -> Spec:
    fill, at = (text[0], 1) if _option(text, 1, "<>^=")[0] else ("", 0)
    align, at = _option(text, at, "<>^=")
    sign, at = _option(text, at, "+- ")
    alternate, at = _option(text, at, "#")
    zero, at = _option(text, at, "0")
    width, at = _number(text, at)
    grouping, at = _option(text, at, ",_")
    precision = -1
    if _option(text, at, ".")[0] and _option(text, at + 1, "0123456789")[0]:
        precision, at = _number(text, at + 1)
    style, at = _option(text, at, "sdboxXeEfFgG%")
    fill = fill or zero or " "
    usual = at == len(text) and not (grouping and fill == "0")
    base = 10 if style in "d" else 2 if style == "b" else 8 if style == "o" else 16
    suits_int = usual and style in "dboxX" and precision < 0 and (base == 10 or grouping != ",")
    suits_str = usual and style in "s" and not (sign or alternate or grouping or align == "=")
    suits_float = usual and style in "eEfFgG%"
    return Spec(
        fill, align, sign, bool(alternate), bool(zero), width, grouping, precision, style,
        suits_str, suits_float, base if suits_int else 0,
    )  # fmt: skip


@intrinsic
def parse_spec(t: Translator, text: Value) -> Any:
    if isinstance(text, Const):
        return t.constant(_parse(t.known(text)))
    return t.call(static(_parse), [text])
