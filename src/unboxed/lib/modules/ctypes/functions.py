"""Calls of C functions. Each argument becomes a word, which `backend.c_calls` puts in its place."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import Known, implements, inlined, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value
from unboxed.layouts.declarations import RECORDS
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.turns import catch_up, prune_if_due, publish
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import CFunction, Pointer, Reference, Simple
from unboxed.lib.modules.ctypes.lengths import size_in
from unboxed.lib.modules.ctypes.links import hold_for_call, is_foreign, lasting_text, python_owner
from unboxed.lib.modules.ctypes.listening import (
    WORK_IN_C,
    call_among_python,
    may_go_stale,
)
from unboxed.lib.modules.ctypes.pointers import address_in, pointer_at, pointer_into
from unboxed.lib.modules.ctypes.prototypes import (
    C_CONTIGUOUS,
    WRITEABLE,
    Signature,
    takes_array,
    with_extra,
)
from unboxed.lib.modules.ctypes.signatures import arguments_of, result_of
from unboxed.lib.modules.ctypes.values import (
    from_bits,
    is_converted,
    item_class,
    kind_of,
    load_bits,
    to_bits,
)
from unboxed.lib.modules.ctypes.views import (
    blank,
    expect_callbacks,
    is_array,
    is_c_data,
    is_contiguous,
    is_linked,
    link,
    make_view,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.views import storage_of
from unboxed.runtime import c
from unboxed.runtime.c import TEXT_AT, python_object
from unboxed.runtime.gil import spare_gil
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate_items, context, keep, length, offset, record
from unboxed.runtime.polling import poll
from unboxed.runtime.reflection import (
    comptime,
    fatal,
    for_each_member,
    gather,
    gathered,
    is_fixed,
    is_known,
    pack,
    type_error,
    type_of,
    unroll,
    unsupported,
)
from unboxed.runtime.unwinding import POLL_PERIOD
from unboxed.types import INT
from unboxed.types.machine import Address

_fills_pointer = comptime(lambda signature: signature.fills_pointer)
_is_standard = comptime(lambda signature, name: signature.standard_library.startswith(name))
_gives_pointer = comptime(lambda signature: signature.gives_pointer)
_exposes_pointers = comptime(classes.exposes_pointers)
#: Whether a value of the class is passed by way of its address, and not as a word of its own.
is_in_memory = comptime(lambda cls: issubclass(cls, RECORDS) or getattr(cls, "_type_", "") == "g")
_takes_array = comptime(takes_array)
_demands = comptime(lambda cls: (cls._dtype_, cls._ndim_, cls._shape_, cls._flags_ or 0))
_converts_itself = comptime(lambda cls: cls.__module__ not in ("builtins", "numpy"))


@implements(ctypes.byref)
@inlined
def byref(target: Any, distance: Any = 0, /) -> Any:
    return for_each_member(_reference, target, as_index(distance))


@inlined
def _reference(target: Any, distance: int) -> Any:
    if isinstance(target, Pointer):
        link()
    if not is_c_data(type(target)):
        return type_error("byref() argument must be a ctypes instance, not '{}'", target)
    return record(Reference, _target=target, _distance=distance)


@model(CFunction)
class FunctionMethods:
    def __make__(cls: Any, /, *args: Any) -> Any:
        if not len(args):
            return pointer_at(cls, NULL)
        if len(args) == 1 and isinstance(args[0], int):
            return pointer_at(cls, bitcast(as_index(args[0]), Address))
        if len(args) > 1 or not (callable(args[0]) and is_known(args[0])):
            unsupported("making a callback from anything but a function that is defined outside")
        return pointer_at(cls, _callback(cls, args[0]))

    def __bool__(self: Any) -> Any:
        return address_in(self) != NULL

    @inlined
    def __call__(self: Any, /, *args: Any) -> Any:
        if not is_fixed(args):
            unsupported("calling a C function with `*` of a sequence whose length may vary")
        signature = _signature_of_call(self._signature_static, args)
        wanted, result = arguments_of(signature), result_of(signature)
        if len(args) < len(wanted):
            raise TypeError("this function takes more arguments")
        if _fills_pointer(signature):
            link()
        given: Any = ()
        words: Any = ()
        for at in unroll(len(wanted)):
            given = pack(*given, for_each_member(_checked_as, args[at], wanted[at]))
            words = pack(*words, for_each_member(_hand_over, given[at], wanted[at], signature))
        if result is not None and is_in_memory(result):
            room = blank(result)
            _call(self, signature, bitcast(room._c_data, int), words)
            value = room.value if is_converted(result) else room
            keep(room)
        else:
            word = _call(self, signature, 0, words)
            value = None if result is None else _result(result, self, word, args)
        keep(given)
        keep(self)
        return value


def _callback(prototype: Any, function: Any) -> Any:
    try:
        return bitcast(call_python(_code_for, int, prototype, function), Address)
    except Exception:
        fatal(RuntimeError, "a callback cannot be compiled. `unboxed.c.callback` says why.")


def _code_for(prototype: Any, function: Any) -> int:
    """This runs in CPython, during the call, and so may use the public interface."""
    return classes.address_of(sys.modules["unboxed"].c.callback(prototype, function))


@intrinsic
def _signature_of_call(t: Translator, signature: Value, args: Value) -> Value:
    """Arguments beyond `argtypes`, as a variadic function takes, go by their own classes."""
    known: Signature = t.known(signature)
    extra = t.parts(args)[len(known.arguments) :]
    return t.constant(with_extra(known, [[m.cls for m in value.type.members] for value in extra]))


@inlined
def kept_as(value: Any, cls: Any) -> Any:
    """A number that is to be a `long double` needs memory of its own."""
    is_number = is_in_memory(cls) and is_converted(cls) and not isinstance(value, cls)
    return cls(value) if is_number else value


@inlined
def _checked_as(value: Any, cls: Any) -> Any:
    if _takes_array(cls):
        return _checked_array(value, cls)
    if not (is_in_memory(cls) and is_converted(cls)):
        return value
    return kept_as(value, cls) if isinstance(value, int | float | cls) else _wrong(value)


@inlined
def _checked_array(array: Any, cls: Any) -> Any:
    """As the `from_param` of an `ndpointer`."""
    if not is_array(type(array)):
        return _wrong(array)
    dtype, rank, shape, flags = _demands(cls)
    if not (
        (dtype is None or array.dtype == dtype)
        and (rank is None or array.ndim == rank)
        and (shape is None or array.shape == shape)
        and (not flags & WRITEABLE or array._writeable)
        and (not flags & C_CONTIGUOUS or not array.size or is_contiguous(array))
    ):
        raise ctypes.ArgumentError("an array is not as its `ndpointer` demands")
    return ctypes.byref(make_view(ctypes.c_char, array._owner, array._data, True))


@inlined
def _hand_over(argument: Any, cls: Any, signature: Any) -> Any:
    """Prepare for what C may do with an argument, and give its word."""
    word = _word(argument, cls)
    if isinstance(argument, bytes) and is_linked() and _gives_pointer(signature):
        if cls is not ctypes.c_char and cls is not ctypes.c_bool:
            return _data(lasting_text(argument))
    target = argument._target if isinstance(argument, Reference) else argument
    if is_c_data(type(target)):
        expect_callbacks(type(target))
        if _exposes_pointers(type(target)):
            link()
        if len(gathered("c_callbacks")):
            python_owner(target)  # or else Python would have a copy, and its copy would win
        if _fills_pointer(signature) and not target._c_borrowed:
            hold_for_call(target)
    return word


@inlined
@unchecked
def _call(function: Any, signature: Any, room: int, words: Any) -> Any:
    address = address_in(function)
    if address == NULL:
        raise ValueError("NULL function pointer")
    if not _is_standard(signature, "libm"):
        gather("libraries of C", type_of(None))
    if not len(gathered("c_callbacks")):
        if _is_standard(signature, "libm") or (is_isolated() and not may_go_stale()):
            if not _is_standard(signature, "libm"):
                poll(WORK_IN_C)
            if len(gathered("nogil")):
                spare_gil(context())
            return _invoke(address, signature, room, words)
        return call_among_python(
            _is_standard(signature, "lib"), _invoke, address, signature, room, words
        )
    # Python may run, and on any thread, so it takes the lead as it does in a call of Python.
    gather("callouts", type_of(None))
    poll(POLL_PERIOD)
    publish()
    thread = c.PyEval_SaveThread()
    returned = _invoke(address, signature, room, words)
    c.PyEval_RestoreThread(thread)
    catch_up(type_of(None), python_object(None), True)
    prune_if_due()
    return returned


@intrinsic
def _invoke(t: Translator, address: Value, signature: Value, room: Value, words: Value) -> Value:
    """Gives the result's word, or else writes the result to `room`."""
    prototype = t.known(signature).prototype
    return t.emit(ops.CALL_C, INT, address, room, *t.parts(words), attr=prototype)


@inlined
def _word(value: Any, cls: Any) -> Any:
    if is_in_memory(cls):
        return bitcast(value._c_data, int) if isinstance(value, cls) else _wrong(value)
    if issubclass(cls, Pointer):
        return _address_of_item(value, item_class(cls))
    if issubclass(cls, CFunction):
        return _data(value) if isinstance(value, cls) else _wrong(value)
    if isinstance(value, cls):
        return load_bits(cls, value, value._c_data)
    if kind_of(cls) == "string" or kind_of(cls) == "address":
        return any_address(value, kind_of(cls) == "string")
    if _converts_itself(type(value)) and not isinstance(value, int):
        return _wrong(value)
    try:
        return to_bits(value, cls)
    except Exception:
        raise ctypes.ArgumentError("an argument has the wrong type") from None


@inlined
def _address_of_item(value: Any, item: Any) -> Any:
    if value is None:
        return 0
    if isinstance(value, bytes) and (item is ctypes.c_char or item is object):
        return bitcast(offset(storage_of(value), TEXT_AT), int)
    if isinstance(value, Reference) and isinstance(value._target, item):
        return bitcast(value._target._c_data, int) + value._distance
    if isinstance(value, ctypes.Array | Pointer) and issubclass(item_class(type(value)), item):
        return _data(value)
    if item is object and isinstance(value, CFunction):
        return _data(value)
    if item is not object and isinstance(value, item):
        if isinstance(value, Pointer):
            link()
        return bitcast(value._c_data, int)
    return _wrong(value)


@inlined
def any_address(value: Any, is_text: Known) -> Any:
    if isinstance(value, int) and not is_text:
        return as_index(value)
    if isinstance(value, str) and not is_text:
        unsupported("passing a str to C as a `c_void_p`")
    if isinstance(value, Simple):
        return _wrong(value)
    return _address_of_item(value, ctypes.c_char if is_text else object)


@inlined
def _data(value: Any) -> Any:
    return bitcast(address_in(value), int)


def _wrong(value: Any) -> Any:
    if _converts_itself(type(value)):
        unsupported("passing a {} for this argument of a C function", value)
    raise ctypes.ArgumentError("an argument has the wrong type")


@inlined
@unchecked
def _result(cls: Any, function: Any, word: int, args: Any) -> Any:
    if not issubclass(cls, Pointer):
        return from_word(cls, function, word)
    # A result often points into an argument, which must then live as long as it does.
    inside = make_view(ctypes.c_char, allocate_items(Memory, 0), NULL, False)
    for argument in unroll(args):
        inside = for_each_member(_view_if_inside, argument, bitcast(word, Address), inside)
    if inside._c_data == NULL:
        return from_word(cls, function, word)
    return pointer_into(cls, inside, inside._c_data)


@inlined
def from_word(cls: Any, parent: Any, word: int) -> Any:
    """What ctypes makes of a scalar or a pointer that C has given it."""
    if issubclass(cls, Pointer | CFunction):
        return pointer_at(cls, bitcast(word, Address))
    return from_bits(cls, parent, word)


@inlined
@unchecked
def _view_if_inside(argument: Any, address: Address, otherwise: Any) -> Any:
    target = argument._target if isinstance(argument, Reference) else argument
    if isinstance(target, bytes) and is_linked():
        copy = lasting_text(target)
        owner, borrowed, size, start = copy._c_owner, True, len(target), copy._c_data
    elif isinstance(target, bytes):
        owner, borrowed = bitcast(storage_of(target), Memory), True
        size, start = len(target), offset(owner, TEXT_AT)
    elif not is_c_data(type(target)):
        return otherwise
    else:
        owner, borrowed = target._c_owner, target._c_borrowed
        if is_foreign(owner) or borrowed:
            is_pointer = isinstance(argument, Pointer)
            size = size_in(target)
            start = address_in(target) if is_pointer else target._c_data
        else:
            size, start = length(owner), offset(owner, DATA_AT)
    if not start <= address <= start + size:
        return otherwise
    return make_view(ctypes.c_char, owner, address, borrowed)
