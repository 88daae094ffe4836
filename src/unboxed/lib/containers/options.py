"""Options that CPython converts more strictly than their use needs."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import inlined
from unboxed.lib.numbers.integers import as_index

_FLAGS_ARE_INTS = sys.version_info < (3, 12)


@inlined
def as_c_int(number: Any) -> Any:
    value = as_index(number)
    if not -(2**31) <= value < 2**31:
        raise OverflowError("Python int too large to convert to C int")
    return value


@inlined
def as_flag(option: Any) -> Any:
    return (
        as_c_int(option) != 0 if _FLAGS_ARE_INTS and not isinstance(option, bool) else bool(option)
    )
