"""Several items on their way into a container that came from a field of a `jit` class."""

from __future__ import annotations

from collections import deque
from typing import Any

from unboxed.frontend.registry import helper


@helper
def each_conformed(container: Any, conform: Any, items: Any) -> Any:
    """What to give `extend` or `update` in place of `items`."""
    if isinstance(container, list | deque | set):
        if isinstance(items, list | deque | set):  # which may be the container itself
            return [conform(item) for item in items]
        return map(conform, items)
    if isinstance(container, dict) and not hasattr(container, "most_common"):
        if hasattr(items, "keys"):
            return [(key, conform(items[key])) for key in items.keys()]
        return ((key, conform(value)) for key, value in items)
    return items
