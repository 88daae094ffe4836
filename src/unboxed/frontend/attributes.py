"""Reads attributes and methods, found as CPython finds them, for each member of a union."""

from __future__ import annotations

import enum
import functools
import types
import typing
from abc import abstractmethod
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import observer, registry
from unboxed.frontend.arguments import Keywords
from unboxed.frontend.bindings import ABSENT, Binding
from unboxed.frontend.calls import Calls
from unboxed.frontend.lookup import (
    CONTENTS,
    Found,
    is_builtin,
    is_stand_in,
    lookup,
    modelled_home,
    wraps_container,
)
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Value, static
from unboxed.layouts.heap import FAILURE
from unboxed.syntax import generated
from unboxed.types import (
    INT,
    NONE,
    STR,
    UNSET,
    Instance,
    Pointer,
    Record,
    Scalar,
    Static,
    Type,
    classes,
)
from unboxed.types.enums import Enumerated
from unboxed.types.model import name_of

# These methods of `str` show or give back their arguments, which must so keep their own classes.
_KEEP_CLASSES = ("__mod__", "__rmod__", "format", "partition", "rpartition")
_TUPLE_OPERATORS = [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "add")]
_IN_PLACE = ("__iadd__", "__imul__", "__ior__")
_ACCESSORS = {"fget": "fget", "fset": "fset", "fdel": "fdel", "__set__": "fset"}
_NAMES = ("__name__", "__qualname__", "__module__", "__doc__")


def _is_function(value: object) -> bool:
    return isinstance(value, types.FunctionType | registry.Intrinsic) or hasattr(
        type(value), "__unboxed__"
    )


def is_descriptor(value: object, method: str) -> bool:
    """Whether the value's class defines this part of the descriptor protocol in Python."""
    return isinstance(getattr(type(value), method, None), types.FunctionType)


def _is_disguised(held: Type) -> bool:
    if isinstance(held, Enumerated):
        return issubclass(held.cls, str)
    return isinstance(held, Instance) and classes.is_named_tuple(held.cls)


class Attributes(Calls):
    def find(self, cls: type, name: str, after: type | None = None) -> Found | None:
        """Look `name` up on a class, with a guard in case the class is changed later."""
        found = lookup(cls, name, after)
        if not is_builtin(cls) and not is_stand_in(cls):
            binding = Binding(found.owner if after and found else cls, name)
            # Even a plain value is guarded, since a property in its place would hide the field.
            changes = (
                found and {binding, Binding(found.owner, name)} & self.program.lessons.variable
            )
            plain = found and not hasattr(type(found.value), "__get__")
            if not plain or (found and not changes and self.is_constant(found.value)):
                self.program.guards[binding] = binding.read()
        return found

    def special(self, owner: Value, name: str, /, *args: Value, **keywords: Value) -> Value | None:
        found = self.find(owner.type.cls, name)
        if found is None or found.value is None:
            if found and not is_builtin(found.owner) and name != "__hash__":
                self.fail(TypeError, f"'{name_of(owner.type.cls)}' object has `{name} = None`")
            return None
        if type(owner.type) in (Scalar, Pointer) and is_builtin(found.owner):
            if type(found.value) is types.FunctionType:  # the commonest case needs no bound method
                return self.call(static(found.value), [owner, *args], keywords)
        return self._call_bound(self._bound(found, name, owner), name, list(args), keywords)

    def _call_bound(
        self, method: Value, name: str, args: list[Value], keywords: Keywords | None
    ) -> Value:
        if isinstance(method.type, Record) and method.type.cls is types.MethodType:
            receiver = method.type.items[1].cls
            compares_tuples = name in _TUPLE_OPERATORS and issubclass(receiver, tuple)
            if (receiver is str and name not in _KEEP_CLASSES) or (
                compares_tuples and self._is_model(receiver, name)
            ):
                args = [self.as_plain(argument) for argument in args]
        return self.call(method, args, keywords)

    def _is_model(self, cls: type, name: str) -> bool:
        found = lookup(cls, name)
        return found is not None and is_builtin(found.owner)

    def as_plain(self, value: Value) -> Value:
        """A string or a tuple that is not stored as one, as the models of those need it."""

        def plain(one: Value) -> Value:
            if isinstance(one.type, Enumerated):
                return self.get_attribute(one, "_value_")
            return self.pack([self.get_field(one, n) for n in classes.field_names(one.type.cls)])

        return self.partition(value, _is_disguised, lambda v: self.split(v, plain), lambda v: v)

    def has_special(self, held: Type, name: str) -> bool:
        found = self.find(held.cls, name)
        return found is not None and found.value is not None

    def _call_static(self, target: Any, args: list[Value], keywords: Keywords) -> Value:
        """A method of a built-in class may come from Python as a value, as in `key=str.lower`."""
        if not registry.replacement_for(target) and (home := modelled_home(target)) is not None:
            return self.call_method(self.constant(home), target.__name__, args, keywords)
        return super()._call_static(target, args, keywords)

    def call_method(
        self, owner: Value, name: str, args: list[Value], keywords: Keywords | None = None
    ) -> Value:
        return self.split(
            owner, lambda one: self._call_bound(self.get_attribute(one, name), name, args, keywords)
        )

    def is_method(self, held: Type, name: str) -> bool:
        """Whether reading this attribute gives a bound method, with no other effect."""
        if isinstance(held, Static) or held.cls is super or wraps_container(held.cls):
            return False
        found = self.find(held.cls, name)
        if found is None or not _is_function(found.value):
            return False
        return not self._has_fields(held, name) or self.read(held.field(name)) == UNSET  # type: ignore[attr-defined]

    def _has_fields(self, held: Type, name: str) -> bool:
        """Whether the program may keep an attribute of this name on objects of this type."""
        if not isinstance(held, Instance):
            return False
        if held.shape.sealed:
            return name in held.fields and self.source.is_library
        if self.source.is_library and name.startswith("_") and not name.endswith("__"):
            return not is_builtin(held.cls) or lookup(held.cls, name) is None
        return not is_builtin(held.cls) or issubclass(held.cls, BaseException)

    def get_attribute(self, owner: Value, name: str) -> Value:
        return self.split(owner, lambda one: self._get(one, name))

    def get_as_user(self, owner: Value, name: str) -> Value:
        """For where CPython's library does heed what a subclass of `list` or `dict` adds."""
        return self.split(owner, lambda one: self._get(one, name, heeds_subclass=True))

    def _get(self, owner: Value, name: str, heeds_subclass: bool = False) -> Value:
        held = owner.type
        if isinstance(held, Static) and (known := self._get_static(held.value, name)):
            return known
        if held.cls is super:
            after, me = self.parts(owner)
            return self.split(me, lambda one: self._get_inherited(one, name, self.known(after)))
        if self.source.is_library and not heeds_subclass and wraps_container(held.cls):
            # Like CPython's own functions, the library's take no notice of overriding methods.
            is_inherited = hasattr(list if list in held.cls.__mro__ else dict, name)
            if (is_inherited or name.startswith("_")) and not name.startswith("__"):
                return self.get_attribute(self.get_field(owner, CONTENTS), name)
        if name == "__class__":
            return self.call(static(type), [owner])
        if name == "__dict__":
            return self.helper("attributes_of", owner)
        if name == "__name__" and isinstance(held, Record) and held.cls is types.FunctionType:
            if "_name_static" in held.names:
                return self.extract(owner, "_name_static")
            return Const(STR, self.known(self.extract(owner, "_source_static")).name)
        if isinstance(held, Enumerated) and (stored := self._get_of_member(owner, held, name)):
            return stored
        visible = (
            self.source.is_library or not is_builtin(held.cls) or self._cpython_has(held, name)
        )
        if isinstance(held, Record) and name in held.names and visible:
            return self.extract(owner, name)
        found = self.find(held.cls, name) if visible else None

        def from_class() -> Value:
            if found and not isinstance(found.value, types.MemberDescriptorType):
                if self._may_fall_back(found, held):
                    return self.helper("computed_or_fallback", owner, Const(STR, name))
                return self._bound(found, name, owner)
            if found and found.unsupported:
                refuse_attribute(held.cls, name)
            return self.special(owner, "__getattr__", Const(STR, name)) or self._missing(
                owner, name
            )

        hides = found and self._overrides_fields(found) and hasattr(type(found.value), "__get__")
        if self._has_fields(held, name) and not hides:
            return self.if_set(self.get_field(owner, name), from_class)
        return from_class()

    def _get_inherited(self, me: Value, name: str, after: type) -> Value:
        """An attribute of `super(after, me)`, which has none if `me` is None."""
        on_class = isinstance(me.type, Static) and isinstance(me.type.value, type)
        cls = self.known(me) if on_class else me.type.cls
        above = (me.type != NONE and self.find(cls, name, after)) or self._missing(me, name)
        return self._on_class(above, name, cls) if on_class else self._bound(above, name, me)

    def _may_fall_back(self, found: Found, held: Type) -> bool:
        """Whether `__getattr__` would be asked, if computing an attribute raised AttributeError."""
        is_computed = isinstance(found.value, property) or is_descriptor(found.value, "__get__")
        fallback = self.find(held.cls, "__getattr__") if is_computed else None
        owners = (found.owner, fallback.owner) if fallback else ()
        return bool(owners) and not any(is_builtin(cls) or is_stand_in(cls) for cls in owners)

    def computed(self, owner: Value, name: str) -> Value:
        found = self.find(owner.type.cls, name)
        assert found is not None
        return self._bound(found, name, owner)

    def _get_of_member(self, member: Value, kind: Enumerated, name: str) -> Value | None:
        """What the members of an enum hold themselves, chosen by the code."""
        if name == "_value_" and kind.by_value:
            return self.emit(ops.CAST, INT, member)
        if name == "_name_" and kind.is_flag:
            return self.helper("flag_name", member)
        if not any(name in vars(choice) for choice in kind.choices):
            other = kind.cls.__members__.get(name) if name not in ("name", "value") else None
            return self.constant(other) if other is not None and hasattr(other, name) else None

        def read(choice: Any) -> Value:
            if name in ("_name_", "_value_"):
                return self.constant(vars(choice)[name])
            binding = Binding(vars(choice), name)
            return self.load_binding(binding, lambda: self._missing(member, name))

        def among(choices: list[Any]) -> Value:
            if len(choices) == 1:
                return read(choices[0])
            is_first = self.compare("eq", member, self.constant(choices[0]))
            return self.choose(is_first, lambda: read(choices[0]), lambda: among(choices[1:]))

        return among(kind.choices)

    def _cpython_has(self, held: Type, name: str) -> bool:
        cls = BaseException if held is FAILURE else held.cls
        if is_stand_in(cls):
            return not name.startswith("_") or name.endswith("__")
        return any(name in vars(base) for base in cls.__mro__)

    def _overrides_fields(self, found: Found) -> bool:
        is_storage = isinstance(found.value, types.MemberDescriptorType) or classes.is_named_tuple(
            found.owner
        )
        return hasattr(type(found.value), "__set__") and (
            isinstance(found.value, property) or not is_storage
        )

    def _missing(self, owner: Value, name: str) -> NoReturn:
        if is_stand_in(owner.type.cls) and not self.source.is_library:
            refuse_attribute(owner.type.cls, name)
        self.fail(AttributeError, f"'{name_of(owner.type.cls)}' object has no attribute '{name}'")

    def _get_static(self, value: Any, name: str) -> Value | None:
        if isinstance(value, types.ModuleType):

            def missing() -> Value:
                if hasattr(value, name):  # through the module's own `__getattr__`
                    registry.load_libraries()
                    return self.constant(getattr(value, name))
                self.fail(AttributeError, f"module '{value.__name__}' has no attribute '{name}'")

            return self.load_binding(Binding(vars(value), name), missing)
        if isinstance(value, property) and name in _ACCESSORS:
            return static(getattr(value, _ACCESSORS[name]))
        if name in _NAMES and hasattr(value, name):
            return self.constant(getattr(value, name))
        if isinstance(value, type) and name in ("__mro__", "__bases__"):
            return self.constant(getattr(value, name))
        if isinstance(value, enum.EnumType) and name in value.__members__:
            return self.constant(value.__members__[name])
        if isinstance(origin := typing.get_origin(value), type) and not name.startswith("__"):
            return self._get_static(origin, name)
        if origin and name in ("__origin__", "__args__"):
            return self.constant(getattr(value, name))
        if isinstance(value, type):
            if isinstance(getattr(type(value), name, None), property):
                return None  # that of the metaclass comes first
            if found := self.find(value, name):
                return self._on_class(found, name, value)
            if not hasattr(value, name):
                self.fail(
                    AttributeError, f"type object '{value.__name__}' has no attribute '{name}'"
                )
        elif isinstance(value, types.FunctionType) and name in vars(value):
            return self.load_binding(
                Binding(vars(value), name), lambda: self._missing(static(value), name)
            )
        elif not is_builtin(type(value)) and observer.stored_attribute(value, name) is not ABSENT:
            return self.constant(getattr(value, name))  # as for a field of a dataclass
        return None

    def _on_class(self, found: Found, name: str, cls: type) -> Value:
        """An attribute that is read from the class itself."""
        attribute = found.value
        if found.unsupported:
            refuse_attribute(found.owner, name)
        if isinstance(attribute, staticmethod):
            return static(attribute.__func__)
        if isinstance(attribute, classmethod):
            function = self._function(found._replace(value=attribute.__func__))
            return self._method(function, static(cls))
        if _is_function(attribute):
            return self._function(found)
        if isinstance(attribute, property) and not is_builtin(found.owner):
            return static(attribute)
        if hasattr(type(attribute), "__get__"):
            raise CompileError(
                f"the descriptor `{cls.__name__}.{name}` is not supported here",
                "use a method, a property of an instance or a plain attribute.",
            )
        if is_builtin(found.owner):
            return self.constant(attribute)
        binding = Binding(found.owner, name)
        if cls is not found.owner and binding not in self.program.lessons.variable:
            self.guard(Binding(cls, name))  # a subclass may come to hide it
        return self.load_binding(binding, lambda: self._missing(static(cls), name))

    def _function(self, found: Found) -> Value:
        if generated.is_generated(found.value):
            return static(self.source_for(found.value, found.owner))
        return static(found.value)

    def _bound(self, found: Found, name: str, owner: Value) -> Value:
        """A class's attribute that is read through one of its instances."""
        attribute = found.value
        if found.unsupported:
            refuse_attribute(owner.type.cls, name)
        if isinstance(owner.type, Enumerated) and found.owner in (int, str):
            if own := vars(registry.HELPERS["MixedIn"]).get(name):
                return self._method(static(own), owner)
            owner = self.get_attribute(owner, "_value_")
        elif found.owner is tuple:
            owner = self.as_plain(owner)
        elif found.owner in (list, dict) and wraps_container(owner.type.cls):
            if name == "__getitem__" and self.has_special(owner.type, "__missing__"):
                return self._method(static(registry.HELPERS["item_or_missing"]), owner)
            if name not in _IN_PLACE:  # which must give back the object itself
                owner = self.get_field(owner, CONTENTS)
        if _is_function(attribute):
            return self._method(self._function(found), owner)
        if isinstance(attribute, property | types.DynamicClassAttribute) and attribute.fget:
            return self.call(static(attribute.fget), [owner])
        if isinstance(attribute, functools.cached_property):
            value = self.call(static(attribute.func), [owner])
            self.set_attribute(owner, name, value, raw=True)
            return value
        if is_builtin(type(attribute)) and (getter := lookup(type(attribute), "__read__")):
            return self.call(static(getter.value), [static(attribute), owner])
        if is_descriptor(attribute, "__get__"):
            details = [owner, static(owner.type.cls)]
            return self.call_method(self.constant(attribute), "__get__", details)
        return self._on_class(found, name, owner.type.cls)

    def _method(self, function: Value, owner: Value) -> Value:
        return self.make_record(types.MethodType, _function_static=function, _owner=owner)

    @abstractmethod
    def set_attribute(self, owner: Value, name: str, value: Value, raw: bool = False) -> Value: ...


def refuse_attribute(cls: type, name: str, doing: str = "") -> NoReturn:
    raise CompileError(
        f"{doing}`{cls.__name__}.{name}` is not supported",
        "write it another way, or do it outside the compiled function. "
        "docs/supported.md lists what compiles.",
    )
