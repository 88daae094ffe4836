"""`functools`."""

from unboxed.lib.modules.functools import caches, calling  # noqa: F401
