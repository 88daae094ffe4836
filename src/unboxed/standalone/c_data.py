"""ctypes objects at a built library's boundary: a pointer to bytes that C lays out as they are.

They are copied, since the library may keep one for longer than C keeps its memory.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import unchecked
from unboxed.lib.modules.ctypes.lengths import size_of
from unboxed.lib.modules.ctypes.views import blank, copy_bytes
from unboxed.runtime import c
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import keep
from unboxed.runtime.reflection import comptime
from unboxed.types.machine import Address

_class = comptime(lambda shape: shape.cls)


@unchecked
def read_cdata(shape: Any, address: Address) -> Any:
    made = blank(_class(shape))
    copy_bytes(made, made._c_data, (), address, size_of(_class(shape)))
    return made


@unchecked
def write_cdata(shape: Any, address: Address, value: Any) -> bool:
    if type(value) is not _class(shape):
        return False
    copy_bytes((), address, value, value._c_data, size_of(_class(shape)))
    return True


@unchecked
def write_back_cdata(address: Address, value: Any) -> None:
    """What has not changed is not written, so C may pass memory that is read-only."""
    if cast(c.memcmp(address, value._c_data, size_of(type(value))), int):
        c.memcpy(address, value._c_data, size_of(type(value)))
    keep(value)
