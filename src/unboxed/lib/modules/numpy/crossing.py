"""Arrays and NumPy scalars at the boundary. An array from Python is shared, never copied.

Memory that compiled code allocated is paired with one Python array, of which every view that
leaves is a view. Large memory is given to that array, and small memory is copied into it.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy._core import multiarray

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import inlined, model, observer_for, outlined, replaceable, unchecked
from unboxed.layouts.heap import DATA_AT, FOREIGN, KIND_AT, MEMORY, Foreign, Memory, machine_type
from unboxed.lib.boundary.allocators import new_array_handler
from unboxed.lib.boundary.core import (
    ValueConverter,
    checked,
    class_at,
    class_of,
    converter,
    new_reference,
    own,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.numpy.copying import is_same_place
from unboxed.lib.modules.numpy.dtypes import CLASSES, item_class, static_field, supported
from unboxed.lib.modules.numpy.forms import STRUCTURE, form_of
from unboxed.lib.modules.numpy.tuples import are_equal, mapped
from unboxed.lib.modules.numpy.views import VIEW, WINDOW, is_view, make_array
from unboxed.runtime import c
from unboxed.runtime.asking import as_window
from unboxed.runtime.c import call_address, python_object
from unboxed.runtime.collector import give_away
from unboxed.runtime.crossing import pair, partner
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import (
    NULL,
    context,
    kind_number,
    length,
    load,
    offset,
    record,
    scratch,
    store,
)
from unboxed.runtime.reflection import comptime, fatal, gathered, is_fixed, pack, type_of, unroll
from unboxed.runtime.stacks import load_int
from unboxed.types import BOOL, INT, POINTER, Record, Static, Type, tuple_of
from unboxed.types.machine import I32, U8, U16, Address

# Where NumPy keeps the fields of an array, the value of a scalar, and the size of a dtype.
_DATA_AT, _RANK_AT, _SHAPE_AT, _STRIDES_AT, _DTYPE_AT, _FLAGS_AT = 16, 24, 32, 40, 56, 64
_BASE_AT, _HANDLER_AT = 48, 88
_OWNS_DATA, _WRITEABLE = 0x4, 0x400
_VALUE_AT, _ITEM_SIZE_AT = 16, 40
# Places in the table of NumPy's C API.
_DESCR_FROM_TYPE, _NEW_FROM_DESCR, _SET_BASE_OBJECT = 45, 94, 282

_static = comptime(static_field)


def array_type(dtype: Any, rank: int, packed: bool) -> Record:
    extents = tuple_of([INT] * rank)
    fields = {
        "_dtype_static": Static(supported(dtype)),
        "_rank_static": Static(rank),
        "_packed_static": Static(packed),
        "_owner": MEMORY,
        "_data": POINTER,
        "shape": extents,
        "strides": extents,
        "_writeable": BOOL,
        "_standing": machine_type(U8),
    }
    return Record(np.ndarray, tuple(fields), tuple(fields.values()))


@observer_for(np.ndarray)
def _observe_array(observer: Observer, array: Any, place: Place) -> Type:
    return array_type(array.dtype, array.ndim, is_packed(array))


@unchecked
def is_packed(array: Any) -> Any:
    """Runs in Python too. An axis whose items overlap counts as lying inside the last."""
    if array.ndim == 0:
        return False
    packed = array.strides[-1] == array.itemsize
    for axis in range(array.ndim - 1):
        overlaps = -array.itemsize < array.strides[axis] < array.itemsize
        packed &= (array.shape[axis] < 2) | (not overlaps)
    return packed | (array.shape[-1] < 2) | (array.size == 0)


@unchecked
def _extents(python: Address, at: int, kind: Any) -> Any:
    extents: Any = ()
    for axis in unroll(_static(kind, "_rank_static")):
        extents = pack(*extents, load(load(python + at, Address) + 8 * axis, int))
    return extents


@unchecked
def array_over(kind: Any, python: Address, owner: Any, standing: int = 0) -> Any:
    """A view of the items of a Python array, which `ArrayConverter` has accepted."""
    return make_array(
        owner,
        load(python + _DATA_AT, Address),
        _static(kind, "_dtype_static"),
        _extents(python, _SHAPE_AT, kind),
        _extents(python, _STRIDES_AT, kind),
        _static(kind, "_packed_static"),
        load_int(python + _FLAGS_AT, I32) & _WRITEABLE != 0,
        standing,
    )


@converter(np.ndarray)
class ArrayConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        dtype = _static(kind, "_dtype_static")
        if class_at(python) != python_object(np.ndarray):
            return False
        if load_int(python + _RANK_AT, I32) != _static(kind, "_rank_static"):
            return False
        if _static(kind, "_packed_static"):
            if not is_packed(array_over(kind, python, bitcast(NULL, Memory))):
                return False
        found = load(python + _DTYPE_AT, Address)
        if found == python_object(dtype):
            return True
        same_class = class_at(found) == class_at(python_object(dtype))
        return same_class and cast(c.PyObject_RichCompareBool(found, dtype, c.Py_EQ), int) == 1

    def load(kind: Any, python: Address) -> Any:
        # The collector goes by an object's header, so a `Foreign` can stand where a `Memory` does.
        return array_over(kind, python, bitcast(own(new_reference(python)), Memory))

    def is_same(array: Any, python: Address) -> Any:
        owner = array._owner
        return _is_foreign(owner) and not is_view(array) and _python_array(owner) == python

    def export(array: Any) -> Any:
        owner, data = array._owner, array._data
        if _is_foreign(owner):
            base = _python_array(owner)
        else:
            dtype = array._dtype_static
            base = _twin(owner, python_object(dtype) if item_class(dtype) is np.void else NULL)
            data = load(base + _DATA_AT, Address) + (data - offset(owner, DATA_AT))
        if not is_view(array):
            return new_reference(base)
        python, standing = _based_on(new_reference(base), _like(array, data)), array._standing
        if not (len(gathered("windows")) and cast(standing, int) & WINDOW):
            return python
        try:
            return call_python(as_window, Address, python, not cast(standing, int) & VIEW)
        finally:
            c.Py_DecRef(python)


@unchecked
def _has_form_of(python: Address, array: Any) -> Any:
    kind = type_of(array)
    return (
        load(python + _DTYPE_AT, Address) == python_object(array._dtype_static)
        and load_int(python + _RANK_AT, I32) == array._rank_static
        and are_equal(_extents(python, _SHAPE_AT, kind), array.shape)
        and are_equal(_extents(python, _STRIDES_AT, kind), array.strides)
    )


@unchecked
def _is_foreign(owner: Any) -> Any:
    return load_int(offset(owner, KIND_AT), U16) == kind_number(Foreign)


@unchecked
def _python_array(owner: Any) -> Any:
    return bitcast(owner, Foreign)._object


@model(np.ndarray)
class ArrayIdentity:
    @unchecked
    @replaceable("array is")
    def __is__(self: Any, other: Any) -> Any:
        if is_view(self) != is_view(other) or not is_same_place(self, other):
            return False
        mine, theirs = self._owner, other._owner
        if not is_view(self) and _is_foreign(mine) == _is_foreign(theirs):
            if _is_foreign(mine):
                return _python_array(mine) == _python_array(theirs)
            return mine is theirs
        return fatal(TypeError, "`is` cannot tell apart two views of the same items")


@unchecked
def _api(place: int) -> Any:
    capsule = checked(c.PyObject_GetAttr(multiarray, python_object("_ARRAY_API")))
    table = c.PyCapsule_GetPointer(capsule, NULL)
    c.Py_DecRef(capsule)
    return load(table + 8 * place, Address)


@outlined
@unchecked
def _new_python_array(
    dtype: Address, rank: int, extents: Address, data: Address, flags: int
) -> Any:
    """Takes over the reference to `dtype`. With null `data`, NumPy allocates it."""
    create, cls = _api(_NEW_FROM_DESCR), python_object(np.ndarray)
    layout = cast(rank, I32), extents, extents + 8 * rank
    return checked(call_address(create, Address, cls, dtype, *layout, data, cast(flags, I32), NULL))


@unchecked
def _like(array: Any, data: Address) -> Any:
    words = (*array.shape, *array.strides)
    extents = scratch(8 * len(words) + 8)
    for at in unroll(len(words)):
        store(extents + 8 * at, words[at])
    dtype = new_reference(python_object(array._dtype_static))
    flags = _WRITEABLE if array._writeable and data != NULL else 0
    return _new_python_array(dtype, array._rank_static, extents, data, flags)


@unchecked
def _based_on(base: Address, python: Address) -> Any:
    """Takes over the reference to `base`."""
    checked(call_address(_api(_SET_BASE_OBJECT), I32, python, base))
    return python


@outlined
@unchecked
def _twin(memory: Any, structure: Address) -> Any:
    """The Python array that holds what this memory does now."""
    start, twin = offset(memory, DATA_AT), partner(context(), bitcast(memory, Address))
    if twin == NULL:
        noted, rank, extents = form_of(memory)
        dtype = _noted_dtype(noted, structure)
        if give_away(context(), memory, length(memory)):
            twin = _new_python_array(dtype, rank, extents, start, _WRITEABLE)
            store(twin + _HANDLER_AT, checked(new_array_handler()))
            store(twin + _FLAGS_AT, cast(load_int(twin + _FLAGS_AT, I32) | _OWNS_DATA, I32))
        else:
            twin = _new_python_array(dtype, rank, extents, NULL, 0)
        pair(context(), memory, twin)
    if load(twin + _DATA_AT, Address) != start:
        c.memcpy(load(twin + _DATA_AT, Address), start, size_of_items(twin))
    return twin


@unchecked
def _noted_dtype(noted: int, structure: Address) -> Any:
    """A new reference. Where Python was out of reach, only the array that leaves has its fields."""
    if noted < STRUCTURE:
        return checked(call_address(_api(_DESCR_FROM_TYPE), Address, cast(noted, I32)))
    if noted == STRUCTURE and structure == NULL:
        fatal(
            NotImplementedError,
            "a field of a new structured array cannot leave a program that is parallel or "
            "differentiated: return a copy of it, or the whole array",
        )
    return new_reference(structure if noted == STRUCTURE else bitcast(noted, Address))


@unchecked
def size_of_items(python: Address) -> Any:
    size = load(load(python + _DTYPE_AT, Address) + _ITEM_SIZE_AT, int)
    for axis in range(load_int(python + _RANK_AT, I32)):
        size *= load(load(python + _SHAPE_AT, Address) + 8 * axis, int)
    return size


class Loan:
    """An array that a function of NumPy may use while it runs, and must not keep."""


@inlined
def lent(value: Any) -> Any:
    if is_fixed(value) and type(value) is tuple:
        return mapped(lent, value)
    return record(Loan, _array=value) if isinstance(value, np.ndarray) else value


@unchecked
def has_base(python: Address) -> Any:
    return load(python + _BASE_AT, Address) != NULL


@unchecked
def loan_behind(python: Address) -> Any:
    """The loan that a Python array is, or is a view of. Null if its memory has an owner."""
    while (base := load(python + _BASE_AT, Address)) != NULL:
        if class_at(base) != python_object(np.ndarray):
            return NULL
        python = base
    return NULL if load_int(python + _FLAGS_AT, I32) & _OWNS_DATA else python


@unchecked
def is_lent_as(array: Any, python: Address) -> Any:
    return load(python + _DATA_AT, Address) == array._data and _has_form_of(python, array)


@converter(Loan)
class LoanConverter(ValueConverter):
    def export(loan: Any) -> Any:
        array = loan._array
        if _is_foreign(array._owner) and not is_view(array):
            return new_reference(_python_array(array._owner))
        return _like(array, array._data)


@converter(np.void)
class StructureConverter(ValueConverter):
    def export(structure: Any) -> Any:
        return call_python(operator.getitem, Address, structure._cell, ())


#: A random generator stays a Python object, which compiled code only holds.
GENERATORS = {
    cls: Record(cls, ("_held",), (FOREIGN,)) for cls in (np.random.Generator, np.random.RandomState)
}
observer_for(*GENERATORS)(lambda observer, generator, place: _generator_type(generator))


def _generator_type(generator: Any) -> Type:
    if type(generator) not in GENERATORS:
        raise CompileError("a subclass of a random generator is not supported", "pass a plain one.")
    return GENERATORS[type(generator)]


@converter(*GENERATORS)
class GeneratorConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return record(class_of(kind), _held=own(new_reference(python)))

    def is_same(generator: Any, python: Address) -> Any:
        return generator._held._object == python

    def export(generator: Any) -> Any:
        return new_reference(generator._held._object)


@converter(*CLASSES)
class ScalarConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return load(python + _VALUE_AT, class_of(kind))

    def is_same(value: Any, python: Address) -> Any:
        bits = scratch(8)
        store(bits, value)
        return cast(c.memcmp(bits, python + _VALUE_AT, value.itemsize), int) == 0

    def export(value: Any) -> Any:
        if isinstance(value, np.bool_):
            return new_reference(python_object(np.True_) if value else python_object(np.False_))
        python = checked(c.PyType_GenericAlloc(type(value), 0))
        store(python + _VALUE_AT, value)
        return python
