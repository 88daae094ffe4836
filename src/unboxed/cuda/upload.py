"""Takes a kernel's arguments to a GPU, and brings back what it wrote.

The objects that the packet reaches become one *image*, with their pointers moved. The bytes behind
arrays go apart from it, and those that overlap go together, so that they still overlap.
"""

from __future__ import annotations

import array
import bisect
import ctypes
from typing import Any, NamedTuple

from unboxed.bridge.function import make_jit
from unboxed.cuda.arrays import require_aligned
from unboxed.cuda.driver import ARENA_SIZE, Device

# A copy lies as far past a multiple of this as its original does.
_ALIGNMENT = 256
# The word of an `array.array` that points to its items.
_ITEMS_WORD = 3


def copy_graph(table: Any, packet: int, base: int, image: Any, views: Any) -> None:
    """Append the packet's words to `image`, and then those of each object, as if from `base` on.

    For each pointer into an array, `views` gains its word, the alignment that it needs, and its
    owner's start and size, or else the owner's Python object and -1. The library has the body.
    """


_copy_graph = make_jit(copy_graph)


class _Span(NamedTuple):
    start: int
    end: int
    #: A NumPy array, or None for a plain run of bytes.
    array: Any = None


class Upload:
    """One launch's arguments on a device. Their memory is freed at the end of `with`."""

    def __init__(self, device: Device, stream: int) -> None:
        self._device, self._stream = device, stream
        self._allocations: list[int] = []
        self._objects = b""
        self._spans: dict[int, _Span] = {}
        #: The runs of host memory that have a copy, in order, each with the distance to it.
        self._runs: list[list[int]] = []

    def __enter__(self) -> Upload:
        return self

    def __exit__(self, *_: object) -> None:
        for address in self._allocations:
            self._device.free(address)

    def send(self, table: Any, packet: int, packet_size: int) -> Any:
        """Gives the packet as the device must see it."""
        device, words, base = self._device, packet_size // 8, self._device.arena
        image, pointers = self._image(table, packet, words, base)
        if 8 * len(image) - packet_size > ARENA_SIZE:
            base = self._allocate(8 * len(image) - packet_size)
            image, pointers = self._image(table, packet, words, base)
        if self._spans:
            self._send_arrays()
            for word in pointers:
                image[word] = self._moved(image[word])
        objects = self._objects = image[words:].tobytes()  # the copy may not be made at once
        if base != device.arena:
            device.send(base, objects, len(objects), self._stream)
        elif objects and objects != device.resident:
            device.resident = b""
            device.send(base, objects, len(objects), self._stream)
            device.resident = objects
        return image[:words]

    def _image(self, table: Any, packet: int, words: int, base: int) -> tuple[Any, list[int]]:
        image, views, pointers = array.array("q"), array.array("q"), []
        _copy_graph(table, packet, base, image, views)
        for at in range(0, len(views), 4):
            word, needed, start, size = views[at : at + 4]
            owner = ctypes.cast(start, ctypes.py_object).value if size < 0 else None
            if isinstance(owner, array.array) and image[word] == start:
                # Compiled code reads the Python object itself, so that goes too.
                image[word], word = base + 8 * (len(image) - words), len(image) + _ITEMS_WORD
                image.frombytes(ctypes.string_at(start, type(owner).__basicsize__))
            span = _Span(start, start + size) if owner is None else _span_of(owner, needed)
            if span.start < span.end:
                require_aligned(needed, image[word])
                self._spans[start] = span
                pointers.append(word)
        return image, pointers

    def _allocate(self, size: int) -> int:
        self._allocations.append(self._device.allocate(size))
        return self._allocations[-1]

    def _send_arrays(self) -> None:
        runs, size = self._runs, 0
        for start, end in sorted(span[:2] for span in self._spans.values()):
            if runs and start <= runs[-1][1]:
                runs[-1][1] = max(runs[-1][1], end)
            else:
                runs.append([start, end, 0])
        for run in runs:
            size += (run[0] - size) % _ALIGNMENT
            run[2], size = size - run[0], size + run[1] - run[0]
        base = self._allocate(size)
        for run in runs:
            run[2] += base
            self._device.send(run[0] + run[2], run[0], run[1] - run[0], self._stream)

    def _moved(self, address: int) -> int:
        """An address outside every run is that of an empty view, and is never used."""
        at = bisect.bisect_right(self._runs, address, key=lambda run: run[0])
        return address + self._runs[max(at - 1, 0)][2]

    def copy_back(self) -> None:
        """Only an array's own items are written, since what lies between them may be another's."""
        for start, end, items in self._spans.values():
            if items is not None and not items.flags.writeable:
                continue
            if items is None or items.flags.forc:
                self._device.fetch_into(start, self._moved(start), end - start, self._stream)
                continue
            copy = self._device.fetch(self._moved(start), end - start, self._stream)
            first = items.ctypes.data - start
            items[...] = type(items)(items.shape, items.dtype, copy, first, items.strides)


def _span_of(owner: Any, needed: int) -> _Span:
    if isinstance(owner, array.array):
        start, count = owner.buffer_info()
        return _Span(start, start + count * owner.itemsize)
    if type(owner).__module__ != "numpy":
        return _Span(ctypes.addressof(owner), ctypes.addressof(owner) + ctypes.sizeof(owner))
    start = owner.ctypes.data
    if not owner.size:
        return _Span(start, start)
    if owner.itemsize >= needed:  # or else this is not the array that the kernel was given
        require_aligned(needed, 0, owner.shape, owner.strides)
    reaches = [(extent - 1) * step for extent, step in zip(owner.shape, owner.strides, strict=True)]
    below, above = sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches)
    return _Span(start + below, start + above + owner.itemsize, owner)
