"""Runs in Python, for a derivative that meets memory which Python owns."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import sys
from collections.abc import Iterator
from typing import Any

SHARED, PUNNED = 1, 2


def whole_buffer(view: Any) -> Any:
    """The largest object whose memory this one shares, or None if it has no buffer."""
    found = None
    while view is not None:
        with contextlib.suppress(TypeError, ValueError), memoryview(view):
            found = view
        bases = (getattr(view, name, None) for name in ("base", "_b_base_", "obj"))
        view = next((base for base in bases if base is not None), None)
    return found


def find_overlaps(views: list[Any], primals: int, may_pun: bool) -> bytes:
    """For each object, whether it shares bytes with one of the first few, or as another type."""
    found = bytearray(len(views))
    for at in range(primals):
        found[at] = _overlaps_itself(views[at])
    for a, b in _neighbours(views) if len(views) > 1 else ():
        if min(a, b) < primals:
            if not (found[a] and found[b]) and _overlap(views[a], views[b]):
                found[a] = found[b] = SHARED
        elif may_pun and _are_punned(views[a], views[b]):
            return bytes([PUNNED]) * len(views)
    return bytes(found)


def _is_array(view: Any) -> bool:
    return hasattr(view, "__array_interface__")


def _span(view: Any) -> tuple[int, int]:
    """Nothing, for an object that has no bytes or whose bytes never change."""
    if _is_array(view):
        return sys.modules["numpy"].lib.array_utils.byte_bounds(view)  # type: ignore[no-any-return]
    with contextlib.suppress(TypeError, ValueError), memoryview(view) as items:
        if isinstance(view, memoryview) and (view.readonly or not view.c_contiguous):
            return _span(view.obj)
        start = ctypes.addressof(ctypes.c_char.from_buffer(view))
        return start, start + items.nbytes
    return 0, 0


def _neighbours(views: list[Any]) -> Iterator[tuple[int, int]]:
    """The pairs whose spans overlap."""
    reaching: list[tuple[int, int]] = []
    for (start, end), at in sorted(zip(map(_span, views), itertools.count())):
        reaching = [earlier for earlier in reaching if earlier[0] > start]
        yield from ((other, at) for _, other in reaching)
        reaching.append((end, at))


def _overlap(a: Any, b: Any) -> bool:
    return not (_is_array(a) and _is_array(b)) or sys.modules["numpy"].shares_memory(a, b)


def _overlaps_itself(view: Any) -> bool:
    if not _is_array(view) or view.flags.forc:
        return False
    reach = view.itemsize
    for step, extent in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if extent > 1 and step < reach:
            return True
        reach += step * (extent - 1)
    return False


def _columns(view: Any) -> list[Any]:
    names = view.dtype.names if _is_array(view) else None
    return [column for name in names for column in _columns(view[name])] if names else [view]


def _item_type(view: Any) -> Any:
    """Its format, and where its items start. Two that straddle each other are not one type."""
    items = memoryview(view)
    return items.format.lstrip("@=<"), _span(view)[0] % items.itemsize


def _are_punned(a: Any, b: Any) -> bool:
    pairs = itertools.product(_columns(a), _columns(b))
    return any(_item_type(x) != _item_type(y) and _overlap(x, y) for x, y in pairs)
