"""Makes CPython's descriptors for slots and for `__dict__` recall a handle before they read it.

`object.__getattribute__` and its kin go round every hook of a class, but not round these. Each is
changed in place, since it may belong to a plain base class, and anyone may be holding it.
"""

from __future__ import annotations

import ctypes
import functools
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from unboxed.bridge import native
from unboxed.bridge.leaving import immortal
from unboxed.bridge.shared import runtime

# The words that hold an object's class, a descriptor's definition, and a class's flags.
_CLASS, _DEFINITION, _FLAGS = 1, 5, 21
_Definition = ctypes.c_size_t * 5
_ALLOWS_SUBCLASSES = 1 << 10


def watch(descriptor: Any) -> None:
    if type(descriptor) is MemberDescriptorType:
        watchful = _watchful_class(MemberDescriptorType)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(watchful))
        _word(descriptor, _CLASS).value = id(watchful)
    elif type(descriptor) is GetSetDescriptorType:  # `inspect` trusts a dict only from this class
        definition = _word(descriptor, _DEFINITION)
        definition.value = _watchful_definition(definition.value)


@functools.cache
def _watchful_definition(plain: int) -> int:
    ours, (name, getter, setter, doc, _) = runtime("residents"), _Definition.from_address(plain)
    if getter == ours["unboxed_watchful_getter"]:
        return plain
    functions = ours["unboxed_watchful_getter"], setter and ours["unboxed_watchful_setter"]
    return ctypes.addressof(immortal(_Definition(name, *functions, doc, plain)))


@functools.cache
def _watchful_class(plain: Any) -> Any:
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
