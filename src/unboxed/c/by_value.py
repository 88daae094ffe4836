"""Functions whose arguments or result ctypes itself would put in the wrong registers.

It does so for unions, bit-fields and packed records. These go through compiled code instead, so
they are right in plain Python too.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from unboxed.bridge.function import make_jit
from unboxed.c.trampolines import callback_for

_CFunction: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]
_Metaclass: Any = type(_CFunction)
_PLAIN_CALL = ctypes._FUNCFLAG_CDECL  # type: ignore[attr-defined]


class ByValue(_CFunction):  # type: ignore[misc]
    _flags_ = _PLAIN_CALL

    def __new__(cls, *args: Any) -> Any:
        if len(args) == 1 and callable(args[0]):
            return callback_for(cls, args[0])
        return super().__new__(cls, *args)

    def __call__(self, *args: Any) -> Any:
        return _compiled_call(self, *args)

    def _call(self, *args: Any) -> Any:
        return super().__call__(*args)


_compiled_call = make_jit(ByValue._call)


@functools.cache
def prototype(result: Any, *arguments: Any) -> Any:
    """As `ctypes.CFUNCTYPE`."""
    facts = {"_restype_": result, "_argtypes_": arguments, "_flags_": _PLAIN_CALL}
    return _Metaclass("CFunctionType", (ByValue,), {**facts, "__module__": "c"})


@functools.cache
def library_function() -> Any:
    """The class of a library's own functions, which as in ctypes has no prototype."""
    return _Metaclass("_FuncPtr", (ByValue,), {"_flags_": _PLAIN_CALL, "__module__": "c"})
