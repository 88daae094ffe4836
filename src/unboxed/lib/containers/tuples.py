"""`tuple`. A fixed one is an inline record, and one of unknown length is a boxed sequence."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.registry import (
    Known,
    helper,
    implements,
    inlined,
    intrinsic,
    model,
    primitive,
)
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Instr, Value, boolean, integer, static
from unboxed.lib.containers.ranges import slice_bounds
from unboxed.lib.containers.sequences import Searchable, is_count, repeated_size
from unboxed.lib.containers.showing import show_in_tuple
from unboxed.lib.hints import for_tuple
from unboxed.lib.iteration import same_or_equal
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import COMPARISONS, comparisons, define_operators
from unboxed.runtime import machine
from unboxed.runtime.machine import position
from unboxed.runtime.memory import allocate_items, get_item, initialise_item
from unboxed.runtime.reflection import comptime, is_fixed, is_known, operate, type_of, unroll
from unboxed.types import FLOAT, INT, Record, Type

_HASH_MULTIPLIER = -0x61C8864680B583EB
# A fixed tuple times a constant is fixed too, up to this length.
_MOST_REPEATED = 16


@primitive
def _length(t: Translator, items: Value) -> Value:
    return (
        integer(len(items.type.items))
        if isinstance(items.type, Record)
        else t.emit(ops.LENGTH, INT, items)
    )


@primitive
def _subscript(t: Translator, items: Value, index: Value) -> Value:
    """A constant index or slice of a fixed tuple keeps the exact types of its items."""
    if isinstance(items.type, Record):
        parts = t.parts(items)
        if isinstance(index, Const) and index.type is INT:
            inside = -len(parts) <= index.value < len(parts)
            return (
                parts[int(index.value)]
                if inside
                else t.fail(IndexError, "tuple index out of range")
            )
        if isinstance(index, Instr) and index.op is ops.MAKE and index.type.cls is slice:
            bounds = [bound.value for bound in index.args if isinstance(bound, Const)]
            if (
                len(bounds) == 3
                and all(isinstance(b, int | None) for b in bounds)
                and bounds[2] != 0
            ):
                return t.make_tuple(parts[slice(*bounds)])
    return t.call(static(_subscript_when_running), [items, index])


@inlined
def _subscript_when_running(items: Any, index: Any) -> Any:
    if not isinstance(index, slice):
        return items.__item__(position(as_index(index), len(items), "tuple index out of range"))
    start, count, step = slice_bounds(index, len(items))
    result = allocate_items(tuple, count)
    for at in range(count):
        initialise_item(result, at, items.__item__(start + at * step))
    return result


@model(tuple)
class TupleMethods(Searchable):
    __len__ = _length
    __getitem__ = _subscript

    @inlined
    def __item__(self: Any, at: int) -> Any:
        if not is_fixed(self):
            return get_item(self, at)
        for number in unroll(_length(self)):
            if number == _length(self) - 1 or at == number:
                return _subscript(self, number)
        raise IndexError("tuple index out of range")

    def __add__(self: Any, other: Any) -> Any:
        return concatenate_tuples(self, other) if isinstance(other, tuple) else NotImplemented

    def __mul__(self: Any, count: Known) -> Any:
        if not is_count(count):
            return NotImplemented
        if is_fixed(self) and is_known(count) and 0 <= count <= _MOST_REPEATED // (len(self) or 1):
            repeated: Any = ()
            for _ in unroll(as_index(count)):
                repeated = (*repeated, *self)
            return repeated
        size = len(self)
        result = allocate_items(tuple, repeated_size(size, as_index(count)))
        for at in range(len(result)):
            initialise_item(result, at, self.__item__(at % size))
        return result

    __rmul__ = __mul__

    def __contains__(self: Any, wanted: Any) -> bool:
        for item in unroll(self) if is_fixed(self) else self:
            if same_or_equal(item, wanted):
                return True
        return False

    def __hash__(self: Any) -> Any:
        mixed = _length(self)
        for item in unroll(self) if is_fixed(self) else self:
            mixed = machine.mul(
                machine.llvm("fshl", mixed, mixed, 26) ^ hash(item), _HASH_MULTIPLIER
            )
        return mixed

    def __repr__(self: Any) -> Any:
        text = "" if is_fixed(self) else ", ".join([show_in_tuple(item) for item in self])
        for at in unroll(_length(self) if is_fixed(self) else 0):
            item = show_in_tuple(_subscript(self, at))
            text = f"{text}, {item}" if at else item
        return f"({text},)" if _length(self) == 1 else f"({text})"


@helper
def concatenate_tuples(a: Any, b: Any) -> Any:
    if is_fixed(a) and is_fixed(b):
        return (*a, *b)
    result = allocate_items(tuple, len(a) + len(b))
    for at in range(len(a)):
        initialise_item(result, at, a.__item__(at))
    for at in range(len(b)):
        initialise_item(result, len(a) + at, b.__item__(at))
    return result


@implements(tuple)
def tuple_(iterable: Any = (), /) -> Any:
    if isinstance(iterable, tuple):
        return (
            (*iterable,)
            if is_fixed(iterable)
            else iterable
            if type(iterable) is tuple
            else iterable[:]
        )
    items = iterable if type(iterable) is list else list(for_tuple(iterable))
    result = allocate_items(tuple, len(items))
    for at in range(len(items)):
        initialise_item(result, at, items[at])
    return result


def compare_sequences(how: Known, a: Any, b: Any) -> Any:
    """The first items that differ decide, and otherwise the lengths do."""
    if (how == "eq" or how == "ne") and len(a) != len(b):
        return how == "ne"
    if is_fixed(a) and is_fixed(b):
        if how != "eq" and how != "ne" and _are_alike(type_of(a), type_of(b)):
            if is_numeric(type_of(a)):
                return _order_numbers(how, a, b)
        for at in unroll(len(a) if len(a) < len(b) else len(b)):
            if not same_or_equal(a[at], b[at]):
                return how == "ne" if how == "eq" or how == "ne" else operate(how, a[at], b[at])
    else:
        at = 0
        while at < len(a) and at < len(b):
            x, y = a.__item__(at), b.__item__(at)
            if not same_or_equal(x, y):
                return how == "ne" if how == "eq" or how == "ne" else operate(how, x, y)
            at += 1
    return operate(how, len(a), len(b))


def leaves_of(t: Translator, kind: Type) -> list[Type]:
    """What a comparison comes down to. A named tuple is opened unless it has its own order."""
    if not (isinstance(kind, Record) and issubclass(kind.cls, tuple)):
        return [kind]
    methods = (t.find(kind.cls, f"__{how}__") for how in COMPARISONS)
    if not all(found and is_builtin(found.owner) for found in methods):
        return [kind]
    return [leaf for item in kind.items for leaf in leaves_of(t, item)]


@intrinsic
def is_numeric(t: Translator, kind: Value) -> Value:
    """Whether it is a number or a tuple of them, which compare quickly and cannot fail."""
    return boolean({INT, FLOAT}.issuperset(leaves_of(t, t.known(kind))))


_are_alike = comptime(lambda a, b: a == b)


@inlined
def _order_numbers(how: Known, a: Any, b: Any) -> Any:
    """With no branch, since in a heap or a sort it is anyone's guess which item decides."""
    outcome = how == "le" or how == "ge"
    for back in unroll(len(a)):
        x, y = _subscript(a, -1 - back), _subscript(b, -1 - back)
        outcome = machine.toss(x == y, outcome, operate(how, x, y))
    return outcome


define_operators(
    TupleMethods, lambda other: isinstance(other, tuple), comparisons(compare_sequences)
)
