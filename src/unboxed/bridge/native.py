"""The native side of a `jit` function: its type, and the records that `runtime.dispatch` reads."""

from __future__ import annotations

import abc
import ctypes
import functools
import os
import struct
import sys
from collections.abc import Iterable
from types import CellType, FunctionType
from typing import Any

from unboxed import host, threads
from unboxed.bridge.leaving import immortal, modules_of
from unboxed.bridge.program import Built, Call
from unboxed.bridge.shared import runtime, runtime_for
from unboxed.bridge.watches import Registrations, watch_on_registering, watches_for

_HAVE_VECTORCALL, _METHOD_DESCRIPTOR = 1 << 11, 1 << 17
GET_SLOT, SET_SLOT, _MEMBERS_SLOT = 54, 55, 72
_SSIZE_MEMBER, _READ_ONLY = 19, 1
# A guard's stamp is the second of its six words.
_LAST_STAMP = -5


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


def subclass(name: str, base: type, slots: dict[int, int], size: int = 0, flags: int = 0) -> Any:
    """A class whose slots, by CPython's numbers for them, hold these addresses."""
    table = (_Slot * (len(slots) + 1))(*(_Slot(*slot) for slot in slots.items()))
    spec = immortal(_Spec(name.encode(), size, 0, flags, ctypes.addressof(table)))
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
    return create(("PyType_FromSpecWithBases", ctypes.pythonapi))(ctypes.addressof(spec), (base,))


def callable_type(name: str, base: type[host.Attributes], binds: bool = False) -> Any:
    """A subclass of `base` that CPython calls through a pointer in each instance.

    While that pointer is null, calls go to the base's `__call__`. If it `binds`, it has the very
    `__get__` that functions have.
    """
    members = (_Member * 2)(
        _Member(b"__vectorcalloffset__", _SSIZE_MEMBER, host.VECTORCALL_AT, _READ_ONLY)
    )
    slots = {_MEMBERS_SLOT: ctypes.addressof(immortal(members))}
    if binds:
        get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
        slots[GET_SLOT] = get_slot(("PyType_GetSlot", ctypes.pythonapi))(FunctionType, GET_SLOT)
    return subclass(name, base, slots, host.FUNCTION_SIZE, _HAVE_VECTORCALL | _METHOD_DESCRIPTOR)


def _words(values: Iterable[int]) -> Any:
    return (ctypes.c_size_t * len(values := list(values)))(*values)


# The fields of a `layouts.heap.Process`.
_processes = {
    stress: immortal(_words([0, stress, 0, 0, ctypes.addressof(threads.CHOSEN), *[0] * 7]))
    for stress in (False, True)
}


# The native fields of a `jit` function, from `host.VECTORCALL_AT` on.
_FIELDS = struct.Struct("4N")
_Fields = ctypes.c_char * _FIELDS.size


def connect(wrapper: object, function: object, table: CellType, vectorcall: int) -> None:
    """Fill in a `jit` function's native fields. It must keep their objects alive."""
    stress = os.environ.get("UNBOXED_GC_STRESS", "0") not in ("", "0")
    process = ctypes.addressof(_processes[stress])
    fields = _Fields.from_address(id(wrapper) + host.VECTORCALL_AT)
    variants = id(table) + host.OFFSETS["cell_contents"]
    _FIELDS.pack_into(fields, 0, vectorcall, variants, process, id(function))


def load(program: Built) -> dict[str, int]:
    from unboxed.backend.linker import ObjectCode, link

    return link(ObjectCode(*program[:3]), runtime_for(program.image))


class _Port(host.Attributes):
    def __call__(self, /, *args: Any) -> Any:
        return self(*args)

    def _attempts(self, /, *args: Any) -> None:
        raise host.Mismatch


def port(variant: Variant) -> Any:
    """A callable that runs one variant, and raises `Mismatch` if that does not take the call."""
    made = _port_type()()
    made._variants = CellType(table_of((variant,)))
    connect(made, None, made._variants, runtime()["unboxed_vectorcall"])
    return made


@functools.cache
def _port_type() -> Any:
    return callable_type("unboxed.Port", _Port)


class Variant:
    """One loaded program, with what must hold for it to run. It is unloaded when it dies."""

    def __init__(
        self, program: Built, call: Call, library: dict[str, int], entry: str, home: int = 0
    ) -> None:
        self.program = program
        self._shape = len(call.args), tuple(map(sys.intern, call.keywords))
        self._library, self._modules = library, modules_of(program.functions())
        self._names = [sys.intern(name) for _, name, _ in program.guards]
        # A port has no guards, since it must run whatever has changed.
        self._watches = list(watches_for(program)) if program.guards else []
        guards = [
            _guard(holder, name, value)
            for (holder, _, value), name in zip(program.guards, self._names, strict=True)
        ]
        watches, self._registrations = [*self._watches], Registrations(program)
        if self._registrations.classes:
            watches.append(watch_on_registering())
        guards += [(w.address, w.stamp, host.WORD_GUARD, 0, 0, 0) for w in watches]
        self._guards = _words(word for guard in guards for word in guard)
        start = ctypes.addressof(self._guards)
        self.record = (
            library[entry],
            len(call.args),
            id(self._shape[1]) if call.keywords else 0,
            start,
            start + ctypes.sizeof(self._guards),
            library.get("unboxed_resume", 0),
            home,
        )
        if self._registrations.classes:
            host.WATCHING_REGISTRIES[id(self)] = self

    def renew(self) -> bool:
        """Whether the last guard, which counts registrations, has failed for no good reason."""
        count = abc.get_cache_token()
        if count == self._guards[_LAST_STAMP] or not self._registrations.holds():
            return False
        self._guards[_LAST_STAMP] = count
        return True

    def holds(self) -> bool:
        read = host.read_binding
        if not (all(watch.holds() for watch in self._watches) and self._registrations.holds()):
            return False
        return all(read(holder, name) is value for holder, name, value in self.program.guards)

    def is_of(self, program: Built, call: Call) -> bool:
        return (
            self._shape == (len(call.args), tuple(call.keywords))
            and self.program.image == program.image
            and list(map(id, self.program.objects)) == list(map(id, program.objects))
        )


def table_of(variants: tuple[Variant, ...]) -> tuple[bytes, tuple[Variant, ...]]:
    """The variants' records, which end with a null entry point, and what keeps them valid."""
    return bytes(_words([*(word for v in variants for word in v.record), 0])), variants


# A word that always differs from a guard's stamp, for holders that keep no version.
_NO_VERSION = immortal(_words([1]))
_DICT_VERSION_AT = 24 if sys.version_info < (3, 14) else None
_CLASS_VERSION_AT = 384


def _guard(holder: Any, name: str, value: object) -> tuple[int, ...]:
    """The fields of a `runtime.guards.Guard`."""
    is_null = value is host.Marker.UNSET or (value is None and isinstance(holder, FunctionType))
    expected = 0 if is_null else id(value)
    if isinstance(holder, type):
        watched, stamp, kind = id(holder) + _CLASS_VERSION_AT, -1, host.CLASS_GUARD
    elif not isinstance(holder, dict):
        watched, stamp, kind = id(holder) + host.OFFSETS[name], expected, host.WORD_GUARD
    elif _DICT_VERSION_AT:
        watched, stamp, kind = id(holder) + _DICT_VERSION_AT, -1, host.DICT_GUARD
    else:
        watched, stamp, kind = ctypes.addressof(_NO_VERSION), -1, host.PLAIN_DICT_GUARD
    return watched, stamp, kind, id(holder), id(name), expected
