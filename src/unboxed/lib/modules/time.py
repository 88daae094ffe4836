"""The clocks of `time`, and `sleep`, which are CPython's own functions."""

from __future__ import annotations

import time
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.lib.boundary.callouts import call_through_python
from unboxed.lib.boundary.cpython import call_python


def _clock(name: str, result: type) -> None:
    original = getattr(time, name)
    implements(original)(lambda: call_python(original, result))


for _name in ("time", "monotonic", "perf_counter", "process_time"):
    _clock(_name, float)
    _clock(f"{_name}_ns", int)


def _sleep(seconds: Any, /) -> None:
    time.sleep(seconds)


# Other threads run meanwhile, so they must see our changes, and we theirs.
implements(time.sleep)(call_through_python(_sleep, {"return": None}))
