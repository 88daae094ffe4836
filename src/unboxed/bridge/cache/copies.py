"""Routes that make a copy of one of the library's functions that run in the interpreter.

Finding such a function by name would import its module, and with it the whole compiler.
"""

from __future__ import annotations

import dis
from types import FunctionType
from typing import Any

from unboxed import host
from unboxed.bridge.cache.survey import ATOMS, is_fixed, public_name

_COMPILER = "unboxed.lib."
_NEED_NO_COMPILER = ("unboxed.host", "unboxed.errors", "unboxed.runtime.lru")


def route_to_copy(value: Any, outer: tuple[Any, ...] = ()) -> tuple[Any, ...] | None:
    """Its code, and a route to each global that it names. None if one needs the compiler."""
    if type(value) is not FunctionType or not f"{value.__module__}".startswith(_COMPILER):
        return None
    if value in outer or value.__closure__ or value.__defaults__ or value.__kwdefaults__:
        return None
    steps = (s for code in host.nested_code(value.__code__) for s in dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    routes = {
        name: _route_to_global(value.__globals__[name], (*outer, value))
        for name in sorted(names & value.__globals__.keys())
    }
    return ("function", value.__code__, tuple(routes.items())) if all(routes.values()) else None


def _route_to_global(value: Any, outer: tuple[Any, ...]) -> tuple[Any, ...] | None:
    if type(value) in ATOMS:
        return "literal", value
    module, name = public_name(value) or ("", "")
    if module in _NEED_NO_COMPILER or (is_fixed(module) and not module.startswith("unboxed")):
        return "named", module, name
    return route_to_copy(value, outer)
