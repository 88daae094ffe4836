"""Keeps alive what stored ctypes pointers point to, with no Python objects to do it.

In a linked program the owner of each ctypes object is a `Holder`. The collector goes by an object's
header, so one can stand where a `Memory` does.
"""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.layouts.heap import KIND_AT, Memory
from unboxed.lib.modules.ctypes import classes, links, listening, views
from unboxed.lib.modules.ctypes.views import link, make_view, native_blank
from unboxed.lib.text.views import storage_of
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate, allocate_items, context, kind_number, offset
from unboxed.runtime.reflection import fatal
from unboxed.runtime.stacks import WORD, load_int
from unboxed.standalone.handles import new_handle, object_of
from unboxed.standalone.state import state_of
from unboxed.types import NEVER, Instance, Variable
from unboxed.types.machine import U16, Address


class Holder:
    memory: Memory
    #: For the address and the size of each run of its bytes, the owner of what they point to.
    held: dict[tuple[int, int], Memory] | None


@intrinsic
def _holder_type(t: Translator) -> Value:
    """A program has one, so that any owner can be taken for it."""
    known = t.program.gathered.setdefault("holder", ([Instance(Holder)], Variable(NEVER)))
    return static(known[0][0])


@outlined
@unchecked
def holder_of(memory: Any) -> Any:
    return bitcast(allocate(_holder_type(), memory=memory, held=None), Memory)


@unchecked
def _is_holder(owner: Any) -> Any:
    return load_int(offset(owner, KIND_AT), U16) == kind_number(_holder_type())


@inlined
@unchecked
def _blank(cls: Any) -> Any:
    made = native_blank(cls)
    return make_view(cls, holder_of(made._c_owner), made._c_data, False)


@inlined
@unchecked
def _at_address(cls: Any, address: int) -> Any:
    return make_view(cls, holder_of(allocate_items(Memory, 0)), bitcast(address, Address), False)


@outlined
@unchecked
def _hold(owner: Any, at: Address, size: int, target: Any) -> None:
    if not _is_holder(owner):
        fatal(BufferError, "a pointer cannot be stored in a buffer, which keeps nothing alive")
    holder = bitcast(owner, _holder_type())
    held = holder.held
    if held is None:
        held = holder.held = {}
    held[bitcast(at, int), size] = target


@outlined
@unchecked
def _hold_owner_for_call(owner: Any) -> None:
    state = state_of(context())
    if not state.held:
        state.held = new_handle(bitcast(holder_of(owner), Address))
    _hold(bitcast(object_of(state.held), Memory), bitcast(owner, Address), 0, owner)


@inlined
def _hold_for_call(value: Any) -> None:
    link()
    _hold_owner_for_call(value._c_owner)


@inlined
def _hold_target(parent: Any, at: Address, target: Any) -> None:
    link()
    if not isinstance(target, classes.Pointer):
        _hold_owner_for_call(target._c_owner)
    _hold(parent._c_owner, at, WORD, target._c_owner)


@inlined
def _hold_like(parent: Any, at: Address, size: int, original: Any) -> None:
    link()
    if not original._c_borrowed:
        _hold(parent._c_owner, at, size, original._c_owner)


@inlined
@unchecked
def _hold_bytes(parent: Any, at: Address, text: bytes) -> Any:
    link()
    _hold(parent._c_owner, at, WORD, bitcast(storage_of(text), Memory))
    return bitcast(offset(storage_of(text), TEXT_AT), int)


@inlined
@unchecked
def _lasting_text(text: bytes) -> Any:
    owner = bitcast(storage_of(text), Memory)
    _hold_owner_for_call(owner)
    return make_view(ctypes.c_char, owner, offset(owner, TEXT_AT), True)


@inlined
def _with_no_python(is_libc: Any, invoke: Any, *args: Any) -> Any:
    return invoke(*args)


REPLACEMENTS = (
    (listening.call_among_python, _with_no_python),
    (views.linked_blank, _blank),
    (views.linked_at_address, _at_address),
    (links.is_foreign, _is_holder),
    (links.hold_for_call, _hold_for_call),
    (links.hold_target, _hold_target),
    (links.hold_like, _hold_like),
    (links.hold_bytes, _hold_bytes),
    (links.lasting_text, _lasting_text),
)
