"""`itertools`. A tuple whose length is a constant of the call is an inline one."""

from unboxed.lib.modules.itertools import combinatorics, streams  # noqa: F401
