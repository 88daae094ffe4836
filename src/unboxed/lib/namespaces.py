"""`vars(x)` and `x.__dict__`, where the dict is only read.

A new dict serves if it is read at once. A loop, whose body may change the object, reads each field
as it comes to it.
"""

from __future__ import annotations

import ast
import types
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.ranking import FIRST_ORDER
from unboxed.frontend.registry import (
    Known,
    helper,
    implements,
    intrinsic,
    model,
    primitive,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import checked
from unboxed.lib.boundary.plain import take_list
from unboxed.lib.boundary.ranks import attribute_names, unmoved, visit_in_order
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
from unboxed.types import STR, Instance, Record, Static
from unboxed.types.machine import Address

_VIEWS = ("items", "keys", "values")
_READING_FUNCTIONS = (
    *("dict", "frozenset", "list", "set", "sorted", "tuple"),
    *("all", "any", "len", "max", "min", "print", "repr", "str", "sum"),
)
_READING_METHODS = ("extend", "join", "update")
_LAZY_FUNCTIONS = ("enumerate", "filter", "iter", "map", "zip")
_READ, _WALKED = "read", "walked"


def _use_of(node: ast.AST, parents: dict[ast.AST, ast.AST], is_view: bool = False) -> str | None:
    """Whether the dict or a view of it is read at once, or an item at a time. None if neither."""
    match parent := parents.get(node):
        case ast.Attribute(attr=name):
            if not isinstance(call := parents[parent], ast.Call) or call.func is not parent:
                return None
            if name in _VIEWS:
                return _use_of(call, parents, is_view=True)
            return _READ if name in ("get", "copy", "isdisjoint") else None
        case ast.Compare(ops=tests) if not any(isinstance(op, ast.Is | ast.IsNot) for op in tests):
            return _READ
        case ast.FormattedValue() | ast.keyword(arg=None) | ast.Subscript(ctx=ast.Load()):
            return _READ
        case ast.BinOp() | ast.Starred() | ast.Assign(targets=[ast.Tuple() | ast.List()]):
            return _READ
        case ast.Dict(keys=keys, values=values) if node in values:
            return _READ if keys[values.index(node)] is None else None
        case ast.Call(func=ast.Attribute(attr=name)) if is_view and name in _READING_METHODS:
            return _READ
        case ast.Call(func=ast.Name(id=name)):
            if name in _READING_FUNCTIONS:
                return _READ
            return _WALKED if name in _LAZY_FUNCTIONS else None
        case ast.comprehension(iter=source) | ast.For(iter=source) | ast.YieldFrom(value=source):
            return _WALKED if source is node else _READ
    return None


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
    nodes = ast.walk(t.source.node)
    use = _use_of(
        t.node, {child: above for above in nodes for child in ast.iter_child_nodes(above)}
    )
    if not use:
        raise CompileError(
            "an object's `__dict__` can only be read, in the expression that names it",
            "use `setattr` to change it, or `dict(vars(...))` to keep a copy.",
        )
    if use == _WALKED and isinstance(owner.type, Instance):
        return t.make_record(_Walked, _owner=owner)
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


class _Walked:
    """The `__dict__` of `_owner`, for one loop."""


@model(_Walked)
class _WalkedMethods:
    def items(self: Any) -> Any:
        return _current_items(self._owner, list(as_dict(self._owner)))

    def keys(self: Any) -> Any:
        return (name for name, _ in self.items())

    def values(self: Any) -> Any:
        return (value for _, value in self.items())

    __iter__ = keys


def _current_items(owner: Any, names: Any) -> Any:
    for name in names:
        _require_count(owner, len(names))
        yield name, _current_value(owner, name)
    _require_count(owner, len(names))


def _require_count(owner: Any, count: int) -> None:
    for name in unroll(attribute_names(type_of(owner))):
        count -= _is_in_dict(type(owner), name) and field(owner, name) is not UNSET
    if count:
        raise RuntimeError("dictionary changed size during iteration")


def _current_value(owner: Any, wanted: str) -> Any:
    for name in unroll(attribute_names(type_of(owner))):
        if _is_in_dict(type(owner), name) and name == wanted:
            if (value := field(owner, name)) is not UNSET:
                return value
    return fatal(RuntimeError, "attributes were removed and added during iteration")
