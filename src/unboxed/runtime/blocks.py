"""Finds room for small objects in 32 KB blocks, which start with a mark for each 64-byte line.

A call's heap owns chunks of blocks. That of a team's member has only loans: runs of free lines that
it has taken from the call's heap, whose marks are its own until the loop ends.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.layouts.heap import Context
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, store
from unboxed.runtime.stacks import has_room, load_int, peek, push_in_room
from unboxed.types.machine import U8, Address

LINE, LINES = 64, 512
BLOCK = LINE * LINES
# The marks fill the first few lines, whose own marks are spare. The first says "nothing free here".
FIRST_LINE = LINES // LINE
BLOCKS_IN_A_CHUNK = 32


@unchecked
def _block(heap: Context, number: int) -> Any:
    return peek(heap.chunks, number // BLOCKS_IN_A_CHUNK) + number % BLOCKS_IN_A_CHUNK * BLOCK


@outlined
@unchecked
def next_hole(heap: Context) -> bool:
    """Move the cursor to the next run of free lines, growing the heap if there is none."""
    while heap.block < heap.chunks.size * BLOCKS_IN_A_CHUNK or _add_chunk(heap):
        block = _block(heap, heap.block)
        if load_int(block, U8) == 0 and _find_hole(heap, block, LINES):
            return True
        if heap.line == FIRST_LINE:
            store(block, cast(1, U8))
        heap.block, heap.line = heap.block + 1, FIRST_LINE
    return False


@unchecked
def _find_hole(heap: Context, block: Address, end: int) -> bool:
    """Look from the current line of a block up to `end`."""
    first = c.memchr(block + heap.line, 0, end - heap.line)
    if first == NULL:
        return False
    after = c.memchr(first, 1, end - (first - block))
    heap.line = end if after == NULL else after - block
    heap.cursor, heap.limit = block + (first - block) * LINE, block + heap.line * LINE
    heap.allocated += heap.limit - heap.cursor
    return True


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
            return True
        heap.block, heap.line = heap.block + 1, FIRST_LINE
    return False


@unchecked
def _borrow(heap: Context) -> bool:
    lender = bitcast(heap.lender, Context)
    c.pthread_mutex_lock(heap.lender_lock)
    found = has_room(heap.loans, 2) and next_hole(lender)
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
