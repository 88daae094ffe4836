"""Rebuilds global ctypes objects, and all that their pointers lead to, when a library is opened."""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.backend.constants import _image, _kept_alive, _pointer_places, _start
from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, integer, static
from unboxed.layouts.declarations import is_c_class
from unboxed.layouts.heap import Memory
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.views import DATA_AT, is_linked, make_view
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate_items, context, length, load, offset, store
from unboxed.runtime.stacks import WORD, push
from unboxed.standalone.state import Unbuildable, state_of
from unboxed.types.machine import Address


class CGlobals:
    def __init__(self, t: Translator) -> None:
        self._t = t
        #: The objects that own the memory which a pointer may lead to, and the copies made so far.
        self._known: dict[int, Any] = {}
        self._copies: dict[int, Value] = {}
        for binding in t.program.variables.values():
            # A pointer that was cast from `byref` does not know its target, but a global may be it.
            neighbours = binding.holder.values() if isinstance(binding.holder, dict) else ()
            for value in (binding.read(), *neighbours):
                if is_c_class(type(value)):
                    self._meet(value)

    def value(self, value: Any) -> Value:
        if _reaches_functions(type(value)):
            raise Unbuildable("a pointer to a C function")
        self._meet(value)
        return self._t.call(
            static(_view), [static(type(value)), *self._place(ctypes.addressof(value))]
        )

    def _copy_of(self, whole: Any) -> Value:
        if id(whole) not in self._copies:
            if not isinstance(whole, bytes) and _reaches_functions(type(whole)):
                raise Unbuildable("a pointer to a C function")
            image = _image(whole)
            text = self._t.constant(image.decode("latin-1"))
            copy = self._copies[id(whole)] = self._t.call(static(_copy), [text])
            for at, is_certain in sorted(set(_pointer_places(type(whole), 0, True))):
                target = int.from_bytes(image[at : at + WORD], "little")
                if target and (is_certain or self._owner(target) is not None):
                    self._t.call(static(_point), [copy, integer(at), *self._place(target)])
        return self._copies[id(whole)]

    def _place(self, target: int) -> tuple[Value, Value]:
        whole = self._owner(target)
        if whole is None:
            raise Unbuildable("the address of memory that no ctypes object owns")
        return self._copy_of(whole), integer(target - _start(whole))

    def _owner(self, target: int) -> Any:
        for past_end in (0, 1):  # a pointer may stand just after its object
            for whole in self._known.values():
                if 0 <= target - _start(whole) < len(_image(whole)) + past_end:
                    return whole
        return None

    def _meet(self, value: Any) -> None:
        owners = (whole for whole in _kept_alive(value) if getattr(whole, "_b_needsfree_", True))
        self._known |= {id(whole): whole for whole in owners}


def _reaches_functions(cls: type) -> bool:
    return any(issubclass(leaf, classes.CFunction) for leaf in classes._reachable(cls))


@cold
@unchecked
def _copy(image: str) -> Any:
    """It is pinned, with no handle, since C's pointers to it keep nothing alive."""
    memory = allocate_items(Memory, length(image))
    c.memcpy(offset(memory, DATA_AT), offset(image, c.TEXT_AT), length(image))
    push(context().pinned, bitcast(memory, Address))
    push(state_of(context()).handles, NULL)
    return memory


@cold
@unchecked
def _point(memory: Any, at: int, target: Any, distance: int) -> None:
    store(offset(memory, DATA_AT + at), offset(target, DATA_AT + distance))


@inlined
@unchecked
def _view(cls: Any, memory: Any, distance: int) -> Any:
    data = offset(memory, DATA_AT + distance)
    is_value = issubclass(cls, classes.Pointer) and not is_linked()
    return make_view(cls, memory, load(data, Address) if is_value else data, False)
