"""`OSError`, whose constructor picks a subclass when it is given an error number."""

from __future__ import annotations

import errno
from typing import Any

from unboxed.frontend.registry import model
from unboxed.runtime.reflection import fatal, unsupported

_NUMBERS_OF_SUBCLASSES = tuple(n for n in errno.errorcode if type(OSError(n, "")) is not OSError)


@model(OSError)
class OSErrorMethods:
    def __init__(self: Any, *args: Any) -> None:
        if len(args) > 2:
            unsupported("an `OSError` with a file name")
        if len(args) == 2 and type(self) is OSError and args[0] in _NUMBERS_OF_SUBCLASSES:
            fatal(NotImplementedError, "this error number has a subclass of OSError: name it")
        self._args = args

    def __str__(self: Any) -> Any:
        args = self._args
        return f"[Errno {args[0]}] {args[1]}" if len(args) == 2 else BaseException.__str__(self)
