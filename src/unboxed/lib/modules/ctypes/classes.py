"""What is known of a ctypes class when compiling, and the check that its layout is C's."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from unboxed.errors import CompileError
from unboxed.layouts.c import c_layout
from unboxed.layouts.declarations import RECORDS, declaration_of, own_fields, parent_of
from unboxed.layouts.target import target_for

Simple: Any = ctypes._SimpleCData
Pointer: Any = ctypes._Pointer
CFunction: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]
#: The class of what `byref` gives.
Reference: Any = type(ctypes.byref(ctypes.c_int()))

_NOT_OVERRIDABLE = ("__new__", "__getattribute__", "__setattr__", "__delattr__", "__del__")
_ITEM_METHODS = ("__getitem__", "__setitem__", "__len__", "__iter__")


class Slot(NamedTuple):
    """Where a field is. A bit-field is `width` bits, `shift` up from the low end of its unit."""

    cls: Any
    offset: int
    shift: int
    width: int


@functools.lru_cache(maxsize=1024)
def usable(cls: Any) -> Any:
    """The class, if compiled code can use its objects."""
    if issubclass(cls, CFunction):
        return cls
    special = _NOT_OVERRIDABLE + (_ITEM_METHODS if issubclass(cls, ctypes.Array | Pointer) else ())
    for base in cls.__mro__:
        for name in special if base.__module__ not in ("ctypes", "_ctypes", "builtins") else ():
            if name in vars(base):
                _refuse(cls, f"defines `{name}`", "do that in an ordinary method.")
    if issubclass(cls, ctypes.Array) and hasattr(cls, "_length_"):
        usable(cls._type_)
        return cls
    layout = c_layout(declaration_of(cls), target_for())
    if issubclass(cls, RECORDS):
        slots(cls)
    if is_placed(cls):
        return cls
    if (layout.size, layout.align) != (ctypes.sizeof(cls), ctypes.alignment(cls)):
        ours, theirs = (layout.size, layout.align), (ctypes.sizeof(cls), ctypes.alignment(cls))
        _disagree(cls, f"its size and alignment are {theirs}, and in C {ours}")
    return cls


@functools.lru_cache(maxsize=1024)
def slots(cls: Any) -> dict[str, Slot]:
    """The fields that a structure or a union itself declares, and those of its anonymous ones."""
    fields = own_fields(cls)
    if is_placed(cls):
        return {name: Slot(usable(held), *rest) for name, held, *rest in cls._placed_}
    positions = c_layout(declaration_of(cls), target_for()).positions[bool(parent_of(cls)) :]
    if parent := parent_of(cls):
        usable(parent)
    found = {}
    for (name, held, width), position in zip(fields, positions, strict=True):
        if name in found:
            _refuse(cls, f"has two fields named `{name}`", "rename one.")
        found[name] = _checked(cls, name, usable(held), width or 0, position)
    for name in getattr(cls, "_anonymous_", ()):
        for base in reversed(found[name].cls.__mro__) if name in found else ():
            for inner, slot in slots(base).items() if "_fields_" in vars(base) else ():
                found[inner] = slot._replace(offset=found[name].offset + slot.offset)
    return found


def _checked(cls: Any, name: str, held: Any, width: int, position: int) -> Slot:
    """The slot that C puts at a position in bits, if ctypes has it there too."""
    field, unit = vars(cls)[name], 8 * ctypes.sizeof(held)
    if not isinstance(field, CField):
        _refuse(cls, f"has replaced its field `{name}`", "give the two different names.")
    shift = getattr(field, "bit_offset", field.size & 0xFFFF) if width else 0
    # A big-endian structure fills each unit from its high end.
    within = unit - shift - width if width and hasattr(cls, "_swappedbytes_") else shift
    if 8 * field.offset + within != position:
        _disagree(cls, f"`{name}` is at bit {8 * field.offset + within}, and in C at {position}")
    inside = field.offset >= 0 and 8 * field.offset + unit <= 8 * ctypes.sizeof(cls)
    if width and (not inside or shift + width > unit or held._type_ == "?"):
        _disagree(cls, f"it reads the bit-field `{name}` from other bits than C does")
    return Slot(held, field.offset, shift, width)


def slot_of(cls: type, field: object) -> tuple[Any, int, int, int]:
    """The slot behind a descriptor that an object of `cls` has."""
    usable(cls)
    for base in cls.__mro__:
        for name, slot in slots(base).items() if "_fields_" in vars(base) else ():
            if vars(base).get(name) is field:
                return slot.cls, slot.offset, slot.shift, slot.width
    _refuse(cls, "has a field that it did not declare", "list it in `_fields_`.")


def is_placed(cls: type) -> bool:
    """Whether `unboxed.c` has put each field where C has it, in place of ctypes' own rules."""
    return "_placed_" in vars(cls)


def positional_names(cls: type) -> tuple[str, ...]:
    return tuple(field[0] for base in reversed(cls.__mro__) for field in own_fields(base))


def is_converted(cls: type) -> bool:
    """Whether a field or an item of this class is read as a Python value."""
    return cls.__base__ is Simple


def is_swapped(cls: Any) -> bool:
    native = "__ctype_le__" if sys.byteorder == "little" else "__ctype_be__"
    return getattr(cls, native, cls) is not cls and ctypes.sizeof(cls) > 1


def is_text(cls: Any, code: str = "c") -> bool:
    """Whether it is an array of characters."""
    return issubclass(cls, ctypes.Array) and getattr(cls._type_, "_type_", None) == code


def _leaves(cls: Any) -> Iterator[Any]:
    """The classes of the scalars and the pointers that lie in its own bytes."""
    if issubclass(cls, RECORDS):
        for base in cls.__mro__:
            for _, held, _ in own_fields(base):
                yield from _leaves(held)
    elif issubclass(cls, ctypes.Array):
        yield from _leaves(cls._type_)
    else:
        yield cls


def holds_pointers(cls: Any) -> bool:
    return any(not issubclass(leaf, Simple) or leaf._type_ in "PzZO" for leaf in _leaves(cls))


def _reachable(cls: Any) -> list[Any]:
    found = list(dict.fromkeys(_leaves(cls)))
    for leaf in found:
        if issubclass(leaf, Pointer) and hasattr(leaf, "_type_"):
            found += [inner for inner in dict.fromkeys(_leaves(leaf._type_)) if inner not in found]
    return found


def exposes_pointers(cls: Any) -> bool:
    """Whether a C function that is given an object of this class could change a `POINTER`."""
    inside = cls._type_ if issubclass(cls, Pointer) else cls
    return any(issubclass(leaf, Pointer) for leaf in _leaves(inside))


def reaches_functions(cls: Any) -> bool:
    return any(issubclass(leaf, CFunction) for leaf in _reachable(cls))


def reaches_callbacks(cls: Any) -> bool:
    """Whether an object of this class may lead to a function pointer, which may be Python's."""
    return any(hasattr(leaf, "_argtypes_") for leaf in _reachable(cls))


def address_of(function: Any) -> int:
    return int.from_bytes(function, sys.byteorder)


def library_of(function: Any) -> Any:
    """The `CDLL` that a function was taken from, which ctypes has it keep alive, or None."""
    kept = function._objects.get("0") if isinstance(function._objects, dict) else None
    return kept if isinstance(kept, ctypes.CDLL) else None


def _disagree(cls: type, how: str) -> NoReturn:
    _refuse(
        cls,
        f"is laid out differently from C by this Python's ctypes ({how})",
        "give neighbouring bit-fields one type and fill their unit, or use whole fields.",
    )


def _refuse(cls: type, what: str, fix: str) -> NoReturn:
    raise CompileError(f"the ctypes class `{cls.__name__}` {what}, which is not supported", fix)


class _Sample(ctypes.Structure):
    _fields_ = (("field", ctypes.c_int),)


CField = type(vars(_Sample)["field"])

#: Every ctypes class of data has one of these as its own class.
METACLASSES = tuple(
    map(
        type,
        (*RECORDS, ctypes.BigEndianStructure, ctypes.BigEndianUnion, ctypes.Array, Simple, Pointer),
    )
)
