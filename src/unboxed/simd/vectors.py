"""Vectors and masks, and the operations that touch no memory."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from types import GenericAlias
from typing import Any

from unboxed.simd import emulation, lanes
from unboxed.simd.lanes import Known, LaneType, bool_, float32, float64, int16, int64, uint64


def _unary(name: str) -> Any:
    def operate(self: Vector) -> Vector:
        return _lanewise(name, self)

    return operate


def _binary(name: str, reflected: bool = False) -> Any:
    def operate(self: Vector, other: Any) -> Any:
        if not isinstance(other, Vector) and not lanes.is_number(type(other)):
            return NotImplemented
        operand = matched(other, self.lane, self.width)
        return _combine(name, operand, self) if reflected else _combine(name, self, operand)

    return operate


class Vector:
    """A fixed number of numbers of one type. It never changes. One of bools is a *mask*."""

    # A field whose name ends in `_static` is part of the compiled type.
    __slots__ = ("_lane_static", "_raw", "_width_static")
    __hash__ = None  # type: ignore[assignment]
    __array_ufunc__ = None  # so that NumPy's scalars leave an operator to us

    def __init__(self, lane: LaneType, width: int, raw: Any) -> None:
        self._lane_static, self._width_static, self._raw = lane, width, raw

    def __class_getitem__(cls, arguments: tuple[Any, int]) -> GenericAlias:
        """An annotation, such as `Vector[simd.float32, 8]`."""
        if not isinstance(arguments, tuple) or len(arguments) != 2:
            raise TypeError("write the lane type and the width, as in `Vector[simd.float32, 8]`")
        return GenericAlias(cls, (lanes.named(arguments[0]), lanes.checked_width(arguments[1])))

    def __reduce__(self) -> Any:
        return Vector, (self.lane, self.width, self._raw)

    def __copy__(self) -> Vector:
        return self

    @property
    def lane(self) -> LaneType:
        return self._lane_static

    @property
    def width(self) -> int:
        return self._width_static

    def __len__(self) -> int:
        return self._width_static

    def __getitem__(self, index: Any) -> Any:
        return emulation.lane_at(self.lane, self._raw, _position(index, self.width))

    def __iter__(self) -> Iterator[Any]:
        for at in range(self.width):
            yield emulation.lane_at(self.lane, self._raw, at)

    def tolist(self) -> list[Any]:
        return list(self)

    def __repr__(self) -> str:
        return f"simd.vector({self.tolist()}, simd.{self.lane.__name__})"

    def __bool__(self) -> bool:
        raise TypeError("a vector has no truth value; use `any`, `all` or `simd.select`")

    def replace(self, index: Any, value: Any) -> Vector:
        """A copy with one lane changed."""
        at, number = _position(index, self.width), emulation.fitted(value, self.lane)
        return Vector(self.lane, self.width, emulation.replaced(self._raw, at, number))

    def astype(self, lane: Known) -> Vector:
        """The same numbers in other lanes. Ints wrap, and a float is clamped to an int's range."""
        wanted = lanes.named(lane)
        if wanted is float32 and self.lane is not float32 and self.lane is not float64:
            return self.astype(float64).astype(float32)  # as Python would round it
        return Vector(wanted, self.width, emulation.converted(self.lane, self._raw, wanted))

    def view(self, lane: Known) -> Vector:
        """The same bytes in other lanes, of which there may be more or fewer."""
        wanted = lanes.named(lane)
        lanes.require("view", self.lane)
        lanes.require("view", wanted)
        width = lanes.width_as(wanted, self.lane, self.width)
        return Vector(wanted, width, emulation.reinterpreted(self._raw, wanted, width))

    def sum(self) -> Any:
        """Ints and masks are added in 64 bits. Floats are added half to half."""
        return _reduced("sum", self.astype(lanes.widest(self.lane)))

    def prod(self) -> Any:
        return _reduced("prod", self.astype(lanes.widest(self.lane)))

    def min(self) -> Any:
        return _reduced("min", self)

    def max(self) -> Any:
        return _reduced("max", self)

    def any(self) -> Any:
        return _reduced("any", self)

    def all(self) -> Any:
        return _reduced("all", self)

    def first(self) -> Any:
        """The first lane of a mask that is on, or the width if none is."""
        lanes.require("first", self.lane)
        return select(self, arange(self.width, int16), self.width).min()

    __neg__, __pos__, __abs__, __invert__ = map(_unary, ("neg", "pos", "abs", "invert"))
    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("truediv"), _binary("truediv", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _binary("floordiv", reflected=True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", reflected=True)
    __lshift__, __rlshift__ = _binary("lshift"), _binary("lshift", reflected=True)
    __rshift__, __rrshift__ = _binary("rshift"), _binary("rshift", reflected=True)
    __and__ = __rand__ = _binary("and")
    __or__ = __ror__ = _binary("or")
    __xor__ = __rxor__ = _binary("xor")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_binary, emulation.COMPARISONS)


def _position(index: Any, width: int) -> int:
    at = operator.index(index)
    if not -width <= at < width:
        raise IndexError("lane index out of range")
    return at + width if at < 0 else at


def _lanewise(name: Known, a: Vector) -> Vector:
    lanes.require(name, a.lane)
    return Vector(a.lane, a.width, emulation.applied(name, a.lane, a._raw))


def _combine(name: Known, a: Vector, b: Vector) -> Vector:
    lanes.require(name, a.lane)
    if (name == "floordiv" or name == "mod") and (b == 0).any():
        raise ZeroDivisionError("a lane of the divisor is zero")
    lane = bool_ if _is_comparison(name) else a.lane
    return Vector(lane, a.width, emulation.applied(name, a.lane, a._raw, b._raw))


@lanes.rule
def _is_comparison(name: str) -> bool:
    return name in emulation.COMPARISONS


def _reduced(name: Known, a: Vector) -> Any:
    lanes.require(name, a.lane)
    return emulation.reduced(name, a.lane, a._raw)


def as_vector(value: Any) -> Vector:
    if not isinstance(value, Vector):
        raise TypeError("expected a vector")
    return value


def as_mask(value: Any) -> Vector:
    mask = as_vector(value)
    lanes.require("mask", mask.lane)
    return mask


def matched(value: Any, lane: LaneType, width: Known) -> Vector:
    """A vector of exactly this type, or a number in every lane of one."""
    if not isinstance(value, Vector):
        return splat(value, width, lane)
    lanes.require_lane(value.lane, lane)
    lanes.require_width(value.width, width)
    return value


def _like(value: Any, *operands: Any) -> Vector:
    """`value`, with the type of the first vector among the operands."""
    for operand in emulation.each(operands):
        if isinstance(operand, Vector):
            return matched(value, operand.lane, operand.width)
    raise TypeError("expected a vector")


def positions(indices: Any, length: int, mask: Any) -> Vector:
    """Where Python's indexes fall in a sequence. Only the lanes that are on are checked."""
    lanes.require("index", as_vector(indices).lane)
    places: Vector = indices.astype(int64)
    if lanes.kind_of(indices.lane) == "int":
        places = select(places < 0, places + length, places)
    if ((places.astype(uint64) >= length) & mask).any():
        raise IndexError("the index of a lane is out of range")
    return places


def splat(value: Any, width: Known, lane: Known = None) -> Vector:
    """One number in every lane."""
    chosen = lanes.holding(type(value)) if lane is None else lanes.named(lane)
    count = lanes.checked_width(width)
    return Vector(chosen, count, emulation.repeated(emulation.fitted(value, chosen), count))


def arange(width: Known, lane: Known = int64) -> Vector:
    """The number of each lane: 0, 1, 2 and so on."""
    count = lanes.checked_width(width)
    return Vector(int64, count, emulation.ramp(count)).astype(lane)


def vector(values: Any, lane: Known = None) -> Vector:
    """A lane for each number. In compiled code they must be a tuple."""
    numbers = emulation.as_tuple(values)
    lanes.checked_width(len(numbers))
    if lane is not None:
        return _filled(lanes.named(lane), numbers)
    needed = None
    for number in emulation.each(numbers):
        needed = lanes.holding(type(number), needed)
    return _filled(needed, numbers)


def _filled(lane: Any, numbers: Any) -> Vector:
    result, at = splat(False, len(numbers), lane), 0
    for number in emulation.each(numbers):
        result, at = result.replace(at, number), at + 1
    return result


def select(mask: Any, a: Any, b: Any) -> Vector:
    """`a` in the lanes that are on, and `b` in the others. Either may be a number."""
    on = as_mask(mask)
    if not isinstance(a, Vector) and not isinstance(b, Vector):
        return select(on, splat(a, on.width, lanes.holding(type(a), lanes.holding(type(b)))), b)
    yes, no = _like(a, a, b), _like(b, a, b)
    lanes.require_width(yes.width, on.width)
    return Vector(yes.lane, yes.width, emulation.selected(yes.lane, on._raw, yes._raw, no._raw))


def shuffle(source: Any, picks: Any, second: Any = None) -> Vector:
    """`source[pick]` for each pick. The lanes of `second` are numbered on from the source's."""
    first = as_vector(source)
    raw, count = first._raw, first.width
    if second is not None:
        raw, count = emulation.joined(raw, _like(second, first)._raw), 2 * count
    places = positions(picks if isinstance(picks, Vector) else vector(picks), count, True)
    return Vector(first.lane, places.width, emulation.permuted(first.lane, raw, places._raw))


def minimum(a: Any, b: Any) -> Vector:
    """The lesser in each lane. A NaN wins, and -0.0 is less than 0.0."""
    return _combine("minimum", _like(a, a, b), _like(b, a, b))


def maximum(a: Any, b: Any) -> Vector:
    return _combine("maximum", _like(a, a, b), _like(b, a, b))


def sqrt(x: Any) -> Vector:
    """A negative lane gives NaN."""
    return _lanewise("sqrt", as_vector(x))


def floor(x: Any) -> Vector:
    return _lanewise("floor", as_vector(x))


def ceil(x: Any) -> Vector:
    return _lanewise("ceil", as_vector(x))


def fma(a: Any, b: Any, c: Any) -> Vector:
    """`a * b + c`, rounded once."""
    x, y, z = _like(a, a, b, c), _like(b, a, b, c), _like(c, a, b, c)
    lanes.require("fma", x.lane)
    return Vector(x.lane, x.width, emulation.applied("fma", x.lane, x._raw, y._raw, z._raw))
