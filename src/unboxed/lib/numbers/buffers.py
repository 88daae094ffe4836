"""Numbers in a buffer, by the type codes that `array` and `memoryview` share."""

from __future__ import annotations

import array
from typing import Any

from unboxed.frontend.registry import Known, inlined
from unboxed.lib.boundary.core import own
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.floats import as_float
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import machine
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import load
from unboxed.runtime.reflection import comptime, overflow
from unboxed.types import Scalar
from unboxed.types.machine import U8, U16, U32, U64, Address

CODES = "bBhHiIlLqQfd"
# NumPy's arrays have this region too, since one may be a view of the same memory.
REGION = "array"


class _Single:
    """A float of 32 bits."""


Scalar(_Single, "float", 32)

_is_signed = comptime(str.islower)
holds_floats = comptime(lambda code: code in "fd")
item_size = comptime(lambda code: array.array(code).itemsize)
number_of = comptime(ord)
code_in = comptime(lambda kind: kind.items[-1].value)


@comptime
def _stored_as(code: str) -> type:
    by_size = {1: U8, 2: U16, 4: U32, 8: U64}
    return {"f": _Single, "d": float}.get(code) or by_size[array.array(code).itemsize]


@inlined
def read_item(code: Known, address: Address, owner: Any) -> Any:
    stored = load(address, _stored_as(code), REGION, owner)
    if holds_floats(code):
        return cast(stored, float)
    value = _widened(code, stored)
    return overflow() if not _is_signed(code) and value < 0 else value


@inlined
def encoded(code: Known, item: Any, too_large: Any = OverflowError) -> Any:
    if holds_floats(code):
        return cast(as_float(item), _stored_as(code))
    value = as_index(item)
    stored = cast(value, _stored_as(code))
    if _widened(code, stored) != value or (value < 0 and not _is_signed(code)):
        raise too_large("the number is out of range for this type code")
    return stored


@inlined
def _widened(code: Known, stored: Any) -> Any:
    spare = 64 - 8 * item_size(code) if _is_signed(code) else 0
    return machine.shr(machine.shl(cast(stored, int), spare), spare)


def python_slice(part: Any) -> Any:
    bounds = _bound(part.start), _bound(part.stop), _bound(part.step)
    return own(call_python(slice, Address, *bounds))


def _bound(bound: Any) -> Any:
    return None if bound is None else as_index(bound)
