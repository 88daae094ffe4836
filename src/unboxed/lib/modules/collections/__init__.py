"""`deque`, `defaultdict`, `OrderedDict` and `Counter`. Subclasses of them are refused."""

from unboxed.lib.modules.collections import counters, crossing, deques, mappings

__all__ = ["counters", "crossing", "deques", "mappings"]
