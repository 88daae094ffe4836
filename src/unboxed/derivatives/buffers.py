"""Runs in Python, for a derivative that meets memory which Python owns."""

from __future__ import annotations

import contextlib
from typing import Any


def whole_buffer(view: Any) -> Any:
    """The largest object whose memory this one shares, or None if it has no buffer."""
    found = None
    while view is not None:
        with contextlib.suppress(TypeError, ValueError), memoryview(view):
            found = view
        bases = (getattr(view, name, None) for name in ("base", "_b_base_", "obj"))
        view = next((base for base in bases if base is not None), None)
    return found
