"""The clocks of `time`, and `sleep`, which are CPython's own functions."""

from __future__ import annotations

import time
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.lib.boundary.cpython import call_python
from unboxed.types import NONE


def _clock(name: str, result: type) -> None:
    original = getattr(time, name)
    implements(original)(lambda: call_python(original, result))


for _name in ("time", "monotonic", "perf_counter", "process_time"):
    _clock(_name, float)
    _clock(f"{_name}_ns", int)


@implements(time.sleep)
def sleep(seconds: Any, /) -> None:
    call_python(time.sleep, NONE, seconds)
