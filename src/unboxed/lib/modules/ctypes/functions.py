"""Calls of C functions. Each argument becomes words, which `layouts.calls` puts in their places."""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, integer
from unboxed.layouts import calls
from unboxed.layouts.declarations import declaration_of
from unboxed.layouts.heap import Memory
from unboxed.layouts.target import target_for
from unboxed.lib.boundary.turns import catch_up, prune_if_due, publish
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.classes import CFunction, Pointer, Simple
from unboxed.lib.modules.ctypes.links import hold_for_call, is_foreign, lasting_text, python_owner
from unboxed.lib.modules.ctypes.pointers import address_in, pointer_at, pointer_into
from unboxed.lib.modules.ctypes.prototypes import Signature
from unboxed.lib.modules.ctypes.signatures import arguments_of, result_of
from unboxed.lib.modules.ctypes.values import (
    as_integer,
    from_bits,
    item_class,
    kind_of,
    load_bits,
    to_bits,
)
from unboxed.lib.modules.ctypes.views import (
    DATA_AT,
    blank,
    expect_callbacks,
    is_c_data,
    is_linked,
    link,
    make_view,
    size_of,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.views import storage_of
from unboxed.runtime.c import TEXT_AT, extern, python_object
from unboxed.runtime.machine import bitcast, cast, shl
from unboxed.runtime.memory import NULL, allocate_items, keep, length, load, offset, record, store
from unboxed.runtime.reflection import (
    comptime,
    for_each_member,
    gather,
    gathered,
    is_fixed,
    pack,
    type_error,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import FLOAT, INT, tuple_of
from unboxed.types.machine import U8, Address

#: The class of what `byref` gives.
Reference: Any = type(ctypes.byref(ctypes.c_int()))

PyEval_SaveThread = extern("PyEval_SaveThread", Address)
PyEval_RestoreThread = extern("PyEval_RestoreThread")

_fills_pointer = comptime(lambda signature: signature.fills_pointer)
_gives_pointer = comptime(lambda signature: signature.gives_pointer)
_exposes_pointers = comptime(classes.exposes_pointers)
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
        if len(args):
            unsupported("making a callback or a C function in compiled code")
        return pointer_at(cls, NULL)

    def __bool__(self: Any) -> Any:
        return address_in(self) != NULL

    @inlined
    def __call__(self: Any, /, *args: Any) -> Any:
        signature = self._signature_static
        wanted, result = arguments_of(signature), result_of(signature)
        if not is_fixed(args) or len(args) > len(wanted):
            unsupported("calling a C function with more arguments than its `argtypes`")
        if len(args) < len(wanted):
            raise TypeError("this function takes more arguments")
        if _fills_pointer(signature):
            link()
        words: Any = ()
        for at in unroll(len(wanted)):
            words = pack(*words, for_each_member(_hand_over, args[at], wanted[at], signature))
        if result is not None and issubclass(result, ctypes.Structure):
            value = blank(result)
            returned = _call(self, words, bitcast(value._c_data, int))
            for at in unroll(len(returned)):
                _put_word(value, at, returned[at])
        else:
            returned = _call(self, words, 0)
            value = None if result is None else _result(result, self, returned[0], args)
        keep(args)
        keep(self)
        return value


@inlined
def _hand_over(argument: Any, cls: Any, signature: Any) -> Any:
    """Prepare for what C may do with an argument, and give its words."""
    words = _words(argument, cls)
    if isinstance(argument, bytes) and is_linked() and _gives_pointer(signature):
        if cls is not ctypes.c_char and cls is not ctypes.c_bool:
            return (_data(lasting_text(argument)),)
    target = argument._target if isinstance(argument, Reference) else argument
    if is_c_data(type(target)):
        expect_callbacks(type(target))
        if _exposes_pointers(type(target)):
            link()
        if len(gathered("c_callbacks")):
            python_owner(target)  # or else Python would have a copy, and its copy would win
        if _fills_pointer(signature) and not target._c_borrowed:
            hold_for_call(target)
    return words


@inlined
@unchecked
def _call(function: Any, words: Any, room: int) -> Any:
    address = address_in(function)
    if address == NULL:
        raise ValueError("NULL function pointer")
    if not len(gathered("c_callbacks")):
        return _invoke(address, function._signature_static, words, room)
    # Python may run, and on any thread, so it takes the lead as it does in a call of Python.
    gather("callouts", type_of(None))
    publish()
    thread = PyEval_SaveThread()
    returned = _invoke(address, function._signature_static, words, room)
    PyEval_RestoreThread(thread)
    catch_up(type_of(None), python_object(None), True)
    prune_if_due()
    return returned


@intrinsic
def _invoke(t: Translator, address: Value, signature: Value, words: Value, room: Value) -> Value:
    """Gives the words that come back in registers. A larger result is written to `room`."""
    known: Signature = t.known(signature)
    target, arguments = target_for(), [t.parts(argument) for argument in t.parts(words)]
    declared = [declaration_of(cls) for cls in known.arguments]
    floats = calls.float_words(declaration_of(known.result), target) if known.result else ()
    if floats is None:
        arguments.insert(0, [room])
        declared.insert(0, declaration_of(ctypes.c_void_p))
    general, vector, stack = (
        [arguments[at][word] for at, word in placed]
        for placed in calls.place_arguments(declared, target)
    )
    # Once the general registers are full, LLVM puts each further int on the stack.
    general += [integer(0)] * (calls.GENERAL_REGISTERS - len(general) if stack else 0)
    vector = [t.emit(ops.BITCAST, FLOAT, word) for word in vector]
    result = tuple_of(FLOAT if is_float else INT for is_float in floats or ())
    returned = t.emit(ops.CALL_C, result, address, *general, *vector, *stack, attr="variadic")
    return t.make_tuple([t.emit(ops.BITCAST, INT, word) for word in t.parts(returned)])


@inlined
def _words(value: Any, cls: Any) -> Any:
    if issubclass(cls, ctypes.Structure):
        if not isinstance(value, cls):
            return _wrong(value)
        words: Any = ()
        for at in unroll((size_of(cls) + 7) // 8):
            words = pack(*words, _word(value, at, size_of(cls) - 8 * at))
        return words
    if issubclass(cls, Pointer):
        return (_address_of_item(value, item_class(cls)),)
    if issubclass(cls, CFunction):
        return (_data(value),) if isinstance(value, cls) else _wrong(value)
    if isinstance(value, cls):
        return (extended(cls, load_bits(cls, value, value._c_data)),)
    if kind_of(cls) == "string" or kind_of(cls) == "address":
        return (_any_address(value, kind_of(cls) == "string"),)
    if _converts_itself(type(value)) and not isinstance(value, int):
        return _wrong(value)
    try:
        return (extended(cls, to_bits(value, cls)),)
    except Exception:
        raise ctypes.ArgumentError("an argument has the wrong type") from None


@inlined
def extended(cls: Any, bits: int) -> Any:
    """A narrow integer fills its register, which compilers rely on."""
    is_narrow = size_of(cls) < 8 and (kind_of(cls) == "signed" or kind_of(cls) == "unsigned")
    return as_integer(cls, bits, 0, 8 * size_of(cls)) if is_narrow else bits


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
def _any_address(value: Any, is_text: Known) -> Any:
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
def _word(value: Any, at: Known, left: Known) -> Any:
    """Reads no further than the object's last byte."""
    if left >= 8:
        return load(value._c_data + 8 * at, int, None, value._c_owner)
    word = 0
    for byte in unroll(left):
        bits = load(value._c_data + (8 * at + byte), U8, None, value._c_owner)
        word |= shl(cast(bits, int), 8 * byte)
    return word


@inlined
@unchecked
def _put_word(value: Any, at: Known, word: int) -> None:
    """A new object of up to two words has room for both."""
    store(value._c_data + 8 * at, word, None, value._c_owner)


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
    return from_bits(cls, parent, word if size_of(cls) > 1 else word & 0xFF)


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
            size = size_of(type(target))
            start = address_in(target) if is_pointer else target._c_data
        else:
            size, start = length(owner), offset(owner, DATA_AT)
    if not start <= address <= start + size:
        return otherwise
    return make_view(ctypes.c_char, owner, address, borrowed)
