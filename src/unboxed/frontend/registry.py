"""How the library declares what it provides. Each builtin is declared once, with one of these."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinFunctionType, MethodType
from typing import Any, TypeVar

Declared = TypeVar("Declared")

#: Annotates a library parameter whose constant arguments each get their own specialisation.
Known = Any

#: Each original, which is kept alive so that its key stays its own, and what replaces it.
_REPLACEMENTS: dict[Any, tuple[Any, Any]] = {}
WRAPPERS: dict[Any, Any] = {}
WALKS: dict[Any, Any] = {}
MODELS: dict[type, list[type]] = {}
HELPERS: dict[str, Any] = {}
CONSTANTS: dict[type, Callable[..., Any]] = {}
OBSERVERS: dict[type, Callable[..., Any]] = {}
REPLACEABLE: dict[str, Any] = {}
STATIC_CLASSES: list[type] = []
#: For each Python module, the part of our library to load once the user has imported it.
LIBRARIES: dict[str, str] = {
    name: f"{name}.library" for name in ("unboxed.cuda", "unboxed.derivatives")
}


def _registers(table: dict[Any, Any], keys: tuple[Any, ...]) -> Callable[[Declared], Declared]:
    def declare(declared: Declared) -> Declared:
        table.update(dict.fromkeys(keys, declared))
        return declared

    return declare


def implements(*originals: Any) -> Callable[[Declared], Declared]:
    """Compiled calls of these functions or classes go to the decorated function."""

    def declare(declared: Declared) -> Declared:
        _REPLACEMENTS.update({_key(original): (original, declared) for original in originals})
        return declared

    return declare


def replacement_for(value: object) -> Any:
    return _REPLACEMENTS.get(_key(value), (None, None))[1]


def replaced_by(declared: object) -> list[Any]:
    return [original for original, found in _REPLACEMENTS.values() if found is declared]


def _key(value: object) -> object:
    """A bound method is made anew on each read. Any other value's `__hash__` must not run."""
    return value if isinstance(value, MethodType | BuiltinFunctionType) else id(value)


def implements_wrapper(decorator: Any) -> Callable[[Declared], Declared]:
    """Calls of what `decorator` returns go to the decorated function, `__wrapped__` first."""
    return _registers(WRAPPERS, (decorator(lambda: None).__code__,))


def walks(*originals: Any) -> Callable[[Declared], Declared]:
    """Like `implements`, for a call whose result goes straight into one loop and nowhere else."""
    return _registers(WALKS, originals)


def constant_for(*classes: type) -> Callable[[Declared], Declared]:
    """`function(translator, value)` builds a value of these classes as a constant."""
    return _registers(CONSTANTS, classes)


def observer_for(*classes: type) -> Callable[[Declared], Declared]:
    """`function(observer, value, place)` gives the type of a value that comes from Python."""
    return _registers(OBSERVERS, classes)


def model(*classes: type) -> Callable[[type], Any]:
    """The decorated class holds the methods that these built-in classes have in compiled code.

    Its `self` is a value of the built-in class. A class may have several models.
    """

    def declare(methods: type) -> Any:
        for cls in classes:
            MODELS.setdefault(cls, []).append(methods)
        return methods

    return declare


def helper(function: Declared) -> Declared:
    """The front end calls this by name, for a piece of syntax."""
    named: Any = function.expand if isinstance(function, Intrinsic) else function
    HELPERS[named.__name__] = function
    return function


@dataclass(frozen=True, eq=False)
class Intrinsic:
    """A function that runs in the compiler, on the translator and its arguments' IR values."""

    expand: Callable[..., Any]
    #: Whether to expand it once for each member of an argument that is a union.
    splits: bool = False

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise TypeError(f"{self.expand.__name__} can be called only from compiled code")


def intrinsic(expand: Callable[..., Any]) -> Any:
    return Intrinsic(expand)


def primitive(expand: Callable[..., Any]) -> Any:
    """An intrinsic that never sees a union."""
    return Intrinsic(expand, splits=True)


def _marks(attribute: str, value: object) -> Callable[[Declared], Declared]:
    def mark(function: Declared) -> Declared:
        setattr(function, attribute, value)
        return function

    return mark


def unchecked(function: Declared) -> Declared:
    """Its `int` arithmetic is the machine's, and it never checks for signals."""
    return _marks("__unchecked__", True)(function)


def brief(function: Declared) -> Declared:
    """As `unchecked`, for loops so short that they need no poll in a caller that inlines them."""
    return _marks("__brief__", True)(unchecked(function))


def any_keywords(function: Declared) -> Declared:
    """Its `**` parameter may hold a dict, under `arguments.OTHER_KEYWORDS`."""
    return _marks("__any_keywords__", True)(function)


def inlined(function: Declared) -> Declared:
    return _marks("__inline__", "always")(function)


def outlined(function: Declared) -> Declared:
    return _marks("__inline__", "never")(function)


def inlined_late(function: Declared) -> Declared:
    """Only LLVM may inline it, so its callers stay small, and passes can compare its calls."""
    return _marks("__inline__", "late")(function)


def cold(function: Declared) -> Declared:
    """Rarely called, so never inlined, and optimised for size."""
    return _marks("__inline__", "cold")(function)


def replaceable(name: str) -> Callable[[Declared], Declared]:
    """In a program that takes derivatives, the stand-in of this name is called in its place."""
    return lambda function: _registers(REPLACEABLE, (name,))(_marks("__stand_in__", name)(function))


def outside(what: str) -> Callable[[Declared], Declared]:
    """Derivatives do not look into it. `Function.outside` lists what it may be."""
    return _marks("__outside__", what)


def load_libraries() -> None:
    for module, library in LIBRARIES.items():
        if module in sys.modules:
            importlib.import_module(library)
