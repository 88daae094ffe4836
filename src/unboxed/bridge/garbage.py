"""Keeps CPython's collector from going over what the compiler makes."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

# CPython 3.12 starts with a few hundred frozen objects. A user who calls `gc.freeze` has thousands.
_FROZEN_AT_START = 1000

#: How many more objects may skip the young generations. It bounds the garbage that waits there.
_allowance = 1_000_000


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextlib.contextmanager
def lasting_objects() -> Iterator[None]:
    """Most of what the first compilations make stays alive, so it is made old without a look."""
    global _allowance
    was_collecting = gc.isenabled()
    with without_collections():
        yield
        made = gc.get_count()[0]
        if was_collecting and made <= _allowance and gc.get_freeze_count() < _FROZEN_AT_START:
            _allowance -= made
            gc.freeze()
            gc.unfreeze()  # into the oldest generation
