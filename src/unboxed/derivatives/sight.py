"""Runs in Python, and finds what a function that is left to the interpreter could get hold of."""

from __future__ import annotations

import ctypes
import dis
import functools
import gc
import sys
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from unboxed import host
from unboxed.derivatives.buffers import is_array, overlaps_any
from unboxed.host import HEAP_TYPE

_ATOMS = (float, int, str, bytes, bool, complex, type(None))
_KEEP_NOTHING = frozenset(("unboxed", "numpy", "scipy", *sys.stdlib_module_names))
#: With these, code can ask for a name that it does not spell out.
_ANY_GLOBAL = frozenset(("globals", "eval", "exec", "_getframe"))
_ANY_ATTRIBUTE = frozenset(("getattr", "vars", "__dict__"))


def can_reach(roots: list[Any], originals: list[Any], forms: list[bytes]) -> bool | None:
    """Whether the roots lead to one of the objects, or to any bytes of the views. None if they lead
    only to C or to an installed package, which may keep anything."""
    reached = _Search(roots).reached
    if any(id(found) in reached for found in originals if not isinstance(found, tuple)):
        return True
    if overlaps_any(reached.values(), forms):
        return True
    return None if any(map(_is_opaque, reached.values())) else False


def _is_opaque(found: Any) -> bool:
    if isinstance(found, ctypes.CDLL | ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return True
    is_named = isinstance(found, type | FunctionType | BuiltinFunctionType)
    module = (found if is_named else type(found)).__module__
    module = vars(found).get("__name__") if isinstance(found, ModuleType) else module
    package = str(module or "builtins").partition(".")[0]
    return not (package in _KEEP_NOTHING or _is_users(module))


class _Names(NamedTuple):
    globals: frozenset[str]
    every: frozenset[str]


@functools.lru_cache(maxsize=4096)
def _names_in(outer: CodeType) -> _Names:
    codes = list(host.nested_code(outer))
    steps = (step for code in codes for step in dis.get_instructions(code))
    spelled = (word for code in codes for word in (*code.co_names, *code.co_consts))
    return _Names(
        frozenset(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")),
        frozenset(word for word in spelled if isinstance(word, str)),
    )


@functools.cache
def _is_users(module: str | None) -> bool:
    """Whether the module is neither CPython's, nor ours, nor an installed one."""
    package = str(module).partition(".")[0]
    if package == "unboxed" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return module == "__main__" or not any(place in file for place in host.INSTALLED)


class _Search:
    """Modules and classes lead to nearly everything, so only the user's are entered, and only by
    the names that some function uses. Nor does one object of a library's lead on to another."""

    def __init__(self, roots: list[Any]) -> None:
        self.reached: dict[int, Any] = {}
        self.names: set[str] = set()
        self.namespaces: list[Any] = []
        while roots:
            self._follow(roots)
            roots = [found for found in self._named() if self._is_new(found)]

    def _is_new(self, found: Any) -> bool:
        return type(found) not in _ATOMS and id(found) not in self.reached

    def _named(self) -> Iterator[Any]:
        takes_all = not self.names.isdisjoint(_ANY_ATTRIBUTE)
        for owner in self.namespaces:
            is_class = isinstance(owner, type)
            for name, found in list(vars(owner).items()):
                if name in self.names or (is_class if name.startswith("__") else takes_all):
                    yield found

    def _follow(self, roots: list[Any]) -> None:
        work = [(root, False) for root in roots]
        while work:
            found, is_in_library = work.pop()
            if not self._is_new(found):
                continue
            is_librarys = _is_librarys(found)
            if not (is_librarys and is_in_library):
                self.reached[id(found)] = found
                inside = is_librarys or (is_in_library and not _is_users(type(found).__module__))
                work += [(held, inside) for held in self._held_by(found)]

    def _held_by(self, found: Any) -> Iterable[Any]:
        if isinstance(found, ModuleType | type):
            is_class = isinstance(found, type)
            if _is_users(found.__module__ if is_class else vars(found).get("__name__")):
                self.namespaces.append(found)
            return getattr(found, "__bases__", ()) if is_class else ()
        if isinstance(found, FunctionType):
            own = [found.__closure__, found.__defaults__, found.__kwdefaults__, vars(found)]
            return own + self._globals_of(found)
        if is_array(found):  # of which the collector knows nothing
            return found.ravel().tolist() if found.dtype == object else [found.base]
        return gc.get_referents(found)

    def _globals_of(self, function: FunctionType) -> list[Any]:
        known = function.__globals__
        if not _is_users(known.get("__name__")):
            return []
        names = _names_in(function.__code__)
        self.names |= names.every
        read = names.globals if names.every.isdisjoint(_ANY_GLOBAL) else list(known)
        return [*map(known.get, read), *map(sys.modules.get, names.every)]


def _is_librarys(found: Any) -> bool:
    """Whether it is an instance of a class that a library has written in Python."""
    cls = type(found)
    is_plain = cls.__dictoffset__ and cls.__flags__ & HEAP_TYPE and not callable(found)
    return bool(is_plain) and not _is_users(cls.__module__)
