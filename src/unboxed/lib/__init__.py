"""Python's builtins and libraries, written in the Python that we compile.

`load` declares all of it but `modules`, whose parts wait until the user imports their namesake.
"""

import functools
import importlib
import os
from collections.abc import Iterator

from unboxed.frontend import registry


def _modules_in(folder: str) -> Iterator[tuple[str, ...]]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield (entry.name.removesuffix(".py"),)
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from ((entry.name, *parts) for parts in _modules_in(entry.path))


@functools.cache
def load() -> None:
    for parts in sorted(_modules_in(os.path.dirname(__file__))):
        if parts[0] == "modules":
            namesake = "unboxed.simd" if parts[1] == "simd" else parts[1]
            registry.LIBRARIES[namesake] = f"{__name__}.modules.{parts[1]}"
        elif parts[-1] != "__init__":
            importlib.import_module(".".join([__name__, *parts]))
