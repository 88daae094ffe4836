"""Keeps the end of the interpreter as it would be without compiled code.

CPython frees a module's globals, and so flushes its files, in one of two ways. It collects them if
nothing else holds them, and it clears them if the module itself is alive. Native memory holds
references that the collector cannot see, so whatever holds a module's globals must hold the module.
"""

from __future__ import annotations

import atexit
import ctypes
import gc
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from unboxed import host, threads

_Kept = TypeVar("_Kept")

_compiled: set[str] = set()


def immortal(value: _Kept) -> _Kept:
    """For memory that a finaliser or a daemon thread may reach after its module is gone."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def modules_of(functions: Iterable[FunctionType]) -> list[ModuleType]:
    """The user's modules that these are from, for their code to hold."""
    names = {f.__module__ for f in functions if not host.is_installed(f)} & sys.modules.keys()
    _compiled.update(names)
    return [sys.modules[name] for name in names]


class _Sweeper:
    """Dies just after the user's modules are cleared, and finalises their cycles in good time."""

    def __del__(self, collect: Any = gc.collect) -> None:
        collect()


@atexit.register
def _prepare() -> None:
    # From now on, any other thread that asks for the GIL may never get it.
    immortal(threads.CHOSEN).value = 1
    if _compiled:
        globals()["_sweeper"] = _Sweeper()
    # The last modules are cleared first, and these ones' finalisers may need ours.
    immortal(sys.modules[__name__])
    for name in [__name__, *(name for name in list(sys.modules) if name in _compiled)]:
        sys.modules[name] = sys.modules.pop(name)
