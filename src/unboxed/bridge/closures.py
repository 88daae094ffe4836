"""Puts `jit` on a closure that compiled code returns. One call may return thousands."""

from __future__ import annotations

import operator
from functools import WRAPPER_ASSIGNMENTS
from types import FunctionType
from typing import Any

from unboxed.bridge import native
from unboxed.bridge.function import JitFunction
from unboxed.bridge.program import DEFAULTS
from unboxed.bridge.shared import runtime
from unboxed.bridge.variants import variants_of_code

_COPIED = operator.attrgetter(*WRAPPER_ASSIGNMENTS)


def jit_closure(function: FunctionType, process: int) -> Any:
    """What `jit` gives, as it is once it has been called. The function must be a new one."""
    wrapper = JitFunction.__new__(JitFunction)
    copied = zip(WRAPPER_ASSIGNMENTS, _COPIED(function), strict=True)
    wrapper.__dict__ = dict(copied, __wrapped__=function, _options=DEFAULTS)
    variants = variants_of_code(function.__code__, DEFAULTS)
    wrapper._function, wrapper._variants = function, variants
    native.connect(wrapper, function, variants.table, runtime()["unboxed_vectorcall"], process)
    return wrapper
