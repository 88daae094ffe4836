"""NumPy's error state. Compiled arithmetic is always quiet, and is refused where it must not be."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from unboxed.errors import CompileError
from unboxed.frontend.registry import implements, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.memory import NULL, load, scratch
from unboxed.runtime.reflection import fatal, raise_pending
from unboxed.runtime.stacks import load_int
from unboxed.types.machine import I32, Address

#: How many items NumPy converts or gathers at a time. Each such block is summed apart.
BUFFER_SIZE = 8192

# Holds a capsule: three bits for what to do on each kind of error, and then the buffer's size.
_STATE = vars(_multiarray_umath)["_extobj_contextvar"]
_BEYOND_WARNING, _BUFFER_SIZE_AT = 0o6666, 8

_state_variable = intrinsic(lambda t: python_object.expand(t, static(_STATE)))
_get_variable = extern("PyContextVar_Get", I32)


@unchecked
def require_quiet_state() -> None:
    found = scratch(8)
    _get_variable(_state_variable(), NULL, found)
    capsule = load(found, Address)
    state = NULL if capsule == NULL else c.PyCapsule_GetPointer(capsule, "numpy.ufunc.extobj")
    c.Py_DecRef(capsule)
    if state == NULL:
        raise_pending()
    if load_int(state, I32) & _BEYOND_WARNING or load(state + _BUFFER_SIZE_AT, int) != BUFFER_SIZE:
        fatal(
            CompileError,
            "compiled NumPy code needs `np.seterr` to be 'ignore' or 'warn', and the default "
            "`np.setbufsize`. Call it inside `with np.errstate(all='warn')`, and test the results "
            "with `np.isfinite`.",
        )


class _Quiet:
    """`np.errstate` that asks for no exceptions, which is how compiled arithmetic always runs."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: Any) -> None:
        pass


@implements(np.errstate)
@intrinsic
def errstate(t: Translator, /, **actions: Value) -> Value:
    if any(t.known(action) not in ("ignore", "warn") for action in actions.values()):
        raise CompileError(
            "`np.errstate` is supported only with 'ignore' and 'warn'",
            "test the results with `np.isfinite` instead.",
        )
    return t.call(static(_Quiet), [])
