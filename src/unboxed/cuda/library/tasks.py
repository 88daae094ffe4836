"""What every launch has: a task, the function that a thread calls, and the thread to blame."""

from __future__ import annotations

import importlib
from typing import Any, NoReturn

from unboxed.cuda import launching, protocol
from unboxed.cuda.arrays import Constant, ConstantView, DeviceArray, DeviceView, constant
from unboxed.cuda.compiler.finishing import finish
from unboxed.cuda.compiler.operations import ASK, Request
from unboxed.errors import CompileError
from unboxed.frontend.isolation import isolate
from unboxed.frontend.observer import Observer
from unboxed.frontend.program import Specialisation
from unboxed.frontend.registry import cold, implements, inlined, intrinsic, observer_for, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.layouts.heap import Failure, machine_type
from unboxed.lib.boundary.core import class_at, own
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate, context, record
from unboxed.runtime.reflection import is_fixed, pack, raise_again, unroll
from unboxed.runtime.unwinding import python_exception
from unboxed.syntax.source import source_of
from unboxed.types import INT, NONE, POINTER, Pointer, Record, Type, tuple_of
from unboxed.types.machine import Address


class Task:
    """A kernel, its arguments, and the extents of its index space."""


class InConstants:
    """Stands for an argument that lies in constant memory, from `start` on."""


class Place:
    """Where a thread is. Each triple is in the order of the index, and filled up at its end."""


TRIPLE = tuple_of([INT] * 3)
PLACE = Record(
    Place,
    ("thread", "block", "extents", "blocks", "shared"),
    (*[TRIPLE] * 4, Pointer(protocol.SHARED)),
)


@implements(constant)
@inlined
def _constant(array: Any) -> Any:
    return record(Constant, array=array)


@observer_for(DeviceArray, Constant)
def _refuse_inside(observer: Observer, array: object, place: object) -> NoReturn:
    raise CompileError(
        "a device array or a constant one can only be an argument of `cuda.launch` itself",
        "pass it beside the object that holds it, and not inside.",
    )


def in_arrays(name: str) -> Any:
    """A function of `arrays`, which is imported when this is first compiled."""

    def expand(t: Translator, *args: Value, **keywords: Value) -> Value:
        found = getattr(importlib.import_module("unboxed.cuda.library.arrays"), name)
        return t.call(static(found), list(args), keywords)

    expand.__name__ = name
    return intrinsic(expand)


_on_device, _in_constants, _from_constants = map(
    in_arrays, ("on_device", "in_constants", "from_constants")
)
gather_constants = in_arrays("gather_constants")


@inlined
def extents_of(given: Any) -> Any:
    if isinstance(given, tuple) and not (is_fixed(given) and 1 <= len(given) <= 3):
        raise ValueError("a launch has 1, 2 or 3 dimensions")
    extents: Any = ()
    for extent in unroll(given if isinstance(given, tuple) else (given,)):
        extents = (*extents, as_index(extent))
    for extent in unroll(extents):
        if extent < 0:
            raise ValueError("the size of a launch, or of its blocks, cannot be negative")
    return extents


@inlined
def product(extents: Any) -> Any:
    count = 1
    for extent in unroll(extents):
        count *= extent
    return count


@inlined
@unchecked
def number_of(position: Any, extents: Any) -> Any:
    """How many positions come before this one, in C order."""
    number = 0
    for axis in unroll(len(extents)):
        number = number * extents[axis] + position[axis]
    return number


@inlined
def position_of(number: int, extents: Any) -> Any:
    position: Any = ()
    for extent in unroll(extents[:0:-1]):
        number, position = machine.div(number, extent), (machine.rem(number, extent), *position)
    return (number, *position)


@inlined
def filled(items: Any, rest: int) -> Any:
    return (*items, rest, rest)[:3]


@inlined
def task_for(kernel: Any, size: Any, args: Any) -> Any:
    """The task, and the bytes of constant memory that it needs."""
    given: Any = ()
    used = 0
    for value in unroll(args):
        if isinstance(value, DeviceView):
            value = _on_device(value)
        elif isinstance(value, Constant | ConstantView):
            value, used = _in_constants(value.array, used)
        given = pack(*given, value)
    extents = extents_of(size)
    product(extents)  # which must fit
    is_tuple = isinstance(size, tuple)
    return record(Task, kernel=kernel, args=given, size=extents, tuple_static=is_tuple), used


@intrinsic
def has_constants(t: Translator, task: Value) -> Value:
    args = t.extract(task, "args").type
    assert isinstance(args, Record)
    return t.constant(any(item.cls is InConstants for item in args.items))


@inlined
def index_in(task: Any, position: Any) -> Any:
    return position if task.tuple_static else position[0]


@inlined
def thread(task: Any, position: Any, constants: Address, place: Any) -> None:
    args: Any = ()
    for value in unroll(task.args):
        if isinstance(value, InConstants):
            value = _from_constants(value, constants)
        args = pack(*args, value)
    task.kernel(index_in(task, position), *args)


def specialised(t: Translator, function: Any, *types: Type) -> Specialisation:
    """A function of the library that the program reaches, though nothing calls it yet."""
    found = t.program.specialise(source_of(function), types, t.owner, (t.owner, t.node))
    t.owner.calls.append((found, t.node))
    t.read(found.result)
    return found


def request_for(t: Translator, what: str, task: Value, has_place: bool) -> Request:
    isolate(t.program)
    t.program.finishers[finish] = None
    types = task.type, t.extract(task, "size").type, POINTER, PLACE if has_place else NONE
    return Request(what, specialised(t, thread, *types))


@intrinsic
def ask(t: Translator, what: Value, result: Value, task: Value, *args: Value) -> Value:
    """Something about a task's kernel on the CPU. `compiler.finishing` has the answers."""
    request = request_for(t, t.known(what), task, t.known(what) != "no_blocks")
    return t.emit(ASK, machine_type(t.known(result)), *args, attr=request)


@cold
@unchecked
def raise_from_thread(error: Any, index: Any) -> None:
    if not isinstance(error, Failure):
        error.thread_index = index
        error.__notes__ = [call_python(launching.note_for, str, index)]
    else:
        python = own(python_exception(error))
        call_python(launching.blame, None, python, index)
        cls, was_traced = class_at(python._object), context().traced == bitcast(error, Address)
        error = allocate(Failure, _class=cls, _message="", _error=python, _fatal=error._fatal)
        if was_traced:
            context().traced = bitcast(error, Address)
    raise_again(error)
