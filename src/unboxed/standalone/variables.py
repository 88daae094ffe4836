"""The code that makes, when a library is opened, the globals that were not compiled in.

Each is rebuilt as it stood once the file had been imported, with its sharing and its cycles.
"""

from __future__ import annotations

import functools
import struct
from dataclasses import dataclass, field
from typing import Any

from unboxed.frontend.bindings import Lessons
from unboxed.frontend.flow import Unreachable
from unboxed.frontend.observer import hook_for, stored_attribute
from unboxed.frontend.registry import OBSERVERS, cold, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, static
from unboxed.layouts.declarations import is_c_class
from unboxed.layouts.heap import CONTEXT
from unboxed.layouts.target import Target, target_for
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.memory import length, load, offset
from unboxed.standalone.c_globals import CGlobals
from unboxed.standalone.state import Unbuildable
from unboxed.types import POINTER, Instance, Marker, Record, classes

_PACKED = {int: "q", float: "d"}


@dataclass
class BuildLessons(Lessons):
    target: Target = field(default_factory=target_for)
    #: The C libraries whose functions the globals name.
    libraries: dict[str, None] = field(default_factory=dict)
    #: For each field of the globals that cannot be rebuilt, what is at fault.
    unbuildable: dict[str, str] = field(default_factory=dict)


@intrinsic
def make_variables(t: Translator) -> None:
    kind, lessons = t.program.globals, t.program.lessons
    assert isinstance(lessons, BuildLessons)
    lessons.unbuildable.clear()
    t.read(kind.shape)
    variables, builder = t.emit(ops.NEW, kind), _Builder(t, lessons)
    for name, binding in list(t.program.variables.items()):
        try:
            t.set_field(variables, name, builder.value(binding.read()), initialises=True)
        except Unbuildable as problem:
            lessons.unbuildable[name] = str(problem)
            if t.block.instrs and t.block.last.op is ops.FAIL:
                raise Unreachable from None
    address = t.emit(ops.BITCAST, POINTER, variables)
    t.set_field(t.emit(ops.CONTEXT, CONTEXT), "globals", address)


class _Builder:
    def __init__(self, t: Translator, lessons: BuildLessons) -> None:
        self._t, self._c_globals = t, CGlobals(t, lessons.target, lessons.libraries)
        self._made: dict[int, tuple[object, Value]] = {}

    def value(self, value: Any) -> Value:
        if self._t.is_constant(value):
            try:
                return self._t.constant(value)
            except Unreachable:
                raise Unbuildable("an int of more than 64 bits") from None
        if id(value) not in self._made:
            self._remember(value, self._build(value))
        return self._made[id(value)][1]

    def _remember(self, value: object, made: Value) -> Value:
        return self._made.setdefault(id(value), (value, made))[1]

    def _call(self, function: Any, *args: Value) -> Value:
        return self._t.call(static(function), list(args))

    def _build(self, value: Any) -> Value:
        cls = type(value)
        if is_c_class(cls):
            return self._c_globals.value(value)
        if cls is functools._lru_cache_wrapper:
            return self._cached(value)
        if cls not in (list, tuple, set, frozenset, dict, bytearray) and hook_for(OBSERVERS, cls):
            raise Unbuildable(f"an object of class `{cls.__name__}`")
        kind = self._t.program.observer.observe(value, (id(value),))
        if cls is bytearray:
            return self._call(bytearray, self._t.constant(bytes(value)))
        if isinstance(kind, Record):
            parts = value if cls is tuple else (getattr(value, name) for name in kind.names)
            made = [self.value(part) for part in parts]
            return self._t.pack(made) if cls is tuple else self._t.make_value(cls, made)
        assert isinstance(kind, Instance)
        if cls in (tuple, frozenset):
            items = self._fill(self._call(_empty, static(list), static(kind)), value)
            return self._call(_frozen, static(cls), static(kind), items)
        if cls not in (list, set, dict):
            return self._object(value, kind)
        container = self._remember(value, self._call(_empty, static(cls), static(kind)))
        if cls is list:
            return self._fill(container, value)
        keys = self._fill(self._call(_empty, static(list), static(kind)), value)
        if cls is set:
            self._call(_add_members, container, keys)
        else:
            values = self._fill(self._call(_empty_values, static(kind)), value.values())
            self._call(_add_entries, container, keys, values)
        return container

    def _cached(self, wrapper: Any) -> Value:
        """Its cache starts empty, so one that the import has filled would not be the same."""
        if wrapper.cache_info().misses:
            raise Unbuildable("a cache that is not empty")
        limit, typed = map(self._t.constant, wrapper.cache_parameters().values())
        decorator = self._call(functools.lru_cache, limit, typed)
        return self._t.call(decorator, [self.value(wrapper.__wrapped__)])

    def _fill(self, items: Value, values: Any) -> Value:
        """Numbers come from a constant, so that a long table costs no code."""
        classes_met = {type(value) for value in values}
        cls = classes_met.pop() if len(classes_met) == 1 else None
        if cls is float or (cls is int and all(-(2**63) <= n < 2**63 for n in values)):
            packed = struct.pack(f"<{len(values)}{_PACKED[cls]}", *values).decode("latin-1")
            self._call(_append_packed, items, static(cls), self._t.constant(packed))
        else:
            for value in values:
                self._call(_append, items, self.value(value))
        return items

    def _object(self, value: object, kind: Instance) -> Value:
        """Only the attributes that the program names are kept."""
        self._t.read(kind.root.shape)
        made = self._remember(value, self._t.emit(ops.NEW, kind))
        for name in list(kind.fields):
            is_field = kind.frozen and name in classes.field_names(kind.cls)
            held = getattr(value, name) if is_field else stored_attribute(value, name)
            if held is not Marker.UNSET:
                self._t.set_field(made, name, self.value(held), initialises=True)
        return made


# `kind` gives each observed type a specialisation, and so a place of allocation, of its own.


@cold
def _empty(cls: Any, kind: Any) -> Any:
    return cls()


@cold
def _empty_values(kind: Any) -> Any:
    return []


@cold
def _frozen(cls: Any, kind: Any, items: Any) -> Any:
    return cls(items)


@cold
def _append(items: Any, item: Any) -> None:
    items.append(item)


@cold
@unchecked
def _append_packed(items: Any, cls: Any, packed: str) -> None:
    for at in range(length(packed) // 8):
        items.append(load(offset(packed, TEXT_AT + 8 * at), cls, None, packed))


@cold
def _add_members(members: Any, keys: Any) -> None:
    for key in keys:
        members.add(key)


@cold
def _add_entries(table: Any, keys: Any, values: Any) -> None:
    for at in range(len(keys)):
        table[keys[at]] = values[at]
