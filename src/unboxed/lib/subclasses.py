"""Subclasses of `list` and `dict`. Such an object holds a plain one, which its inherited methods
work on. At the boundary, the two together stand for one Python object.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.lookup import CONTENTS
from unboxed.frontend.registry import helper, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import DictSubclass, ListSubclass, converter, converter_of
from unboxed.lib.boundary.objects import InstanceConverter
from unboxed.lib.boundary.values import blank_object
from unboxed.runtime.memory import field, initialise
from unboxed.runtime.reflection import MISSING, field_type, from_class, type_of
from unboxed.types.machine import Address


@helper
@intrinsic
def add_contents(t: Translator, made: Value) -> None:
    cls = made.type.cls
    contents = t.call(static(list if issubclass(cls, list) else dict), [])
    t.set_field(made, CONTENTS, contents, initialises=True)


@intrinsic
def users_attribute(t: Translator, owner: Value, name: Value) -> Value:
    return t.get_as_user(owner, t.known(name))


@unchecked
def _contents(native: Any) -> Any:
    """The plain container's converter, and that container."""
    contents = field(native, CONTENTS)
    return converter_of(type_of(contents)), contents


@converter(ListSubclass)
class ListSubclassConverter(InstanceConverter):
    def fill(native: Any, python: Address) -> None:
        kind = field_type(type_of(native), CONTENTS)
        contents = converter_of(kind).create(kind, python)
        initialise(native, CONTENTS, contents)
        converter_of(kind).fill(contents, python)
        InstanceConverter.fill(native, python)

    def reload(native: Any, python: Address) -> None:
        methods, contents = _contents(native)
        methods.reload(contents, python)
        InstanceConverter.reload(native, python)

    def shell(native: Any) -> Any:
        return blank_object(type(native), type(native))

    def may_change(kind: Any) -> Any:
        contents = field_type(kind, CONTENTS)
        return converter_of(contents).may_change(contents) or InstanceConverter.may_change(kind)

    def write_back(native: Any, python: Address) -> None:
        methods, contents = _contents(native)
        if methods.may_change(type_of(contents)):
            methods.write_back(contents, python)
        InstanceConverter.write_back(native, python)

    def update(native: Any, python: Address) -> None:
        methods, contents = _contents(native)
        methods.update(contents, python)
        InstanceConverter.update(native, python)


@converter(DictSubclass)
class DictSubclassConverter(ListSubclassConverter):
    hashes = True

    def finish(native: Any) -> None:
        methods, contents = _contents(native)
        methods.finish(contents)


@helper
def item_or_missing(table: Any, key: Any) -> Any:
    found = table.get(key, MISSING)
    return from_class(table, "__missing__", key) if found is MISSING else found


@model(list)
class ListInitialiser:
    def __init__(self: Any, iterable: Any = (), /) -> None:
        self.clear()
        self.extend(iterable)


@model(dict)
class DictInitialiser:
    def __init__(self: Any, /, *source: Any, **keywords: Any) -> None:
        self.update(*source, **keywords)
