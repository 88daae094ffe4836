"""Rebuilds global ctypes objects, and all that their pointers lead to, when a library is opened.

A function of a C library becomes a symbol, for the linker to find.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, integer, static
from unboxed.layouts.declarations import declaration_of, is_c_class
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.layouts.images import Images, StrayPointer, image_of
from unboxed.layouts.places import has_same_bytes
from unboxed.layouts.target import Target, target_for
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.prototypes import signature_for
from unboxed.lib.modules.ctypes.views import function_view, is_linked, make_view
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import (
    allocate_items,
    length,
    load,
    offset,
    store,
    symbol,
)
from unboxed.runtime.stacks import WORD
from unboxed.standalone.handles import pin
from unboxed.standalone.links import holder_of
from unboxed.standalone.state import Unbuildable
from unboxed.types.machine import Address


class CGlobals:
    def __init__(self, t: Translator, target: Target, libraries: dict[str, None]) -> None:
        """`libraries` gains the name of each C library whose functions are used."""
        self._t, self._target, self._libraries = t, target, libraries
        self._images = Images()
        self._copies: dict[int, Value] = {}
        self._unlinked: list[Any] = []
        for binding in t.program.variables.values():
            # A pointer that was cast from `byref` does not know its target, but a global may be it.
            neighbours = binding.holder.values() if isinstance(binding.holder, dict) else ()
            for value in (binding.read(), *neighbours):
                if is_c_class(type(value)):
                    self._images.meet(value)

    def value(self, value: Any) -> Value:
        if isinstance(value, classes.CFunction):
            return self._function(value)
        self._check(type(value))
        try:
            place = self._place(*self._images.place_of(value))
            while self._unlinked:
                whole = self._unlinked.pop()
                for at, *target in self._images.relocations(whole):
                    self._call(_point, self._copies[id(whole)], integer(at), *self._place(*target))
        except StrayPointer:
            raise Unbuildable("the address of memory that no ctypes object owns") from None
        return self._call(_view, static(type(value)), *place)

    def _call(self, function: Any, *args: Value) -> Value:
        return self._t.call(static(function), list(args))

    def _check(self, cls: Any, places_only: bool = False) -> None:
        if classes.reaches_functions(cls):
            raise Unbuildable("a pointer to a C function")
        if not has_same_bytes(declaration_of(cls), target_for(), self._target, places_only):
            raise Unbuildable(f"a `{cls.__name__}`, whose bytes differ on {self._target.triple}")

    def _place(self, whole: Any, distance: int) -> tuple[Value, Value]:
        if id(whole) not in self._copies:
            if isinstance(whole, bytearray):
                raise Unbuildable("a ctypes object that shares a bytearray")
            if is_c_class(type(whole)):
                self._check(type(whole))
            text = self._t.constant(image_of(whole).decode("latin-1"))
            self._copies[id(whole)] = self._call(_copy, text)
            self._unlinked.append(whole)
        return self._copies[id(whole)], integer(distance)

    def _function(self, function: Any) -> Value:
        name, library = getattr(function, "__name__", ""), classes.library_of(function)
        if library is None or not (name.isidentifier() and name.isascii()):
            raise Unbuildable("a pointer to a C function")
        if classes.address_of(library[name]) != classes.address_of(function):
            raise Unbuildable("a C function that has been renamed")
        signature = signature_for(function)
        for cls in filter(None, (signature.result, *signature.arguments)):
            self._check(cls, places_only=True)
        self._libraries |= dict.fromkeys(filter(None, [library._name]))
        address = symbol.expand(self._t, self._t.constant(name))
        return self._call(_function_at, static(type(function)), static(signature), address)


@cold
@unchecked
def _copy(image: str) -> Any:
    """Its owner, which is pinned since C's pointers to it keep nothing alive, and its bytes."""
    memory = allocate_items(Memory, length(image))
    c.memcpy(offset(memory, DATA_AT), offset(image, c.TEXT_AT), length(image))
    owner = holder_of(memory) if is_linked() else memory
    pin(bitcast(owner, Address))
    return owner, offset(memory, DATA_AT)


@cold
@unchecked
def _point(copy: Any, at: int, target: Any, distance: int) -> None:
    store(copy[1] + at, bitcast(target[1], int) + distance)  # which may lie outside its target


@inlined
@unchecked
def _view(cls: Any, copy: Any, distance: int) -> Any:
    memory, data = copy[0], copy[1] + distance
    is_value = issubclass(cls, classes.Pointer) and not is_linked()
    return make_view(cls, memory, load(data, Address) if is_value else data, False)


@unchecked
def _function_at(cls: Any, signature: Any, address: Address) -> Any:
    memory = allocate_items(Memory, WORD)
    store(offset(memory, DATA_AT), address)
    return function_view(cls, signature, memory, offset(memory, DATA_AT), False)
