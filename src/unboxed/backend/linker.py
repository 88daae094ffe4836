"""Loads object files into this process. It needs none of the compiler."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

from unboxed.backend.tools import is_profiled, wants_lines

OBJECT_PREFIX = "unboxed.object."

_numbers = itertools.count()


@dataclass(frozen=True)
class ObjectCode:
    image: bytes
    exports: tuple[str, ...]
    #: The Python objects that the code imports, by position.
    objects: tuple[Any, ...]


class Library(dict[str, int]):
    """The address of each export. The code, and the objects that it names, live as long as this."""

    holds: object


@functools.cache
def _engine() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for library in ("libm.so.6", "libgcc_s.so.1"):  # the second divides 128-bit integers
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    return llvm.create_lljit_compiler(suppress_errors=True)


def link(code: ObjectCode, imports: Mapping[str, int] | None = None) -> Library:
    builder = llvm.JITLibraryBuilder().add_object_img(code.image).add_current_process()
    named: Iterable[tuple[str, int]] = (
        (f"{OBJECT_PREFIX}{at}", id(value)) for at, value in enumerate(code.objects)
    )
    for name, address in (*named, *(imports or {}).items()):
        builder.import_symbol(name, address)
    for name in code.exports:
        builder.export_symbol(name)
    engine = _engine()
    tracker = builder.link(engine, f"unboxed.{next(_numbers)}")
    library = Library({name: tracker[name] for name in code.exports})
    library.holds = tracker, engine, code.objects, imports
    if is_profiled() and wants_lines():
        from unboxed.backend import perf

        perf.describe(code.image, library)
    return library
