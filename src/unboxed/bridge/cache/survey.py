"""Describes the Python objects that a program was compiled from, in a way that needs no addresses.

A survey numbers objects in the order that it meets them, and records all that the compiler may have
read of each. Two processes whose surveys have one digest have matching objects under each number,
so code that is right for one is right for the other.

Data that can change is not entered, because the compiled code checks it on every call.
"""

from __future__ import annotations

import abc
import enum
import os
import struct
import sys
import types
from collections.abc import Iterable
from typing import Any

from unboxed import host
from unboxed.bridge.cache import store

ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...))

_MOST_OBJECTS = 100_000
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# A class gains these, or they change, merely because it is used.
_INCIDENTAL = ("__slotnames__", "__annotations_cache__", "_abc_impl", "_value2member_map_")
_MADE_EMPTY = ("__annotations__", "__annotate_func__")
_DECLARATIONS = ("_fields", "_field_defaults", "_is_protocol", "_is_runtime_protocol")
_FUNCTION_PARTS = "__name__ __qualname__ __module__ __doc__ __code__ __defaults__ __closure__"
_CODE_PARTS = """co_code co_consts co_names co_varnames co_freevars co_cellvars co_flags co_argcount
    co_posonlyargcount co_kwonlyargcount co_exceptiontable co_linetable co_firstlineno co_filename
    co_qualname"""
_PARTS: dict[type, str] = {
    types.MethodType: "__func__ __self__",
    types.BuiltinFunctionType: "__name__ __self__",
    types.MethodWrapperType: "__name__ __self__",
    types.MethodDescriptorType: "__name__ __objclass__",
    types.ClassMethodDescriptorType: "__name__ __objclass__",
    types.WrapperDescriptorType: "__name__ __objclass__",
    types.MemberDescriptorType: "__name__ __objclass__",
    types.GetSetDescriptorType: "__name__ __objclass__",
    types.GenericAlias: "__origin__ __args__",
    types.UnionType: "__args__",
    property: "fget fset fdel",
    staticmethod: "__func__",
    classmethod: "__func__",
    struct.Struct: "format",
    slice: "start stop step",
}
_BUILT_IN_METHODS = types.MethodDescriptorType | types.WrapperDescriptorType


class Uncacheable(Exception):
    """Another process could not tell whether it has the same program."""


def is_fixed(module: object) -> bool:
    """Whether a module's version says what is in it: CPython's, NumPy's, and our own."""
    package = module.partition(".")[0] if isinstance(module, str) else ""
    if package in ("unboxed", "numpy"):
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or _STANDARD_LIBRARY
    return package in sys.stdlib_module_names and file.startswith(_STANDARD_LIBRARY)


def find_named(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in name.split(".") if name else ():
        owner, found = found, getattr(found, "__dict__", {}).get(part)
        if isinstance(owner, type) and type(found) in (staticmethod, classmethod, property):
            found = found.fget if type(found) is property else found.__func__
    return found


def public_name(value: Any) -> tuple[str, str] | None:
    """The module and the name by which any process finds a module, a class or a function."""
    if isinstance(value, types.ModuleType):
        module, name = value.__name__, ""
    elif callable(value):
        owner = value.__objclass__ if isinstance(value, _BUILT_IN_METHODS) else value
        module, name = getattr(owner, "__module__", ""), getattr(value, "__qualname__", "")
    else:
        return None
    is_text = isinstance(module, str) and isinstance(name, str)
    return (module, name) if is_text and find_named(module, name) is value else None


def describe_code(code: types.CodeType) -> str:
    def shown(part: Any) -> str:
        if isinstance(part, types.CodeType):
            return describe_code(part)
        if isinstance(part, tuple | frozenset):
            items = [shown(item) for item in part]
            return repr(items if isinstance(part, tuple) else ("set", sorted(items)))
        return hex(part) if type(part) is int else repr(part)

    return repr([shown(getattr(code, name)) for name in _CODE_PARTS.split()])


class Survey:
    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        #: The objects of which only the class and the identity are recorded.
        self.opaque: list[Any] = []
        self._facts: list[object] = []

    def digest(self) -> bytes:
        classes = [value for value in self.objects if isinstance(value, type)]
        virtual = [
            [host.is_virtual_subclass(cls, base) for cls in classes]
            for base in classes
            if isinstance(base, abc.ABCMeta)
        ]
        return store.digest(ascii((self._facts, virtual)).encode())

    def add(self, value: Any, deep: bool = False) -> None:
        """`deep` is for a declaration, such as a dataclass's fields, whose contents matter."""
        cls = type(value)
        if len(self._facts) > _MOST_OBJECTS:
            raise Uncacheable
        if cls in ATOMS:
            self._facts.append(hex(value) if cls is int else (value, _sign(value)))
        elif cls is tuple:
            self._add_all(value, deep)
        elif id(value) in self.numbers:
            self._facts.append(self.numbers[id(value)])
        else:
            self._number(value)
            self._describe(value, deep)

    def _number(self, value: object) -> None:
        self.numbers[id(value)] = len(self.objects)
        self.objects.append(value)

    def _add_all(self, values: Iterable[Any], deep: bool = False) -> None:
        self._facts.append("(")
        for value in values:
            self.add(value, deep)
        self._facts.append(")")

    def _add_parts(self, value: object, names: str, deep: bool = False) -> None:
        self._add_all((getattr(value, name, None) for name in names.split()), deep)

    def _describe(self, value: Any, deep: bool) -> None:
        cls = type(value)
        if isinstance(value, types.MemberDescriptorType | types.GetSetDescriptorType):
            cls = cls.__mro__[-2]  # as it was before its class had any handles
        name = public_name(value)
        if name and is_fixed(name[0]):
            package = sys.modules.get(name[0].partition(".")[0])
            self._facts.append((name, getattr(package, "__dict__", {}).get("__version__")))
            if isinstance(value, types.ModuleType):
                self.add(vars(value))
            return
        if cls is not type:
            self.add(cls)
        if isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, types.ModuleType):
            self._add_parts(value, "__name__ __dict__")
        elif cls is types.FunctionType:
            self._add_parts(value, f"{_FUNCTION_PARTS} __globals__ __dict__")
            self._add_all((value.__kwdefaults__ or {}).items())
            self._add_members(vars(value))
        elif cls is types.CodeType:
            self._facts.append(describe_code(value))
        elif hasattr(cls, "__unboxed__") and "__wrapped__" in getattr(value, "__dict__", ()):
            self._add_parts(value, "__wrapped__ __unboxed_hints__", deep=True)
            self._add_parts(value, "__dict__")
            self._facts.append(ascii(getattr(value, "_options", None)))
        elif cls in _PARTS:
            self._add_parts(value, _PARTS[cls])
            self._facts.append(_is_exported_method(value))
        elif cls is frozenset or (deep and cls is set):
            self._add_all(sorted(value, key=lambda v: ascii(v) if type(v) in ATOMS else ""))
        elif deep and cls in (list, dict):
            self._add_all(value.items() if cls is dict else value, deep)
        elif not self._add_state(value, deep):
            self.opaque.append(value)

    def _add_class(self, cls: type) -> None:
        self._add_parts(cls, "__name__ __qualname__ __module__")
        self._add_all(cls.__mro__[1:])
        self._add_members(vars(cls))

    def _add_members(self, members: Any) -> None:
        """A plain attribute is read only under a guard, or on every call, so its name is enough."""
        for name, member in list(members.items()):
            if name in _INCIDENTAL or (name in _MADE_EMPTY and not member):
                continue
            self._facts.append(name)
            declares = name in _DECLARATIONS or str(name)[:1] == str(name)[-1:] == "_"
            if declares or callable(member) or hasattr(type(member), "__get__"):
                self.add(member, deep=declares)
            else:
                self._facts.append(member is None)

    def _add_state(self, value: Any, deep: bool) -> bool:
        """Enter an object that may have been compiled in. Says whether it is one."""
        cls = type(value)
        if cls.__module__ == "typing":
            self._add_parts(value, "__name__ __origin__ __args__ __metadata__ __forward_arg__")
            self._add_parts(value, "__supertype__")
        elif cls.__module__ == "dataclasses" or isinstance(value, enum.Enum):
            self._add_attributes(value, deep)
        elif not is_fixed(cls.__module__):
            frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
            if not (frozen or isinstance(value, tuple) or hasattr(cls, "__get__")):
                return False
            self._add_attributes(value, deep=False)
        elif callable(value) or hasattr(cls, "__get__") or _hashes_by_value(cls):
            try:
                self.add(value.__reduce_ex__(4), deep=True)
            except (TypeError, ValueError):
                self._add_attributes(value, deep=False)
                return False
            self._add_parts(value, "__wrapped__")
        else:
            return False
        return True

    def _add_attributes(self, value: Any, deep: bool) -> None:
        slots = [
            name
            for base in type(value).__mro__
            for name, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType)
        ]
        self._add_parts(value, " ".join(slots), deep)
        self._add_all(list(getattr(value, "__dict__", {}).items()), deep)
        self._add_parts(value, "__dict__")
        self._add_all(tuple.__iter__(value) if isinstance(value, tuple) else ())


def _hashes_by_value(cls: Any) -> bool:
    return cls.__hash__ is not None and cls.__hash__ is not object.__hash__


def _is_exported_method(value: Any) -> bool:
    """Whether this is a module's own function that happens to be a method, as in `random`."""
    module = type(getattr(value, "__self__", None)).__module__
    return find_named(module, getattr(value, "__name__", "")) is value


def _sign(value: object) -> object:
    """The text of a NaN leaves out its sign."""
    if isinstance(value, float) and value != value:
        return struct.pack("d", value)
    return None
