"""Finds room for small objects in 32 KB blocks, which start with a mark bit for each word.

A call's heap owns chunks of blocks. That of a team's member has only loans: holes that it has taken
from the call's heap, whose marks are its own until the loop ends.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import LARGE, Context
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, llvm
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.stacks import WORD, has_room, peek, push_in_room
from unboxed.types.machine import Address

BLOCK, BLOCKS_IN_A_CHUNK = 32 << 10, 32
_WORDS = BLOCK // WORD
_MARK_BYTES = _WORDS // 8
# The marks' own marks are spare. Once a search has failed, they say by how many bytes the block's
# longest hole falls short of the largest small object.
FIRST_WORD = _MARK_BYTES // WORD
# What one word of marks covers. A loan has whole spans, so that no two threads write the same word.
_SPAN = 64 * WORD
_TAKEN, _FREE = -1, 0


@unchecked
def _block(heap: Context, number: int) -> Any:
    return peek(heap.chunks, number // BLOCKS_IN_A_CHUNK) + number % BLOCKS_IN_A_CHUNK * BLOCK


@inlined
@unchecked
def _place(address: Address) -> Any:
    """The block that an address is in, and the number of its word there."""
    within = bitcast(address, int) & BLOCK - 1
    return address + -within, within >> 3


@inlined
@unchecked
def mark_taken(start: Address, size: int) -> None:
    block, first = _place(start)
    last = first + (size >> 3) - 1
    marks, bits = block + (first >> 6) * WORD, -1 << (first & 63)
    while marks != block + (last >> 6) * WORD:
        store(marks, load(marks, int) | bits)
        marks, bits = marks + WORD, _TAKEN
    store(marks, load(marks, int) | bits & ~(-2 << (last & 63)))


@outlined
@unchecked
def next_hole(heap: Context, size: int) -> bool:
    """Move the cursor to the next hole that holds `size` bytes, or grow the heap."""
    while heap.block < heap.chunks.size * BLOCKS_IN_A_CHUNK or _add_chunk(heap):
        while heap.used_blocks <= heap.block:  # until then, its pages need not be resident
            c.memset(_block(heap, heap.used_blocks), 0, _MARK_BYTES)
            heap.used_blocks += 1
        block, is_whole, longest = _block(heap, heap.block), heap.word == FIRST_WORD, 0
        if LARGE - load(block, int) >= size:
            while _find_hole(heap, block, _WORDS):
                room = heap.limit - heap.cursor
                if room >= size:
                    heap.allocated += room
                    return True
                longest = max(longest, room)
            if is_whole:
                store(block, LARGE - longest)
        heap.block, heap.word = heap.block + 1, FIRST_WORD
    heap.cursor = heap.limit = NULL
    return False


@inlined
@unchecked
def _find_hole(heap: Context, block: Address, end: int) -> bool:
    """Look from the current word of a block up to `end`, which ends a span."""
    first = _end_of_run(block, heap.word, end, _TAKEN)
    if first == end:
        return False
    heap.word = _end_of_run(block, first, end, _FREE)
    heap.cursor, heap.limit = block + first * WORD, block + heap.word * WORD
    return True


@inlined
@unchecked
def _end_of_run(block: Address, word: int, end: int, skipped: int) -> Any:
    while word < end:
        if others := (load(block + (word >> 6) * WORD, int) ^ skipped) >> (word & 63):
            return word + llvm("cttz", others)
        word = (word | 63) + 1
    return end


@unchecked
def _add_chunk(heap: Context) -> bool:
    if not has_room(heap.chunks, 1):
        return False
    chunk = c.aligned_alloc(BLOCK, BLOCKS_IN_A_CHUNK * BLOCK)
    if chunk == NULL:
        return False
    push_in_room(heap.chunks, chunk)
    return True


@outlined
@unchecked
def clear_marks(heap: Context) -> None:
    for number in range(heap.used_blocks):
        c.memset(_block(heap, number), 0, _MARK_BYTES)


@unchecked
def _loan(heap: Context, number: int) -> Any:
    """Its block, its first word, and the word after its last."""
    start, end = peek(heap.loans, 2 * number), peek(heap.loans, 2 * number + 1)
    block, first = _place(start)
    return block, first, (end - block) // WORD


@outlined
@unchecked
def next_borrowed_hole(heap: Context) -> bool:
    while 2 * heap.block < heap.loans.size or _borrow(heap):
        block, first, end = _loan(heap, heap.block)
        heap.word = max(heap.word, first)
        if _find_hole(heap, block, end):
            heap.allocated += heap.limit - heap.cursor
            return True
        heap.block, heap.word = heap.block + 1, FIRST_WORD
    return False


@unchecked
def _borrow(heap: Context) -> bool:
    lender = bitcast(heap.lender, Context)
    c.pthread_mutex_lock(heap.lender_lock)
    found = has_room(heap.loans, 2) and next_hole(lender, 2 * _SPAN)
    if found:
        push_in_room(heap.loans, lender.cursor + (-bitcast(lender.cursor, int) & _SPAN - 1))
        push_in_room(heap.loans, bitcast(bitcast(lender.limit, int) & -_SPAN, Address))
        lender.cursor = lender.limit = NULL
    c.pthread_mutex_unlock(heap.lender_lock)
    return found


@outlined
@unchecked
def clear_loans(heap: Context) -> None:
    for number in range(heap.loans.size // 2):
        block, first, end = _loan(heap, number)
        c.memset(block + first // 8, 0, (end - first) // 8)
