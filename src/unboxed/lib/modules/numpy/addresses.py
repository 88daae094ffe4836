"""`ndarray.ctypes`, by which an array is handed to C."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, model
from unboxed.lib.modules.ctypes.views import make_view
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import unsupported


class _Interface:
    pass


@model(np.ndarray)
class _ArrayMethods:
    @property
    @inlined
    def ctypes(self: Any) -> Any:
        return record(_Interface, _start=make_view(ctypes.c_char, self._owner, self._data, True))


@model(_Interface)
class _InterfaceMethods:
    @property
    @inlined
    def data(self: Any) -> Any:
        return ctypes.addressof(self._start)

    @inlined
    def data_as(self: Any, obj: Any) -> Any:
        return ctypes.cast(ctypes.byref(self._start), obj)

    def __getattr__(self: Any, name: Known) -> Any:
        unsupported("`ndarray.ctypes.{}`", name)
