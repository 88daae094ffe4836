"""Uses the cache of a function from Python where it is, so that a call need not copy it all."""

from __future__ import annotations

import sys
from types import FunctionType, MethodType
from typing import Any

from unboxed.frontend.registry import (
    cold,
    intrinsic,
    outlined,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    checked,
    from_python,
    own,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.containers.crossing import listed_count, listed_item
from unboxed.runtime import c, lru
from unboxed.runtime.c import python_object
from unboxed.runtime.lru import (
    TABLE_AT,
)
from unboxed.runtime.memory import NULL, keep, load
from unboxed.runtime.reflection import (
    DONE,
    comptime,
    fatal,
)
from unboxed.types import (
    ITEMS,
    POINTER,
    STR,
    Instance,
    Record,
    Type,
)
from unboxed.types.machine import Address

# One use of a bounded cache in place takes as long as copying this many of its entries.
_COST_OF_A_USE = 4
_UNEXPECTED = (
    "a cached function has a result from Python that is not of a type that it gives when compiled. "
    "Call its `cache_clear()` first."
)


@intrinsic
def is_lazy(t: Translator, wrapper: Value) -> Value:
    """Whether it was made in Python, and holds nothing that has an identity."""
    kind = wrapper.type
    assert isinstance(kind, Instance)
    if t.read(kind.field("_python")) != POINTER:
        return t.constant(False)
    return t.constant(_is_plain(_entry_type(t, kind)))


def _entry_type(t: Translator, kind: Any) -> Type:
    """A key and a result. A dict's entries have a hash before those."""
    for name in ("_table", "_entries") if "_table" in kind.fields else ("_entries", "_items"):
        kind = t.read(kind.field(name))
    return t.read(kind.field(ITEMS))


def _is_plain(held: Type) -> bool:
    return all(
        member.cls not in (FunctionType, MethodType) and all(map(_is_plain, member.items))
        if isinstance(member, Record)
        else member is STR or not isinstance(member, Instance)
        for member in held.members
    )


@intrinsic
def _entry_kind(t: Translator, wrapper: Value) -> Value:
    return static(_entry_type(t, wrapper.type))


_result_kind = comptime(lambda entry: entry.items[-1] if entry.members else entry)


def python_table(wrapper: Any) -> Any:
    return load(wrapper._python + TABLE_AT, Address)


@unchecked
def _read_result(wrapper: Any, python: Address) -> Any:
    try:
        return from_python(_result_kind(_entry_kind(wrapper)), python)
    except BaseException:
        return fatal(TypeError, _UNEXPECTED)


@outlined
@unchecked
def fetch(wrapper: Any, key: Any) -> Any:
    """With no limit, `_table` holds only what this call has fetched or computed."""
    if c.PyDict_Size(python_table(wrapper)) == 0:
        return DONE
    python = to_python(key)
    found = c.PyDict_GetItem(python_table(wrapper), python)
    c.Py_DecRef(python)
    if found == NULL:
        return DONE
    wrapper._table[key] = result = _read_result(wrapper, found)
    return result


@cold
@unchecked
def add_new_entries(wrapper: Any) -> None:
    for key, result in wrapper._table.items():
        python_key, python_result = to_python(key), to_python(result)
        found = c.PyDict_SetDefault(python_table(wrapper), python_key, python_result)
        c.Py_DecRef(python_key)
        c.Py_DecRef(python_result)
        checked(found)


@cold
@unchecked
def bring_in(wrapper: Any) -> bool:
    """Copy a bounded cache, once using it in place has cost about as much as that will."""
    wrapper._uses += 1
    if wrapper._uses * _COST_OF_A_USE <= c.PyDict_Size(python_table(wrapper)) or wrapper._uses < 0:
        return False
    entries = own(call_python(lru.entries_of, Address, wrapper._python))
    try:
        for at in range(listed_count(entries._object)):
            entry = from_python(_entry_kind(wrapper), listed_item(entries._object, at))
            wrapper._entries.append(entry)
    except BaseException:  # Python has called it with other types
        wrapper._entries.clear()
        wrapper._uses = -sys.maxsize
    keep(entries)
    return wrapper._uses > 0  # type: ignore[no-any-return]


@cold
@unchecked
def recall_in_python(wrapper: Any, key: Any) -> Any:
    found = own(call_python(lru.recall, Address, wrapper._python, key))
    if found._object == python_object(DONE):
        return DONE
    result = _read_result(wrapper, found._object)
    keep(found)
    return result
