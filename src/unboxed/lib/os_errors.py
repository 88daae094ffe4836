"""`OSError`, whose constructor picks a subclass when it is given an error number."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import model
from unboxed.runtime.reflection import unsupported


@model(OSError)
class OSErrorMethods:
    def __init__(self: Any, *args: Any) -> None:
        if len(args) > 1:
            unsupported("an `OSError` with an error number")
        self._args = args
