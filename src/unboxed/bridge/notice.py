"""Says on a terminal why a first call is taking so long."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

PATIENCE = 2.0


@contextlib.contextmanager
def if_slow(name: str) -> Iterator[None]:
    terminal = sys.stderr
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(AttributeError, ValueError, RuntimeError):  # absent, or closed
            if terminal.isatty():
                timer = threading.Timer(
                    PATIENCE, terminal.write, [f"unboxed: compiling `{name}`\n"]
                )
                timer.start()
                stack.callback(timer.join)
                stack.callback(timer.cancel)
        yield
