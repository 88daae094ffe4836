"""The signature of a C function, if it is one that compiled code can call."""

from __future__ import annotations

import ctypes
import functools
import sys
from dataclasses import dataclass
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.layouts.declarations import own_fields, parent_of
from unboxed.layouts.target import target_for
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import CFunction, Pointer

_PLAIN_CALL = ctypes._FUNCFLAG_CDECL  # type: ignore[attr-defined]
_WIDE_OR_OBJECT = "guZOFDG"


@dataclass(frozen=True, eq=False)
class Signature:
    result: Any
    arguments: tuple[Any, ...]

    @property
    def fills_pointer(self) -> bool:
        """Whether it has a parameter such as `char **end`, which it may point into an argument."""
        targets = (cls._type_ for cls in self.arguments if issubclass(cls, Pointer))
        return any(issubclass(cls, Pointer | ctypes.c_char_p | ctypes.c_void_p) for cls in targets)

    @property
    def gives_pointer(self) -> bool:
        return self.fills_pointer or bool(self.result and issubclass(self.result, Pointer))


registry.STATIC_CLASSES.append(Signature)

_signature = functools.cache(Signature)


def signature_for(function: Any) -> Signature:
    def refuse(
        why: str, fix: str = "call it from a function marked `@unboxed.python`."
    ) -> NoReturn:
        name = getattr(function, "__name__", type(function).__name__)
        raise CompileError(f"the C function `{name}` {why}", fix)

    if not (sys.platform == "linux" and target_for().triple.startswith("x86_64")):
        refuse("can be used by compiled code only on x86-64 Linux")
    if function._flags_ != _PLAIN_CALL or function.errcheck:
        refuse("uses `errcheck`, `errno` or Python's API, which is not supported")
    if function.argtypes is None:
        refuse("has no `argtypes`", "set its `argtypes` and its `restype` before the call.")
    for cls in (*function.argtypes, *filter(None, [function.restype])):
        if not _is_passable(cls):
            refuse(f"takes or returns a {getattr(cls, '__name__', cls)}, which is not supported")
    return _signature(function.restype, tuple(function.argtypes))


def _is_passable(cls: Any) -> bool:
    if not isinstance(cls, type) or any("from_param" in vars(b) for b in cls.__mro__ if _is_own(b)):
        return False
    if issubclass(cls, ctypes.Structure):
        return _is_plain(classes.usable(cls)) and ctypes.sizeof(cls) > 0
    if issubclass(cls, CFunction):
        return True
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
    return issubclass(cls, Pointer | CFunction)
