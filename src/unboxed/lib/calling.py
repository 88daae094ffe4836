"""Arguments from `*` and `**` that are counted only when running, and wrappers of functions."""

from __future__ import annotations

import functools
import types
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, helper, implements, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.runtime.reflection import MISSING, type_error, unroll
from unboxed.types import Record


@helper
def spread_item(items: Any, at: Known) -> Any:
    return items[at]


@helper
def spread_rest(items: Any, start: Known) -> Any:
    return items[start:]


@helper
def other_keywords(mapping: Any, given: Any) -> Any:
    """A new dict for the callee to take from. It must not repeat the names that were `given`."""
    if not hasattr(mapping, "keys"):
        type_error("argument after ** must be a mapping, not {}", mapping)
    table = {}
    for name in mapping.keys():
        if not isinstance(name, str):
            raise TypeError("keywords must be strings")
        for other in unroll(given):
            if name == other:
                raise TypeError(f"got multiple values for argument '{name}'")
        table[name] = mapping[name]
    return table


@helper
def merge_keywords(first: Any, second: Any) -> Any:
    table = other_keywords(first, ())
    for name, value in other_keywords(second, ()).items():
        if name in table:
            raise TypeError(f"got multiple values for keyword argument '{name}'")
        table[name] = value
    return table


@helper
def take_keyword(table: Any, name: str, default: Any) -> Any:
    if name in table:
        return table.pop(name)
    if default is MISSING:
        raise TypeError(f"missing required argument '{name}'")
    return default


@helper
def expect_no_keywords(table: Any) -> None:
    for name in table:
        raise TypeError(f"got an unexpected keyword argument '{name}'")


@implements(functools.wraps)
def wraps(wrapped: Any) -> Any:
    return lambda wrapper: update_wrapper(wrapper, wrapped)


@implements(functools.update_wrapper)
@primitive
def update_wrapper(t: Translator, wrapper: Value, wrapped: Value) -> Value:
    """Only the name is copied, since a closure's other attributes cannot be read."""
    held = wrapper.type
    if not isinstance(held, Record) or held.cls is not types.FunctionType:
        raise CompileError(
            "`functools.wraps` is supported only on a nested function or a lambda",
            "apply this decorator outside the compiled function.",
        )
    fields = dict(zip(held.names, t.parts(wrapper), strict=True))
    fields["_name_static"] = static(t.known(t.get_attribute(wrapped, "__name__")))
    return t.make_record(types.FunctionType, **fields)
