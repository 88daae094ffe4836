"""The signature of a C function, if it is one that compiled code can call."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.layouts.conventions import CPrototype
from unboxed.layouts.declarations import RECORDS, declaration_of, is_c_class
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import CFunction, Pointer

_PLAIN_CALL = ctypes._FUNCFLAG_CDECL  # type: ignore[attr-defined]
_WIDE_OR_OBJECT = "ZOFDG"
C_CONTIGUOUS, WRITEABLE = 0x1, 0x400


@dataclass(frozen=True, eq=False)
class Signature:
    result: Any
    arguments: tuple[Any, ...]
    #: The name of its library if that is libc, which seldom keeps a callback, or libm.
    standard_library: str

    @property
    def prototype(self) -> CPrototype:
        result = declaration_of(self.result) if self.result else None
        return CPrototype(result, tuple(map(declaration_of, self.arguments)))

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

    if function._flags_ != _PLAIN_CALL or function.errcheck:
        refuse("uses `errcheck`, `errno` or Python's API, which is not supported")
    if function.argtypes is None:
        refuse("has no `argtypes`", "set its `argtypes` and its `restype` before the call.")
    plain = (cls for cls in function.argtypes if not takes_array(cls))
    for cls in (*plain, *filter(None, [function.restype])):
        if not _is_passable(cls):
            refuse(f"takes or returns a {getattr(cls, '__name__', cls)}, which is not supported")
    name = getattr(classes.library_of(function), "_name", None)
    standard = name if type(name) is str and name.startswith(("libc.so", "libm.so")) else ""
    return _signature(function.restype, tuple(function.argtypes), standard)


def with_extra(signature: Signature, extra: Sequence[Sequence[type]]) -> Signature:
    """`extra` has, for each argument beyond the declared ones, the classes that it may be of."""
    added = []
    for choices in extra:
        first, *others = dict.fromkeys(map(_passed_as, choices))
        if others or first is None:
            names = " | ".join(cls.__name__ for cls in choices)
            raise CompileError(
                f"passing a {names} to a C function, beyond its `argtypes`, is not supported",
                "wrap it in the class that C expects, such as `c_double` or `c_long`.",
            )
        added.append(first)
    return _signature(signature.result, (*signature.arguments, *added), signature.standard_library)


def _passed_as(cls: Any) -> Any:
    if cls in (int, bool):
        return ctypes.c_int
    if cls in (bytes, type(None), classes.Reference) or issubclass(cls, ctypes.Array):
        return ctypes.c_void_p
    # C widens whatever is narrower than an `int` or a `double`, and ctypes refuses to.
    is_narrow = issubclass(cls, classes.Simple) and cls._type_ in "f?cbBhH"
    return cls if is_c_class(cls) and _is_passable(cls) and not is_narrow else None


def takes_array(cls: Any) -> bool:
    """Whether `numpy.ctypeslib.ndpointer` made it, with no flag that compiled code cannot check."""
    if not (isinstance(cls, type) and cls.__base__.__name__ in ("_ndptr", "_concrete_ndptr")):  # type: ignore[union-attr]
        return False
    return not (vars(cls).get("_flags_") or 0) & ~(C_CONTIGUOUS | WRITEABLE) and (
        "from_param" not in vars(cls)
    )


def _is_passable(cls: Any) -> bool:
    if not isinstance(cls, type) or any("from_param" in vars(b) for b in cls.__mro__ if _is_own(b)):
        return False
    if issubclass(cls, RECORDS):
        return bool(classes.usable(cls))
    if classes.is_converted(cls):
        return cls._type_ not in _WIDE_OR_OBJECT and not classes.is_swapped(cls)  # type: ignore[attr-defined]
    return cls.__base__ is Pointer or issubclass(cls, CFunction)


def _is_own(cls: type) -> bool:
    return cls.__module__ not in ("ctypes", "_ctypes")
