"""`vars(x)` and `x.__dict__`, where the dict is only read, and at once. A new dict then serves."""

from __future__ import annotations

import ast
import types
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.ranking import FIRST_ORDER
from unboxed.frontend.registry import Known, helper, implements, intrinsic, primitive, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import checked
from unboxed.lib.boundary.plain import take_list
from unboxed.lib.boundary.ranks import unmoved, visit_in_order
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.crossing import partner
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, field, initialise
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    fatal,
    field_names,
    gather,
    gathered,
    has_identity,
    type_of,
    unroll,
)
from unboxed.types import STR, Record, Static
from unboxed.types.machine import Address

_READING_METHODS = ("items", "keys", "values", "get", "copy")
_READING_FUNCTIONS = ("dict", "len", "list", "tuple", "set", "sorted", "str", "repr", "print")


def _is_only_read(node: ast.AST, function: ast.AST) -> bool:
    parents = {
        child: above for above in ast.walk(function) for child in ast.iter_child_nodes(above)
    }
    match parents.get(node):
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
            return True
        case ast.FormattedValue() | ast.keyword(arg=None) | ast.Subscript(ctx=ast.Load()):
            return True
        case ast.comprehension() | ast.For():
            return True
        case ast.Dict(keys=keys, values=values):
            return any(
                key is None and value is node for key, value in zip(keys, values, strict=True)
            )
        case ast.Attribute(attr=name):
            return name in _READING_METHODS
        case ast.Call(func=ast.Name(id=name)):
            return name in _READING_FUNCTIONS
    return False


@helper
@implements(vars)
@primitive
def attributes_of(t: Translator, owner: Value) -> Value:
    cls = owner.type.cls
    is_plain = not (isinstance(owner.type, Static) or is_builtin(cls))
    if not is_plain or issubclass(cls, BaseException | tuple) or not cls.__dictoffset__:
        raise CompileError(
            f"the `__dict__` of a {owner.type} is not supported", "name the attributes."
        )
    if not _is_only_read(t.node, t.source.node):
        raise CompileError(
            "an object's `__dict__` can only be read, in the expression that names it",
            "use `setattr` to change it, or `dict(vars(...))` to keep a copy.",
        )
    return t.call(static(as_dict), [owner])


@intrinsic
def every_field(t: Translator, value: Value) -> Value:
    """The fields of an object, with those from Python that the program has not named."""
    held: Any = value.type
    t.read(held.root.shape)
    for base in held.cls.__mro__:
        for name, slot in vars(base).items():
            is_slot = isinstance(slot, types.MemberDescriptorType) and name != "__dict__"
            if is_slot and not is_builtin(base):
                held.field(name)
    for sample in t.program.observer.samples_of(held.cls):
        for name in getattr(sample, "__dict__", ()):
            held.field(name)
    return t.constant(tuple(held.fields))


may_be_copy = comptime(lambda kind, loaded: kind in loaded and not isinstance(kind, Record))
_is_in_dict = comptime(
    lambda cls, name: (
        name != "_being_shown"
        and not isinstance(getattr(cls, name, None), types.MemberDescriptorType)
    )
)


@unchecked
def python_attributes(value: Any) -> Any:
    """A new reference to the `__dict__` of an object from Python, or null. All of it must have been
    copied, though an object of a later call may have attributes that the first did not."""
    python = partner(context(), bitcast(value, Address))
    if python == NULL:
        return NULL
    attributes = checked(c.PyObject_GenericGetDict(python, NULL))
    unknown = c.PyDict_Size(attributes)
    for name in unroll(field_names(type_of(value))):
        unknown -= int(c.PyDict_GetItem(attributes, python_object(name)) != NULL)
    if unknown:
        c.Py_DecRef(attributes)
        fatal(TypeError, "an object has an attribute that the compiled code has never seen")
    return attributes


def take_order(twin: Any, original: Any) -> None:
    """A copy of an object from Python has its attributes in the order that they have there."""
    gather(FIRST_ORDER, type_of(twin))
    if (attributes := python_attributes(original)) != NULL:
        initialise(twin, FIRST_ORDER, "\0".join(take_list(attributes, STR)))


def _enter(owner: Any, name: Known, at: int, table: Any) -> None:
    if _is_in_dict(type(owner), name) and (value := field(owner, name)) is not UNSET:
        table[name] = value


def as_dict(owner: Any) -> Any:
    table: dict[str, Any] = {}
    kind = type_of(owner)
    if has_identity(owner):
        every_field(owner)
        visit_in_order(_enter, owner, table)
    else:
        for name in unroll(field_names(kind)):
            _enter(owner, name, 0, table)
    if not may_be_copy(kind, gathered("loaded")):
        return table
    if (attributes := python_attributes(owner)) == NULL:
        return table
    names = unmoved(owner, take_list(attributes, STR))
    first = {name: table[name] for name in names if name in table}
    first.update(table)
    return first
