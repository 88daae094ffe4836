"""Finds room for small objects in 32 KB blocks, which start with a mark for each 64-byte line.

A call's heap owns chunks of blocks. That of a team's member has only loans: runs of free lines that
it has taken from the call's heap, whose marks are its own until the loop ends.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import LARGE, Context
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, cast, llvm
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.stacks import WORD, has_room, load_int, peek, push_in_room
from unboxed.types.machine import U8, Address

LINE_BITS, LINES = 6, 512
LINE = 1 << LINE_BITS
BLOCK = LINE * LINES
# The marks fill the first few lines, whose own marks are spare. Once a search has failed,
# the first says by how many lines the block's longest hole falls short of the largest small object.
FIRST_LINE = LINES // LINE
_LONGEST_RUN = LARGE // LINE
BLOCKS_IN_A_CHUNK = 32
_ALL_MARKED = 0x0101010101010101


@unchecked
def _block(heap: Context, number: int) -> Any:
    return peek(heap.chunks, number // BLOCKS_IN_A_CHUNK) + number % BLOCKS_IN_A_CHUNK * BLOCK


@outlined
@unchecked
def next_hole(heap: Context, size: int) -> bool:
    """Move the cursor to the next run of free lines that holds `size` bytes, or grow the heap."""
    while heap.block < heap.chunks.size * BLOCKS_IN_A_CHUNK or _add_chunk(heap):
        block, is_whole, longest = _block(heap, heap.block), heap.line == FIRST_LINE, 0
        if (_LONGEST_RUN - load_int(block, U8)) * LINE >= size:
            while _find_hole(heap, block, LINES):
                room = heap.limit - heap.cursor
                if room >= size:
                    heap.allocated += room
                    return True
                longest = max(longest, room)
            if is_whole:
                store(block, cast(_LONGEST_RUN - longest // LINE, U8))
        heap.block, heap.line = heap.block + 1, FIRST_LINE
    heap.cursor = heap.limit = NULL
    return False


@inlined
@unchecked
def _find_hole(heap: Context, block: Address, end: int) -> bool:
    """Look from the current line of a block up to `end`."""
    first = _next_line(block, heap.line, end, _ALL_MARKED)
    if first == end:
        return False
    heap.line = _next_line(block, first, end, 0)
    heap.cursor, heap.limit = block + first * LINE, block + heap.line * LINE
    return True


@inlined
@unchecked
def _next_line(block: Address, line: int, end: int, skipped: int) -> Any:
    """Where a run of equal marks stops. They are read a word at a time."""
    while line < end:
        if others := load(block + line, int) ^ skipped:
            return min(line + (llvm("cttz", others) >> 3), end)
        line += WORD
    return end


@unchecked
def _add_chunk(heap: Context) -> bool:
    if not has_room(heap.chunks, 1):
        return False
    chunk = c.aligned_alloc(BLOCK, BLOCKS_IN_A_CHUNK * BLOCK)
    if chunk == NULL:
        return False
    push_in_room(heap.chunks, chunk)
    clear_lines(heap, heap.block)
    return True


@outlined
@unchecked
def clear_lines(heap: Context, number: int) -> None:
    while number < heap.chunks.size * BLOCKS_IN_A_CHUNK:
        c.memset(_block(heap, number), 0, LINES)
        number += 1


@unchecked
def _loan(heap: Context, number: int) -> Any:
    """Its block, its first line, and the line after its last."""
    start, end = peek(heap.loans, 2 * number), peek(heap.loans, 2 * number + 1)
    block = bitcast(bitcast(start, int) & -BLOCK, Address)
    return block, (start - block) // LINE, (end - block) // LINE


@outlined
@unchecked
def next_borrowed_hole(heap: Context) -> bool:
    while 2 * heap.block < heap.loans.size or _borrow(heap):
        block, first, end = _loan(heap, heap.block)
        heap.line = max(heap.line, first)
        if _find_hole(heap, block, end):
            heap.allocated += heap.limit - heap.cursor
            return True
        heap.block, heap.line = heap.block + 1, FIRST_LINE
    return False


@unchecked
def _borrow(heap: Context) -> bool:
    lender = bitcast(heap.lender, Context)
    c.pthread_mutex_lock(heap.lender_lock)
    found = has_room(heap.loans, 2) and next_hole(lender, 1)
    if found:
        push_in_room(heap.loans, lender.cursor)
        push_in_room(heap.loans, lender.limit)
        lender.cursor = lender.limit = NULL
    c.pthread_mutex_unlock(heap.lender_lock)
    return found


@outlined
@unchecked
def clear_loans(heap: Context) -> None:
    for number in range(heap.loans.size // 2):
        block, first, end = _loan(heap, number)
        c.memset(block + first, 0, end - first)
