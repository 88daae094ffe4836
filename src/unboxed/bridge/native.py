"""The native side of a `jit` function: its type, and the records that `runtime.dispatch` reads."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping
from types import CellType, FunctionType
from typing import Any

from unboxed import host

_HAVE_VECTORCALL, _METHOD_DESCRIPTOR = 1 << 11, 1 << 17
_MEMBERS_SLOT, _SSIZE_MEMBER, _READ_ONLY = 72, 19, 1


class _Member(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("offset", ctypes.c_ssize_t),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Slot(ctypes.Structure):
    _fields_ = (("slot", ctypes.c_int), ("value", ctypes.c_void_p))


class _Spec(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basicsize", ctypes.c_int),
        ("itemsize", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.c_void_p),
    )


_kept: list[object] = []


def callable_type(name: str, base: type[host.Attributes]) -> Any:
    """A subclass of `base` that CPython calls through a pointer in each instance.

    While that pointer is null, calls go to the base's `__call__`.
    """
    members = (_Member * 2)(
        _Member(b"__vectorcalloffset__", _SSIZE_MEMBER, host.VECTORCALL_AT, _READ_ONLY)
    )
    slots = (_Slot * 2)(_Slot(_MEMBERS_SLOT, ctypes.addressof(members)))
    spec = _Spec(
        name.encode(),
        host.FUNCTION_SIZE,
        0,
        _HAVE_VECTORCALL | _METHOD_DESCRIPTOR,
        ctypes.addressof(slots),
    )
    _kept.append((members, slots, spec))
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
    return create(("PyType_FromSpecWithBases", ctypes.pythonapi))(ctypes.addressof(spec), (base,))


def _words(*values: int) -> Any:
    return (ctypes.c_size_t * len(values))(*values)


def native_field(function: object, at: int) -> ctypes.c_size_t:
    return ctypes.c_size_t.from_address(id(function) + at)


_processes: dict[bool, Any] = {}


def process_record() -> int:
    stress = os.environ.get("UNBOXED_GC_STRESS", "0") not in ("", "0")
    return ctypes.addressof(_processes.setdefault(stress, _words(0, stress)))


class Variant:
    """One compiled version of a function, with what must hold for it to run."""

    def __init__(
        self, entry: int, count: int, keywords: tuple[str, ...], guards: Mapping[Any, Any]
    ) -> None:
        self.guards = guards
        self._keywords = tuple(map(sys.intern, keywords))
        self._names = [sys.intern(binding.name) for binding in guards]
        self._table = _words(
            *(
                word
                for pair in zip(guards.items(), self._names, strict=True)
                for word in _guard(*pair)
            )
        )
        start = ctypes.addressof(self._table)
        names = id(self._keywords) if keywords else 0
        self._record = _words(0, entry, count, names, start, start + ctypes.sizeof(self._table))
        self.address = ctypes.addressof(self._record)

    def follow_with(self, address: int) -> None:
        self._record[0] = address


def _guard(item: tuple[Any, Any], name: str) -> Iterator[int]:
    binding, value = item
    holder = binding.holder
    if isinstance(holder, dict | type):
        yield from (
            host.DICT_GUARD if isinstance(holder, dict) else host.CLASS_GUARD,
            id(holder),
            id(name),
        )
    else:
        yield from (host.WORD_GUARD, id(holder) + _OFFSETS[name], 0)
    is_null = value is host.Marker.UNSET or (value is None and isinstance(holder, FunctionType))
    yield 0 if is_null else id(value)


def _offset_of(holder: object, name: str) -> int:
    """Where CPython keeps an attribute, found by looking for it in a sample."""
    words = (ctypes.c_size_t * (type(holder).__basicsize__ // 8)).from_address(id(holder))
    return 8 * list(words).index(id(getattr(holder, name)))


def _sample(a: int = 0, *, b: int = 0) -> None:
    pass


_OFFSETS = {
    name: _offset_of(_sample, name) for name in ("__code__", "__defaults__", "__kwdefaults__")
}
_OFFSETS["cell_contents"] = _offset_of(CellType(_sample), "cell_contents")
