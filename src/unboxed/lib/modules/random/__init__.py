"""`random`, with CPython's sequence. Subclasses of `Random`, and `SystemRandom`, are refused."""

from unboxed.lib.modules.random import methods  # noqa: F401
