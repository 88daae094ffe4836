"""The slots and the hook of a `jit` class, by which an instance stands in for its native twin.

While it does, it holds none of its fields.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import Known, cold, inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Home
from unboxed.runtime import c
from unboxed.runtime.c import call_address, extern, python_object, shared
from unboxed.runtime.descriptors import is_overridden
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, scratch, store, symbol
from unboxed.runtime.reflection import UNSET, unroll
from unboxed.runtime.residences import Entry, enter, entry_for, leave
from unboxed.runtime.running import free_home
from unboxed.runtime.stacks import WORD, load_int, peek
from unboxed.runtime.unwinding import insist, take_error
from unboxed.types.machine import I32, U8, Address

# Where a class keeps its functions for attributes and its finaliser, its bases, and the offset of
# an instance's weak references.
_GET_AT, _SET_AT, _FINALISE_AT, _BASES_AT, _WEAK_AT = 144, 152, 392, 336, 208
# The bits of a string's state that say it is interned, and of an object's that it was finalised.
_STATE_AT, _INTERNED, _GC_FLAGS_AT, _FINALISED = 32, 3, -8, 1

_generic_attribute = extern("PyObject_GenericGetAttr", Address)
_update_dict = extern("PyDict_Update", I32)


@inlined
@unchecked
def _reach(entry: Entry, name: Address, given: Address) -> Any:
    """Read or assign a field that holds a number. `lib.boundary.residents.reach` says more."""
    home = entry.home
    if home.running or not load_int(name + _STATE_AT, U8) & _INTERNED:
        return bitcast(host.NOT_A_NUMBER, Address)
    return call_address(home.reach, Address, home.context, _vector(entry.other, name, given))


@outlined
@unchecked
def _access(home: Home, instance: Address, name: Address, given: Address) -> Address:
    """What the port of a handle's home gives. If null with no error, Python must look further."""
    if home.running or not load_int(name + _STATE_AT, U8) & _INTERNED:
        return NULL  # type: ignore[no-any-return]
    result: Address = c.PyObject_Vectorcall(home.access, _vector(instance, name, given), 3, NULL)
    if result == NULL:
        if _is_error_of(host.Mismatch) or _is_error_of(OverflowError):
            c.PyErr_Clear()
    elif result == python_object(UNSET):
        c.Py_DecRef(result)
        return NULL  # type: ignore[no-any-return]
    return result


@unchecked
def _is_error_of(cls: Any) -> Any:
    return cast(c.PyErr_ExceptionMatches(cls), int) != 0


@inlined
@unchecked
def _vector(*objects: Any) -> Any:
    vector = scratch(len(objects) * WORD)
    for at in unroll(len(objects)):
        store(vector + at * WORD, objects[at])
    return vector


@shared
def resident_assign(hook: Address, arguments: Address, flags: int, keywords: Address) -> Address:
    """The vectorcall function of `bridge.resident.classes.Assigning`."""
    count = flags & host.ARGUMENT_COUNT
    if count == 3 and keywords == NULL:
        instance, name = load(arguments, Address), load(arguments + WORD, Address)
        value = load(arguments + 2 * WORD, Address)
        if _is_routine(hook, instance, name, value):
            if (entry := _entry_for_field(instance, name)) is None:
                failed = cast(c.PyObject_GenericSetAttr(instance, name, value), int)
                return NULL if failed else _none()  # type: ignore[no-any-return]
            done: Address = _reach(entry, name, value)
            if bitcast(done, int) == host.NOT_A_NUMBER:
                done = _access(entry.home, instance, name, value)
            if _is_answer(done) and bitcast(done, int) != host.NOT_A_FIELD:
                return done
    method = c.PyObject_GetAttr(hook, python_object("assign"))
    result: Address = NULL
    if method != NULL:
        result = c.PyObject_Vectorcall(method, arguments, count, keywords)
    c.Py_DecRef(method)
    return result


@inlined
@unchecked
def _entry_for_field(instance: Address, name: Address) -> Any:
    entry = entry_for(instance)
    return None if entry is None or is_overridden(instance, name) else entry


@inlined
@unchecked
def _is_answer(result: Address) -> Any:
    return result != NULL or c.PyErr_Occurred() != NULL


@unchecked
def _is_routine(hook: Address, instance: Address, name: Address, value: Address) -> Any:
    cls = load(instance + c.TYPE_AT, Address)
    is_text = load(name + c.TYPE_AT, Address) == python_object(str)
    if cls != load(hook + host.CALLEE_AT, Address) or not is_text:
        return False
    bases, plain = load(cls + _BASES_AT, Address), load(python_object(object) + _SET_AT, Address)
    for at in range(load(bases + c.SIZE_AT, int)):  # one may have been given a `__setattr__` since
        if load(load(bases + (c.TUPLE_ITEMS_AT + WORD * at), Address) + _SET_AT, Address) != plain:
            return False
    taken = c.PyDict_GetItemWithError(load(load(hook + host.VARIANTS_AT, Address), Address), name)
    for at in range(0 if taken == NULL else load(taken + c.SIZE_AT, int)):
        if load(taken + (c.TUPLE_ITEMS_AT + WORD * at), Address) == load(
            value + c.TYPE_AT, Address
        ):
            return True
    return False


@unchecked
def _none() -> Any:
    c.Py_IncRef(python_object(None))
    return python_object(None)


@shared
def resident_attribute(instance: Address, name: Address) -> Address:
    is_ordinary, error = True, NULL
    if (entry := _entry_for_field(instance, name)) is not None:
        value: Address = _reach(entry, name, NULL)
        if bitcast(value, int) == host.NOT_A_NUMBER:
            if _is_answer(value := _access(entry.home, instance, name, python_object(UNSET))):
                return value
            is_ordinary = False
        elif bitcast(value, int) != host.NOT_A_FIELD:
            return value
        for whole in unroll(host.NEED_ALL_FIELDS):
            is_ordinary = is_ordinary and name != python_object(whole)
    if is_ordinary:
        found: Address = _generic_attribute(instance, name)
        if found != NULL:
            return found
        error = take_error()
    vector = _vector(instance, name, python_object(None) if error == NULL else error)
    result: Address = c.PyObject_Vectorcall(host.resident_attribute, vector, 3, NULL)
    c.Py_DecRef(error)
    return result


@shared
def send_away(home: Home, instance: Address, native: Address) -> int:
    """Make a handle of an instance that equals its twin, or give zero. An error may be set too."""
    if not enter(home, instance, native):
        c.PyErr_NoMemory()
        return 0
    home.thread = c.pthread_self()
    if _vacate_bare(home, instance) or _ask(home, "vacate", instance):
        return 1
    leave(native)
    return 0


@unchecked
def _vacate_bare(home: Home, instance: Address) -> bool:
    """False if that takes Python."""
    cls = load(instance + c.TYPE_AT, Address)
    blank = c.PyDict_GetItem(home.blanks, cls)
    has_slots = load(cls + _GET_AT, Address) == symbol("unboxed_resident_attribute")
    has_slots = has_slots and load(cls + _FINALISE_AT, Address) == symbol("unboxed_resident_dies")
    if blank == NULL or not has_slots or (table := _dict_of(instance)) == NULL:
        return False
    if c.PyDict_Size(table) or load_int(instance + _GC_FLAGS_AT, U8) & _FINALISED:
        return False
    if not cast(c.PyDict_SetItem(table, python_object(None), python_object(None)), int):
        c.PyDict_Clear(table)  # so that, as in `Vacancy`, it no longer shares its class's keys
        _update_dict(table, blank)
    return True


@unchecked
def _dict_of(instance: Address) -> Any:
    """Borrowed, or null if there is no memory for it."""
    table = c.PyObject_GenericGetDict(instance, NULL)
    if table == NULL:
        c.PyErr_Clear()
    c.Py_DecRef(table)
    return table


@cold
@unchecked
def _ask(home: Home, method: Known, instance: Address) -> Any:
    """Whether it was done. An error may be set either way."""
    bound = c.PyObject_GetAttr(home.owner, python_object(method))
    result = NULL if bound == NULL else insist(bound, _vector(instance), 1)
    c.Py_DecRef(bound)
    c.Py_DecRef(result)
    return result != NULL


@shared
def resident_dies(instance: Address) -> None:
    if (entry := entry_for(instance)) is None:
        return
    home, native = entry.home, entry.other
    if c.Py_IsInitialized() == 0:  # at exit, what Python would do may have been freed
        leave(native)
    elif load(home.kept + c.SIZE_AT, int) or not _is_bare(home, instance):
        _release_in_python(home, instance)
    else:
        leave(native)
        if not home.running:
            empty_home(home)


@unchecked
def _is_bare(home: Home, instance: Address) -> bool:
    """Whether a handle has no weak reference, and is sure to store nothing of its own."""
    cls, cursor = load(instance + c.TYPE_AT, Address), scratch(2 * WORD)
    weak_at = load(cls + _WEAK_AT, int)
    if c.PyDict_GetItem(home.blanks, cls) == NULL:
        return False
    if weak_at and load(instance + weak_at, Address) != NULL:
        return False
    store(cursor, 0)
    table = _dict_of(instance)
    while table != NULL and cast(c.PyDict_Next(table, cursor, NULL, cursor + WORD), int):
        if load(cursor + WORD, Address) != python_object(UNSET):  # which each tripwire has
            return False
    return bool(table != NULL)


@cold
@unchecked
def _release_in_python(home: Home, instance: Address) -> None:
    saved = scratch(3 * WORD)
    c.PyErr_Fetch(saved, saved + WORD, saved + 2 * WORD)
    if not _ask(home, "release", instance):
        c.PyErr_Clear()  # as at the limit of recursion. It lives on until the next recall.
        c.PyList_Append(home.kept, instance)
    if c.PyErr_Occurred() != NULL:
        c.PyErr_WriteUnraisable(NULL)
    c.PyErr_Restore(
        load(saved, Address), load(saved + WORD, Address), load(saved + 2 * WORD, Address)
    )


@shared
def empty_home(home: Home) -> None:
    """Free the heap of a home, if it has no instances."""
    if home.context != NULL and not home.count:
        context, home.context = home.context, NULL
        free_home(bitcast(context, Context))


@shared
@cold
def find_home(instance: Address) -> Address:
    entry = entry_for(instance)
    owner: Address = python_object(None) if entry is None else entry.home.owner
    c.Py_IncRef(owner)
    return owner


@shared
@cold
def forget_handle(instance: Address) -> None:
    if (entry := entry_for(instance)) is not None:
        leave(entry.other)


@shared
@cold
def list_residents(home: Home, found: Address) -> None:
    """Append each handle of a home to a list, and then the address of its instance."""
    pinned = bitcast(home.context, Context).pinned
    for at in range(pinned.size):
        address = c.PyLong_FromLongLong(bitcast(peek(pinned, at), int))
        if address == NULL or (entry := entry_for(peek(pinned, at))) is None:
            return
        failed = cast(c.PyList_Append(found, entry.other), int)
        failed = failed or cast(c.PyList_Append(found, address), int)
        c.Py_DecRef(address)
        if failed:
            return
