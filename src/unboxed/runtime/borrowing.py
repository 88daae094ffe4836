"""The heap of a team's member, which borrows from the call's and collects only what it has made.

The call's heap is collected just before a loop that allocates. So all that is shared is marked, and
a member never enters it. When the loop ends, the members' objects become that heap's young ones.
"""

from __future__ import annotations

from unboxed.frontend.registry import unchecked
from unboxed.layouts.heap import (
    MARKS,
    MEMBER_MARKS,
    WATCHED,
    Context,
)
from unboxed.runtime import c
from unboxed.runtime.blocks import clear_loans
from unboxed.runtime.c import shared
from unboxed.runtime.collector import (
    empty_quarantine,
    flags_of,
    index_at,
    note,
    remember,
    restart,
)
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL
from unboxed.runtime.pacing import SMALLEST_OLD_BUDGET
from unboxed.runtime.stacks import has_room, peek, pop, push_in_room, put
from unboxed.types.machine import Address

_STORES_SEARCHED = 16


@unchecked
def begin_borrowing(heap: Context, lender: Context, lock: Address) -> None:
    heap.lender, heap.lender_lock = bitcast(lender, Address), lock
    heap.is_stuck = lender.is_stuck
    heap.large_size, heap.mark = lender.large_size, MEMBER_MARKS & -MEMBER_MARKS
    heap.reached, heap.old_budget = heap.mark | MARKS, 0 if heap.stress else SMALLEST_OLD_BUDGET
    restart(heap, 0)


@shared
def note_store(heap: Context, sequence: Address, at: int) -> None:
    """A member's barrier for a shared sequence. Between a share's indexes, none is another's."""
    if heap.lender == NULL or flags_of(sequence) & MARKS == 0:
        return
    stores, entry = heap.stores, heap.stores.size - 3
    while entry >= max(heap.stores_in_share, stores.size - 3 * _STORES_SEARCHED):
        if peek(stores, entry) == sequence:
            put(stores, entry + 1, bitcast(min(at, index_at(stores, entry + 1)), Address))
            put(stores, entry + 2, bitcast(max(at, index_at(stores, entry + 2)), Address))
            return
        entry -= 3
    if not has_room(stores, 3):
        heap.is_stuck = bitcast(heap.lender, Context).is_stuck = 1
        return
    push_in_room(stores, sequence)
    push_in_room(stores, bitcast(at, Address))
    push_in_room(stores, bitcast(at, Address))


@unchecked
def end_borrowing(heap: Context, lender: Context) -> None:
    """The member's marks stay in its objects, where they mean nothing to the lender."""
    for entry in range(heap.stores.size // 3):
        if flags_of(peek(heap.stores, 3 * entry)) & WATCHED:
            remember(lender, peek(heap.stores, 3 * entry))
    if heap.refilled:
        clear_loans(heap)
        empty_quarantine(heap)
        lender.allocated += heap.allocated + heap.old_size if heap.large.size else 0
        while heap.large.size:
            note(lender, lender.large, pop(heap.large))
        while heap.spare.size:
            c.free(pop(heap.spare))
        heap.refilled = heap.spare_bytes = heap.old_size = heap.old_large = heap.loans.size = 0
    while heap.foreign.size:
        lender.needs_reset = 1
        note(lender, lender.foreign, pop(heap.foreign))
    heap.remembered.size = heap.stores.size = heap.old_stores = 0
    heap.lender = NULL
