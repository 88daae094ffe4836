"""A `mmap` that comes from Python. It is shared, for ctypes objects to be laid over."""

from __future__ import annotations

import mmap
from typing import Any

from unboxed.frontend.registry import model, observer_for
from unboxed.lib.boundary.core import converter
from unboxed.lib.numbers.shared import Shared, SharedConverter, shared_type
from unboxed.runtime import c
from unboxed.runtime.memory import keep
from unboxed.runtime.reflection import raise_pending

observer_for(mmap.mmap)(lambda observer, mapped, place: shared_type(mmap.mmap))


@converter(mmap.mmap)
class MapConverter(SharedConverter): ...


@model(mmap.mmap)
class MapMethods(Shared):
    def __len__(self: Any) -> Any:
        size = c.PyObject_Size(self._python)
        keep(self)
        return raise_pending() if size < 0 else size
