"""Makes CPython's descriptors for slots and for `__dict__` recall a handle before they read it.

`object.__getattribute__` and its kin go round every hook of a class, but not round these. Each is
changed in place, since it may belong to a plain base class, and anyone may be holding it.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from unboxed.bridge import native
from unboxed.bridge.shared import runtime

# The words in which CPython keeps an object's class, and a class's flags.
_CLASS, _FLAGS = 1, 21
_ALLOWS_SUBCLASSES = 1 << 10


def watch(descriptor: Any) -> None:
    if plain_class(descriptor) is type(descriptor):
        watchful = _watchful(plain_class(descriptor))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(watchful))
        _word(descriptor, _CLASS).value = id(watchful)


def plain_class(descriptor: Any) -> Any:
    """The class whose methods reach what a handle itself holds."""
    return type(descriptor).__mro__[-2]


@functools.cache
def _watchful(plain: Any) -> Any:
    ours, flags = runtime("residents"), _word(plain, _FLAGS)
    slots = {
        native.GET_SLOT: ours["unboxed_watchful_get"],
        native.SET_SLOT: ours["unboxed_watchful_set"],
    }
    flags.value |= _ALLOWS_SUBCLASSES
    try:
        return native.subclass(f"unboxed.{plain.__name__}", plain, slots)
    finally:
        flags.value &= ~_ALLOWS_SUBCLASSES


def _word(value: object, number: int) -> ctypes.c_size_t:
    return ctypes.c_size_t.from_address(id(value) + 8 * number)
