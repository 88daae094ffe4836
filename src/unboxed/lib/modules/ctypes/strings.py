"""ctypes' functions of raw memory. As there, nothing is checked."""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import implements, inlined, replaceable
from unboxed.lib.modules.ctypes.functions import any_address
from unboxed.lib.modules.ctypes.views import bytes_at, copy_bytes
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, keep
from unboxed.runtime.reflection import fatal, for_each_member, unsupported
from unboxed.types.machine import Address


@inlined
def _address(value: Any, size: int) -> Any:
    address = bitcast(for_each_member(any_address, value, False), Address)
    if address == NULL and size:
        fatal(ValueError, "NULL pointer access")
    return address


@inlined
def _target(value: Any, size: int) -> Any:
    if isinstance(value, bytes):
        unsupported("writing into `bytes`")
    if size < 0:
        fatal(ValueError, "a negative count of bytes")
    return _address(value, size)


@implements(ctypes.memmove)
@inlined
def memmove(target: Any, source: Any, count: Any, /) -> Any:
    size = as_index(count)
    start = _target(target, size)
    copy_bytes(target, start, source, _address(source, size), size)
    return bitcast(start, int) or None


@implements(ctypes.memset)
@inlined
@replaceable("memset")
def memset(target: Any, byte: Any, count: Any, /) -> Any:
    size = as_index(count)
    start = _target(target, size)
    c.memset(start, as_index(byte), size)
    keep(target)
    return bitcast(start, int) or None


@implements(ctypes.string_at)
@inlined
def string_at(ptr: Any, size: Any = -1) -> Any:
    count = as_index(size)
    if count < -1:
        raise SystemError("Negative size passed to PyBytes_FromStringAndSize")
    start = _address(ptr, count)
    return bytes_at(ptr, start, c.strlen(start) if count == -1 else count)
