"""`__cause__` and `__context__`: how one exception leads to another.

An exception object keeps its links in fields of those names. A `Failure` is the same in every
program, so it points to a `Links`, whose type is the program's own.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.handlers import CONTEXT_READERS
from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import Known, cold, helper, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.layouts.heap import FLAGS_AT, MARKS, Failure, Foreign
from unboxed.lib.boundary.core import (
    ObjectConverter,
    assign,
    class_at,
    converter,
    has_kind,
    new_reference,
    own,
    pair_objects,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.values import put_attribute
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.crossing import partner
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate, context, field, offset
from unboxed.runtime.reflection import UNSET, field_names, for_each_member, gather, unroll
from unboxed.runtime.signals import handled_in_python
from unboxed.runtime.stacks import load_int
from unboxed.runtime.unwinding import python_exception
from unboxed.types import UNSET as NO_VALUE
from unboxed.types import Instance
from unboxed.types.machine import U8, Address

# Recursion can make a chain very long, and each step of it must not look at all the others.
_LINKS_FOLLOWED = 64


class Links:
    pass


@intrinsic
def _links_type(t: Translator) -> Value:
    t.provisional = True
    return static(t.program.boxes.setdefault(Links, Instance(Links, lambda _: NO_VALUE)))


def _address(error: Any) -> Any:
    return for_each_member(_address_of_one, error)


def _address_of_one(error: Any) -> Any:
    return NULL if error is None else bitcast(error, Address)


def _link(error: Any, name: Known, default: Any = None) -> Any:
    if not isinstance(error, Failure):
        found = field(error, name)
    elif (links := error._links) is None:
        return default
    else:
        found = field(bitcast(links, _links_type()), name)
    return default if found is UNSET else found


def _set_link(error: Any, name: Known, value: Any) -> None:
    if isinstance(value, Failure):
        _links_of(value)  # by which Python gets the same exception each time
    for_each_member(_assign, _links_of(error) if isinstance(error, Failure) else error, name, value)


@cold
def _links_of(failure: Any) -> Any:
    if (links := failure._links) is None:
        # The collector goes by an object's header, and not by the type of the field.
        links = failure._links = bitcast(allocate(_links_type()), Foreign)
    return bitcast(links, _links_type())


def _assign(holder: Any, name: Known, value: Any) -> None:
    assign(holder, name, value)


@helper
def unshared(error: Any) -> Any:
    """A failure with a fixed message is static data, which cannot be given links."""
    return _unshared_failure(error) if isinstance(error, Failure) else error


@cold
def _unshared_failure(failure: Any) -> Any:
    if load_int(offset(failure, FLAGS_AT), U8) != MARKS:
        return failure
    copy = allocate(
        Failure, _class=failure._class, _message=failure._message, _error=None, _fatal=0
    )
    if context().traced == bitcast(failure, Address):
        context().traced = bitcast(copy, Address)
    return copy


@helper
def with_cause(error: Any, cause: Any) -> Any:
    if cause is not None and not isinstance(cause, BaseException):
        raise TypeError("exception causes must derive from BaseException")
    if isinstance(error, BaseException):
        error = unshared(error)
        _set_link(error, "__cause__", unshared(cause))
        _set_link(error, "__suppress_context__", True)
    return error


@helper
@cold
@unchecked
def with_context(error: Any, handled: Any) -> Any:
    """`error` has come out of the code that handles `handled`, perhaps through other handlers."""
    if handled is None or _is_same(error, handled):
        return unshared(error)
    first = error = unshared(error)
    for step in range(_LINKS_FOLLOWED):
        earlier = _link(first, "__context__", UNSET)
        if earlier is None and step:  # the chain was cut here
            break
        if earlier is None or earlier is UNSET:
            _cut_at(handled, _address(first))
            _set_link(first, "__context__", unshared(handled))
            break
        if _is_same(earlier, handled):
            break
        first = earlier
    return error


def _is_same(a: Any, b: Any) -> Any:
    """Several failures may stand for one exception of Python's."""
    if isinstance(a, Failure) and isinstance(b, Failure):
        return a.__is__(b)  # type: ignore[attr-defined]
    return _address(a) == _address(b)


@unchecked
def _cut_at(error: Any, repeated: Address) -> None:
    """A chain must not become a ring."""
    for _ in range(_LINKS_FOLLOWED):
        earlier = _link(error, "__context__")
        if earlier is None:
            return
        if _address(earlier) == repeated:
            return _set_link(error, "__context__", None)
        error = earlier


@helper
def raised_again(error: Any, handled: Any) -> Any:
    """One that is raised by name forgets what was being handled before."""
    if isinstance(error, BaseException) and handled is not None and not _is_same(error, handled):
        error = unshared(error)
        _cut_at(handled, _address(error))
        _set_link(error, "__context__", unshared(handled))
    return error


@helper
def begin_handling(error: Any) -> Any:
    outer, context().handled = context().handled, _address(error)
    return outer


@helper
@cold
def end_handling(error: Any, outer: Address) -> None:
    """Taking the exception keeps it alive until now."""
    if context().handled == _address(error):
        context().handled = outer


@intrinsic
def _thrown_types(t: Translator) -> Value:
    return t.constant(tuple(t.read(t.program.thrown).members))


@helper
@cold
@unchecked
def handled_now() -> Any:
    """The exception that a caller is handling, here or in Python, or None."""
    if (native := context().handled) != NULL:
        for kind in unroll(_thrown_types()):
            if has_kind(native, kind):
                return bitcast(native, kind)
    if not is_isolated() and (python := handled_in_python()) != NULL:
        return foreign_failure(own(python))
    return None


def _read(error: Any, name: Known, default: Any) -> Any:
    found = _link(error, name, UNSET)
    if found is not UNSET:
        return found
    if isinstance(error, Failure) and (raised := error._error) is not None:
        if name == "__suppress_context__":
            return call_python(getattr, bool, raised, name)
        link = own(call_python(getattr, Address, raised, name))
        if link._object != python_object(None):
            return foreign_failure(link)
    return default


def foreign_failure(error: Any) -> Any:
    """For an exception that Python made."""
    cls = class_at(error._object)
    return allocate(Failure, _class=cls, _message="", _error=error, _fatal=0)


@cold
@unchecked
def reload_link(holder: Any, name: Known, found: Address) -> None:
    """Python may have linked an exception to any other, whatever classes the program knows."""
    if name == "__suppress_context__":
        assign(holder, name, found == python_object(True))
    elif found != python_object(None):
        assign(holder, name, foreign_failure(own(new_reference(found))))
    elif field(holder, name) is not UNSET:
        assign(holder, name, None)


@model(BaseException, Failure)
class LinkMethods:
    @property
    def __cause__(self: Any) -> Any:
        return _read(self, "__cause__", None)

    @__cause__.setter
    def __cause__(self: Any, cause: Any) -> None:
        with_cause(self, cause)

    @property
    def __context__(self: Any) -> Any:
        gather(CONTEXT_READERS, _links_type())
        return _read(self, "__context__", None)

    @__context__.setter
    def __context__(self: Any, handled: Any) -> None:
        if handled is not None and not isinstance(handled, BaseException):
            raise TypeError("exception context must be None or derive from BaseException")
        _set_link(self, "__context__", unshared(handled))

    @property
    def __suppress_context__(self: Any) -> Any:
        return _read(self, "__suppress_context__", False)

    @__suppress_context__.setter
    def __suppress_context__(self: Any, is_suppressed: Any) -> None:
        if not isinstance(is_suppressed, bool):
            raise TypeError("attribute value type must be bool")
        _set_link(self, "__suppress_context__", is_suppressed)


@unchecked
def export_failure(failure: Any) -> Any:
    """Its links are paired with the exception, so a long chain is filled without recursion."""
    links = failure._links
    if not len(field_names(_links_type())) or links is None:
        return python_exception(failure)
    gather("exported", _links_type())
    python = partner(context(), bitcast(links, Address))
    if python == NULL:
        python = python_exception(failure)
        pair_objects(bitcast(links, Address), python)
    return new_reference(python)


@converter(Links)
class LinksConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        return allocate(kind)

    def fill(native: Any, python: Address) -> None:
        pass

    reload = fill

    def may_change(kind: Any) -> bool:
        return True

    def update(native: Any, python: Address) -> None:
        handled = field(native, "__context__")
        if handled is None:
            put_attribute(python, python_object("__context__"), None)
        elif handled is not UNSET:
            earlier = to_python(handled)
            call_python(host.chain, None, python, earlier)
            c.Py_DecRef(earlier)
        if (cause := field(native, "__cause__")) is not UNSET:
            put_attribute(python, python_object("__cause__"), cause)
        if (is_suppressed := field(native, "__suppress_context__")) is not UNSET:
            put_attribute(python, python_object("__suppress_context__"), is_suppressed)
