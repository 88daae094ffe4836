"""The floats of a ctypes structure or array, in the order of its fields."""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.runtime.reflection import comptime, unroll

_names = comptime(
    lambda cls: tuple(
        entry[0] for base in reversed(cls.__mro__) for entry in vars(base).get("_fields_", ())
    )
)


def copy(record: Any, action: Any, cursor: Any) -> Any:
    twin = type(record)()
    _fill(twin, record, action, cursor)
    return twin


def _fill(twin: Any, record: Any, action: Any, cursor: Any) -> None:
    if isinstance(record, ctypes.Array):
        for at in range(len(record)):
            if isinstance(record[at], (ctypes.Structure, ctypes.Array)):
                _fill(twin[at], record[at], action, cursor)
            else:
                twin[at] = _scalar(record[at], action, cursor)
    else:
        for name in unroll(_names(type(record))):
            if isinstance(getattr(record, name), (ctypes.Structure, ctypes.Array)):
                _fill(getattr(twin, name), getattr(record, name), action, cursor)
            else:
                setattr(twin, name, _scalar(getattr(record, name), action, cursor))


def _scalar(value: Any, action: Any, cursor: Any) -> Any:
    return action(value, cursor, cursor.take(1)) if isinstance(value, float) else value
