"""NumPy's two ways to change a number's type: casting never fails, and storing checks."""

from __future__ import annotations

import platform
from typing import Any

import numpy as np

from unboxed.frontend.registry import inlined
from unboxed.lib.modules.numpy.dtypes import bits_of, kind_of, limits_of
from unboxed.lib.modules.numpy.settings import require_quiet_state
from unboxed.runtime.machine import cast, compare, llvm, select
from unboxed.runtime.reflection import (
    comptime,
    fatal,
    for_each_member,
    gather,
    has_special,
    unsupported,
)

NAN = float("nan")
_INT_LIMIT = 2.0**63
_IS_X86 = platform.machine() == "x86_64"

#: The signed class through which the processor converts a float to this integer class.
_converts_through = comptime(lambda cls: np.int32 if np.can_cast(cls, np.int32) else np.int64)
_beyond = comptime(lambda cls: float(np.iinfo(cls).max + 1))


def is_number(value: Any) -> bool:
    return type(value) is int or isinstance(value, (bool, float, np.number, np.bool_))


@inlined
def like(model: Any, value: Any) -> Any:
    """A constant in the class of another number."""
    return cast(value, type(model))


@inlined
def cast_to(value: Any, cls: Any) -> Any:
    """As `astype` converts an item of an array. NumPy's vector code may have its own answer."""
    if isinstance(value, (float, np.floating)) and cls is np.uint32:
        _require_between(cast(value, float), -(2.0**31), 2.0**32)
    return cast_scalar(value, cls)


@inlined
def cast_scalar(value: Any, cls: Any) -> Any:
    """Integers wrap, and a float that is out of range gives what NumPy's code for x86 does."""
    gather("conditions", require_quiet_state)  # all arithmetic converts its operands here
    if isinstance(value, (float, np.floating)) and issubclass(cls, np.integer):
        if not _IS_X86:
            _require_between(cast(value, float), float(limits_of(cls)[0]), _beyond(cls))
        return _truncated(cast(value, float), cls)
    return cast(value, cls)


@inlined
def _require_between(value: float, least: float, beyond: float) -> None:
    if not (least <= llvm("trunc", value)) & (value < beyond):
        fatal(
            OverflowError,
            "a float does not fit the integer dtype that it is cast to, and NumPy's result would "
            "depend on its place in the array: clip it first",
        )


@inlined
def _truncated(value: float, cls: Any) -> Any:
    through = _converts_through(cls)
    least = limits_of(through)[0]
    fits = compare("lt", llvm("fabs", value), -float(least))
    whole = cast(select(fits, cast(value, through), cast(least, through)), cls)
    if kind_of(cls) == "u" and bits_of(cls) == 64:
        large = select(value < 2 * _INT_LIMIT, cast(value, cls), cast(0, cls))
        return select(value >= _INT_LIMIT, large, whole)
    return whole


@inlined
def weakened(value: Any, cls: Any) -> Any:
    """As a ufunc converts an operand. A Python int must fit, and reaches float32 via float."""
    if type(value) is int and issubclass(cls, np.integer):
        if (value < limits_of(cls)[0]) | (value > limits_of(cls)[1]):
            raise OverflowError("Python integer out of bounds for the dtype")
    elif type(value) is int and issubclass(cls, np.floating):
        return cast(cast(value, float), cls)
    return cast_to(value, cls)


@comptime
def _checks_ints(routine: Any) -> bool:
    narrow = np.zeros(1, np.uint8)
    try:
        routine(True, narrow, 256) if routine is np.where else routine((narrow, 256), None)
    except OverflowError:
        return True
    return False


@inlined
def maybe_wrapped(value: Any, cls: Any, routine: Any) -> Any:
    """In `where` and `concatenate`, older versions of NumPy let a Python int wrap."""
    return cast_to(value, cls) if type(value) is int and not _checks_ints(routine) else value


@inlined
def stored(value: Any, cls: Any) -> Any:
    """As `array[at] = value` converts."""
    return for_each_member(_stored, value, cls)


@inlined
def _stored(value: Any, cls: Any) -> Any:
    if type(value) is cls:
        return value
    if not is_number(value):
        return _stored_object(value, cls)
    if not issubclass(cls, np.integer):
        return weakened(value, cls)
    if isinstance(value, np.generic) and kind_of(cls) == "u":
        return cast_scalar(value, cls)
    if isinstance(value, (float, np.floating)):
        return _stored_float(cast(value, float), cls)
    if isinstance(value, np.unsignedinteger) and cast(value, int) < 0:
        raise OverflowError("Python int too large to convert to C long")
    return weakened(cast(value, int), cls)


@inlined
def _stored_float(value: float, cls: Any) -> Any:
    if -_INT_LIMIT <= value < _INT_LIMIT:
        return weakened(cast(value, int), cls)
    if value != value:
        raise ValueError("cannot convert float NaN to integer")
    if kind_of(cls) == "u" and bits_of(cls) == 64 and 0.0 < value < 2 * _INT_LIMIT:
        return cast(value, cls)
    raise OverflowError("Python int too large to convert to C long")


def _stored_object(value: Any, cls: Any) -> Any:
    if cls is np.bool_:
        return cast(bool(value), cls)
    if issubclass(cls, np.integer):
        return weakened(int(value), cls)
    if value is None:
        return cast(NAN, cls)
    if isinstance(value, (list, tuple)):
        raise ValueError("setting an array element with a sequence.")
    if has_special(value, "__getitem__") and not isinstance(value, str):
        unsupported("making a NumPy number from {}", value)
    return cast(float(value), cls)
