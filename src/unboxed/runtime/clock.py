"""The system's clocks, in nanoseconds."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, unchecked
from unboxed.runtime.c import extern
from unboxed.runtime.memory import load, scratch

REAL_CLOCK, _STEADY_CLOCK = 0, 1
SECOND = 1_000_000_000

_clock_gettime = extern("clock_gettime")


@inlined
@unchecked
def now(clock: int = _STEADY_CLOCK) -> Any:
    time = scratch(16)
    _clock_gettime(clock, time)
    return load(time, int) * SECOND + load(time + 8, int)
