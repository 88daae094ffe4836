"""`getattr`, `hasattr`, `setattr` and `delattr`.

A name that is known only when running is compared with each name that it might be: an attribute
that the calling file spells out as a string, or that extends a string in the calling function, a
keyword that the class is called with, or a name that one of its descriptors keeps.
"""

from __future__ import annotations

import ast
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.bindings import Binding
from unboxed.frontend.flow import UNBOUND
from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.lookup import is_builtin, is_library_generator, is_stand_in, lookup
from unboxed.frontend.registry import Known, helper, implements, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Fault, Value, boolean, static
from unboxed.layouts.heap import FAILURE
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime.crossing import partner
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context
from unboxed.runtime.reflection import field_names, has_identity, has_special, type_of, unroll
from unboxed.syntax.source import Source
from unboxed.types import BOOL, STR, UNSET, Instance, Record, Static, classes
from unboxed.types.enums import Enumerated
from unboxed.types.machine import Address

# From 3.12, an empty slot or a property that raises still counts as an attribute.
_PROTOCOLS_TRUST_CLASSES = sys.version_info >= (3, 12)
_UNFORESEEN = Fault(
    NotImplementedError,
    "compiled code can reach an attribute by name only if the source holds that name as a string",
    fatal=True,
)


def _strings_in(tree: ast.AST) -> set[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {text for text in constants if isinstance(text, str) and text.isidentifier()}


@functools.lru_cache(maxsize=256)
def _possible_names(source: Source, cls: type) -> list[str]:
    nodes = list(ast.walk(source.file.tree))
    declared = {*dir(cls), *classes.annotations_of(cls)}
    used = declared | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    stems = tuple(_strings_in(source.node))
    built = {name for name in declared if name.startswith(stems) and not name.startswith("__")}
    spelt = used & _strings_in(source.file.tree)
    others = *classes.annotations_of(cls), *_keywords_for(cls, nodes), *_kept_by_descriptors(cls)
    return sorted({*spelt, *built, *others})


def _keywords_for(cls: type, nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == cls.__name__:
            yield from (keyword.arg for keyword in node.keywords if keyword.arg)


def _kept_by_descriptors(cls: type) -> Iterator[str]:
    for member in (member for base in cls.__mro__ for member in vars(base).values()):
        if hasattr(type(member), "__set_name__") and not is_builtin(type(member)):
            kept = getattr(member, "__dict__", {}).values()
            yield from (name for name in kept if isinstance(name, str) and name.isidentifier())


def _may_have(owner: Any, name: str) -> Any:
    """For a name that was not foreseen."""
    if has_special(owner, "__getattr__") or call_python(hasattr, bool, type(owner), name):
        return True
    for known in unroll(field_names(type_of(owner))):
        if name == known:
            return True
    python = partner(context(), bitcast(owner, Address)) if has_identity(owner) else NULL
    return python != NULL and call_python(hasattr, bool, python, name)


def _by_name(
    t: Translator,
    owner: Value,
    name: Value,
    then: Callable[[Value, str], Value],
    absent: Callable[[], Value] | None = None,
) -> Value:
    """Translate `then` for each member of the owner and each name, and `absent` for the rest."""

    def each(one: Value, text: Value) -> Value:
        if text.type is not STR:
            t.fail(TypeError, "attribute name must be string")
        if isinstance(text, Const):
            return then(one, text.value)
        if one.type.cls is not type(None) and (is_builtin(one.type.cls) or t.source.is_library):
            raise CompileError(
                f"this attribute of a {one.type} needs a name that is known when compiling",
                "pass a literal or a constant of the module, or choose between them with `if`.",
            )

        def among(names: list[str]) -> Value:
            if not names:
                is_object = isinstance(one.type, Instance | Record)
                if absent is None or not is_object or t.known(is_isolated.expand(t)):
                    t.stop(ops.FAIL, attr=_UNFORESEEN)
                may_have = t.call(static(_may_have), [one, text])
                return t.choose(may_have, lambda: t.stop(ops.FAIL, attr=_UNFORESEEN), absent)
            is_first = t.binary("eq", text, Const(STR, names[0]))
            return t.choose(is_first, lambda: then(one, names[0]), lambda: among(names[1:]))

        return among(_possible_names(t.source, one.type.cls))

    return t.split_all([owner, t.as_plain(name)], each)


def _has(t: Translator, owner: Value, name: str) -> Value:
    held = owner.type
    if isinstance(held, Static):
        if isinstance(held.value, types.FunctionType | types.ModuleType):
            binding = Binding(vars(held.value), name)
            if binding in t.program.lessons.variable:
                return t.call(static(_can_read), [owner, Const(STR, name)])
            t.guard(binding)
        elif isinstance(held.value, type) and not is_builtin(held.value):
            t.find(held.value, name)  # which guards against its being added
        return boolean(hasattr(held.value, name))
    if held is FAILURE and not t.find(held.cls, name):
        return t.helper("failure_has", owner, Const(STR, name))
    is_unknown = is_stand_in(held.cls) and not t.find(held.cls, name)
    is_misleading = is_library_generator(held) and name in ("send", "throw", "close")
    if (is_unknown or is_misleading) and not t.source.is_library:
        raise CompileError(
            "`hasattr` cannot tell what this built-in value has",
            "convert it first, as with `list(...)`.",
        )
    found = t.find(held.cls, name)
    keeps_fields = isinstance(held, Instance) and issubclass(held.cls, BaseException)
    if is_builtin(held.cls) and (found or not keeps_fields):
        in_cpython = any(name in vars(base) for base in held.cls.__mro__)
        return boolean(in_cpython or (is_stand_in(held.cls) and found is not None))
    if _is_computed(held.cls, name):
        return t.call(static(_can_read), [owner, Const(STR, name)])
    if found and not isinstance(found.value, types.MemberDescriptorType):
        return boolean(True)
    if isinstance(held, Record):
        return boolean(name in held.names)
    if isinstance(held, Enumerated):
        if any(name in vars(member) for member in held.choices):
            return t.call(static(_can_read), [owner, Const(STR, name)])
        return boolean(all(hasattr(member, name) for member in held.choices))
    value = t.get_field(owner, name)
    return t.holds(value, (member for member in value.type.members if member != UNSET))


def _is_computed(cls: type, name: str) -> bool:
    """Whether reading the attribute runs the user's code, which must then happen only once."""
    found = lookup(cls, name)
    kind = type(found and found.value)
    has_getter = isinstance(getattr(kind, "__get__", None), types.FunctionType)
    is_descriptor = issubclass(kind, property) or (has_getter and not hasattr(kind, "__unboxed__"))
    return (is_descriptor and not is_builtin(cls)) or hasattr(cls, "__getattr__")


def _can_read(owner: Any, name: Known) -> bool:
    try:
        getattr(owner, name)
    except AttributeError:
        return False
    return True


def _read_or(owner: Any, name: Known, default: Any) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


@implements(hasattr)
@intrinsic
def has_attribute(t: Translator, owner: Value, name: Value) -> Value:
    return _by_name(t, owner, name, functools.partial(_has, t), lambda: boolean(False))


@helper
@intrinsic
def has_any_of(t: Translator, value: Value, protocols: Value) -> Value:
    """Whether the value has all the attributes that one of these Protocols names."""
    answer: Value = boolean(False)
    for names in t.known(protocols):
        has_all: Value = boolean(True)
        for name in names:
            if not (_PROTOCOLS_TRUST_CLASSES and t.find(value.type.cls, name)):
                has_all = t.emit(ops.AND, BOOL, has_all, _has(t, value, name))
        answer = t.emit(ops.OR, BOOL, answer, has_all)
    return answer


@implements(getattr)
@intrinsic
def get_attribute(t: Translator, owner: Value, name: Value, default: Value | None = None) -> Value:
    def read(one: Value, known: str) -> Value:
        if default is None:
            return t.get_attribute(one, known)
        if one.type is not FAILURE and _is_computed(one.type.cls, known):
            return t.call(static(_read_or), [one, Const(STR, known), default])
        return t.choose(_has(t, one, known), lambda: t.get_attribute(one, known), lambda: default)

    def absent() -> Value:
        return default or t.fail(AttributeError, "the object has no attribute of this name")

    return _by_name(t, owner, name, read, absent)


@implements(setattr)
@intrinsic
def set_attribute(t: Translator, owner: Value, name: Value, value: Value) -> Value:
    return _by_name(t, owner, name, lambda one, known: t.set_attribute(one, known, value))


@implements(delattr)
@intrinsic
def delete_attribute(t: Translator, owner: Value, name: Value) -> Value:
    return _by_name(t, owner, name, lambda one, known: t.set_attribute(one, known, UNBOUND))


@intrinsic
def _computed(t: Translator, owner: Value, name: Value) -> Value:
    return t.computed(owner, t.known(name))


@helper
def computed_or_fallback(owner: Any, name: Known) -> Any:
    try:
        return _computed(owner, name)
    except AttributeError:
        pass
    return owner.__getattr__(name)
