"""Primitives that work on what is known when compiling: constants, types, and the compiler's own
protocols. They let one library function serve every type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.loops import Unrolled, has_cursor
from unboxed.frontend.registry import intrinsic, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import OVERFLOW, PENDING, Const, Fault, Value, boolean, integer, static
from unboxed.layouts.heap import CONTEXT
from unboxed.types import NEVER, POINTER, Instance, Marker, Record, Type, Variable

#: What `__step__` gives when its iterator is exhausted.
DONE: Any = Marker.DONE
#: The default of an optional parameter that has no default in CPython.
MISSING: Any = Marker.MISSING
#: What a field holds while it has no value.
UNSET: Any = Marker.UNSET


def comptime(function: Callable[..., Any]) -> Any:
    """The function runs in the compiler, on constants, and its result becomes one."""

    def expand(t: Translator, *args: Value) -> Value:
        return t.constant(function(*map(t.known, args)))

    return primitive(expand)


@intrinsic
def is_known(t: Translator, value: Value) -> Value:
    """Whether the value is a constant. A parameter can be one only if it is annotated `Known`."""
    return boolean(isinstance(value, Const))


@intrinsic
def is_fixed(t: Translator, value: Value) -> Value:
    """Whether the value is a tuple whose length is part of its type."""
    return t.holds(
        value, (m for m in value.type.members if isinstance(m, Record) and issubclass(m.cls, tuple))
    )


@intrinsic
def unroll(t: Translator, items: Value) -> Value:
    """`for x in unroll(items)` is compiled once for each item of a fixed tuple, or for each number
    below a constant."""
    parts = [integer(n) for n in range(items.value)] if isinstance(items, Const) else t.parts(items)
    return t.make_record(Unrolled, items=t.pack(parts))


@intrinsic
def pack(t: Translator, *items: Value) -> Value:
    """A fixed tuple, however deeply it nests."""
    return t.pack(items)


@intrinsic
def unsupported(t: Translator, what: Value, *about: Value) -> None:
    """Refuse the program. Each `{}` in `what` is filled with a constant, or else a value's type."""
    shown = [value.value if isinstance(value, Const) else value.type for value in about]
    raise CompileError(
        f"{t.known(what).format(*shown)} is not supported",
        "write it another way, or do it outside the compiled function. "
        "docs/supported.md lists what compiles.",
    )


@intrinsic
def fatal(t: Translator, cls: Value, message: Value) -> None:
    """End the whole call with an error that CPython would not have raised."""
    t.stop(ops.FAIL, attr=Fault(t.known(cls), t.known(message), fatal=True))


@intrinsic
def overflow(t: Translator) -> None:
    t.stop(ops.FAIL, attr=OVERFLOW)


@intrinsic
def raise_pending(t: Translator) -> None:
    """Raise the error that a function of CPython has just set."""
    t.stop(ops.FAIL, attr=PENDING)


@intrinsic
def raise_again(t: Translator, error: Value) -> None:
    t.throw(error, new=False)


@primitive
def type_error(t: Translator, message: Value, *about: Value) -> None:
    """Raise a TypeError. Each `{}` in the message is filled with the class of a value."""
    t.fail(TypeError, t.known(message).format(*(value.type.cls.__name__ for value in about)))


@intrinsic
def operate(t: Translator, name: Value, a: Value, b: Value, in_place: Value | None = None) -> Value:
    """A binary operator, chosen by the name of its method less the underscores."""
    return t.binary(t.known(name), a, b, in_place is not None and t.known(in_place))


@intrinsic
def has_special(t: Translator, value: Value, name: Value) -> Value:
    """Whether the value's class has this special method."""
    return t.holds(value, (m for m in value.type.members if t.has_special(m, t.known(name))))


@intrinsic
def disowns(t: Translator, value: Value, name: Value) -> Value:
    """Whether the value's class has None for this special method, which rules out any fallback."""
    found = {member: t.find(member.cls, t.known(name)) for member in value.type.members}
    return t.holds(value, (m for m, method in found.items() if method and method.value is None))


@intrinsic
def special(t: Translator, value: Value, name: Value, problem: Value, *args: Value) -> Value:
    """Call a special method, or raise TypeError with `problem`, whose `{}` is the class."""
    return t.require_special(value, t.known(name), t.known(problem), *args)


@intrinsic
def from_class(t: Translator, value: Value, name: Value, *args: Value) -> Value:
    """Call a special method that the class has. An attribute of the instance does not hide it."""
    return t.require_special(value, t.known(name), "'{}' object lacks a special method", *args)


@intrinsic
def is_walkable(t: Translator, value: Value) -> Value:
    """Whether a loop can walk the value with a cursor."""
    return t.holds(value, filter(has_cursor, value.type.members))


@primitive
def resume(t: Translator, generator: Value) -> Value:
    assert isinstance(generator.type, Instance)
    return t.call_specialised(generator.type.variant, [generator])


@intrinsic
def address_of(t: Translator, function: Value) -> Value:
    """A function of a context and an address, for the runtime to call. It must not raise."""
    source = t.source_for(t.known(function))
    callee = t.program.specialise(source, (CONTEXT, POINTER), None, None)
    t.owner.calls.append((callee, t.node))
    t.program.called_back.add(callee)
    t.provisional = True
    return t.emit(ops.SYMBOL, POINTER, attr=f"unboxed_{source.qualname}")


@intrinsic
def may_raise(t: Translator, cls: Value) -> Value:
    """Whether the program ever raises an exception object of this class."""
    return boolean(
        any(issubclass(member.cls, t.known(cls)) for member in t.read(t.program.thrown).members)
    )


@intrinsic
def type_of(t: Translator, value: Value) -> Value:
    """The compiler's type for a value, as a constant that the functions below take."""
    return static(value.type)


@intrinsic
def field_type(t: Translator, owner: Value, name: Value) -> Value:
    held, field = t.known(owner), t.known(name)
    if isinstance(held, Record):
        return static(held.items[held.names.index(field)])
    return static(t.read(held.field(field)))


@intrinsic
def field_names(t: Translator, owner: Value) -> Value:
    """The fields that a type has so far. The caller is compiled again if it gains one."""
    held = t.known(owner)
    if isinstance(held, Instance):
        t.read(held.root.shape)
    return t.constant(held.names if isinstance(held, Record) else tuple(held.fields))


@intrinsic
def is_written(t: Translator, owner: Value, name: Value) -> Value:
    """Whether the program assigns this field anywhere, other than to initialise it."""
    held = t.known(owner)
    t.read(held.root.shape)
    return boolean(held.field(t.known(name)).written)


@intrinsic
def build(t: Translator, kind: Value, function: Value, *args: Value) -> Value:
    """A record like `kind`, whose fields are `function(field type, name, position, *args)`."""
    held = t.known(kind)
    fields = [
        t.call(function, [static(item), t.constant(name), integer(at), *args])
        for at, (name, item) in enumerate(zip(held.names, held.items, strict=True))
    ]
    return t.emit(ops.MAKE, held.with_items(value.type for value in fields), *fields)


def _gathering(t: Translator, name: Value) -> tuple[list[Type], Variable]:
    return t.program.gathered.setdefault(t.known(name), ([], Variable(NEVER)))


@intrinsic
def gather(t: Translator, name: Value, kind: Value) -> None:
    """Add a type to a list that belongs to the whole program."""
    found, watched = _gathering(t, name)
    if t.known(kind) not in found:
        found.append(t.known(kind))
        watched.notify()


@intrinsic
def gathered(t: Translator, name: Value) -> Value:
    found, watched = _gathering(t, name)
    t.read(watched)
    return t.constant(tuple(dict.fromkeys(found)))


@intrinsic
def has_identity(t: Translator, value: Value) -> Value:
    """Whether the value is a pointer to an object."""
    return t.holds(value, (member for member in value.type.members if isinstance(member, Instance)))


@intrinsic
def is_builtin_value(t: Translator, value: Value) -> Value:
    """Whether the value's methods are the library's, and so can be trusted."""
    return t.holds(value, (member for member in value.type.members if is_builtin(member.cls)))


@intrinsic
def for_each_member(t: Translator, function: Value, value: Value, *args: Value) -> Value:
    """`function(value, *args)`, specialised apart for each member of a union."""
    return t.split(value, lambda one: t.call(function, [one, *args]))
