"""Notices that unboxed itself was upgraded, or edited, under a running process.

The compiler is imported late, and reads the library's source later still. Code from one edition
would disagree with a runtime from another on where fields are, and crash.
"""

from __future__ import annotations

import os

from unboxed.errors import CompileError

PACKAGE = os.path.dirname(os.path.dirname(__file__))


def _read_stamps() -> dict[str, tuple[int, int]]:
    paths = sorted(
        f"{directory}/{name}"
        for directory, _, names in os.walk(PACKAGE)
        for name in names
        if name.endswith(".py")
    )
    found = zip(paths, map(os.stat, paths), strict=True)
    return {path: (status.st_mtime_ns, status.st_size) for path, status in found}


#: When each file of the package was last changed, and its size. An archive has none.
STAMPS = _read_stamps()


def has_changed() -> bool:
    try:
        return _read_stamps() != STAMPS
    except FileNotFoundError:  # it is changing now
        return True


def require_unchanged() -> None:
    if has_changed():
        raise CompileError(
            "unboxed has been upgraded or edited since it was imported", "start Python again."
        )
