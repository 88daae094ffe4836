"""Assigns and deletes attributes, through whatever hooks and descriptors a class has."""

from __future__ import annotations

import dataclasses
import types
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.attributes import Attributes, is_descriptor, refuse_attribute
from unboxed.frontend.bindings import Binding
from unboxed.frontend.flow import UNBOUND
from unboxed.frontend.lookup import is_builtin, lookup
from unboxed.ir.nodes import NOTHING, Const, Value, static
from unboxed.layouts.heap import FAILURE
from unboxed.syntax import generated
from unboxed.types import STR, Instance, Static, classes
from unboxed.types.model import name_of


class Assigning(Attributes):
    def set_attribute(self, owner: Value, name: str, value: Value, raw: bool = False) -> Value:
        """Assign an attribute, or delete it with UNBOUND. `raw` is `object.__setattr__`."""
        return self.split(owner, lambda one: self._set(one, name, value, raw))

    def _set(self, owner: Value, name: str, value: Value, raw: bool) -> Value:
        held, cls = owner.type, owner.type.cls
        if isinstance(held, Static) and held.value is not None:
            self._set_static(held.value, name, value)
            return NOTHING
        found = self.find(cls, name)
        constructing = generated.was_written_here(self.source)
        if classes.forbids_assigning(cls, name) and not (raw or constructing):
            self.fail(dataclasses.FrozenInstanceError, f"cannot assign to field '{name}'")
        hook = self.find(cls, "__delattr__" if value is UNBOUND else "__setattr__")
        if hook and not (raw or is_builtin(hook.owner) or classes.is_frozen(cls)):
            args = [] if value is UNBOUND else [value]
            self.call(static(hook.value), [owner, Const(STR, name), *args])
            return NOTHING
        if found and isinstance(found.value, property):
            accessor, args = (
                (found.value.fdel, []) if value is UNBOUND else (found.value.fset, [value])
            )
            if accessor is None:
                if is_builtin(found.owner):  # CPython's own may well have a setter
                    refuse_attribute(cls, name, "assigning ")
                self.fail(
                    AttributeError, f"property '{name}' of '{cls.__name__}' object has no setter"
                )
            self.call(static(accessor), [owner, *args])
            return NOTHING
        if found and is_builtin(type(found.value)):
            if setter := lookup(type(found.value), "__write__"):
                self.call(static(setter.value), [static(found.value), owner, value])
                return NOTHING
        intercepts = found and any(is_descriptor(found.value, m) for m in ("__set__", "__delete__"))
        if found and intercepts and isinstance(held, Instance):
            method, args = ("__delete__", []) if value is UNBOUND else ("__set__", [value])
            self.call_method(self.constant(found.value), method, [owner, *args])
            return NOTHING
        computed = found is not None and self._overrides_fields(found)
        if computed or held is FAILURE or (raw and getattr(held, "frozen", True)):
            if not (self.source.is_library and self._has_fields(held, name)):
                refuse_attribute(cls, name, "assigning ")
        in_slot = found is not None and isinstance(found.value, types.MemberDescriptorType)
        has_room = in_slot or cls.__dictoffset__ != 0 or self.source.is_library
        if not self._has_fields(held, name) or not has_room:
            if cls.__dictoffset__ != 0:
                refuse_attribute(cls, name, "assigning ")
            self._missing(owner, name)
        if value is UNBOUND:
            self.if_set(self.get_field(owner, name), lambda: self._missing(owner, name))
        self.set_field(owner, name, value)
        return NOTHING

    def _set_static(self, holder: Any, name: str, value: Value) -> None:
        if isinstance(holder, types.ModuleType | types.FunctionType):
            self.store_binding(Binding(vars(holder), name), value)
        elif isinstance(holder, type) and name in vars(holder) and not is_builtin(holder):
            if hasattr(type(vars(holder)[name]), "__get__") or value is UNBOUND:
                refuse_attribute(holder, name, "replacing ")
            self.store_binding(Binding(holder, name), value)
        else:
            raise CompileError(
                f"adding the attribute `{name}` to `{name_of(holder)}` is not supported",
                "give it a first value in the body of that class.",
            )
