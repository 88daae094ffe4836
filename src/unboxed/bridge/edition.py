"""Notices that unboxed itself was upgraded, or edited, under a running process.

The compiler is imported late, and reads the library's source later still. Code from one edition
would disagree with a runtime from another on where fields are, and crash.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from unboxed.errors import CompileError

PACKAGE = os.path.dirname(os.path.dirname(__file__))


def _sources_in(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder) if os.path.isdir(folder) else ():
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources_in(entry.path)


def _stamps_of(paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    found = ((path, os.stat(path)) for path in paths)
    return {path: (status.st_mtime_ns, status.st_size) for path, status in found}


#: When each file of the package was last changed, and its size. An archive has none.
STAMPS = _stamps_of(sorted(_sources_in(PACKAGE)))


def has_changed() -> bool:
    """A new file alone changes nothing that is compiled already."""
    try:
        return _stamps_of(STAMPS) != STAMPS
    except FileNotFoundError:
        return True


def require_unchanged() -> None:
    if has_changed():
        raise CompileError(
            "unboxed has been upgraded or edited since it was imported", "start Python again."
        )
