"""Whether a debugger or a profiler is watching. Line tables slow compiling, so wait for one."""

from __future__ import annotations

import contextlib
import functools
import os


def _is_asked_for() -> bool:
    return os.environ.get("UNBOXED_DEBUG", "0") not in ("", "0")


def is_profiled() -> bool:
    return _is_asked_for() or "PERF_BUILDID_DIR" in os.environ  # perf sets it for what it starts


@functools.cache
def wants_lines() -> bool:
    """The answer is part of the cache's keys, so it holds for the life of the process."""
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as status:
        return is_profiled() or b"\nTracerPid:\t0\n" not in status.read()
    return is_profiled()
