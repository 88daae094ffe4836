"""One launch on a GPU, from the packet that compiled code has filled in to the failure, if any."""

from __future__ import annotations

import array
import ctypes
import functools
import itertools
import json
import math
import struct
from collections.abc import Iterator
from typing import Any

from unboxed.cuda import driver, protocol
from unboxed.cuda.driver import Device
from unboxed.cuda.protocol import Manifest
from unboxed.cuda.upload import Upload

_THREADS, _MOST_INDEXES = 256, 1 << 48
_MOST_BLOCKS = ((1 << 31) - 1, 65535, 65535)
# A thread checks its stack before a recursive call. This is room for what it calls after that.
_STACK_RESERVE = 4 << 10

_manifests: dict[int, tuple[Manifest, array.array[int]]] = {}


def run(
    described: tuple[int, int],
    packet: int,
    constants: tuple[int, int],
    size: tuple[int, ...],
    block: tuple[int, ...] | None,
    where: tuple[int, int, int],
) -> bytearray | None:
    """Compiled code calls this. `described` is a digest, and the address of the manifest."""
    key, (ordinal, stream, stack) = described[0], where
    if not 0 < stack <= protocol.MOST_STACK:
        raise ValueError(f"`stack` must be from 1 to {protocol.MOST_STACK} bytes, not {stack}")
    if key not in _manifests:
        manifest = Manifest(*json.loads(ctypes.string_at(described[1])))
        _manifests[key] = manifest, array.array("q", manifest.table)
    (manifest, table), device = _manifests[key], driver.device_at(max(ordinal, 0))
    if 0 in size:
        return None
    if math.prod(size) > _MOST_INDEXES:
        raise ValueError(f"a launch on a GPU can have at most 2**48 indexes, not {size}")
    threads, grids = _geometry(size, block)
    with device, Upload(device, stream) as upload:
        module, function = device.function(key, manifest.ptx, manifest.entry, math.prod(threads))
        if manifest.is_recursive:
            device.reserve_stack(stack + 2 * manifest.local_size + _STACK_RESERVE)
        if device.alarm.value:  # a launch was interrupted before it could report
            device.clear_record(stream)
        if constants[1]:
            device.send(device.constants_in(module), *constants, stream)
        words = upload.send(table, packet, manifest.packet_size)
        words[protocol.RECORD_WORD], words[protocol.ALARM_WORD] = (
            device.record,
            device.alarm_address,
        )
        words[protocol.STACK_WORD] = stack + manifest.local_size
        parameters = ctypes.c_void_p(words.buffer_info()[0])
        try:
            for words[:3], blocks in grids:
                given = ctypes.addressof(parameters)
                driver.call("cuLaunchKernel", function, *blocks, *threads, 0, stream, given, 0)
        finally:
            driver.call("cuStreamSynchronize", stream)
        upload.copy_back()
        return _failure(device, manifest, stream) if device.alarm.value else None


def reserve(ordinal: int, size: int) -> int:
    """Memory on a GPU, which compiled code must `release`."""
    with (device := driver.device_at(max(ordinal, 0))):
        return device.allocate(size)


def release(ordinal: int, address: int) -> None:
    with (device := driver.device_at(max(ordinal, 0))):
        device.free(address)


@functools.lru_cache(maxsize=256)
def _geometry(size: tuple[int, ...], block: tuple[int, ...] | None) -> tuple[Any, list[Any]]:
    """The threads of a block along x, y and z, and the grids."""
    block = block or _block_for(size)
    return (*block[::-1], 1, 1)[:3], list(_grids(size, block))


def _block_for(size: tuple[int, ...]) -> tuple[int, ...]:
    """A block that suits an index space, and is as long as it usefully can be on the last axis."""
    block: list[int] = []
    room = _THREADS
    for axis, extent in reversed(list(enumerate(size))):
        most = protocol.DEEPEST_BLOCK if axis == len(size) - 3 else room
        if axis and size[axis - 1] >= 8 and not block:
            most = protocol.WARP_SIZE  # so that a block has neighbours on two axes
        block.append(min(1 << (extent - 1).bit_length(), most, room))
        room //= block[-1]
    return tuple(reversed(block))


def _grids(size: tuple[int, ...], block: tuple[int, ...]) -> Iterator[tuple[Any, list[int]]]:
    """The first block and the number of blocks along x, y and z, in pieces that CUDA allows."""
    counts = [-(-extent // step) for extent, step in zip(size[::-1], block[::-1], strict=True)]
    axes = list(zip((*counts, 1, 1), _MOST_BLOCKS, strict=False))
    for origin in itertools.product(*(range(0, count, most) for count, most in axes)):
        pieces = zip(origin, axes, strict=True)
        yield array.array("q", origin), [min(count - at, most) for at, (count, most) in pieces]


def _failure(device: Device, manifest: Manifest, stream: int) -> bytearray:
    """The record, and after it each string that it names, which it then gives by position."""
    record = bytearray(device.fetch(device.record, driver.RECORD_SIZE, stream))
    device.clear_record(stream)
    (trace,) = struct.unpack_from("q", record, protocol.TRACE_AT)
    while trace >> protocol.PLACE_BITS:
        trace >>= protocol.PLACE_BITS
    for offset in manifest.strings.get(str(trace), ()):
        (address,) = struct.unpack_from("q", record, protocol.PAYLOAD_AT + offset)
        (length,) = struct.unpack("q", device.fetch(address, 8, stream))
        struct.pack_into("q", record, protocol.PAYLOAD_AT + offset, len(record) + 8)
        record += device.fetch(address - 8, 24 + length - length % 8, stream).raw
    return record
