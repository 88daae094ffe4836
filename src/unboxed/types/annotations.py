"""Sealed types: what an annotation means when no program is there to say what flows where.

A class's fields come from its annotations and its own methods. Whatever names a set of classes that
could grow (a Protocol, an abstract base, `Callable`, `Any`) is an open `Existential`.
"""

from __future__ import annotations

import collections
import ctypes
import enum
import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from unboxed.errors import CompileError
from unboxed.types import classes
from unboxed.types.enums import Enumerated
from unboxed.types.fields import Field, fields_of
from unboxed.types.join import join
from unboxed.types.model import (
    BOOL,
    FLOAT,
    NEVER,
    NONE,
    POINTER,
    STR,
    UNSET,
    Existential,
    Instance,
    Record,
    Scalar,
    Type,
    name_of,
    tuple_of,
)

ANYTHING = Existential(object)

_CONTAINERS = (list, dict, set, frozenset, tuple, bytes, bytearray, collections.deque)
_NUMPY_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float"}
_C_KINDS = {
    **dict.fromkeys("bhilq", "int"),
    **dict.fromkeys("BHILQcu", "uint"),
    **{"?": "bool", "f": "float", "d": "float"},
}


class Container(Instance):
    """A built-in container. What its box holds is the library's own business."""

    def __init__(self, cls: type, arguments: Callable[[], tuple[Type, ...]]) -> None:
        super().__init__(cls, frozen=cls in (tuple, frozenset, bytes))
        self._arguments = arguments
        self.seal({})

    @functools.cached_property
    def arguments(self) -> tuple[Type, ...]:
        """The types in its brackets. They wait until asked for, since an alias may recur there."""
        return self._arguments()

    def describe(self, levels: int) -> str:
        if not levels or not self.arguments:
            return name_of(self.cls)
        shown = ", ".join(argument.describe(levels - 1) for argument in self.arguments)
        return f"{name_of(self.cls)}[{shown}{', ...' if self.cls is tuple else ''}]"


@dataclass(frozen=True)
class _Scope:
    """Where an annotation was written."""

    owner: Any = None
    what: str = "the annotation"
    variables: dict[Any, Type] = field(default_factory=dict)
    #: The aliases that are being expanded with no box between them and here.
    aliases: tuple[Any, ...] = ()


def sealed_type(annotation: Any, owner: Any = None) -> Type:
    """The type that an annotation names. Strings in it are read where `owner` was defined."""
    return Sealer().type_of(annotation, owner)


class Sealer:
    """Gives each class one type, however many annotations name it."""

    def __init__(self, stand_ins: Mapping[type, type] | None = None) -> None:
        """`stand_ins` gives the class to take for an abstract one, which would else be open."""
        self._stand_ins = stand_ins or {}
        self._instances: dict[Hashable, Instance] = {}
        self._open_values: list[type] = []

    def type_of(self, annotation: Any, owner: Any = None) -> Type:
        return self._type(annotation, _Scope(owner))

    def _type(self, annotation: Any, scope: _Scope) -> Type:
        annotation = _evaluated(annotation, scope)
        if isinstance(annotation, Existential):  # as `lowering.existential` gives
            return annotation
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        named = origin or annotation
        if annotation is None or annotation is types.NoneType:
            return NONE
        if named in (typing.Union, types.UnionType):
            return _union(self._type(argument, scope) for argument in arguments)
        if named is typing.Literal:
            return _union(self._type(type(value), scope) for value in arguments)
        if named in (typing.Annotated, typing.Final):
            return self._type(arguments[0], scope) if arguments else ANYTHING
        if named in (typing.Never, typing.NoReturn):
            return NEVER
        if named is typing.Self and scope.owner is not None:
            return self._type(scope.owner, scope)
        if isinstance(named, typing.TypeVar):
            return scope.variables.get(named) or self._type(named.__bound__ or Any, scope)
        if isinstance(named, typing.NewType):
            return self._type(named.__supertype__, scope)
        if type(named).__name__ == "TypeAliasType":
            return self._alias(named, arguments, scope)
        if not isinstance(named, type):
            raise CompileError(
                f"{scope.what} is {annotation!r}, which is not a type",
                "name a class, or a union or a container of classes.",
            )
        if named.__module__ == "unboxed.simd.vectors" and arguments:
            from unboxed.types.simd import vector_type

            return vector_type(*arguments)
        if named is tuple and annotation not in (tuple, typing.Tuple):  # noqa: UP006
            if ... not in arguments:
                return tuple_of(self._type(argument, scope) for argument in arguments)
        return self._class(self._stand_ins.get(named, named), arguments, scope)

    def _alias(self, alias: Any, arguments: tuple[Any, ...], scope: _Scope) -> Type:
        if alias in scope.aliases:  # only a tuple can lead back here, and then it must be boxed
            return Container(tuple, tuple)
        variables = self._bind(alias.__type_params__, arguments, scope)
        inner = replace(scope, variables=variables, aliases=(*scope.aliases, alias))
        return self._type(alias.__value__, inner)

    def _bind(
        self, parameters: Iterable[Any], arguments: tuple[Any, ...], scope: _Scope
    ) -> dict[Any, Type]:
        pairs = zip(parameters, arguments, strict=False)
        return {
            parameter: self._type(argument, scope)
            for parameter, argument in pairs
            if isinstance(parameter, typing.TypeVar)
        }

    def _class(self, cls: type, arguments: tuple[Any, ...], scope: _Scope) -> Type:
        if known := _fixed_type(cls):
            return known
        if typing.is_typeddict(cls):
            return Container(dict, tuple)
        if issubclass(cls, _CONTAINERS) and cls.__module__ in ("builtins", "collections"):
            inside = replace(scope, aliases=())
            return Container(
                cls, lambda: tuple(self._type(a, inside) for a in arguments if a is not ...)
            )
        if _is_open(cls):
            return ANYTHING if cls is Any else Existential(cls)
        _check_bases(cls, scope)
        variables = self._bind(getattr(cls, "__parameters__", ()), arguments, scope)
        if classes.is_inline(cls) and cls not in self._open_values:
            self._open_values.append(cls)
            fields = self._fields(cls, variables)
            self._open_values.pop()
            return Record(cls, tuple(fields), tuple(fields.values()))
        variant = tuple(held.describe(2) for held in variables.values()) or None
        if (cls, variant) not in self._instances:
            instance = Instance(cls, frozen=classes.is_value_class(cls), variant=variant)
            self._instances[cls, variant] = instance
            outer, self._open_values = self._open_values, []
            instance.seal(self._fields(cls, variables))
            self._open_values = outer
        return self._instances[cls, variant]

    def _fields(self, cls: type, variables: dict[Any, Type]) -> dict[str, Type]:
        for base in cls.__mro__:
            for written in vars(base).get("__orig_bases__", ()):
                parameters = getattr(typing.get_origin(written), "__parameters__", ())
                scope = _Scope(base, f"a base of `{base.__name__}`", variables)
                variables = self._bind(parameters, typing.get_args(written), scope) | variables
        return {
            name: self._field(found, _Scope(found.owner, f"`{cls.__name__}.{name}`", variables))
            for name, found in fields_of(cls).items()
        }

    def _field(self, found: Field, scope: _Scope) -> Type:
        held = _union(self._type(annotation, scope) for annotation in found.annotations)
        return join(held, UNSET) if found.maybe_unset else held


def _union(members: Iterable[Type]) -> Type:
    joined = functools.reduce(join, [NEVER, *members])
    return ANYTHING if ANYTHING in joined.members else joined


def _evaluated(annotation: Any, scope: _Scope) -> Any:
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    owner = scope.owner
    if isinstance(annotation, str) and isinstance(owner, type):
        annotation = classes.evaluate(annotation, owner)
    if not isinstance(annotation, str):
        return annotation
    module = sys.modules.get(getattr(owner, "__module__", ""))
    names = {p.__name__: p for p in getattr(owner, "__type_params__", ())}
    try:
        outer = getattr(owner, "__globals__", getattr(module, "__dict__", {}))
        result = eval(annotation, dict(outer), names)
    except Exception as error:  # an annotation may hold any expression
        raise CompileError(
            f"{scope.what} is {annotation!r}, which cannot be evaluated ({error})",
            "define or import what it names at the top level of its module.",
        ) from None
    return _evaluated(result, scope) if result != annotation else result


def _fixed_type(cls: Any) -> Type | None:
    """The type of a class whose values the compiler stores in a way of its own."""
    if cls in Scalar.by_class:
        return Scalar.by_class[cls]
    if cls is str:
        return STR
    if cls is complex:
        return Record(complex, ("real", "imag"), (FLOAT, FLOAT))
    if issubclass(cls, enum.Enum):
        return Enumerated(cls)
    if issubclass(cls, ctypes._SimpleCData) and getattr(cls, "_type_", "") in _C_KINDS:
        return _unlisted_scalar(cls, _C_KINDS[cls._type_], ctypes.sizeof(cls))
    if any(base.__name__ == "_CData" for base in cls.__mro__):
        return c_view(cls, Container(bytearray, tuple))
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(cls, numpy.bool_ | numpy.integer | numpy.floating):
        if cls in numpy.sctypeDict.values():
            dtype = numpy.dtype(cls)
            if dtype.itemsize <= 8:
                return _unlisted_scalar(cls, _NUMPY_KINDS[dtype.kind], dtype.itemsize)
    return None


def c_view(cls: type, owner: Type) -> Record:
    """How a ctypes object is held: what keeps its bytes alive, where they are, and whose."""
    return Record(cls, ("_c_owner", "_c_data", "_c_borrowed"), (owner, POINTER, BOOL))


@functools.cache
def _unlisted_scalar(cls: type, kind: str, size: int) -> Scalar:
    """A scalar that is left out of the table, which lists only those that the library compiles."""
    return Scalar(cls, kind, 1 if kind == "bool" else 8 * size, is_listed=False)


def _is_open(cls: Any) -> bool:
    if cls in (Any, object, type, types.FunctionType) or getattr(cls, "_is_protocol", False):
        return True
    # An array's rank, which its layout depends on, is not in its annotation.
    is_array = (cls.__module__, cls.__name__) == ("numpy", "ndarray")
    is_array |= cls.__module__ in ("unboxed.simd.vectors", "unboxed.simd.pointers")
    return is_array or inspect.isabstract(cls) or any(b.__name__ == "ABC" for b in cls.__bases__)


def _check_bases(cls: type, scope: _Scope) -> None:
    for base in cls.__mro__[:-1]:
        if classes.is_written_in_python(base) or base.__module__ == "typing":
            continue
        if not (base is tuple and classes.is_named_tuple(cls)):
            why = "is written in C" if base is cls else f"inherits from `{base.__name__}`"
            where = f" ({scope.what} holds one)" if scope.owner else ""
            raise CompileError(
                f"class `{cls.__name__}` {why}, so it has no layout{where}",
                "use a plain class, a dataclass or a NamedTuple.",
            )
