"""What `bridge.resident.descriptors` puts in the descriptors of slots and of `__dict__`."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import inlined, unchecked
from unboxed.runtime import c
from unboxed.runtime.c import call_address, shared
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, load, scratch, store, symbol
from unboxed.runtime.residences import entry_for
from unboxed.types.machine import I32, Address

# Where a class keeps its base, and its functions for a descriptor's reads and writes.
_BASE_AT, _GET_AT, _SET_AT = 256, 272, 280
# Where the definition of a computed attribute keeps its functions, and their last argument.
_GETTER_AT, _SETTER_AT, _EXTRA_AT = 8, 16, 32


@shared
def watchful_get(descriptor: Address, instance: Address, cls: Address) -> Address:
    if instance != NULL and not _bring_back(instance):
        return NULL  # type: ignore[no-any-return]
    return call_address(_inherited(descriptor, _GET_AT), Address, descriptor, instance, cls)  # type: ignore[no-any-return]


@shared
def watchful_set(descriptor: Address, instance: Address, value: Address) -> I32:
    if not _bring_back(instance):
        return cast(-1, I32)  # type: ignore[no-any-return]
    return call_address(_inherited(descriptor, _SET_AT), I32, descriptor, instance, value)  # type: ignore[no-any-return]


@shared
def watchful_getter(instance: Address, plain: Address) -> Address:
    if not _bring_back(instance):
        return NULL  # type: ignore[no-any-return]
    getter, extra = load(plain + _GETTER_AT, Address), load(plain + _EXTRA_AT, Address)
    return call_address(getter, Address, instance, extra)  # type: ignore[no-any-return]


@shared
def watchful_setter(instance: Address, value: Address, plain: Address) -> I32:
    if not _bring_back(instance):
        return cast(-1, I32)  # type: ignore[no-any-return]
    setter, extra = load(plain + _SETTER_AT, Address), load(plain + _EXTRA_AT, Address)
    return call_address(setter, I32, instance, value, extra)  # type: ignore[no-any-return]


@inlined
@unchecked
def is_overridden(instance: Address, name: Address) -> Any:
    """Whether the class has something like a property, which comes before any field."""
    found = c.PyType_Lookup(load(instance + c.TYPE_AT, Address), name)
    setter = NULL if found == NULL else load(load(found + c.TYPE_AT, Address) + _SET_AT, Address)
    return setter != NULL and setter != symbol("unboxed_watchful_set")


@unchecked
def _inherited(descriptor: Address, slot_at: int) -> Any:
    return load(load(load(descriptor + c.TYPE_AT, Address) + _BASE_AT, Address) + slot_at, Address)


@unchecked
def _bring_back(instance: Address) -> bool:
    """False, with CPython's error set, if it is away and cannot be recalled."""
    if entry_for(instance) is None:
        return True
    vector = scratch(8)
    store(vector, instance)
    result = c.PyObject_Vectorcall(host.recall, vector, 1, NULL)
    c.Py_DecRef(result)
    return bool(result != NULL)
