"""Functions at the boundary: bound methods, and closures that are made afresh for each call.

A function is compiled in, so each new closure would need a compilation. From the second closure of
one definition, the compiler is given a *stand-in*: a private copy whose cells are variables. On
each call it is matched with the real function, and its variables are read from that one's cells.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import CellType, FunctionType, MethodType
from typing import Any

from unboxed import host
from unboxed.frontend.bindings import Binding, Lessons
from unboxed.frontend.observer import Observer, Place, is_static
from unboxed.frontend.program import Program
from unboxed.frontend.registry import observer_for, unchecked
from unboxed.lib.boundary.core import (
    ValueConverter,
    class_at,
    converter,
    from_python,
    is_unchanged,
    new_reference,
    to_python,
)
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.likeness import match_stand_in, real_function
from unboxed.runtime.memory import context, load
from unboxed.runtime.reflection import build, comptime, field_type, type_of, unsupported
from unboxed.types import Record, Static, Type
from unboxed.types.machine import Address

_MOST_STAND_INS = 16
_METHOD_PARTS_AT = 16
_STAND_INS: weakref.WeakSet[FunctionType] = weakref.WeakSet()


@dataclass
class CallLessons(Lessons):
    boxed: set[type] = field(default_factory=lambda: set(host.BOXED_CLASSES))
    #: The function that an earlier variant compiled in, by the identity of its code.
    first: dict[int, FunctionType] = field(default_factory=dict)
    #: Whether the program runs in the heap of a `jit` class.
    is_at_home: bool = False
    #: Whether reading lists and dicts in place has been tried and given up.
    copies_all: bool = False
    stand_ins: dict[FunctionType, FunctionType] = field(default_factory=dict)

    def is_fresh(self, function: FunctionType) -> bool:
        is_plain = not vars(function) and function.__kwdefaults__ is None
        return is_plain and self.first.get(id(function.__code__), function) is not function

    def add_stand_in(self, function: FunctionType) -> None:
        cells = tuple(map(_copy_of, function.__closure__ or ()))
        copy = FunctionType(
            function.__code__, function.__globals__, function.__name__, function.__defaults__, cells
        )
        copy.__qualname__, copy.__doc__ = function.__qualname__, function.__doc__
        self.variable.update(Binding(cell, "cell_contents") for cell in cells)
        self.stand_ins[function] = copy

    def cell_owner(self, cell: object) -> tuple[FunctionType, int] | None:
        """The stand-in that a cell belongs to, and its position there."""
        for stand_in in self.stand_ins.values():
            for at, own in enumerate(stand_in.__closure__ or ()):
                if own is cell:
                    return stand_in, at
        return None


def _copy_of(cell: CellType) -> CellType:
    value = host.read_binding(cell, "cell_contents")
    return CellType() if value is host.Marker.UNSET else CellType(value)


def stand_ins_are_faithful(
    program: Program, lessons: CallLessons, known: Iterable[FunctionType]
) -> bool:
    """Whether the program could tell no copy from its original."""
    copies = list(lessons.stand_ins.values())
    codes = {id(copy.__code__) for copy in copies}
    if any(id(function.__code__) in codes and function not in copies for function in known):
        return False
    bindings = [*program.guards, *program.variables.values()]
    if any(binding.holder is vars(copy) for binding in bindings for copy in copies):
        return False
    cells = [binding for binding in bindings if isinstance(binding.holder, CellType)]
    # Two closures may share a cell, and their copies do not.
    is_alone = len(copies) == 1 and all(lessons.cell_owner(cell.holder) for cell in cells)
    return is_alone or not any(
        program.globals.field(name).written
        for name, binding in program.variables.items()
        if binding in cells
    )


@observer_for(FunctionType)
def _observe_function(observer: Observer, function: FunctionType, place: Place) -> Type:
    lessons = observer.lessons
    if not isinstance(lessons, CallLessons):
        return Static(function)
    if function not in lessons.stand_ins:
        if not lessons.is_fresh(function) or len(lessons.stand_ins) == _MOST_STAND_INS:
            return Static(function)
        lessons.add_stand_in(function)
        _STAND_INS.add(lessons.stand_ins[function])
    return Static(lessons.stand_ins[function])


_value_of = comptime(lambda kind: kind.value)
_is_stand_in = comptime(lambda kind: type(kind.value) is FunctionType and kind.value in _STAND_INS)


@unchecked
def _python_value(kind: Any) -> Any:
    constant = python_object(_value_of(kind))
    return real_function(context(), constant) if _is_stand_in(kind) else constant


@converter(Static)
class StaticConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if _is_stand_in(kind):
            return match_stand_in(context(), python_object(_value_of(kind)), python) != 0
        return python == python_object(_value_of(kind))

    def load(kind: Any, python: Address) -> Any:
        return _value_of(kind)

    def export(value: Any) -> Any:
        return new_reference(_python_value(type_of(value)))

    def is_same(value: Any, python: Address) -> Any:
        return python == _python_value(type_of(value))


@observer_for(MethodType)
def _observe_method(observer: Observer, method: MethodType, place: Place) -> Type:
    if is_static(method):
        return Static(method)
    parts = Static(method.__func__), observer.type_of(method.__self__, (*place, "__self__"))
    return Record(MethodType, ("_function_static", "_owner"), parts)


@unchecked
def _part(python: Address, at: int) -> Any:
    return load(python + (_METHOD_PARTS_AT + 8 * at), Address)


@unchecked
def _load_part(kind: Any, name: Any, at: int, python: Address) -> Any:
    return from_python(kind, _part(python, at))


@converter(MethodType)
class MethodConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        function = _python_value(field_type(kind, "_function_static"))
        return class_at(python) == python_object(MethodType) and _part(python, 0) == function

    def load(kind: Any, python: Address) -> Any:
        return build(kind, _load_part, python)

    def export(method: Any) -> Any:
        if not _is_users(type_of(method._function_static)):
            unsupported("passing a method of a built-in or generated class to Python")
        owner = to_python(method._owner)
        python = c.PyMethod_New(method._function_static, owner)
        c.Py_DecRef(owner)
        return python

    def is_same(method: Any, python: Address) -> Any:
        return is_unchanged(method._owner, _part(python, 1))


_is_users = comptime(
    lambda kind: callable(kind.value) and not kind.value.__module__.startswith("unboxed.")
)
