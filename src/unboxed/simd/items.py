"""What a buffer holds. An *item* is a lane type, a NumPy dtype or a ctypes class.

A *path* leads from a buffer's item to a part of it. Each step starts with a null character, and is
the name of a field, or is empty for the items of a field that is an array.
"""

from __future__ import annotations

import ctypes
import operator
import sys
from typing import Any

from unboxed.simd.lanes import LANES, LaneType, lane_like, lane_with_code, rule

# Beyond these, x86 has spaces that are relative to a segment, or whose pointers are narrow.
_SPACES = 256
_RECORDS = (ctypes.Structure, ctypes.Union)


def item_of_code(code: str) -> LaneType:
    lane = lane_with_code(code.removeprefix("@"))
    if lane is None:
        raise TypeError(f"a buffer with the format {code!r} does not hold plain numbers")
    return lane


def item_of_c_class(cls: Any) -> Any:
    """An array of arrays is read as one flat run."""
    if issubclass(cls, ctypes._Pointer):
        cls = cls._type_
    while issubclass(cls, ctypes.Array):
        cls = cls._type_
    return cls


@rule
def size_of(item: Any) -> int:
    if not isinstance(item, type):
        return int(item.itemsize)
    return int(item.size) if item in LANES else ctypes.sizeof(item)


def _element(item: Any) -> Any:
    """What an array holds, or None for any other item."""
    if isinstance(item, type):
        return item._type_ if issubclass(item, ctypes.Array) else None
    return item.subdtype and sys.modules["numpy"].dtype((item.base, item.shape[1:]))


def _field(item: Any, name: str) -> tuple[Any, int]:
    if not isinstance(item, type) and name in (item.names or ()):
        return item[name], item.fields[name][1]
    for base in item.__mro__ if isinstance(item, type) else ():
        for found, held, *bits in vars(base).get("_fields_", ()):
            if found == name and (bits or not hasattr(vars(base)[name], "offset")):
                raise TypeError(f"a pointer cannot reach the bit-field `{name}`")
            if found == name:
                return held, vars(base)[name].offset
    raise AttributeError(f"{_shown(item)} has no field {name!r}")


def _follow(item: Any, path: str) -> Any:
    for name in path.split("\0")[1:]:
        item = _field(item, name)[0] if name else _element(item)
    return item


def _shown(item: Any) -> str:
    return item.__name__ if isinstance(item, type) else str(item)


@rule
def extended(path: str, name: str) -> str:
    return sys.intern(f"{path}\0{name}")


@rule
def offset_of(item: Any, path: str, name: str) -> int:
    if not isinstance(name, str):
        raise TypeError(f"the name of a field is a string, not {name!r}")
    return _field(_follow(item, path), name)[1]


@rule
def inner_step(item: Any, path: str) -> int | None:
    """The distance between neighbours in the innermost array on the path, if there is one."""
    names = path.split("\0")
    last = max(at for at, name in enumerate(names) if not name)
    return size_of(_follow(item, "\0".join(names[: last + 1]))) if last else None


@rule
def is_array(item: Any, path: str) -> bool:
    return _element(_follow(item, path)) is not None


@rule
def is_record(item: Any, path: str) -> bool:
    found = _follow(item, path)
    return issubclass(found, _RECORDS) if isinstance(found, type) else found.names is not None


@rule
def lane_at(item: Any, path: str) -> LaneType:
    found = _follow(item, path)
    lane = lane_like(found)
    if lane is None:
        advice = "; name one of its fields" * is_record(item, path)
        raise TypeError(f"{_shown(found)} is not a number that a lane can hold{advice}")
    return lane


@rule
def checked_space(space: Any) -> int:
    if not 0 <= operator.index(space) < _SPACES:
        raise ValueError(f"an address space is from 0 to {_SPACES - 1}, not {space}")
    return int(operator.index(space))
