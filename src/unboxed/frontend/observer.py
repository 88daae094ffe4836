"""The types of values that come from Python: arguments, and globals that can change.

A container has one type for each place where it is found, and an object one for its class, so
recursive data has a finite type. An attribute is looked at only once the code names it.
"""

from __future__ import annotations

import enum
import functools
import types
import typing
from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.bindings import Lessons, Restart
from unboxed.frontend.lookup import CONTENTS, wraps_container
from unboxed.host import Handle
from unboxed.syntax.constructors import always_set
from unboxed.types import (
    ITEMS,
    NEVER,
    STR,
    UNSET,
    Instance,
    Marker,
    Record,
    Scalar,
    Static,
    Type,
    classes,
    merge,
    tuple_of,
    widen,
)
from unboxed.types.enums import Enumerated

Place = tuple[Hashable, ...]

# Longer or deeper tuples are stored out of line, as tuples of unknown length.
MAX_TUPLE_LENGTH = 16
MAX_TUPLE_DEPTH = 5
# Containers nested more deeply than this share one recursive type.
_MAX_PLACE = 8

#: The attributes by which one exception leads to another.
LINKS = ("__cause__", "__context__", "__suppress_context__")

_STATIC = (
    type,
    type(None),
    types.ModuleType,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.EllipsisType,
    types.NotImplementedType,
    types.UnionType,
    types.GenericAlias,
    registry.Intrinsic,
    Marker,
    Type,
)


def is_static(value: object) -> bool:
    """Whether a value is used when compiling, and has no data when running."""
    if isinstance(value, (*_STATIC, *registry.STATIC_CLASSES)) or type(value) is object:
        return True
    if type(value).__module__ in ("typing", "dataclasses") or hasattr(type(value), "__unboxed__"):
        return True
    return callable(value) and registry.replacement_for(value) is not None


def hook_for(table: dict[type, Any], cls: type) -> Any:
    """The library's hook for exactly this class, or for all the classes of its metaclass."""
    return table.get(cls) or table.get(type(cls))


def stored_attribute(value: object, name: str) -> Any:
    """What the object itself holds under `name`, leaving its class aside."""
    if name == "_args" and isinstance(value, BaseException):
        return value.args
    if name == CONTENTS:
        return list.copy(value) if isinstance(value, list) else dict(dict.items(value))  # type: ignore[arg-type]
    if name in LINKS and isinstance(value, BaseException):
        return getattr(value, name)
    slot = getattr(type(value), name, None)
    if isinstance(slot, types.MemberDescriptorType):
        return getattr(value, name, Marker.UNSET)
    return getattr(value, "__dict__", {}).get(name, Marker.UNSET)


def check_class(cls: type) -> None:
    """Refuse a class whose instances do not behave as plain objects."""

    def refuse(what: str) -> typing.NoReturn:
        raise CompileError(
            f"class `{cls.__name__}` {what}, which is not supported",
            "use a plain class or a dataclass, or keep this object out of compiled code.",
        )

    for base in cls.__mro__[:-1]:
        if base.__module__ == "builtins" and issubclass(base, BaseException):
            continue
        if base is types.SimpleNamespace or (base is tuple and classes.is_named_tuple(cls)):
            continue
        if base.__module__ == "typing" or (base in (list, dict) and wraps_container(cls)):
            continue
        is_native = isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        if is_native or not classes.is_written_in_python(base):
            refuse("is written in C" if base is cls else f"inherits from `{base.__name__}`")
        refused = ["__getattribute__", "__del__"]
        refused += ["__new__", "__iter__", "__len__"] if wraps_container(cls) else []
        refused += ["__iter__", "__len__", "__getitem__"] if classes.is_named_tuple(cls) else []
        if classes.is_value_class(cls) or issubclass(cls, BaseException):
            refused += [] if "_fields" in vars(base) else ["__new__"]
        for name in filter(vars(base).__contains__, refused):
            refuse(f"defines `{name}`")
    if classes.is_named_tuple(cls) and cls.__init__ is not tuple.__init__:  # type: ignore[misc]
        refuse("is a named tuple that defines `__init__`")
    if type(cls).__call__ is not type.__call__:
        refuse("has a metaclass that defines `__call__`")


class Observer:
    """Makes the types of a program's objects, and seeds them from the Python objects it meets."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self._by_class: dict[type, Instance] = {}
        self._by_place: dict[tuple[Place, type], Instance] = {}
        self._seen: dict[int, tuple[object, Instance]] = {}
        self._samples: dict[type, list[object]] = {}
        self._pending: deque[tuple[Instance, str, Iterable[Any], Place]] = deque()
        self._open: list[type] = []
        self._draining = False

    def is_inline(self, cls: type) -> bool:
        return cls not in self.lessons.boxed and _is_inline(cls)

    def record(self, cls: type, items: Iterable[Type]) -> Record:
        record = Record(cls, classes.field_names(cls), tuple(items))
        if any(_holds_inline(item, cls) for item in record.items):
            self.lessons.boxed.add(cls)
            raise Restart
        return record

    def class_instance(self, cls: type) -> Instance:
        """The one type that the objects of a class share."""
        if cls not in self._by_class:
            self._by_class[cls] = self.new_instance(cls, shared=True)
        return self._by_class[cls]

    def new_instance(self, cls: type, shared: bool = False) -> Instance:
        check_class(cls)
        frozen = classes.is_value_class(cls)
        certain = {*classes.field_names(cls)} if frozen else {*always_set(cls)}
        if cls in self.lessons.uninitialised:
            certain = set()
        if issubclass(cls, BaseException):
            certain.add("_args")
        certain.add(CONTENTS)

        def initial(name: str) -> Type:
            if shared and cls in self._samples:
                self._sample(instance, name, list(self._samples[cls]))
                self._drain()
            return NEVER if name in certain else UNSET

        instance = Instance(cls, initial, frozen)
        if frozen:
            for name in classes.field_names(cls):
                instance.field(name)
        return instance

    def samples_of(self, cls: type) -> list[object]:
        return self._samples.get(cls, [])

    def observe(self, value: object, place: Place) -> Type:
        found = self.type_of(value, place)
        self._drain()
        return found

    def type_of(self, value: Any, place: Place) -> Type:
        """The type of `value`. What it holds is queued, so deep data needs no deep recursion."""
        cls = type(value)
        if cls in Scalar.by_class:
            return Scalar.by_class[cls]
        if cls is str:
            return STR
        if hook := hook_for(
            registry.OBSERVERS, types.GeneratorType if issubclass(cls, Handle) else cls
        ):
            return typing.cast(Type, hook(self, value, place))
        if is_static(value):
            return Static(value)
        if isinstance(value, enum.Enum):
            return Enumerated(cls)
        if cls is tuple:
            return self._tuple(value, place)
        if self.is_inline(cls):
            return self._value(value, place)
        return self._object(value)

    def container(self, value: object, place: Place, frozen: bool = False) -> tuple[Instance, bool]:
        """The type of the containers at `place`, and whether this one is new to us."""
        instance = self.instance_at(place, type(value), frozen)
        if id(value) in self._seen:
            return merge(instance, self._seen[id(value)][1]), False
        self._seen[id(value)] = value, instance
        return instance, True

    def instance_at(self, place: Place, cls: type, frozen: bool = False) -> Instance:
        key = place[:_MAX_PLACE], cls
        if key not in self._by_place:
            self._by_place[key] = Instance(cls, frozen=frozen)
        return self._by_place[key]

    def hold(self, owner: Instance, field: str, values: Iterable[Any], place: Place) -> None:
        """Widen a field, in due course, to hold all of `values`."""
        owner.field(field)
        self._pending.append((owner, field, values, place[:_MAX_PLACE]))

    def _tuple(self, value: tuple[Any, ...], place: Place) -> Type:
        if len(value) <= MAX_TUPLE_LENGTH and self._open.count(tuple) < MAX_TUPLE_DEPTH:
            return tuple_of(self._items(tuple, enumerate(value), place))
        instance, new = self.container(value, place, frozen=True)
        if new:
            self.hold(instance, ITEMS, value, (*place, ITEMS))
        return instance

    def _value(self, value: object, place: Place) -> Type:
        cls: Any = type(value)
        check_class(cls)
        if cls in self._open:
            self.lessons.boxed.add(cls)
            raise Restart
        fields = ((name, getattr(value, name)) for name in classes.field_names(cls))
        return self.record(cls, self._items(cls, fields, (cls,)))

    def _items(self, cls: type, items: Iterable[tuple[Hashable, Any]], place: Place) -> list[Type]:
        self._open.append(cls)
        try:
            return [self.type_of(item, (*place, step)) for step, item in items]
        finally:
            self._open.pop()

    def _object(self, value: object) -> Type:
        cls = type(value)
        instance = self.class_instance(cls)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, instance
            self._samples.setdefault(cls, []).append(value)
            for name in list(instance.fields):
                self._sample(instance, name, [value])
            if wraps_container(cls):
                instance.field(CONTENTS)
        return instance

    def _sample(self, instance: Instance, name: str, owners: list[object]) -> None:
        read = (
            getattr
            if instance.frozen and name in classes.field_names(instance.cls)
            else stored_attribute
        )
        self.hold(instance, name, [read(owner, name) for owner in owners], (instance.cls, name))

    def _drain(self) -> None:
        if self._draining:
            return
        self._draining = True
        try:
            while self._pending:
                owner, field, values, place = self._pending.popleft()
                previous = None
                for value in values:
                    found = self.type_of(value, place)
                    if found is not previous:
                        widen(owner.field(field), found)
                    previous = found
        finally:
            self._draining = False


_is_inline = functools.lru_cache(maxsize=1024)(classes.is_inline)


def _holds_inline(held: Type, cls: type) -> bool:
    return any(
        isinstance(member, Record)
        and (member.cls is cls or any(_holds_inline(item, cls) for item in member.items))
        for member in held.members
    )
