"""Python's builtins and libraries, written in the Python that we compile.

`load` declares all of it but `modules`, whose parts wait until the user imports their namesake.
"""

import functools
import importlib
from pathlib import Path

from unboxed.frontend import registry


@functools.cache
def load() -> None:
    root = Path(__file__).parent
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root).with_suffix("").parts
        if parts[0] == "modules":
            namesake = "unboxed.simd" if parts[1] == "simd" else parts[1]
            registry.LIBRARIES[namesake] = f"{__name__}.modules.{parts[1]}"
        elif parts[-1] != "__init__":
            importlib.import_module(".".join([__name__, *parts]))
