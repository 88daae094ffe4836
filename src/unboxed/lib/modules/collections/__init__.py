"""`deque`, `defaultdict`, `OrderedDict` and `Counter`."""

from unboxed.lib.modules.collections import counters, crossing, deques, mappings

__all__ = ["counters", "crossing", "deques", "mappings"]
