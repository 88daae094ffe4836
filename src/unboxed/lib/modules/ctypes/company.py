"""Decides whether a call of C must let go of the GIL, as every call through ctypes does.

It matters only if there is a thread for C to wait for, or a callback that cannot be heard. Letting
go means bringing every copy up to date twice, so a call with copies asks if the function can block.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime import c, census
from unboxed.runtime.c import python_global
from unboxed.runtime.census import THREADS, UNHEARD
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import context, load, store
from unboxed.runtime.signals import has_other_threads
from unboxed.runtime.stacks import WORD, size_of
from unboxed.types.machine import Address, Struct


class Record(Struct):
    """The last census of callbacks: its counts of references and of prototypes, and its result."""

    references: int
    prototypes: int
    company: int


@outlined
@unchecked
def must_let_go(function: Address, is_libc: bool, has_copies: bool) -> Any:
    state = context()
    if not state.company:  # which changes only when Python runs
        state.company = max(_callbacks(), THREADS * int(has_other_threads()))
    if state.company == UNHEARD and has_copies:
        return True
    if state.company < THREADS:
        return False
    # A function that cannot block may still spin until another thread sets a flag.
    return may_wait(function) or (not (is_libc or has_copies) and has_other_threads())


@unchecked
def _record() -> Any:
    return python_global(census, "RECORD") + c.BYTES_AT


@unchecked
def _callbacks() -> Any:
    record, prototypes = (
        bitcast(_record(), Record),
        c.PyDict_Size(python_global(census, "PROTOTYPES")),
    )
    if record.references != _references() or record.prototypes != prototypes:
        _count_again(record)
    return record.company


@cold
@unchecked
def _count_again(record: Record) -> None:
    record.company = call_python(census.count_callbacks, int)
    record.references = _references()
    record.prototypes = c.PyDict_Size(python_global(census, "PROTOTYPES"))


@unchecked
def _references() -> Any:
    watched, total = python_global(census, "WATCHED"), 1
    for at in range(load(watched + c.SIZE_AT, int)):
        total += load(load(load(watched + c.LIST_ITEMS_AT, Address) + WORD * at, Address), int)
    return total


@inlined
@unchecked
def may_wait(function: Address) -> Any:
    """The table has a function's address if it cannot wait, and the negative of that if it can."""
    address = bitcast(function, int)
    known = _record() + (size_of(Record) + WORD * (address >> 4 & census.KNOWN_FUNCTIONS - 1))
    if load(known, int) == address:
        return False
    if load(known, int) != -address:
        _look_up(address, known)
    return load(known, int) < 0


@cold
@unchecked
def _look_up(address: int, known: Address) -> None:
    store(known, -address if call_python(census.may_wait, bool, address) else address)
