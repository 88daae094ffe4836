"""Loads object files into this process. It needs none of the compiler."""

from __future__ import annotations

import ctypes
import functools
import itertools
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from unboxed.backend.tools import is_profiled, wants_lines

OBJECT_PREFIX = "unboxed.object."

#: An engine keeps some memory for each library that it has ever loaded, so it is replaced.
_LIBRARIES_FOR_AN_ENGINE = 64

_numbers = itertools.count()


class ObjectCode(NamedTuple):
    image: bytes
    exports: tuple[str, ...]
    #: The Python objects that the code imports, by position.
    objects: tuple[Any, ...]


class Library(dict[str, int]):
    """The address of each export. The code, and the objects that it names, live as long as this."""

    holds: object


@functools.cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for library in ("libm.so.6", "libgcc_s.so.1"):  # the second divides 128-bit integers
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)


class _Engine:
    def __init__(self) -> None:
        _initialise()
        self.jit = llvm.create_lljit_compiler(suppress_errors=True)
        self.loaded: set[int] = set()


#: This holds each while it has code. In a cycle of garbage, it might be closed before that code.
_engines: list[_Engine] = []


class _Loaded:
    """Unloads a library when it dies."""

    tracker: Any = None

    def __init__(self) -> None:
        self.number = next(_numbers)
        if not _engines or self.number % _LIBRARIES_FOR_AN_ENGINE == 0:
            _engines[:] = [*(engine for engine in _engines if engine.loaded), _Engine()]
        self.engine = _engines[-1]
        self.engine.loaded.add(self.number)
        # So that in a cycle of garbage it dies after every finaliser, since one may run its code.
        ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(self))

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if self.tracker is not None and not is_finalizing():
            self.tracker.close()
            self.engine.loaded.discard(self.number)


def link(code: ObjectCode, imports: Mapping[str, int] | None = None) -> Library:
    builder = llvm.JITLibraryBuilder().add_object_img(code.image).add_current_process()
    named: Iterable[tuple[str, int]] = (
        (f"{OBJECT_PREFIX}{at}", id(value)) for at, value in enumerate(code.objects)
    )
    for name, address in (*named, *(imports or {}).items()):
        builder.import_symbol(name, address)
    for name in code.exports:
        builder.export_symbol(name)
    loaded = _Loaded()
    loaded.tracker = builder.link(loaded.engine.jit, f"unboxed.{loaded.number}")
    library = Library({name: loaded.tracker[name] for name in code.exports})
    library.holds = loaded, code.objects, imports
    if is_profiled() and wants_lines():
        from unboxed.backend import perf

        perf.describe(code.image, library)
    return library
