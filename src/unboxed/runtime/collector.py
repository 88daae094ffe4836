"""The collector: precise, generational and non-moving.

Small objects are bump-allocated into the holes of blocks, and large ones have memory of their
own. Marks are sticky: a minor collection traces only from the roots and the remembered objects, and
stops at whatever is marked. A major one swaps the meaning of the mark bits, which unmarks
everything at once.

A heap that outlives its call is sparse: there may be thousands, so it has only large objects.

If a table cannot grow, the marks no longer say what is alive. The allocation fails, and until the
heap is next emptied it is *stuck*: it frees nothing, and takes only fresh memory.

Under stress every object is large, and every allocation collects. What dies is poisoned and kept
until the next major collection, which checks that nothing reachable is poisoned.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import (
    FLAGS_AT,
    GIVEN_AWAY,
    HEADER,
    KIND_AT,
    LARGE,
    MARKS,
    MEMBER_MARKS,
    WATCHED,
    WIDTH_AT,
    Context,
    Frame,
    Kind,
    Stack,
)
from unboxed.runtime import c
from unboxed.runtime.blocks import (
    BLOCKS_IN_A_CHUNK,
    FIRST_WORD,
    clear_loans,
    clear_marks,
    mark_taken,
    next_borrowed_hole,
    next_hole,
)
from unboxed.runtime.c import shared
from unboxed.runtime.crossing import close_gaps
from unboxed.runtime.large import free_large, take_large
from unboxed.runtime.machine import bitcast, cast, prefetch
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.pacing import (
    SMALLEST_OLD_BUDGET,
    old_budget,
    reprieve,
    unpaid,
    weight,
    young_budget,
)
from unboxed.runtime.stacks import (
    WORD,
    has_room,
    load_int,
    peek,
    pop,
    push,
    push_in_room,
    put,
    size_of,
)
from unboxed.types.machine import U8, U16, Address

_ENDLESS = 1 << 62
# A cache line, which is the least that visiting an object costs.
_LINE = 64
# How many objects are being fetched at once, and the tag of a grey one that may yet prove marked.
_QUEUED, _UNSEEN = 16, 1
POISON = 0xE0  # has no mark bit
POISONED_KIND = POISON << 8 | POISON


@shared
def refill(heap: Context, frames: Address, size: int) -> Address:
    """Room for an object that does not fit before the limit, or null if memory has run out."""
    heap.needs_reset = heap.refilled = 1
    if heap.allocated >= heap.budget:
        _collect(heap, frames, heap.old_size >= heap.old_budget or heap.pruning != 0)
        if heap.is_stuck:
            return NULL  # type: ignore[no-any-return]
    start: Address = _take(heap, size)
    if start == NULL:
        _collect(heap, frames, True)
        start = _take(heap, size)
    return start


@shared
def remember(heap: Context, target: Address) -> None:
    """The slow path of the write barrier."""
    if flags_of(target) & heap.mark:
        _set_flags(target, heap.mark)
        note(heap, heap.remembered, target)
    elif heap.lender == NULL:
        _set_flags(target, 0)  # it was old only in the heap of the member that made it


@inlined
@unchecked
def note(heap: Context, table: Stack, target: Address) -> None:
    if has_room(table, 1):
        push_in_room(table, target)
    else:
        heap.is_stuck = heap.needs_reset = heap.refilled = 1


@cold
@unchecked
def _stop_collecting(heap: Context) -> None:
    heap.grey.size = heap.remembered.size = heap.pruning = 0
    restart(heap, 0)
    heap.block = heap.chunks.size * BLOCKS_IN_A_CHUNK + heap.loans.size // 2
    heap.budget = _ENDLESS


@unchecked
def index_at(stores: Stack, at: int) -> Any:
    return bitcast(peek(stores, at), int)


@unchecked
def hold_gil(context: Context) -> None:
    """Make sure that a call which may have let go of the GIL has it."""
    if context.take_gil != NULL:
        c.call_address(context.take_gil, None, context)


@outlined
@unchecked
def _take(heap: Context, size: int) -> Any:
    if size > heap.large_size:
        start = take_large(heap, size) if has_room(heap.large, 1) else NULL
        if start != NULL:
            heap.allocated += weight(heap, size)
            push_in_room(heap.large, start + HEADER)
        return start
    heap.allocated -= heap.limit - heap.cursor
    while next_hole(heap, size) if heap.lender == NULL else next_borrowed_hole(heap):
        start = heap.cursor
        if start + size <= heap.limit:
            heap.cursor = start + size
            return start
        heap.allocated -= heap.limit - start
    return NULL


@unchecked
def flags_of(target: Address) -> Any:
    return load_int(target + FLAGS_AT, U8)


@unchecked
def _set_flags(target: Address, flags: int) -> None:
    store(target + FLAGS_AT, cast(flags, U8))


@outlined
@unchecked
def _collect(heap: Context, frames: Address, major: bool) -> None:
    if heap.is_stuck or (heap.pruning and not has_room(heap.grey, heap.crossed.size)):
        heap.is_stuck = 1
        return _stop_collecting(heap)
    was_old = heap.old_size
    if major:
        swapped = MARKS if heap.lender == NULL else MEMBER_MARKS
        heap.mark, heap.reached = heap.mark ^ swapped, heap.reached ^ swapped
        heap.old_size = heap.old_large = heap.remembered.size = heap.old_stores = 0
        clear_marks(heap)
        clear_loans(heap)
    work = _visit_roots(heap, frames) + _visit_stores(heap)
    while heap.remembered.size:
        target = pop(heap.remembered)
        _set_flags(target, heap.mark | WATCHED)
        work += unpaid(_scan(heap, target))
    traced = _trace(heap)
    if heap.is_stuck:
        return _stop_collecting(heap)
    if major:
        effort = work + traced + heap.chunks.size * BLOCKS_IN_A_CHUNK * WORD
        heap.old_budget = old_budget(was_old, heap.old_size, effort)
        empty_quarantine(heap)
    young = heap.old_large
    _visit_frames(heap, frames, _spare)
    if heap.pruning:
        _drop_dead_pairs(heap)
    _sweep(heap)
    _keep_young(heap, young)
    while heap.grey.size:
        hold_gil(heap)
        c.Py_DecRef(pop(heap.grey))
    restart(heap, work if major else work + reprieve(traced))
    if heap.stress:
        heap.old_budget = heap.old_size + (heap.old_size >> 2) if major else heap.old_budget - _LINE


@outlined
@unchecked
def _trace(heap: Context) -> int:
    """Scan all that is grey, and give the effort. Each waits in a queue while it is fetched."""
    grey, queue = heap.grey, scratch(_QUEUED * WORD)
    first = last = effort = 0
    while not heap.is_stuck:
        while grey.size and last - first < _QUEUED:
            target = pop(grey)
            prefetch(target + FLAGS_AT)
            store(queue + (last & _QUEUED - 1) * WORD, target, "stack")
            last += 1
        if first == last:
            break
        target = load(queue + (first & _QUEUED - 1) * WORD, Address, "stack")
        first += 1
        if bitcast(target, int) & _UNSEEN:
            target += -_UNSEEN
            if flags_of(target) & heap.reached:
                continue
            _set_flags(target, heap.mark | WATCHED)
        kind = _kind(heap, target)
        size = _scan(heap, target) if kind.stride else _note_fields(heap, kind, target)
        if size <= heap.large_size:
            mark_taken(target + -HEADER, size)
        heap.old_size += size
        effort += size if size <= LARGE or kind.pointers else _LINE
    return effort


@inlined
@unchecked
def _note_fields(heap: Context, kind: Kind, target: Address) -> Any:
    """As `_scan`, but without waiting to read what the fields point to."""
    for slot in range(kind.pointers):
        child = load(target + load(kind.offsets + slot * WORD, int), Address)
        if child != NULL:
            note(heap, heap.grey, child + _UNSEEN)
    return _size(kind, 0)


@unchecked
def _drop_dead_pairs(heap: Context) -> None:
    """Python's objects wait in the grey stack, since one may own memory that is yet to be swept."""
    for at in range(heap.crossed.size // 2):
        if flags_of(peek(heap.crossed, 2 * at)) & heap.mark == 0:
            push(heap.grey, peek(heap.crossed, 2 * at + 1))
            put(heap.crossed, 2 * at, NULL)
    close_gaps(heap)
    heap.pruning = 0


@unchecked
def restart(heap: Context, rescanned: int) -> None:
    heap.cursor = heap.limit = NULL
    heap.block, heap.word = 0, FIRST_WORD
    heap.allocated, heap.budget = 0, 0 if heap.stress else young_budget(heap, rescanned)


@unchecked
def _visit_roots(heap: Context, frames: Address) -> int:
    _visit(heap, heap.globals)
    for number in range(heap.pinned.size):
        _visit(heap, peek(heap.pinned, number))
    at = 0
    while at < heap.crossed.size and not heap.pruning:
        _visit(heap, peek(heap.crossed, at))
        at += 2
    return (at + _visit_frames(heap, frames, _visit_unless_plain)) * WORD


@unchecked
def _visit_stores(heap: Context) -> int:
    """What earlier shares have stored cannot change, and is old after one collection."""
    stores, work = heap.stores, 0
    for entry in range(heap.old_stores // 3, stores.size // 3):
        sequence, first = peek(stores, 3 * entry), index_at(stores, 3 * entry + 1)
        kind, count = _kind(heap, sequence), index_at(stores, 3 * entry + 2) + 1 - first
        _scan_items(heap, kind, sequence + (WORD + first * kind.stride), count)
        work += count * kind.stride
    heap.old_stores = heap.stores_in_share
    return work


@unchecked
def _visit_frames(heap: Context, frames: Address, visit: Any) -> int:
    count = 0
    while frames != NULL:
        frame = bitcast(frames, Frame)
        slot = frames + size_of(Frame)
        for number in range(frame.roots):
            target = load(slot + number * WORD, Address)
            if target != NULL and flags_of(target) & heap.reached == 0:
                visit(heap, target)
        frames, count = frame.parent, count + frame.roots
    return count


@unchecked
def _visit_unless_plain(heap: Context, target: Address) -> None:
    """A large run of plain data that only variables hold is mostly a temporary, and stays young."""
    kind = _kind(heap, target)
    if kind.pointers or not kind.stride or _size(kind, load(target, int)) <= LARGE:
        _visit(heap, target)


@unchecked
def _spare(heap: Context, target: Address) -> None:
    _set_flags(target, heap.mark)


@unchecked
def _keep_young(heap: Context, first: int) -> None:
    """Unmark what was only spared, and move it behind the old objects."""
    heap.old_large = first
    for at in range(first, heap.large.size):
        target = peek(heap.large, at)
        if flags_of(target) & WATCHED:
            put(heap.large, at, peek(heap.large, heap.old_large))
            put(heap.large, heap.old_large, target)
            heap.old_large += 1
        else:
            _set_flags(target, 0)


@inlined
@unchecked
def _visit(heap: Context, target: Address) -> None:
    if target != NULL and flags_of(target) & heap.reached == 0:
        _set_flags(target, heap.mark | WATCHED)
        note(heap, heap.grey, target)


@unchecked
def _kind(heap: Context, target: Address) -> Any:
    number = load_int(target + KIND_AT, U16)
    if number == POISONED_KIND:
        c.Py_FatalError("unboxed: the heap check reached an object that has been freed")
    return bitcast(heap.kinds + number * size_of(Kind), Kind)


@inlined
@unchecked
def _scan(heap: Context, target: Address) -> Any:
    """Visit what an object points to, and give its size."""
    kind = _kind(heap, target)
    count, item = (load(target, int), target + WORD) if kind.stride else (1, target)
    _scan_items(heap, kind, item, count)
    return _size(kind, count)


@inlined
@unchecked
def _scan_items(heap: Context, kind: Kind, item: Address, count: int) -> None:
    for _ in range(count if kind.pointers else 0):
        for slot in range(kind.pointers):
            _visit(heap, load(item + load(kind.offsets + slot * WORD, int), Address))
        item += kind.stride


@unchecked
def _size(kind: Kind, count: int) -> int:
    return (kind.size + count * kind.stride + WORD - 1) & -WORD


@unchecked
def _keep_marked(heap: Context, objects: Stack, kept: int, release: Any) -> None:
    for at in range(kept, objects.size):
        target = peek(objects, at)
        if flags_of(target) & heap.mark:
            put(objects, kept, target)
            kept += 1
        else:
            release(heap, target)
    objects.size = kept


@outlined
@unchecked
def _sweep(heap: Context) -> None:
    _keep_marked(heap, heap.foreign, 0, _release_foreign)
    _keep_marked(heap, heap.large, heap.old_large, _release_large)
    heap.old_large = heap.large.size


@unchecked
def _release_foreign(heap: Context, target: Address) -> None:
    hold_gil(heap)
    c.Py_DecRef(load(target, Address))


@unchecked
def release_foreigns(heap: Context) -> None:
    """All that ending a call takes, if it has allocated nothing beyond the first hole."""
    while heap.foreign.size:
        _release_foreign(heap, pop(heap.foreign))


@unchecked
def _release_large(heap: Context, target: Address) -> None:
    if load_int(target + WIDTH_AT, U8) == GIVEN_AWAY:
        return  # Python frees it
    if heap.stress and heap.mark:
        kind = _kind(heap, target)
        c.memset(target + -HEADER, POISON, _size(kind, load(target, int) if kind.stride else 0))
        push(heap.quarantine, target)
    else:
        free_large(heap, target + -HEADER)


@unchecked
def empty_quarantine(heap: Context) -> None:
    while heap.quarantine.size:
        c.free(pop(heap.quarantine) + -HEADER)


@shared
def use_separate_memory(heap: Context) -> None:
    """Make every object of this call a large one. It must not have allocated yet."""
    heap.needs_reset = heap.refilled = 1
    heap.cursor = heap.limit = NULL
    heap.large_size = 0


@shared
def give_away(heap: Context, target: Address, size: int) -> int:
    """Leave a large pointer-free object for Python to free. Says whether it was large."""
    if size <= heap.large_size:
        return 0
    store(target + WIDTH_AT, cast(GIVEN_AWAY, U8))
    return 1


@outlined
@unchecked
def empty_heap(heap: Context) -> None:
    """Free every object, as a call ends. Some memory is kept for the next."""
    heap.mark = heap.old_large = heap.refilled = heap.pruning = heap.is_stuck = 0
    _sweep(heap)
    empty_quarantine(heap)
    while heap.chunks.size > heap.kept_chunks:
        c.free(pop(heap.chunks))
    heap.used_blocks = 0
    heap.mark, heap.reached, heap.old_size, heap.remembered.size = 1, 1, 0, 0
    heap.old_budget = 0 if heap.stress else SMALLEST_OLD_BUDGET
    heap.large_size = 0 if heap.stress or heap.sparse else LARGE
    restart(heap, 0)
    if heap.chunks.size:
        next_hole(heap, 1)
