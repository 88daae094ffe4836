"""Runs in Python, for a derivative that meets memory which Python owns."""

from __future__ import annotations

import array
import contextlib
import ctypes
import itertools
import sys
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

_BUFFERS = (memoryview, bytearray, array.array, ctypes.Structure, ctypes.Array, ctypes._SimpleCData)


def whole_buffer(view: Any) -> Any:
    """The largest object whose memory this one shares, or None if it has no buffer."""
    found = None
    while view is not None:
        with contextlib.suppress(TypeError, ValueError), memoryview(view):
            found = view
        bases = (getattr(view, name, None) for name in ("base", "_b_base_", "obj"))
        view = next((base for base in bases if base is not None), None)
    return found


def find_overlaps(forms: list[bytes], primals: int) -> bytes:
    """For each view, whether it shares bytes with one of the first few."""
    views, found = list(map(_view_from, forms)), bytearray(len(forms))
    found[:primals] = map(_overlaps_itself, views[:primals])
    for a, b in _neighbours(views):
        if min(a, b) < primals and not (found[a] and found[b]) and _overlap(views[a], views[b]):
            found[a] = found[b] = True
    return bytes(found)


def overlaps_any(objects: Iterable[Any], forms: list[bytes]) -> bool:
    buffers = [found for found in objects if is_array(found) or isinstance(found, _BUFFERS)]
    views = [*map(_view_from, forms), *buffers] if buffers else []
    pairs = (sorted(pair) for pair in _neighbours(views))
    return any(a < len(forms) <= b and _overlap(views[a], views[b]) for a, b in pairs)


def are_any_punned(views: list[Any]) -> bool:
    """Whether two of them are the same bytes as different types."""
    return any(_are_punned(views[a], views[b]) for a, b in _neighbours(views))


def _view_from(form: bytes) -> Any:
    """The bytes that a form of `library.extents` describes. They are never read."""
    start, size, *axes = memoryview(form).cast("q")
    shape, strides = tuple(axes[::2]), tuple(axes[1::2])
    if axes and all(shape) and "numpy" in sys.modules:
        known = {"data": (start, True), "typestr": f"V{size}", "shape": shape, "strides": strides}
        return sys.modules["numpy"].asarray(SimpleNamespace(__array_interface__=known))
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    start += sum(min(reach, 0) for reach in reaches)
    return range(start, start + (size + sum(map(abs, reaches))) * all(shape))


def is_array(view: Any) -> bool:
    return "numpy" in sys.modules and isinstance(view, sys.modules["numpy"].ndarray)


def _span(view: Any) -> tuple[int, int]:
    """Nothing, for an object that has no bytes or whose bytes never change."""
    if isinstance(view, range):
        return view.start, view.stop
    if is_array(view):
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
        yield from ((other, at) for _, other in reaching if end > start)
        reaching.append((end, at))


def _overlap(a: Any, b: Any) -> bool:
    return not (is_array(a) and is_array(b)) or sys.modules["numpy"].shares_memory(a, b)


def _overlaps_itself(view: Any) -> bool:
    if not is_array(view) or view.flags.forc:
        return False
    reach = view.itemsize
    for step, extent in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if extent > 1 and step < reach:
            return True
        reach += step * (extent - 1)
    return False


def _columns(view: Any) -> list[Any]:
    names = view.dtype.names if is_array(view) else None
    return [column for name in names for column in _columns(view[name])] if names else [view]


def _item_type(view: Any) -> Any:
    """Its format, and where its items start. Two that straddle each other are not one type."""
    items = memoryview(view)
    return items.format.lstrip("@=<"), _span(view)[0] % items.itemsize


def _are_punned(a: Any, b: Any) -> bool:
    pairs = itertools.product(_columns(a), _columns(b))
    return any(_item_type(x) != _item_type(y) and _overlap(x, y) for x, y in pairs)
