"""What an annotation is in C. The header and the code that crosses the boundary both read this."""

from __future__ import annotations

import collections.abc
import dataclasses
import enum
import inspect
import sys
import types
import typing
from dataclasses import dataclass, field
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.observer import check_class
from unboxed.layouts.declarations import declaration_of, is_c_class
from unboxed.layouts.engine import Layouts
from unboxed.layouts.places import has_same_bytes
from unboxed.layouts.target import target_for
from unboxed.lib.modules.ctypes.classes import holds_pointers, usable
from unboxed.types import FLOAT, INT, POINTER, Record, Scalar, Type, classes, tuple_of
from unboxed.types.enums import Enumerated
from unboxed.types.machine import U8
from unboxed.types.model import name_of

BYTE = Scalar.by_class[U8]
SCALARS = {int: INT, float: FLOAT, bool: BYTE}
#: For each dtype that an array may have, the same in C.
ITEM_TYPES = {"bool": "bool", "float32": "float", "float64": "double"}
ITEM_TYPES |= {f"{u}int{bits}": f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)}
_NOT_THE_USERS = ("builtins", "typing", "abc")
_SPAN = tuple_of([POINTER, INT])
_SEQUENCES = (list, collections.abc.Sequence)
_SETS = (set, frozenset, collections.abc.Set)
_MAPPINGS = (dict, collections.abc.Mapping)
# `bool` is an `int`, and either will do for a `float`, so a union tries them last, in this order.
_NUMBERS = {bool: 1, int: 2, float: 3}


@dataclass(frozen=True, eq=False)
class Shape:
    #: "scalar", "enum", "text", "record", "optional", "union", "array", "ndarray", "handle",
    #: "cdata", "protocol" or "method". Sets are arrays, and dicts are arrays of pairs.
    form: str
    #: The name of its C type, less the library's prefix.
    name: str
    #: The class of its values, or for an "ndarray" of its items.
    cls: Any
    #: The machine type that is laid out as the C type is.
    stored: Type
    size: int
    #: What it holds, by name. For a method, its parameters, and its result as "return".
    parts: dict[str, Shape] = field(default_factory=dict)
    offsets: tuple[int, ...] = ()

    @property
    def item(self) -> Shape:
        return list(self.parts.values())[-1]

    @property
    def is_plain(self) -> bool:
        """Whether it is only numbers."""
        inline = self.form in ("scalar", "enum", "record", "optional", "union")
        return inline and all(part.is_plain for part in self.parts.values())

    @property
    def holds_protocols(self) -> bool:
        return self.form == "protocol" or any(part.holds_protocols for part in self.parts.values())

    @property
    def is_mutable(self) -> bool:
        return self.cls in (list, dict, set) or self.form in ("ndarray", "cdata")

    def within(self) -> list[Shape]:
        return [found for part in self.parts.values() for found in (part, *part.within())]

    def copy(self) -> Shape:
        return dataclasses.replace(self, parts={n: part.copy() for n, part in self.parts.items()})

    @property
    def must_be_unchanged(self) -> bool:
        """Whether an argument could change in ways that C's memory cannot show."""
        holds_mutables = any(part.is_mutable for part in self.within())
        return holds_mutables or (self.cls is list and not self.is_written_back)

    @property
    def is_written_back(self) -> bool:
        """Whether C sees the changes that are made to an argument's items."""
        if self.cls is dict:
            return self.item.item.is_plain
        return self.form == "ndarray" or (self.cls is list and self.item.is_plain)

    @property
    def is_mapping(self) -> bool:
        return self.cls in _MAPPINGS

    @property
    def is_set(self) -> bool:
        return self.cls in _SETS


registry.STATIC_CLASSES.append(Shape)


class Shapes:
    """Gives each annotation one shape. `known` lists them with each after its parts."""

    def __init__(self, layouts: Layouts) -> None:
        self._layouts = layouts
        self.known: dict[Any, Shape] = {}
        self._open: list[Any] = []

    def of(self, annotation: Any) -> Shape:
        annotation = getattr(annotation, "__supertype__", annotation)
        if type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        if annotation in self._open:
            raise _no_form(annotation, "holds itself")
        if annotation not in self.known:
            self._open.append(annotation)
            try:
                self.known[annotation] = self._shape(annotation)
            finally:
                self._open.pop()
        return self.known[annotation]

    def _shape(self, annotation: Any) -> Shape:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if annotation in SCALARS:
            return self._new("scalar", annotation.__name__, annotation, SCALARS[annotation])
        if annotation in (str, bytes):
            return self._new("text", annotation.__name__, annotation, _SPAN)
        if origin in (typing.Union, types.UnionType):
            members = [argument for argument in arguments if argument is not types.NoneType]
            return self._union(annotation) if len(members) > 1 else self._optional(members[0])
        if origin in (*_SEQUENCES, *_SETS, *_MAPPINGS) or (origin is tuple and ... in arguments):
            if not arguments:
                raise _no_form(annotation, "does not say what it holds")
            item = self.of(tuple[arguments] if origin in _MAPPINGS else arguments[0])  # type: ignore[valid-type]
            name = f"set_{item.name}" if origin in _SETS else f"{item.name}_array"
            name = item.name.replace("tuple2", "dict", 1) if origin in _MAPPINGS else name
            return self._new("array", name, origin, _SPAN, {"items": item})
        if getattr(origin or annotation, "__name__", "") in ("ndarray", "NDArray"):
            return self._ndarray(annotation)
        if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
            return self._new("enum", annotation.__name__, annotation, Enumerated(annotation))
        if origin is tuple and arguments:
            parts = {f"_{at}": self.of(argument) for at, argument in enumerate(arguments)}
            name = "_".join([f"tuple{len(parts)}", *(part.name for part in parts.values())])
            return self._struct("record", name, tuple, parts)
        if is_c_class(annotation):
            return self._c_data(annotation)
        if origin is None and getattr(annotation, "_is_protocol", False):
            return self._protocol(annotation)
        if origin is None and isinstance(annotation, type) and _is_plain_class(annotation):
            return self._class(annotation)
        raise _no_form(annotation, "has no form in C")

    def _union(self, annotation: Any) -> Shape:
        """A tag, which is the member's place in `parts`, and then a C union."""
        arguments = typing.get_args(annotation)
        members = [self.of(argument) for argument in arguments if argument is not types.NoneType]
        members.sort(key=lambda member: (_NUMBERS.get(member.cls, 0), member.name))
        if len({_family(member) for member in members}) < len(members):
            raise _no_form(annotation, "has members that their class does not tell apart")
        if len({member.name for member in members}) < len(members):
            raise _no_form(annotation, "has two members with one name in C")
        parts = {member.name: member for member in members}
        name = "_or_".join([*parts, *["None"] * (len(members) < len(arguments))])
        words = 1 + max(-(-member.size // 8) for member in members)
        nothing = types.NoneType if len(members) < len(arguments) else None
        return self._new("union", name, nothing, tuple_of([INT] * words), parts)

    def _ndarray(self, annotation: Any) -> Shape:
        """Its rank is one, unless its shape is a tuple of fixed length."""
        *extents, item = typing.get_args(annotation) or [None]
        item = (typing.get_args(item) or [item])[0]
        numpy = sys.modules["numpy"]
        dtype = numpy.dtype(item) if item in numpy.sctypeDict.values() else None
        if dtype is None or dtype.name not in ITEM_TYPES:
            raise _no_form(annotation, "does not have items of one of C's types of number")
        axes = typing.get_args(extents[0]) if extents else ()
        rank = 1 if ... in axes or not axes else len(axes)
        stored = tuple_of([POINTER, *[INT] * rank])
        return self._new("ndarray", f"{dtype.name}_array{rank}d", dtype.type, stored)

    def _c_data(self, cls: Any) -> Shape:
        if holds_pointers(usable(cls)):
            raise _no_form(cls, "holds a pointer, whose target would not be copied with it")
        if not has_same_bytes(declaration_of(cls), target_for(), self._layouts.target):
            raise _no_form(cls, "has other bytes on the target")
        return self._new("cdata", cls.__name__, cls, POINTER)

    def _optional(self, member: Any) -> Shape:
        value = self.of(member)
        if value.form == "handle":
            return self._new("handle", value.name, value.cls, INT, {"value": value})
        parts = {"present": self.of(bool), "value": value}
        return self._struct("optional", f"{value.name}_optional", None, parts)

    def _class(self, cls: type) -> Shape:
        if not classes.is_inline(cls):
            return self._new("handle", cls.__name__, cls, INT)
        names, annotations = classes.field_names(cls), annotations_of(cls)
        if not names or any(name not in annotations for name in names):
            raise _no_form(cls, "needs fields, each with an annotation, to be a struct")
        if dataclasses.is_dataclass(cls) and not all(f.init for f in dataclasses.fields(cls)):
            raise _no_form(cls, "has a field that its constructor does not take")
        return self._struct(
            "record", cls.__name__, cls, {n: self.of(annotations[n]) for n in names}
        )

    def _protocol(self, cls: Any) -> Shape:
        """C's own pointer, and then a function for each method."""
        own = [base for base in reversed(cls.__mro__) if base.__module__ not in _NOT_THE_USERS]
        members = {
            name: member
            for base in own
            for name, member in vars(base).items()
            if not name.startswith("_") or _is_written_in(base, member)
        }
        are_methods = all(
            isinstance(member, types.FunctionType) and not name.startswith("_")
            for name, member in members.items()
        )
        if not (members and are_methods) or annotations_of(cls) or cls._is_runtime_protocol:
            raise _no_form(
                cls, "is not a Protocol of plain methods alone, so C cannot implement it"
            )
        parts = {name: self._method(member) for name, member in members.items()}
        return self._new(
            "protocol", cls.__name__, cls, tuple_of([POINTER] * (1 + len(parts))), parts
        )

    def _method(self, method: Any) -> Shape:
        annotations, parts = annotations_of(method), {}
        for name in [*list(inspect.signature(method).parameters)[1:], "return"]:
            if name == "return" and annotations.get(name) is types.NoneType:
                continue
            is_variadic = method.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
            if is_variadic or name not in annotations or not self.of(annotations[name]).is_plain:
                raise _no_form(method, "must take and give only numbers and structs of them")
            parts[name] = self.of(annotations[name])
        return self._new("method", method.__name__, method, POINTER, parts)

    def _struct(self, form: str, name: str, cls: Any, parts: dict[str, Shape]) -> Shape:
        stored = Record(tuple, tuple(parts), tuple(part.stored for part in parts.values()))
        return self._new(form, name, cls, stored, parts)

    def _new(
        self, form: str, name: str, cls: Any, stored: Type, parts: dict[str, Shape] | None = None
    ) -> Shape:
        for part in (parts or {}).values():
            if part.form == "cdata":
                raise _no_form(part.cls, "can be an argument or a result, but not part of one")
        layout = self._layouts.of(stored)
        offsets = tuple(part.offset for part in layout.parts.values())
        return Shape(form, name, cls, stored, layout.size, parts or {}, offsets)


def _family(shape: Shape) -> Any:
    """A value fits at most one shape of each family."""
    if shape.form == "array" or shape.cls is tuple:
        return dict if shape.is_mapping else set if shape.is_set else list
    return shape.name


def annotations_of(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except Exception as error:  # an annotation may hold any expression
        raise CompileError(
            f"the annotations of `{owner.__name__}` cannot be evaluated ({error})",
            "define or import what they name at the top level of the file.",
        ) from None


def _is_written_in(cls: type, member: object) -> bool:
    return isinstance(member, types.FunctionType) and member.__module__ == cls.__module__


def _is_plain_class(cls: type) -> bool:
    """Whether it is a class of the user's whose objects all have one type."""
    if cls.__module__ in _NOT_THE_USERS or vars(cls).get("__parameters__"):
        return False
    if getattr(cls, "__abstractmethods__", ()):
        return False
    try:
        check_class(cls)
    except CompileError:
        return False
    return not issubclass(cls, list | dict)


def _no_form(annotation: Any, why: str) -> CompileError:
    shown = name_of(annotation) if typing.get_origin(annotation) is None else repr(annotation)
    return CompileError(
        f"`{shown}` {why}",
        "use numbers, strings, enums, arrays, your own classes, or unions and containers of those.",
    )
