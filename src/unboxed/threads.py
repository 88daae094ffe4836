"""`prange` as CPython sees it, and the number of threads that compiled loops use."""

from __future__ import annotations

import ctypes
import operator
import os

MOST_THREADS = 1024
#: What `set_num_threads` was last given, or zero. Native code reads it as each loop starts.
CHOSEN = ctypes.c_int64()


def prange(*bounds: int) -> range:
    """`range`, for a loop whose turns compiled code may run on several threads, in any order."""
    return range(*bounds)


def set_num_threads(count: int | None) -> None:
    """Have every `prange` loop in this process use so many threads. None restores the default."""
    if count is not None and not 1 <= operator.index(count) <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
    CHOSEN.value = 0 if count is None else operator.index(count)


def get_num_threads() -> int:
    """By default this is UNBOXED_NUM_THREADS, or else how many CPUs the process may use."""
    asked = os.environ.get("UNBOXED_NUM_THREADS", "")
    default = int(asked) if asked.isascii() and asked.isdigit() else 0
    return CHOSEN.value or min(default or len(os.sched_getaffinity(0)), MOST_THREADS)
