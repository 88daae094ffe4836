"""`math`, bit for bit as the running CPython has it, and on the same libm."""

from unboxed.lib.modules.math import gamma, reals, sums, whole  # noqa: F401
