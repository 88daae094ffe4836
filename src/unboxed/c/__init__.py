"""C declarations as ctypes classes and objects. libclang parses, and `layouts` lays out."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

__all__ = ["callback", "declare", "load"]


def callback(prototype: Any, function: Callable[..., Any]) -> Any:
    """Compile a function for C to call. `prototype` is a class made by `ctypes.CFUNCTYPE`.

    The result is an object of that class, and its code lasts as long as the process.
    """
    from unboxed.c.trampolines import callback_for

    return callback_for(prototype, function)


def declare(source: str, target: str | None = None, *, flags: Sequence[str] = ()) -> Any:
    """A namespace of the typedefs, records, enums, constants and initialised globals in C source.

    `target` is an LLVM triple, and `flags` are clang's, such as `-I` and `-D`.
    """
    from unboxed.c.namespace import namespace_of
    from unboxed.c.parsing import Source

    return namespace_of(Source.of(source, target, flags), None)


def load(library: Any, header: str | os.PathLike[str], *, flags: Sequence[str] = ()) -> Any:
    """As `declare`, with the functions and the variables of a shared library.

    `library` is a `ctypes.CDLL` or what that takes. `header` is a name such as `"zlib.h"`, a path,
    or C source.
    """
    import ctypes

    from unboxed.c.namespace import namespace_of
    from unboxed.c.parsing import Source, including

    is_name = isinstance(header, str) and header.endswith(".h") and not set(header) & set("\n#;")
    text = including(header) if is_name or isinstance(header, os.PathLike) else header
    if not isinstance(library, ctypes.CDLL):
        library = ctypes.CDLL(library and os.fspath(library))
    return namespace_of(Source.of(text, None, flags), library)
