"""`warnings.warn`. CPython is told the line, as it has no frame to find it in."""

from __future__ import annotations

import warnings
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.registry import implements, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Value, integer, static
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.reporting import place_of_call
from unboxed.lib.text.views import as_str
from unboxed.runtime.reflection import unsupported
from unboxed.types import POINTER, Static
from unboxed.types.machine import Address

_OWN_LINE = integer(1)


@implements(warnings.warn)
@intrinsic
def warn(
    t: Translator, message: Value, category: Value = NOTHING, stacklevel: Value = _OWN_LINE
) -> Value:
    if not isinstance(stacklevel, Const) or stacklevel.value != 1:
        raise CompileError(
            "a warning with a `stacklevel` other than 1 is not supported",
            "leave it out, or warn in the Python that calls this.",
        )
    place = place_of_call(t)
    scope = t.emit(ops.SYMBOL, POINTER, attr=Static(t.source.function.__globals__))
    return t.call(static(_warn), [message, category, place, scope])


def _warn(message: Any, category: Any, place: Any, scope: Address) -> None:
    if not isinstance(message, str):
        unsupported("a warning that is a {}", message)
    call_python(_warn_in_python, None, as_str(message), category, place, scope)


def _warn_in_python(message: str, category: Any, place: Any, scope: dict[str, Any]) -> None:
    category = UserWarning if category is None else category
    if not (isinstance(category, type) and issubclass(category, Warning)):
        raise TypeError("category must be a Warning subclass")
    module, seen = scope.get("__name__", "<string>"), scope.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, category, place[0], place[1], module, seen)
