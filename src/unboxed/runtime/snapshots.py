"""Finds what a signal handler has changed. This runs in the interpreter, for `runtime.signals`."""

from __future__ import annotations

import contextlib
import gc
import operator
import time
import zlib
from types import FrameType, MemberDescriptorType
from typing import Any

from unboxed import host

# However often signals come, the call gets this many times as long as they cost it.
_SHARE_OF_WORK = 4
_UNSET = host.Marker.UNSET

CHANGED = (
    "a signal handler changed data that the running call has copied or compiled in, so the call "
    "cannot go on. The handler's changes are kept. To stop a compiled loop, have the handler "
    "raise an exception."
)


class _Word(bytes):
    installed = (*host.INSTALLED, "<string>")  # which is where `dataclass` says its methods are
    frame_class = FrameType

    def __reduce__(self) -> str:
        return "LISTENING"


#: Native code keeps a `keyboard.Ears` in these bytes, as it has no globals of its own.
LISTENING = _Word(24)


class Snapshot:
    """`report` holds the attribute names that the program uses, and then its variables' values."""

    def __init__(self, report: tuple[Any, ...], copied: list[Any], shared: list[Any], start: int):
        self._names, *self._variables = report[0].split(), *report[1:]
        self._copied, self._shared = copied, shared
        self._parts = [*map(self._parts_of, copied)]
        self._contents = [*map(_contents_of, shared)]
        self._cost = time.monotonic_ns() - start

    def quiet_until(self) -> int:
        return time.monotonic_ns() + 2 * _SHARE_OF_WORK * self._cost

    def changes(self, report: tuple[Any, ...]) -> bytes | None:
        """For each copy, whether it has changed. None if nothing at all has."""
        changed = bytes(map(_differ, self._parts, map(self._parts_of, self._copied)))
        is_rebound = _differ(self._variables, report[1:])
        is_written = self._contents != [*map(_contents_of, self._shared)]
        return changed if any(changed) or is_rebound or is_written else None

    def _parts_of(self, value: Any) -> Any:
        cls = type(value)
        if cls is bytearray:
            return bytes(value)
        if isinstance(value, dict):
            return [*dict.keys(value), *dict.values(value)]
        if cls.__module__ in ("builtins", "collections", "functools", "numpy"):
            return gc.get_referents(value)
        table = getattr(value, "__dict__", {})
        return [
            cls,
            *(
                getattr(value, name, _UNSET)
                if isinstance(host.read_binding(cls, name), MemberDescriptorType)
                else table.get(name, _UNSET)
                for name in self._names
            ),
        ]


def _differ(before: Any, after: Any) -> bool:
    if isinstance(before, bytes):
        return bool(before != after)
    return len(before) != len(after) or any(map(operator.is_not, before, after))


def _contents_of(value: Any) -> int | None:
    """A shared buffer loses nothing, but a loop may be waiting for a flag in one."""
    with contextlib.suppress(TypeError, ValueError, BufferError), memoryview(value) as view:
        if (
            0 in (view.strides or ()) and view.readonly
        ):  # a broadcast may be vast, over little memory
            return _contents_of(getattr(value, "base", None))
        if not _is_constant(value):
            return zlib.crc32(view if view.c_contiguous else view.tobytes("A"))
    return None


def _is_constant(value: Any) -> bool:
    """Whether nothing can write to a buffer, which may be a file that is too large to read."""
    base = getattr(value, "base", None)
    with contextlib.suppress(TypeError):
        return memoryview(value).readonly and (base is None or _is_constant(base))
    return False
