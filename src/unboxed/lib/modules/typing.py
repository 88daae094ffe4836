"""The functions of `typing` that run. None of them converts or checks anything."""

from __future__ import annotations

import typing
from typing import Any

from unboxed.frontend.registry import implements, model


@implements(typing.cast)
def cast(typ: Any, val: Any) -> Any:
    return val


@implements(typing.assert_type)
def assert_type(value: Any, kind: Any, /) -> Any:
    return value


@implements(typing.assert_never)
def assert_never(value: Any, /) -> None:
    raise AssertionError("Expected code to be unreachable")


@model(typing.NewType)
class NewTypeMethods:
    def __call__(self: Any, value: Any, /) -> Any:
        return value
