"""Functions of a loaded C library as values. Their `restype` and `argtypes` are part of the type,
and are checked whenever one comes in from Python."""

from __future__ import annotations

import ctypes
import functools
import sys
from dataclasses import dataclass
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import Known, implements, observer_for, unchecked
from unboxed.layouts.declarations import own_fields, parent_of
from unboxed.layouts.heap import FOREIGN
from unboxed.layouts.target import target_for
from unboxed.lib.boundary.core import (
    ValueConverter,
    class_at,
    class_of,
    converter,
    new_reference,
    own,
)
from unboxed.lib.boundary.values import borrowed_attribute, tuple_slot
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import Pointer
from unboxed.lib.modules.ctypes.views import bytes_of
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import NULL, load, record
from unboxed.runtime.reflection import comptime, fatal, unroll
from unboxed.types import POINTER, Record, Static, Type
from unboxed.types.machine import Address

CFunction: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]

_PLAIN_CALL = ctypes._FUNCFLAG_CDECL  # type: ignore[attr-defined]
_WIDE_OR_OBJECT = "guZOFDG"


@dataclass(frozen=True, eq=False)
class Signature:
    result: Any
    arguments: tuple[Any, ...]


registry.STATIC_CLASSES.append(Signature)

_signature = functools.cache(Signature)
signature_of = comptime(lambda kind: kind.items[0].value)
result_of = comptime(lambda signature: signature.result)
arguments_of = comptime(lambda signature: signature.arguments)


@observer_for(type(CFunction))
def _observe(observer: Observer, function: Any, place: Place) -> Type:
    if isinstance(function, type):
        return Static(function)

    def refuse(
        why: str, fix: str = "call it from a function marked `@unboxed.python`."
    ) -> NoReturn:
        name = getattr(function, "__name__", type(function).__name__)
        raise CompileError(f"the C function `{name}` {why}", fix)

    if not (sys.platform == "linux" and target_for().triple.startswith("x86_64")):
        refuse("can be called from compiled code only on x86-64 Linux")
    if hasattr(function, "_argtypes_") or function._flags_ != _PLAIN_CALL or function.errcheck:
        refuse("is a callback, or uses `errcheck`, `errno` or `PyDLL`, which is not supported")
    if function.argtypes is None:
        refuse("has no `argtypes`", "set its `argtypes` and its `restype` before the call.")
    for cls in (*function.argtypes, *filter(None, [function.restype])):
        if not _is_passable(cls):
            refuse(f"takes or returns a {getattr(cls, '__name__', cls)}, which is not supported")
    signature = _signature(function.restype, tuple(function.argtypes))
    names = "_signature_static", "_python", "_address"
    return Record(type(function), names, (Static(signature), FOREIGN, POINTER))


def _is_passable(cls: Any) -> bool:
    if not isinstance(cls, type) or any("from_param" in vars(b) for b in cls.__mro__ if _is_own(b)):
        return False
    if issubclass(cls, ctypes.Structure):
        return _is_plain(classes.usable(cls)) and ctypes.sizeof(cls) > 0
    return cls.__base__ is Pointer or (classes.is_converted(cls) and _is_plain(cls))


def _is_own(cls: type) -> bool:
    return cls.__module__ not in ("ctypes", "_ctypes")


def _is_plain(cls: Any) -> bool:
    """Whether ctypes itself passes this by value as C does, in every version."""
    if issubclass(cls, ctypes.Structure):
        if parent_of(cls) or any(hasattr(cls, name) for name in ("_pack_", "_align_", "_placed_")):
            return False
        return all(width is None and _is_plain(held) for _, held, width in own_fields(cls))
    if issubclass(cls, ctypes.Array):
        return cls._length_ > 0 and _is_plain(cls._type_)
    if issubclass(cls, classes.Simple):
        return cls._type_ not in _WIDE_OR_OBJECT and not classes.is_swapped(cls)
    return issubclass(cls, Pointer)


@converter(type(CFunction))
class FunctionConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        signature = signature_of(kind)
        return (
            class_at(python) == python_object(class_of(kind))
            and _attribute(python, "restype") == python_object(result_of(signature))
            and _attribute(python, "errcheck") == python_object(None)
            and _lists(_attribute(python, "argtypes"), arguments_of(signature))
        )

    def load(kind: Any, python: Address) -> Any:
        return record(
            class_of(kind),
            _signature_static=signature_of(kind),
            _python=own(new_reference(python)),
            _address=load(bytes_of(python), Address),
        )

    def is_same(function: Any, python: Address) -> Any:
        return function._python._object == python

    def export(function: Any) -> Any:
        return new_reference(function._python._object)


@unchecked
def _attribute(python: Address, name: Known) -> Any:
    return borrowed_attribute(python, python_object(name))


@unchecked
def _lists(sequence: Address, wanted: Any) -> Any:
    """Whether a Python tuple or list holds exactly these classes."""
    if sequence == NULL:
        return False
    is_list = class_at(sequence) == python_object(list)
    if not (is_list or class_at(sequence) == python_object(tuple)):
        return False
    items = load(sequence + c.LIST_ITEMS_AT, Address) if is_list else tuple_slot(sequence, 0)
    if load(sequence + c.SIZE_AT, int) != len(wanted):
        return False
    for at in unroll(len(wanted)):
        if load(items + 8 * at, Address) != python_object(wanted[at]):
            return False
    return True


@implements(ctypes.CDLL.__getattr__)
def _not_loaded(library: Any, name: Any) -> Any:
    fatal(RuntimeError, "set the `argtypes` of a C function before compiled code uses it")
