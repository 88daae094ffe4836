"""Reads a ctypes class as the C declaration that it stands for."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from unboxed.errors import CompileError
from unboxed.layouts.c import LONG_DOUBLE, CArray, CField, CRecord, CScalar, CType

#: The base of every ctypes class.
CData: Any = ctypes.Structure.__base__
RECORDS = (ctypes.Structure, ctypes.Union)

_NOT_INTEGERS = {"f": "float", "d": "double", "g": LONG_DOUBLE, **dict.fromkeys("PzZO", "ptr")}
_COMPLEX_PARTS = {"F": ctypes.c_float, "D": ctypes.c_double, "G": ctypes.c_longdouble}


class Origin(NamedTuple):
    """What is known of a class that was made from C source."""

    triple: str
    record: CRecord
    #: Reads the same source for another target.
    record_on: Callable[[str], CRecord]


#: For each such class, where it came from.
ORIGINS: weakref.WeakKeyDictionary[type, Origin] = weakref.WeakKeyDictionary()


def declared_triple(cls: Any) -> str | None:
    """The target that a class, or the items of an array, were declared for."""
    while issubclass(cls, ctypes.Array) and hasattr(cls, "_type_"):
        cls = cls._type_
    return ORIGINS[cls].triple if cls in ORIGINS else None


def is_c_class(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, CData)


def declaration_of(cls: Any, triple: str | None = None) -> CType:
    """`triple` matters only to classes made from C source, whose `long` differs by target."""
    if origin := ORIGINS.get(cls):
        return origin.record_on(triple) if triple and triple != origin.triple else origin.record
    if issubclass(cls, RECORDS):
        if not hasattr(cls, "_fields_"):
            raise CompileError(
                f"`{cls.__name__}` has no `_fields_`, so it has no layout yet", "assign them first."
            )
        return _record(cls, triple)
    if issubclass(cls, ctypes.Array) and hasattr(cls, "_length_"):
        return CArray(declaration_of(cls._type_, triple), cls._length_)
    if not issubclass(cls, ctypes._SimpleCData | ctypes.Array):  # a pointer, or a function
        return CScalar(cls.__name__, "ptr")
    if not hasattr(cls, "_type_"):
        raise CompileError(f"`{cls.__name__}` is abstract, so it has no layout", "use a subclass.")
    if cls._type_ in _COMPLEX_PARTS:
        part = declaration_of(_COMPLEX_PARTS[cls._type_])
        return CRecord(cls.__name__, (CField("real", part), CField("imag", part)))
    llvm = _NOT_INTEGERS.get(cls._type_) or f"i{8 * ctypes.sizeof(cls)}"
    return CScalar(cls.__name__, llvm, signed=cls._type_ in "cbhilq")


def parent_of(cls: Any) -> Any:
    """The structure or union whose fields come before those of `cls`, if there is one."""
    return cls.__base__ if hasattr(cls.__base__, "_fields_") else None


def own_fields(cls: Any) -> list[tuple[str, Any, int | None]]:
    """The name, the class and the width in bits of each field that `cls` itself declares."""
    return [
        (name, held, *(width or [None])) for name, held, *width in vars(cls).get("_fields_", ())
    ]


@functools.lru_cache(maxsize=1024)
def _record(cls: Any, triple: str | None) -> CRecord:
    anonymous = getattr(cls, "_anonymous_", ())
    fields = [
        CField(name, declaration_of(held, triple), width, name in anonymous)
        for name, held, width in own_fields(cls)
    ]
    if parent := parent_of(cls):
        fields.insert(0, CField(parent.__name__, declaration_of(parent, triple), anonymous=True))
    return CRecord(
        cls.__name__,
        tuple(fields),
        is_union=issubclass(cls, ctypes.Union),
        pack=getattr(cls, "_pack_", 0),
        align=getattr(cls, "_align_", 0),
        microsoft=getattr(cls, "_layout_", None) == "ms",
    )
