"""The types of lanes, and the rules for which vectors an operation takes."""

from __future__ import annotations

import array
import ctypes
import operator
import sys
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: As in the compiler's library, a parameter with this annotation sees a constant as a constant.
Known = Any

MOST_LANES = 1024
RULES: list[Callable[..., Any]] = []


def rule(function: _Function) -> _Function:
    """A function of types and constants alone. In compiled code, the compiler runs it."""
    RULES.append(function)
    return function


class Lane:
    """The base of the lane types, which have no instances."""

    #: "bool", "int", "uint" or "float".
    kind: ClassVar[str]
    #: The `array` module's code for a lane in memory, and its size there.
    code: ClassVar[str]
    size: ClassVar[int]

    def __init_subclass__(cls, kind: str, code: str) -> None:
        cls.kind, cls.code, cls.size = kind, code, array.array(code).itemsize


class bool_(Lane, kind="bool", code="B"): ...


class int8(Lane, kind="int", code="b"): ...


class int16(Lane, kind="int", code="h"): ...


class int32(Lane, kind="int", code="i"): ...


class int64(Lane, kind="int", code="q"): ...


class uint8(Lane, kind="uint", code="B"): ...


class uint16(Lane, kind="uint", code="H"): ...


class uint32(Lane, kind="uint", code="I"): ...


class uint64(Lane, kind="uint", code="Q"): ...


class float32(Lane, kind="float", code="f"): ...


class float64(Lane, kind="float", code="d"): ...


LaneType = type[Lane]
LANES = tuple(Lane.__subclasses__())

_BY_NAME = {lane.__name__.rstrip("_"): lane for lane in LANES}
_OF_NUMBERS: dict[type, LaneType] = {bool: bool_, int: int64, float: float64}
_KIND_OF_CODE = {
    "?": "bool",
    **dict.fromkeys("bhilq", "int"),
    **dict.fromkeys("BHILQc", "uint"),
    **dict.fromkeys("fd", "float"),
}
_INTS, _FLOATS, _MASKS = ("int", "uint"), ("float",), ("bool",)
_KINDS_TAKEN = {
    name: kinds
    for names, kinds in {
        "add sub mul neg pos abs lt le gt ge minimum maximum min max view": _INTS + _FLOATS,
        "eq ne sum prod": _INTS + _FLOATS + _MASKS,
        "and or xor invert": _INTS + _MASKS,
        "floordiv mod lshift rshift index": _INTS,
        "truediv sqrt floor ceil fma": _FLOATS,
        "any all first mask": _MASKS,
    }.items()
    for name in names.split()
}


def lane_with_code(code: str) -> LaneType | None:
    """The lane for a code of `array`, `struct`, ctypes or NumPy, which agree on these."""
    kind = _KIND_OF_CODE.get(code)
    if kind is None:
        return None
    size = 1 if code in "?c" else array.array(code).itemsize
    return next(lane for lane in LANES if (lane.kind, lane.size) == (kind, size))


def lane_like(spec: Any) -> LaneType | None:
    """The lane that a dtype, or a class of Python, NumPy or ctypes, stores its numbers as."""
    numpy: Any = sys.modules.get("numpy")
    if numpy and isinstance(spec, numpy.dtype):
        return lane_with_code(spec.char) if spec.isnative else None
    if not isinstance(spec, type):
        return None
    if spec in LANES:
        return spec
    if issubclass(spec, ctypes._SimpleCData):
        native = "__ctype_le__" if sys.byteorder == "little" else "__ctype_be__"
        is_native = getattr(spec, native, spec) is spec or ctypes.sizeof(spec) == 1
        return lane_with_code(getattr(spec, "_type_", "")) if is_native else None
    return lane_of_number(spec)


def lane_of_number(cls: type) -> LaneType | None:
    numpy: Any = sys.modules.get("numpy")
    if numpy and cls in numpy.sctypeDict.values():
        return lane_with_code(numpy.dtype(cls).char)
    return next((lane for base, lane in _OF_NUMBERS.items() if issubclass(cls, base)), None)


def limits(lane: LaneType) -> tuple[int, int]:
    """The least and the greatest number of an integer lane."""
    least = -(1 << 8 * lane.size - 1) if lane.kind == "int" else 0
    return least, least + (1 << 8 * lane.size) - 1


@rule
def named(spec: Any) -> LaneType:
    lane = _BY_NAME.get(spec) if isinstance(spec, str) else lane_like(spec)
    if lane is None:
        raise TypeError(f"{spec!r} is not a lane type; they are {', '.join(_BY_NAME)}")
    return lane


@rule
def is_number(cls: type) -> bool:
    return lane_of_number(cls) is not None


@rule
def kind_of(lane: LaneType) -> str:
    return lane.kind


@rule
def size_of(lane: LaneType) -> int:
    return lane.size


@rule
def holding(cls: type, lane: LaneType | None = None) -> LaneType:
    """The lane for a number of this class, among others that need `lane`."""
    own = lane_of_number(cls)
    if own is None:
        raise TypeError(f"a lane holds a number, not a {cls.__name__}")
    if lane in (None, own):
        return own
    return float64 if "float" in (own.kind, lane.kind) else int64


@rule
def widest(lane: LaneType) -> LaneType:
    """The lane in which a sum or a product is worked out."""
    return lane if lane.kind == "float" else uint64 if lane.kind == "uint" else int64


@rule
def checked_width(width: Any) -> int:
    if not 1 <= operator.index(width) <= MOST_LANES:
        raise ValueError(f"a vector has from 1 to {MOST_LANES} lanes, not {width}")
    return operator.index(width)


@rule
def width_as(wanted: LaneType, lane: LaneType, width: int) -> int:
    """How many lanes of another type the same bytes make."""
    if width * lane.size % wanted.size:
        raise ValueError(f"{width} lanes of {lane.__name__} do not divide into {wanted.__name__}")
    return checked_width(width * lane.size // wanted.size)


@rule
def require(operation: str, lane: LaneType) -> None:
    if lane.kind not in _KINDS_TAKEN[operation]:
        kinds = " or ".join(_KINDS_TAKEN[operation])
        raise TypeError(f"`{operation}` takes {kinds} lanes, not {lane.__name__}")


@rule
def require_holds(lane: LaneType, cls: type) -> None:
    """A number may become a lane of its own kind or a wider one, as a bool becomes an int."""
    order = {"bool": 0, "int": 1, "uint": 1, "float": 2}
    if order[holding(cls).kind] > order[lane.kind]:
        raise TypeError(f"a lane of {lane.__name__} cannot hold a {cls.__name__}")


@rule
def require_lane(found: LaneType, wanted: LaneType) -> None:
    if found is not wanted:
        raise TypeError(
            f"expected lanes of {wanted.__name__}, not {found.__name__}; convert with `astype`"
        )


@rule
def require_width(found: int, wanted: int) -> None:
    if found != wanted:
        raise TypeError(f"mismatched lanes: expected {wanted}, not {found}")
