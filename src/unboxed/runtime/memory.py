"""Primitives that make records, objects and sequences, and that reach raw memory."""

from __future__ import annotations

from typing import Any

from unboxed.frontend import registry
from unboxed.frontend.registry import intrinsic, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Value, static
from unboxed.layouts import heap
from unboxed.runtime.machine import named_type
from unboxed.types import INT, ITEMS, NONE, POINTER, Instance, Pointer, Static, Type, widen
from unboxed.types.machine import Address, Buffer

NULL: Any = Address()
registry.constant_for(Address)(lambda _translator, _null: Const(POINTER, None))


@intrinsic
def record(t: Translator, cls: Value, /, **fields: Value) -> Value:
    """An immutable inline value. Fields whose names end in `_static` tell variants apart."""
    known = {
        name: Const(Static(t.known(v)), t.known(v))
        for name, v in fields.items()
        if name.endswith("_static")
    }
    return t.make_record(t.known(cls), **(fields | known))


def _instance(t: Translator, kind: Value, frozen: bool = False) -> Instance:
    """The type to allocate: an object's own, a reflected one, or a new one for a class."""
    named = kind.type.value if isinstance(kind.type, Static) else kind.type
    if isinstance(named, Instance):
        return named
    fixed = next((instance for instance in heap.FIXED_KINDS if instance.cls is named), None)
    return fixed or t.instance_here(named, lambda: Instance(named, frozen=frozen))


@primitive
def allocate(t: Translator, kind: Value, /, **fields: Value) -> Value:
    """A new object. `kind` is a class, or an object or a reflected type whose type it shares."""
    return t.make_object(_instance(t, kind), fields)


@primitive
def allocate_items(t: Translator, kind: Value, count: Value) -> Value:
    """A new `Buffer`, `tuple`, `str` or `Memory`. Pointers start null, and the rest as it comes."""
    instance = _instance(t, kind, frozen=kind.type != Static(Buffer))
    instance.field(ITEMS)
    return t.emit(ops.NEW_ITEMS, instance, count)


@intrinsic
def initialise(t: Translator, owner: Value, name: Value, value: Value) -> None:
    """Assign a field of a new object, which does not count as changing it."""
    t.set_field(owner, t.known(name), value, initialises=True)


@primitive
def field(t: Translator, owner: Value, name: Value) -> Value:
    """A field as it is stored, which for an object may be UNSET."""
    read = t.get_field if isinstance(owner.type, Instance) else t.extract
    return read(owner, t.known(name))


@primitive
def length(t: Translator, sequence: Value) -> Value:
    return t.emit(ops.LENGTH, INT, sequence)


def _items(sequence: Value) -> Any:
    assert isinstance(sequence.type, Instance)
    return sequence.type.field(ITEMS)


def _mark_written(sequence: Value) -> None:
    assert isinstance(sequence.type, Instance)
    if not _items(sequence).written and not sequence.type.frozen:
        _items(sequence).written = True
        sequence.type.root.shape.notify()


@primitive
def get_item(t: Translator, sequence: Value, at: Value) -> Value:
    return t.emit(ops.GET_ITEM, t.read(_items(sequence)), sequence, at)


@intrinsic
def initialise_item(t: Translator, sequence: Value, at: Value, value: Value) -> None:
    widen(_items(sequence), value.type)
    t.emit(ops.SET_ITEM, NONE, sequence, at, value)


@intrinsic
def set_item(t: Translator, sequence: Value, at: Value, value: Value) -> None:
    _mark_written(sequence)
    initialise_item.expand(t, sequence, at, value)


@primitive
def copy_items(
    t: Translator, target: Value, at: Value, source: Value, start: Value, count: Value
) -> None:
    """Move items between two sequences of one type, which may be the same sequence."""
    assert target.type == source.type
    if target is source:
        _mark_written(target)
    t.emit(ops.COPY_ITEMS, NONE, target, at, source, start, count)


@primitive
def clear_items(t: Translator, sequence: Value, start: Value, count: Value) -> None:
    """Let go of what these items point to. They must not be read again until they are set."""
    t.emit(ops.CLEAR_ITEMS, NONE, sequence, start, count)


@intrinsic
def offset(t: Translator, base: Value, distance: Value) -> Value:
    """An address inside an object, or beyond another address. It keeps nothing alive."""
    held = base.type if isinstance(base.type, Pointer) else POINTER
    return t.emit(ops.OFFSET, held, base, distance)


@intrinsic
def cast_space(t: Translator, address: Value, space: Value) -> Value:
    """The same place, as an address in another space. Offsets, loads and stores keep the space."""
    return t.emit(ops.CAST_SPACE, Pointer(t.known(space)), address)


@intrinsic
def load(
    t: Translator, address: Value, kind: Value, region: Value = NOTHING, owner: Value = NOTHING
) -> Value:
    """Accesses that name different regions never overlap. `owner` lives until the access."""
    return t.emit(ops.LOAD, named_type(t, kind), address, owner, attr=t.known(region))


@intrinsic
def store(
    t: Translator, address: Value, value: Value, region: Value = NOTHING, owner: Value = NOTHING
) -> None:
    t.emit(ops.STORE, NONE, address, value, owner, attr=t.known(region))


def _atomic(t: Translator, how: str, result: Type, relaxed: Value, *operands: Value) -> Value:
    return t.emit(ops.ATOMIC, result, *operands, attr=how + ".relaxed" * t.known(relaxed))


_ORDERED = static(False)


@intrinsic
def atomic(
    t: Translator,
    how: Value,
    address: Value,
    *values: Value,
    owner: Value = NOTHING,
    relaxed: Value = _ORDERED,
) -> Value:
    """Change an aligned int, float or address in one step, and give what was there before.

    `how` is one of `ops.ATOMICS`. "compare_exchange" takes the expected value and then the new one,
    and compares bits. Of floats, "min" and "max" pass over a NaN. "store" gives None.
    """
    result = NONE if t.known(how) == "store" else values[0].type
    return _atomic(t, t.known(how), result, relaxed, address, *values, owner)


@intrinsic
def atomic_load(
    t: Translator, address: Value, kind: Value, owner: Value = NOTHING, relaxed: Value = _ORDERED
) -> Value:
    return _atomic(t, "load", named_type(t, kind), relaxed, address, owner)


@intrinsic
def keep(t: Translator, value: Value) -> None:
    t.emit(ops.KEEP, NONE, value)


@intrinsic
def scratch(t: Translator, size: Value) -> Value:
    return t.emit(ops.SCRATCH, POINTER, attr=t.known(size))


@intrinsic
def symbol(t: Translator, name: Value) -> Value:
    return t.emit(ops.SYMBOL, POINTER, attr=t.known(name))


@intrinsic
def context(t: Translator) -> Value:
    return t.emit(ops.CONTEXT, heap.CONTEXT)


@intrinsic
def kind_number(t: Translator, kind: Value) -> Value:
    return t.emit(ops.KIND, INT, attr=_instance(t, kind))


def _distance(t: Translator, a: Value, b: Value) -> Value:
    return t.emit(ops.SUB, INT, *(t.emit(ops.BITCAST, INT, address) for address in (a, b)))


def _comparison(how: str) -> Any:
    return intrinsic(lambda t, a, b: t.compare(how, a, b))


@registry.model(Address)
class AddressMethods:
    __add__ = offset
    __sub__ = intrinsic(_distance)
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, ("eq", "ne", "lt", "le", "gt", "ge")
    )
