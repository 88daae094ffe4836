"""The machine's vector operations, done one lane at a time by CPython.

A *raw* vector is the bytes of its lanes. The compiler replaces each public function here.
"""

from __future__ import annotations

import array
import ctypes
import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from unboxed.simd.lanes import LaneType, bool_, int64, limits, require_holds

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
OUT_OF_RANGE = "the int is out of range for this type of lane"
REDUCTIONS = {
    "sum": "add", "prod": "mul", "min": "minimum", "max": "maximum", "any": "or", "all": "and",
}  # fmt: skip


def _numbers(lane: LaneType, raw: bytes) -> list[Any]:
    stored = array.array(lane.code, raw).tolist()
    return [bool(byte) for byte in stored] if lane is bool_ else stored


def _raw(lane: LaneType, numbers: Iterable[Any]) -> bytes:
    """Ints wrap, and floats are rounded."""
    if lane.kind != "float":
        least, greatest = (0, 1) if lane is bool_ else limits(lane)
        numbers = ((number - least) % (greatest - least + 1) + least for number in numbers)
    return array.array(lane.code, numbers).tobytes()


def _pieces(lane: LaneType, raw: bytes) -> list[bytes]:
    return [raw[at : at + lane.size] for at in range(0, len(raw), lane.size)]


@functools.cache
def _from_libm(name: str, code: str) -> Callable[..., float]:
    """`math` raises where the machine gives NaN, and has no `fma` for 32 bits."""
    kind = ctypes.c_float if code == "f" else ctypes.c_double
    function = ctypes.CDLL("libm.so.6")[name + "f" * (code == "f")]
    function.restype = kind
    return lambda *numbers: function(*map(kind, numbers))


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _extreme(choose: Callable[..., Any], a: Any, b: Any) -> Any:
    if a != a or b != b:
        return math.nan
    return choose(a, b, key=lambda number: (number, math.copysign(1, number)))


def _operation(name: str, lane: LaneType) -> Callable[..., Any]:
    bits = 8 * lane.size
    match name:
        case "sqrt" | "floor" | "ceil" | "fma":
            return _from_libm(name, lane.code)
        case "truediv":
            return _divide
        case "minimum" | "maximum":
            return functools.partial(_extreme, min if name == "minimum" else max)
        case "invert":
            return lambda a: -1 - a
        case "lshift" | "rshift":
            shift = getattr(operator, name)
            return lambda a, count: shift(a, count if 0 <= count < bits else bits)
    return getattr(operator, f"__{name}__")  # type: ignore[no-any-return]


def as_tuple(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(values)


def each(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """A loop over this is compiled once for each value."""
    return values


def fitted(value: Any, lane: LaneType) -> bytes:
    """A number as one lane."""
    require_holds(lane, type(value))
    if lane.kind == "float":
        return _raw(lane, [float(value)])
    if not limits(lane)[0] <= int(value) <= limits(lane)[1]:
        raise OverflowError(OUT_OF_RANGE)
    return _raw(lane, [int(value)])


def repeated(number: bytes, width: int) -> bytes:
    return number * width


def ramp(width: int) -> bytes:
    return _raw(int64, range(width))


def lane_at(lane: LaneType, raw: bytes, at: int) -> Any:
    return _numbers(lane, raw[at * lane.size : (at + 1) * lane.size])[0]


def replaced(raw: bytes, at: int, number: bytes) -> bytes:
    return raw[: at * len(number)] + number + raw[(at + 1) * len(number) :]


def applied(name: str, lane: LaneType, *operands: bytes) -> bytes:
    results = map(_operation(name, lane), *(_numbers(lane, raw) for raw in operands))
    return _raw(bool_ if name in COMPARISONS else lane, results)


def reduced(name: str, lane: LaneType, raw: bytes) -> Any:
    """Fold the lanes beyond a power of two onto the first ones, until one is left."""
    while len(raw) > lane.size:
        half = 1 << (len(raw) - 1).bit_length() - 1
        upper = raw[half:]
        raw = applied(REDUCTIONS[name], lane, raw[: len(upper)], upper) + raw[len(upper) : half]
    return lane_at(lane, raw, 0)


def converted(lane: LaneType, raw: bytes, wanted: LaneType) -> bytes:
    numbers = _numbers(lane, raw)
    if wanted is bool_:
        return _raw(wanted, map(bool, numbers))
    if lane.kind == "float" != wanted.kind:
        least, greatest = limits(wanted)
        numbers = [int(min(max(x, least), greatest)) if x == x else 0 for x in numbers]
    return raw if wanted is lane else _raw(wanted, numbers)


def reinterpreted(raw: bytes, wanted: LaneType, width: int) -> bytes:
    return raw


def selected(lane: LaneType, mask: bytes, a: bytes, b: bytes) -> bytes:
    choices = zip(mask, _pieces(lane, a), _pieces(lane, b), strict=True)
    return b"".join(yes if on else no for on, yes, no in choices)


def joined(a: bytes, b: bytes) -> bytes:
    return a + b


def permuted(lane: LaneType, raw: bytes, picks: bytes) -> bytes:
    pieces = _pieces(lane, raw)
    return b"".join(pieces[pick] for pick in _numbers(int64, picks))
