"""`sys`. Its numbers and `argv` are ordinary globals, and its streams are in `lib.text.printing`.

The recursion limit is CPython's alone: compiled code recurses until the thread's stack is full.
"""

from __future__ import annotations

import re
import sys
from typing import Any, NoReturn

from unboxed.frontend.registry import constant_for, implements
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.reflection import type_error


@constant_for(*map(type, (sys.float_info, sys.int_info, sys.hash_info, sys.version_info)))
def _constant_info(t: Translator, info: Any) -> Value:
    names = re.findall(r"(\w+)=", repr(info))  # nothing else lists them on every version
    return t.make_record(type(info), **{name: t.constant(getattr(info, name)) for name in names})


@implements(sys.exit)
def exit_(status: Any = None, /) -> NoReturn:
    if status is None:
        raise SystemExit
    if isinstance(status, tuple):
        raise SystemExit(*status)
    raise SystemExit(status)


@implements(sys.setrecursionlimit)
def setrecursionlimit(limit: Any, /) -> None:
    call_python(sys.setrecursionlimit, None, as_index(limit))


@implements(sys.getrecursionlimit)
def getrecursionlimit() -> Any:
    return call_python(sys.getrecursionlimit, int)


@implements(sys.intern)
def intern(string: Any, /) -> Any:
    return string if type(string) is str else type_error("can't intern {}", string)
