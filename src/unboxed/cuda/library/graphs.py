"""Copies the objects that a packet reaches, as `compiler.cargo` describes them in its table.

It knows no types, so it is compiled once and serves every kernel.
"""

from __future__ import annotations

from typing import Any

from unboxed.cuda import upload
from unboxed.frontend.registry import implements, inlined, unchecked
from unboxed.layouts.heap import FLAGS_AT, KIND_AT, MARKS, WIDTH_AT, Foreign, Memory
from unboxed.lib.boundary.core import has_kind
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, load
from unboxed.runtime.stacks import load_int
from unboxed.types.machine import U8, U16, Address


@implements(upload.copy_graph)
@unchecked
def copy_graph(table: Any, packet: int, base: int, image: Any, views: Any) -> None:
    count, start = table[0], bitcast(packet, Address)
    packet_size = table[table[1 + count]]
    numbers = {load(start + (packet_size + 8 * kind), int): kind for kind in range(count)}
    _append(image, start, packet_size)
    # Each object that has been copied: its address, its first word in the image, and its row.
    queue = [(packet, 0, table[1 + count])]
    copies = {0: 0}
    for address, word, row in queue:
        original, stride, pointers = bitcast(address, Address), table[row + 1], table[row + 2]
        if not pointers:
            continue
        for item in range(load(original, int) if stride else 1):
            at = 8 + item * stride if stride else 0
            for entry in range(row + 3, row + 3 + 2 * pointers, 2):
                target = load(original + (at + table[entry]), int)
                if target not in copies:
                    kind = numbers[load_int(bitcast(target + KIND_AT, Address), U16)]
                    copies[target] = base + 8 * (len(image) + 1) - packet_size
                    queue.append((target, len(image) + 1, table[1 + kind]))
                    _append_object(image, bitcast(target, Address), kind, table, table[entry + 1])
                image[word + (at + table[entry] >> 3)] = copies[target]
            _note_views(table, row + 3 + 2 * pointers, original + at, 8 * word + at, views)


@unchecked
def _append(image: Any, start: Address, size: int) -> None:
    for word in range(size + 7 >> 3):
        image.append(load(start + 8 * word, int))


@inlined
@unchecked
def _append_object(image: Any, original: Address, kind: int, table: Any, is_owner: int) -> None:
    """The first kind is `str`, whose header says how wide its characters are."""
    size, stride = table[table[1 + kind]], table[table[1 + kind] + 1]
    if is_owner and has_kind(original, Memory):
        stride = 0
    width = 0 if kind else load_int(original + WIDTH_AT, U8)
    image.append(MARKS | width << 8 * (8 + WIDTH_AT) | kind + 1 << 8 * (8 + KIND_AT))
    _append(image, original, size + (stride * load(original, int) if stride else 0))


@inlined
@unchecked
def _note_views(table: Any, entry: int, original: Address, at: int, views: Any) -> None:
    count, entry = table[entry], entry + 1
    for _ in range(count):
        tags = table[entry + 3]
        is_there = True
        for tag in range(entry + 4, entry + 4 + 2 * tags, 2):
            is_there &= load_int(original + table[tag], U8) == table[tag + 1]
        owner = load(original + table[entry + 1], Address)
        # An array that is on the device already has a static owner.
        if is_there and owner != NULL and load_int(owner + FLAGS_AT, U8) != MARKS:
            is_pythons = has_kind(owner, Foreign)
            views.append(at + table[entry] >> 3)
            views.append(table[entry + 2])
            views.append(load(owner, int) if is_pythons else bitcast(owner + 8, int))
            views.append(-1 if is_pythons else load(owner, int))
        entry += 4 + 2 * tags
