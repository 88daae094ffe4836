"""Converts any value, through the converter for its class.

A value with no identity is converted at once. An object is created empty, paired with its twin,
and filled later by `pairs.py`. So aliasing and cycles are kept, and depth needs no stack.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from unboxed.frontend.lookup import is_builtin, wraps_container
from unboxed.frontend.observer import hook_for
from unboxed.frontend.registry import cold, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.host import RESIDENT_CLASSES, Mismatch, Resident
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import FLAGS_AT, FOREIGN, KIND_AT, MARKS, PAIRED, WIDTH_AT, Foreign
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.crossing import adopt, exhausted, native_partner, pair, partner
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, allocate, context, field, kind_number, load, store
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    fatal,
    field_names,
    for_each_member,
    gather,
    gathered,
    raise_pending,
    type_of,
    unroll,
    unsupported,
)
from unboxed.runtime.stacks import load_int
from unboxed.types import Instance, Record, Static, Type
from unboxed.types.machine import U8, U16, Address

#: Converters by class, or by metaclass. The compiler's kinds of type are keys for the defaults.
_CONVERTERS: dict[type, Any] = {}


def converter(*classes: type) -> Callable[[type], Any]:
    """Declare a subclass of `ValueConverter` or `ObjectConverter`. Its functions are static."""

    def declare(methods: type) -> Any:
        for method in vars(methods).values():
            if callable(method) and hasattr(method, "__code__"):
                unchecked(method)
        _CONVERTERS.update(dict.fromkeys(classes, methods))
        return methods

    return declare


class ListSubclass:
    """Stands for the user's subclasses of `list` in the table of converters."""


class DictSubclass:
    """And for those of `dict`."""


def converter_for(kind: Type) -> Any:
    if isinstance(kind, Static):
        return _CONVERTERS[Static]
    if issubclass(kind.cls, tuple):
        return _CONVERTERS[
            tuple if isinstance(kind, Instance) and kind.cls is tuple else type(kind)
        ]
    if isinstance(kind, Instance) and kind.cls in RESIDENT_CLASSES:
        return _CONVERTERS[Resident]
    if wraps_container(kind.cls):
        return _CONVERTERS[ListSubclass if issubclass(kind.cls, list) else DictSubclass]
    if found := hook_for(_CONVERTERS, kind.cls):
        return found
    ours = kind.cls.__module__.startswith("unboxed.")
    plain = issubclass(kind.cls, BaseException) or not (is_builtin(kind.cls) or ours)
    return _CONVERTERS[type(kind)] if plain and isinstance(kind, Record | Instance) else None


converter_of = comptime(converter_for)
class_of = comptime(lambda kind: kind.cls)
_loadable = comptime(
    lambda kind: tuple(m for m in kind.members if m != Static(UNSET) and converter_for(m))
)
_is_array = comptime(lambda kind: hasattr(kind.cls, "__array_finalize__"))
_is_frozen = comptime(lambda kind: kind.frozen)
_of_two_types = comptime(
    lambda kind: (
        f"an object that compiled code already holds has come back as a `{kind}`, which "
        "is not the type that it has there. Annotate it in the same way in both places."
    )
)
_expectation = comptime(
    lambda kind: (
        "compiled code expects "
        + (" or ".join(f"`{m}`" for m in kind.members if m != Static(UNSET)) or "no value")
    )
)
_may_be_unset = comptime(lambda kind: Static(UNSET) in kind.members)


@converter()
class ValueConverter:
    """For values that are copied. A subclass defines `load(kind, python)`, and `export(value)`,
    which gives a new reference."""

    def accepts(kind: Any, python: Address) -> Any:
        return class_at(python) == python_object(class_of(kind))

    def load(kind: Any, python: Address) -> Any:
        return mismatch()

    def is_same(value: Any, python: Address) -> Any:
        """Whether an accepted Python object already is what `export` would give."""
        return False


@converter()
class ObjectConverter:
    """For objects with an identity. A subclass defines:

    `create(kind, python)`, then `fill(native, python)`, to bring one in;
    `shell(native)`, a new empty one, then `update(native, python)`, to take one out;
    `may_change(kind)`, which says whether `write_back` is needed for one that came in.
    """

    accepts = ValueConverter.accepts
    #: Whether it hashes what it holds, and so must wait until that is complete.
    hashes = False
    #: Whether compiled code changes the Python object as it goes, and not only at the end.
    works_in_place = False

    def finish(native: Any) -> None:
        """Called for a hashing container once everything is filled, and perhaps again later."""

    def away(kind: Any, python: Address) -> Any:
        """The native object, if this is only a handle for one."""
        return NULL

    def handle(native: Any) -> Any:
        return NULL

    def write_back(native: Any, python: Address) -> None:
        """Like `update`, for a Python object that was equal to it when Python last ran."""
        converter_of(type_of(native)).update(native, python)

    def reload(native: Any, python: Address) -> None:
        """Take up the changes that Python may have made while it was running."""
        replace_contents(native, python)


@unchecked
def replace_contents(native: Any, python: Address) -> None:
    kind = type_of(native)
    fresh = converter_of(kind).create(kind, python)
    converter_of(kind).fill(fresh, python)
    for name in unroll(field_names(kind)):
        assign(native, name, field(fresh, name))


@intrinsic
def assign(t: Translator, owner: Value, name: Value, value: Value) -> None:
    t.set_field(owner, t.known(name), value)


@unchecked
def class_at(python: Address) -> Any:
    return load(python + c.TYPE_AT, Address)


@unchecked
def checked(result: Any) -> Any:
    """The result of a function of CPython, which is null or negative if that has failed."""
    if result == NULL if isinstance(result, Address) else cast(result, int) < 0:
        raise_pending()
    return result


def mismatch() -> Any:
    fatal(Mismatch, "a value from Python is not of the type that the compiled code expects")


@unchecked
def new_reference(python: Address) -> Address:
    c.Py_IncRef(python)
    return python


@unchecked
def own(python: Address) -> Any:
    """Hand a new reference to the collector, which drops it when the result is unreachable."""
    foreign = allocate(Foreign, _object=python)
    if not adopt(context(), foreign):
        exhausted()
    return foreign


@unchecked
def release(foreign: Any) -> None:
    """Let go now, and not at the next collection."""
    python, foreign._object = foreign._object, NULL
    c.Py_DecRef(python)


@inlined
@unchecked
def from_python(kind: Any, python: Address) -> Any:
    """A borrowed Python object, or null for none, as a value of the type `kind`."""
    if python == NULL:
        return UNSET if _may_be_unset(kind) else _reject(kind, python)
    for member in unroll(_loadable(kind)):
        methods = converter_of(member)
        if methods.accepts(member, python):
            return (
                _twin(member, python)
                if issubclass(methods, ObjectConverter)
                else methods.load(member, python)
            )
    return _reject(kind, python)


@unchecked
def _reject(kind: Any, python: Address) -> Any:
    """Before a call, a mismatch only chooses the variant. After that, the user is told of it."""
    if not len(gathered("turns")):
        return mismatch()
    context().rejected = python_object(UNSET) if python == NULL else class_at(python)
    return fatal(Mismatch, _expectation(kind))


@unchecked
def _twin(kind: Any, python: Address) -> Any:
    gather("loaded", kind)
    # A pair holds a reference, so an object that has only one is in no pair.
    known = native_partner(context(), python) if load(python, int) > 1 else NULL
    if known == NULL:
        known = converter_of(kind).away(kind, python)
    if known != NULL:
        if has_kind(known, kind):
            return bitcast(known, kind)
        if class_of(kind) is dict and has_kind(known, FOREIGN):
            _refuse_shared_dict()
        if not _is_frozen(kind):  # one that cannot change may as well have a copy of each type
            fatal(Mismatch, _of_two_types(kind))
    native = converter_of(kind).create(kind, python)
    pair_objects(bitcast(native, Address), new_reference(python))
    return native


@cold
@unchecked
def claim_dict(owner: Address, table: Address) -> None:
    """Pair a `__dict__` that something else holds with a token, so that it is copied only once."""
    known = native_partner(context(), table)
    if known == NULL:
        pair_objects(bitcast(allocate(Foreign, _object=owner), Address), new_reference(table))
    elif not has_kind(known, FOREIGN) or bitcast(known, FOREIGN)._object != owner:
        _refuse_shared_dict()


def _refuse_shared_dict() -> None:
    fatal(
        TypeError,
        "an object's `__dict__` also reaches compiled code as a dict or through another object, "
        "and the two copies would not see each other's changes. Pass only one of them.",
    )


@unchecked
def _is_static(native: Address) -> Any:
    return load_int(native + FLAGS_AT, U8) == MARKS


@unchecked
def pair_objects(native: Address, python: Address) -> None:
    if not _is_static(native):
        store(native + WIDTH_AT, cast(PAIRED, U8))
    pair(context(), native, python)


@unchecked
def _python_twin(value: Any) -> Any:
    native = bitcast(value, Address)
    handle = converter_of(type_of(value)).handle(value)
    may_be_paired = handle == NULL and (load_int(native + WIDTH_AT, U8) or _is_static(native))
    return partner(context(), native) if may_be_paired else handle


@unchecked
def has_kind(native: Address, kind: Any) -> Any:
    return load_int(native + KIND_AT, U16) == kind_number(kind)


@inlined
@unchecked
def to_python(value: Any) -> Any:
    """A new reference. Objects in it are empty until `finish_exports`."""
    return for_each_member(_export, value)


@unchecked
def _export(value: Any) -> Any:
    methods = converter_of(type_of(value))
    if methods is None:
        unsupported("passing a value of type {} to Python", value)
    if _is_array(type_of(value)):
        gather("arrays", type_of(value))
    if not issubclass(methods, ObjectConverter):
        return checked(methods.export(value))
    gather("exported", type_of(value))
    python = _python_twin(value)
    if python == NULL:
        python = checked(methods.shell(value))
        pair_objects(bitcast(value, Address), python)
    return new_reference(python)


@inlined
@unchecked
def is_unchanged(value: Any, python: Address) -> Any:
    """Whether a Python object, or null for none, already stands for this value."""
    if value is UNSET:
        return python == NULL
    return python != NULL and for_each_member(_is_same, value, python)


@unchecked
def _is_same(value: Any, python: Address) -> Any:
    methods = converter_of(type_of(value))
    if methods is None:
        return False
    if issubclass(methods, ObjectConverter):
        return _python_twin(value) == python
    return methods.accepts(type_of(value), python) and methods.is_same(value, python)
