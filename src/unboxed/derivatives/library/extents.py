"""Finds which views share bytes. Their bounds nearly always settle it, and if not, Python does."""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.buffers import find_overlaps
from unboxed.derivatives.library.tables import NUMBERS, subject_at
from unboxed.frontend.registry import cold, outlined, outside, unchecked
from unboxed.layouts.heap import DATA_AT, FOREIGN, MEMORY
from unboxed.layouts.shadows import ANY
from unboxed.lib.boundary.core import checked, has_kind
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import (
    NULL,
    allocate,
    allocate_items,
    get_item,
    initialise_item,
    length,
    load,
    offset,
    scratch,
)
from unboxed.runtime.reflection import unroll
from unboxed.runtime.stacks import load_int
from unboxed.types import BOOL, INT, Instance
from unboxed.types.machine import I32, Address

_MOST_PAIRS = 1 << 16

_has_buffer = extern("PyObject_CheckBuffer", I32)
_WITH_STRIDES, _BUFFER_SIZE = 0x18, 80
_LENGTH_AT, _ITEM_SIZE_AT, _RANK_AT, _SHAPE_AT, _STRIDES_AT = 16, 24, 36, 48, 56


class View:
    """Some of an owner's bytes, all from `low` to `high`. `form` has the first item's address and
    size, and then each axis's extent and stride. One that `is_tangled` may have a byte twice."""


VIEW = Instance(View).seal(
    {"owner": ANY, "form": NUMBERS, "low": INT, "high": INT, "is_tangled": BOOL}
)


@outside("inert")
@outlined
@unchecked
def view_of_array(array: Any) -> Any:
    form = _new_form(array._data, array.itemsize, array.ndim)
    for axis in unroll(array.ndim):
        _set_axis(form, axis, array.shape[axis], array.strides[axis])
    return bitcast(_view(bitcast(array._owner, ANY), form), ANY)


@cold
@unchecked
def view_of_owner(owner: Any) -> Any:
    if has_kind(bitcast(owner, Address), MEMORY):
        memory = bitcast(owner, MEMORY)
        return _view(owner, _new_form(offset(memory, DATA_AT), length(memory), 0))
    return view_of_buffer(owner, bitcast(owner, FOREIGN)._object)


@cold
@unchecked
def view_of_buffer(owner: Any, python: Address) -> Any:
    buffer = scratch(_BUFFER_SIZE)
    if not cast(_has_buffer(python), int):
        return _view(owner, _new_form(NULL, 0, 0))
    checked(c.PyObject_GetBuffer(python, buffer, _WITH_STRIDES))
    shape, strides = load(buffer + _SHAPE_AT, Address), load(buffer + _STRIDES_AT, Address)
    rank = 0 if strides == NULL else load_int(buffer + _RANK_AT, I32)
    size = load(buffer + (_ITEM_SIZE_AT if rank else _LENGTH_AT), int)
    form = _new_form(load(buffer, Address), size, rank)
    for axis in range(rank):
        _set_axis(form, axis, load(shape + 8 * axis, int), load(strides + 8 * axis, int))
    c.PyBuffer_Release(buffer)
    return _view(owner, form)


@unchecked
def _new_form(start: Address, size: int, rank: int) -> Any:
    form = allocate_items(NUMBERS, 2 + 2 * rank)
    _set_axis(form, -1, bitcast(start, int), size)
    return form


@unchecked
def _set_axis(form: Any, axis: int, extent: int, stride: int) -> None:
    initialise_item(form, 2 * axis + 2, extent)
    initialise_item(form, 2 * axis + 3, stride)


@outlined
@unchecked
def _view(owner: Any, form: Any) -> Any:
    low, size, is_tangled = get_item(form, 0), get_item(form, 1), False
    for at in range(length(form) - 2, 0, -2):
        extent, stride = get_item(form, at), get_item(form, at + 1)
        is_tangled |= extent > 1 and abs(stride) < size
        low += min((extent - 1) * stride, 0)
        size = size + (extent - 1) * abs(stride) if extent and size else 0
    return allocate(VIEW, owner=owner, form=form, low=low, high=low + size, is_tangled=is_tangled)


@unchecked
def view_at(views: Any, at: int) -> Any:
    return bitcast(subject_at(views, at), VIEW)


@cold
@unchecked
def may_overlap(views: Any, count: int) -> Any:
    """Whether one of the first few in a table may overlap itself or any other."""
    if count * views.count > _MOST_PAIRS:
        return True
    for at in range(count):
        view = view_at(views, at)
        if view.is_tangled:
            return True
        for other in range(at + 1, views.count):
            if view.low < view_at(views, other).high and view_at(views, other).low < view.high:
                return True
    return False


@cold
@unchecked
def overlapping(views: Any, count: int) -> Any:
    """A byte for each view, which is set if it overlaps one of the first few."""
    forms = forms_of(views)
    found = call_python(find_overlaps, bytes, forms, count)
    c.Py_DecRef(forms)
    return found


@cold
@unchecked
def forms_of(views: Any) -> Any:
    """A new list of CPython's."""
    forms = checked(c.PyList_New(0))
    for at in range(views.count):
        form = view_at(views, at).form
        words = checked(c.PyBytes_FromStringAndSize(offset(form, DATA_AT), 8 * length(form)))
        checked(c.PyList_Append(forms, words))
        c.Py_DecRef(words)
    return forms
