"""NumPy's scalar types: how they are made, and what they share with Python's numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.numpy.casts import cast_scalar, stored
from unboxed.lib.modules.numpy.dtypes import CLASSES, as_dtype, dtype_of, item_class, item_size
from unboxed.lib.modules.numpy.nesting import asarray
from unboxed.lib.modules.numpy.tuples import split
from unboxed.lib.modules.numpy.views import unwrapped
from unboxed.runtime.machine import cast
from unboxed.runtime.reflection import overflow

_INTEGERS = tuple(cls for cls in CLASSES if issubclass(cls, np.integer))


@model(*CLASSES)
class ScalarMethods:
    shape = property(lambda self: ())
    ndim = property(lambda self: 0)
    size = property(lambda self: 1)
    dtype = property(lambda self: dtype_of(self))
    itemsize = nbytes = property(lambda self: item_size(dtype_of(self)))
    real = T = property(lambda self: self)
    imag = property(lambda self: type(self)(0))

    @inlined
    def item(self: Any) -> Any:
        if isinstance(self, np.floating):
            return cast(self, float)
        if isinstance(self, np.bool_):
            return cast(self, bool)
        if isinstance(self, np.unsignedinteger) and cast(self, int) < 0:
            overflow()
        return cast(self, int)

    tolist = item

    def copy(self: Any) -> Any:
        return self

    conjugate = __copy__ = copy

    def astype(self: Any, dtype: Known, *, copy: Any = True) -> Any:
        return cast_scalar(self, item_class(as_dtype(dtype)))

    def view(self: Any, dtype: Known) -> Any:
        return asarray(self).view(dtype)[()]

    def __bool__(self: Any) -> Any:
        return cast(self, bool)

    def __float__(self: Any) -> Any:
        return cast(self, float)

    def __int__(self: Any) -> Any:
        return int(self.item())

    def __hash__(self: Any) -> Any:
        return hash(self.item())

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)

    def __str__(self: Any) -> Any:
        return call_python(str, str, self)

    def __format__(self: Any, spec: Known) -> Any:
        return call_python(format, str, self, spec)


@model(np.float32, np.float64, *_INTEGERS)
class NumberMethods:
    def __round__(self: Any, ndigits: Any = None) -> Any:
        return round(self.item()) if ndigits is None else np.round(self, ndigits)

    def is_integer(self: Any) -> Any:
        return isinstance(self, np.integer) or self.item().is_integer()


@model(*_INTEGERS)
class IntegerMethods:
    __index__ = ScalarMethods.item
    numerator, denominator = property(lambda self: self), property(lambda self: 1)


@model(np.float32, np.float64)
class FloatMethods:
    def as_integer_ratio(self: Any) -> Any:
        return self.item().as_integer_ratio()


@inlined
def _construct(cls: Any, value: Any) -> Any:
    if isinstance(value, np.generic):
        return cast_scalar(value, cls)
    if isinstance(value, (np.ndarray, list, tuple, range)):
        return unwrapped(asarray(value, cls))
    return stored(value, cls)


def _constructor(cls: type) -> Any:
    def construct(value: Any = 0, /) -> Any:
        return split(_construct, cls, value)

    construct.__qualname__ = cls.__name__
    return inlined(construct)


for _cls in CLASSES:
    implements(_cls)(_constructor(_cls))


@implements(np.isscalar)
def isscalar(element: Any) -> Any:
    return isinstance(element, (int, float, complex, str, bytes, np.generic))
