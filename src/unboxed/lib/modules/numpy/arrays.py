"""The attributes of an array, and its conversions to other arrays and to Python's values."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.numpy.copying import copied_alike, copy_into
from unboxed.lib.modules.numpy.creation import as_extents, empty
from unboxed.lib.modules.numpy.crossing import lent
from unboxed.lib.modules.numpy.declaring import array_function, converting
from unboxed.lib.modules.numpy.delegation import call_numpy
from unboxed.lib.modules.numpy.dtypes import as_dtype, item_size, kind_of
from unboxed.lib.modules.numpy.indexing import is_scalar_at_any_rank
from unboxed.lib.modules.numpy.tuples import product, replaced
from unboxed.lib.modules.numpy.views import (
    check_writeable,
    derived,
    is_contiguous,
    is_dense,
    make_array,
    read,
    retyped,
)
from unboxed.lib.modules.numpy.walking import flat_cell
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.views import BYTES
from unboxed.runtime.machine import position
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import DONE, MISSING, is_known, unroll, unsupported

_Flags = type(np.empty(0).flags)


@inlined
def _only_number(array: Any) -> Any:
    if array._rank_static and not (is_scalar_at_any_rank() and product(array.shape) == 1):
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    return read(array)


@inlined
def _checked_flat_cell(array: Any, index: Any) -> Any:
    if not isinstance(index, (int, np.integer)) or isinstance(index, bool):
        unsupported("a flat index of type {}", index)
    return flat_cell(array, position(as_index(index), array.size, "index is out of bounds"))


@model(np.ndarray)
class ArrayMethods:
    __hash__ = None  # type: ignore[assignment]

    ndim = property(lambda self: self._rank_static)
    dtype = property(lambda self: self._dtype_static)
    size = property(lambda self: product(self.shape))
    itemsize = property(lambda self: item_size(self._dtype_static))
    nbytes = property(lambda self: self.size * self.itemsize)
    real = property(lambda self: self)
    flags = property(lambda self: record(_Flags, _array=self))
    flat = property(lambda self: _Flat(self))

    def copy(self: Any, order: Known = "C") -> Any:
        if is_known(order) and order == "K":
            return copied_alike(self, self._dtype_static)
        return copy_into(empty(self.shape, self._dtype_static, order), self)

    def conjugate(self: Any) -> Any:
        return self

    conj = conjugate

    @converting
    def astype(self: Any, dtype: Known, order: Known = "K", *, copy: Known = True) -> Any:
        if not is_known(order) or order != "K":
            if not copy:
                unsupported("`astype` with both `order` and `copy`")
            return copy_into(empty(self.shape, dtype, order), self)
        if not copy and as_dtype(dtype) == self._dtype_static:
            return self
        return copied_alike(self, as_dtype(dtype))

    def view(self: Any, dtype: Known = MISSING) -> Any:
        kind = self._dtype_static if dtype is MISSING else as_dtype(dtype)
        shape, strides, old, new = self.shape, self.strides, self.itemsize, item_size(kind)
        if old != new:
            if not self._packed_static:
                unsupported("changing the item size of an array that may have gaps")
            if shape[-1] * old % new != 0 or (new < old and old % new != 0):
                raise ValueError("the new item size must divide the size of the last axis")
            shape = replaced(shape, len(shape) - 1, shape[-1] * old // new)
            strides = replaced(strides, len(shape) - 1, new)
        packed, data = self._packed_static, self._data if dtype is MISSING else retyped(self._data)
        return make_array(
            self._owner, data, kind, shape, strides, packed, self._writeable, derived(self)
        )

    def fill(self: Any, value: Any) -> None:
        check_writeable(self)
        one = np.empty((), self._dtype_static)
        one[()] = value
        self[...] = read(one)

    def item(self: Any, first: Any = MISSING, *more: Any) -> Any:
        if first is MISSING:
            if self.size != 1:
                raise ValueError("can only convert an array of size 1 to a Python scalar")
            return read(self).item()
        if len(more) == 0:
            return read(_checked_flat_cell(self, first)).item()
        if len(more) + 1 != self._rank_static:
            raise ValueError("incorrect number of indices for array")
        return self[(first, *more)].item()

    def tobytes(self: Any, order: Known = "C") -> Any:
        return call_numpy("tobytes", BYTES, "", self, order)

    def tolist(self: Any) -> Any:
        if self._rank_static == 0:
            return read(self).item()
        return [row.tolist() for row in self]

    def __bool__(self: Any) -> Any:
        if self.size != 1:
            raise ValueError(
                "The truth value of an array without exactly one element is ambiguous. "
                "Use a.any() or a.all()"
            )
        return bool(read(self))

    def __float__(self: Any) -> Any:
        return float(_only_number(self))

    def __int__(self: Any) -> Any:
        return int(_only_number(self))

    def __index__(self: Any) -> Any:
        if self._rank_static or kind_of(self._dtype_static) == "b":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return as_index(read(self))

    def __contains__(self: Any, wanted: Any) -> Any:
        return bool(np.any(self == wanted))

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, lent(self))

    def __str__(self: Any) -> Any:
        return call_python(str, str, lent(self))

    def __format__(self: Any, spec: Known) -> Any:
        return call_python(format, str, lent(self), spec)


@model(np.void)
class StructureText:
    def __repr__(self: Any) -> Any:
        return call_python(_first_as_text, str, repr, lent(self._cell))

    def __str__(self: Any) -> Any:
        return call_python(_first_as_text, str, str, lent(self._cell))


def _first_as_text(show: Any, array: Any) -> Any:
    """Runs in Python."""
    return show(array[()])


@model(_Flags)
class FlagsMethods:
    writeable = property(lambda self: self._array._writeable)
    c_contiguous = property(lambda self: is_contiguous(self._array))

    @property
    def f_contiguous(self: Any) -> Any:
        array = self._array
        return is_dense(array.shape[::-1], array.strides[::-1], array.itemsize)


class _Flat:
    """`a.flat`: an iterator over the items in C order, which can also be indexed."""

    def __init__(self, array: Any) -> None:
        self._array, self._next = array, 0

    def __len__(self) -> Any:
        return self._array.size

    def __iter__(self) -> Any:
        return self

    def __step__(self) -> Any:
        if self._next == self._array.size:
            return DONE
        self._next += 1
        return read(flat_cell(self._array, self._next - 1))

    def __getitem__(self, index: Any) -> Any:
        self._next = 0
        return read(_checked_flat_cell(self._array, index))

    def __setitem__(self, index: Any, value: Any) -> None:
        check_writeable(self._array)
        self._next = 0
        place = _checked_flat_cell(self._array, index)
        try:
            place[()] = value
        except (OverflowError, TypeError):
            raise ValueError("Error setting single item of array.") from None

    def __eq__(self, other: Any) -> Any:
        return unsupported("comparing `flat`")


@array_function(np.iscomplexobj)
def iscomplexobj(x: Any) -> bool:
    return False


@array_function(np.real, operands=1)
def real(val: Any) -> Any:
    return val.real


@implements(np.ndenumerate)
def ndenumerate(arr: Any) -> Any:
    array = np.asarray(arr)
    return ((index, array[index]) for index in ndindex(array.shape))


@implements(np.ndindex)
def ndindex(first: Any, /, *more: Any) -> Any:
    shape = as_extents((first, *more) if len(more) else first)
    if min((0, *shape)) < 0:
        raise ValueError("negative dimensions are not allowed")
    return (unravelled(at, shape) for at in range(product(shape)))


def unravelled(at: Any, shape: Any) -> Any:
    index: Any = ()
    for extent in unroll(shape[::-1]):
        at, index = at // extent, (at % extent, *index)
    return index
