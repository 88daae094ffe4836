"""The slots of the classes that `bridge.resident.descriptors` makes."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import unchecked
from unboxed.runtime import c
from unboxed.runtime.c import call_address, shared
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.residences import entry_for
from unboxed.types.machine import I32, Address

# Where a class keeps its base, and its functions for a descriptor's reads and writes.
_BASE_AT, _GET_AT, _SET_AT = 256, 272, 280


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
