"""C functions as values. Their `restype` and `argtypes` are part of the type, and are checked
whenever one comes in from Python. `_c_data` is where the address of the code is stored."""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import Known, implements, observer_for, unchecked
from unboxed.layouts.heap import MEMORY, Memory
from unboxed.lib.boundary.core import class_at, class_of, converter, new_reference, own
from unboxed.lib.boundary.values import borrowed_attribute, tuple_slot
from unboxed.lib.modules.ctypes.classes import CFunction
from unboxed.lib.modules.ctypes.crossing import DataConverter
from unboxed.lib.modules.ctypes.prototypes import signature_for
from unboxed.lib.modules.ctypes.views import bytes_of, expect_callbacks, function_view
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load
from unboxed.runtime.reflection import comptime, fatal, unroll
from unboxed.types import Record, Static, Type
from unboxed.types.annotations import c_view
from unboxed.types.machine import Address

signature_of = comptime(lambda kind: kind.items[0].value)
result_of = comptime(lambda signature: signature.result)
arguments_of = comptime(lambda signature: signature.arguments)
_standard_library = comptime(lambda signature: signature.standard_library)


@observer_for(type(CFunction))
def _observe(observer: Observer, function: Any, place: Place) -> Type:
    if isinstance(function, type):
        return Static(function)
    data, signature = c_view(type(function), MEMORY), Static(signature_for(function))
    return Record(type(function), ("_signature_static", *data.names), (signature, *data.items))


@converter(type(CFunction))
class FunctionConverter(DataConverter):
    def accepts(kind: Any, python: Address) -> Any:
        signature = signature_of(kind)
        return (
            class_at(python) == python_object(class_of(kind))
            and _attribute(python, "restype") == python_object(result_of(signature))
            and _attribute(python, "errcheck") == python_object(None)
            and _lists(_attribute(python, "argtypes"), arguments_of(signature))
            and (not _standard_library(signature) or _is_from(python, _standard_library(signature)))
        )

    def load(kind: Any, python: Address) -> Any:
        expect_callbacks(class_of(kind))
        owner = bitcast(own(new_reference(python)), Memory)
        return function_view(class_of(kind), signature_of(kind), owner, bytes_of(python), False)


@unchecked
def _attribute(python: Address, name: Known) -> Any:
    return borrowed_attribute(python, python_object(name))


@unchecked
def _is_from(python: Address, name: Known) -> Any:
    """As `classes.library_of`. Cached code cannot tell one library's class from another's."""
    kept = _attribute(python, "_objects")
    library = NULL if kept == NULL else c.PyDict_GetItem(kept, python_object("0"))
    found = NULL if library == NULL else _attribute(library, "_name")
    if found == NULL or class_at(found) != python_object(str):
        return False
    return cast(c.PyObject_RichCompareBool(found, python_object(name), c.Py_EQ), int) == 1


@unchecked
def _lists(sequence: Address, wanted: Any) -> Any:
    """Whether a Python tuple or list holds exactly these classes."""
    if sequence == NULL:
        return False
    is_list = class_at(sequence) == python_object(list)
    if not (is_list or class_at(sequence) == python_object(tuple)):
        return False
    items = load(sequence + c.LIST_ITEMS_AT, Address) if is_list else tuple_slot(sequence, 0)
    if load(sequence + c.SIZE_AT, int) != len(wanted):
        return False
    for at in unroll(len(wanted)):
        if load(items + 8 * at, Address) != python_object(wanted[at]):
            return False
    return True


@implements(ctypes.CDLL.__getattr__)
def _not_loaded(library: Any, name: Any) -> Any:
    fatal(RuntimeError, "set the `argtypes` of a C function before compiled code uses it")
