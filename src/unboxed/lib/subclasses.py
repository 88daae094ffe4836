"""Subclasses of `list` and `dict`. Such an object holds a plain one, which its inherited methods
work on. It cannot be copied, or pass between Python and compiled code.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.lookup import CONTENTS
from unboxed.frontend.registry import helper, intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import ValueConverter, converter
from unboxed.runtime.reflection import MISSING, unsupported
from unboxed.types.machine import Address


@helper
@intrinsic
def add_contents(t: Translator, made: Value) -> None:
    cls = made.type.cls
    converter(cls)(_NoCrossing)
    contents = t.call(static(list if issubclass(cls, list) else dict), [])
    t.set_field(made, CONTENTS, contents, initialises=True)


class _NoCrossing(ValueConverter):
    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(value: Any) -> Any:
        unsupported("passing a {} to Python, as its class inherits from a container,", value)


@helper
def item_or_missing(table: Any, key: Any) -> Any:
    found = table.get(key, MISSING)
    return table.__missing__(key) if found is MISSING else found


@model(list)
class ListInitialiser:
    def __init__(self: Any, iterable: Any = (), /) -> None:
        self.clear()
        self.extend(iterable)


@model(dict)
class DictInitialiser:
    def __init__(self: Any, /, *source: Any, **keywords: Any) -> None:
        self.update(*source, **keywords)
