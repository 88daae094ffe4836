"""Arguments from `*` and `**` whose number or names are known only when running."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, helper
from unboxed.runtime.reflection import MISSING, type_error, unroll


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
