"""The call at the heart of an entry point, for `jit(nogil=True)`."""

from __future__ import annotations

import array
from typing import Any

from unboxed.frontend.isolation import isolate
from unboxed.frontend.program import Program
from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.lib.boundary.core import checked, class_at
from unboxed.lib.parallel import mark
from unboxed.passes.parallel.marks import NO_GIL
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.gil import leave_python, rejoin_python
from unboxed.runtime.memory import NULL, context, load
from unboxed.runtime.stacks import peek
from unboxed.types import NEVER, NONE, Variable
from unboxed.types.machine import Address


def ask_for_nogil(program: Program) -> None:
    """Before anything is translated. Library code tests `gathered("nogil")`."""
    program.gathered["nogil"] = [NONE], Variable(NEVER)
    isolate(program)


@inlined
@unchecked
def without_gil(call: Any, function: Any, values: Any, keywords: Known) -> Any:
    views = _pin_arrays() if context().foreign.size else NULL
    leave_python(context())
    try:
        return _released(call, function, values, keywords)
    finally:
        rejoin_python(context())
        c.Py_DecRef(views)


@outlined
@unchecked
def _released(call: Any, function: Any, values: Any, keywords: Known) -> Any:
    mark(NO_GIL, 0)
    return call(function, values, keywords)


@outlined
@unchecked
def _pin_arrays() -> Any:
    """A list of views, which stop other threads from resizing an `array.array` under the call."""
    views, owners = checked(c.PyList_New(0)), context().foreign
    for at in range(owners.size):
        python = load(peek(owners, at), Address)
        if python != NULL and class_at(python) == python_object(array.array):
            view = checked(c.PyMemoryView_FromObject(python))
            c.PyList_Append(views, view)
            c.Py_DecRef(view)
    return views
