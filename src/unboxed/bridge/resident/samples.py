"""Small copies of arguments, which keep their types for later compilations without their data."""

from __future__ import annotations

import copy
import enum
from collections import deque
from collections.abc import Iterable
from typing import Any

from unboxed import host
from unboxed.bridge.resident.handles import attributes_of

_DEEPEST = 12
_LONGEST_TUPLE = 17


def miniature(value: Any, made: dict[object, Any], depth: int = 0) -> Any:
    """Keeps one item of each class in a container. Too deep down, one object serves its class."""
    cls = type(value)
    if id(value) in made or depth > _DEEPEST:
        return made.get(id(value), made.get(cls))

    def small(part: Any) -> Any:
        return miniature(part, made, depth + 1)

    if isinstance(value, tuple):
        return tuple.__new__(cls, map(small, value[:_LONGEST_TUPLE]))
    if isinstance(value, list | deque | set | dict):
        result: Any = copy.copy(value)
        made[id(value)] = made[cls] = result
        result.clear()
        if isinstance(value, dict):
            for key, item in {(type(k), type(v)): (k, v) for k, v in value.items()}.values():
                result[key] = small(item)
        elif isinstance(value, set):
            result.update(_one_of_each(value))
        else:
            result.extend(map(small, _one_of_each(value)))
        return result
    if not is_plain_object(value):
        return value
    result = made[id(value)] = made[cls] = object.__new__(cls)
    for name, item in attributes_of(value).items():
        object.__setattr__(result, name, small(item))
    return result


def _one_of_each(items: Iterable[Any]) -> Iterable[Any]:
    return {type(item): item for item in items}.values()


def is_plain_object(value: object) -> bool:
    cls = type(value)
    is_python = all(base.__flags__ & host.HEAP_TYPE for base in cls.__mro__[:-1])
    is_known = isinstance(value, enum.Enum) or hasattr(cls, "__unboxed__") or cls is object
    return is_python and cls.__new__ is object.__new__ and not is_known
