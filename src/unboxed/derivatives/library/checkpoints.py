"""Keeps the tape of a long loop small, by dropping parts of it and making them again.

The loop runs in segments. Once the tape has passed its budget, each segment starts by saving all
that it can reach, and ends by dropping its tape. The k-th is as long as k saves are large, so the
saves and the longest tape both grow as the square root of the number of turns.

On the way back the objects are restored and the segment runs again. The objects that it makes are
new ones, met in the same order as the first time, and so can be handed the old ones' adjoints.
"""

from __future__ import annotations

import _random
import random
from typing import Any

from unboxed.derivatives.library.marks import hold
from unboxed.derivatives.library.reaching import follow, items_of, pointer_slot, visit
from unboxed.derivatives.library.tables import (
    TABLE,
    enter,
    entry_of,
    new_table,
    subject_at,
    value_at,
)
from unboxed.derivatives.library.tapes import forget_recent, size_of_tape, span_of_buffer
from unboxed.frontend.registry import cold, outlined, unchecked
from unboxed.layouts.heap import DATA_AT, FOREIGN, HEADER, MEMORY, Memory
from unboxed.layouts.shadows import ANY, HELD, TANGENTS_AT
from unboxed.lib.boundary.core import class_at, has_kind
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import (
    NULL,
    allocate,
    allocate_items,
    length,
    load,
    offset,
    store,
)
from unboxed.types import INT, Instance
from unboxed.types.machine import Address

BUDGET = 48 << 20
# The Mersenne Twister, which compiled code runs in place.
_STATE_AT, _STATE_SIZE = object.__basicsize__, _random.Random.__basicsize__ - object.__basicsize__
_atoll = extern("atoll", int)


class Pace:
    """How one run of a loop is going. `saved` is the last save, and `saves` counts their bytes."""


class Checkpoint:
    """The tape as it was before a segment. If its part is dropped, `shadows` and `objects` have
    what they held then, and `ending` lists the shadows that could be reached afterwards."""


PACE = Instance(Pace).seal({"turns": INT, "budget": INT, "saves": INT, "saved": ANY})
CHECKPOINT = Instance(Checkpoint).seal(
    {"chunk": MEMORY, "used": INT, "size": INT}
    | dict.fromkeys(("held", "shadows", "objects", "ending", "adjoints"), ANY)
)


@outlined
@unchecked
def start_loop(tape: Any) -> Any:
    if tape.shadows is None:  # a save must have the table, to forget what is entered later
        tape.shadows = bitcast(new_table(), ANY)
    setting = c.getenv("UNBOXED_TAPE_BUDGET")
    budget = BUDGET if setting == NULL else _atoll(setting)
    return allocate(PACE, turns=1, budget=budget, saves=0, saved=None)


@outlined
@unchecked
def note_root(tape: Any, pointer: Any, is_shadow: bool) -> None:
    if is_shadow:
        tape.shadow_roots = bitcast(allocate(HELD, value=pointer, rest=tape.shadow_roots), ANY)
    else:
        tape.roots = bitcast(allocate(HELD, value=pointer, rest=tape.roots), ANY)


@outlined
@unchecked
def begin_segment(tape: Any, pace: Any) -> Any:
    checkpoint = allocate(
        CHECKPOINT, held=None, shadows=None, objects=None, ending=None, adjoints=None
    )
    _note_tape(tape, checkpoint)
    if size_of_tape(tape) > pace.budget:
        _save_all(tape, pace, checkpoint)
    tape.roots = tape.shadow_roots = None
    return checkpoint, pace.turns


@outlined
@unchecked
def end_segment(tape: Any, pace: Any, checkpoint: Any) -> None:
    used = size_of_tape(tape) - checkpoint.size - checkpoint.used
    fitting = max(pace.saves, pace.budget >> 3) // (used // pace.turns + 1)
    pace.turns = max(1, min(8 * pace.turns, fitting))
    if checkpoint.objects is not None:
        checkpoint.ending = bitcast(_shadows_reached(tape, checkpoint.shadows), ANY)
        release(tape, checkpoint)
        hold(tape, bitcast(checkpoint, ANY))
    tape.roots = tape.shadow_roots = None


@unchecked
def _note_tape(tape: Any, checkpoint: Any) -> None:
    checkpoint.chunk, checkpoint.used = tape.chunk, tape.used
    checkpoint.size, checkpoint.held = tape.size, tape.held


@outlined
@unchecked
def release(tape: Any, checkpoint: Any) -> None:
    if checkpoint.objects is not None:
        tape.chunk, tape.used = checkpoint.chunk, checkpoint.used
        tape.size, tape.held = checkpoint.size, checkpoint.held
        forget_recent(tape)


@cold
@unchecked
def _save_all(tape: Any, pace: Any, checkpoint: Any) -> None:
    shadows, objects = _shadows_reached(tape, None), new_table()
    visit(objects, tape.shadows, shadows)
    follow(objects, tape.roots, shadows)
    checkpoint.shadows = bitcast(_saved(shadows, new_table(), pace), ANY)
    earlier = new_table() if pace.saved is None else bitcast(pace.saved, TABLE)
    checkpoint.objects = pace.saved = bitcast(_saved(objects, earlier, pace), ANY)


@cold
@unchecked
def _saved(reached: Any, earlier: Any, pace: Any) -> Any:
    """A copy of the bytes of each object. One that has not changed shares its earlier copy."""
    copies = new_table()
    for at in range(reached.count):
        subject = subject_at(reached, at)
        entry = entry_of(earlier, bitcast(subject, int))
        if entry >= 0 and _is_unchanged(subject, value_at(earlier, entry)):
            copy = bitcast(value_at(earlier, entry), Memory)
        else:
            copy = _copy_of(subject)
        pace.saves += length(copy) + 64
        enter(copies, bitcast(subject, int), subject, copy)
    return copies


@cold
@unchecked
def _shadows_reached(tape: Any, also: Any) -> Any:
    reached = new_table()
    if also is not None:
        for at in range(bitcast(also, TABLE).count):
            visit(reached, subject_at(bitcast(also, TABLE), at), reached)
    if tape.shadows is not None:
        visit(reached, bitcast(bitcast(tape.shadows, TABLE).values, ANY), reached)
    follow(reached, tape.shadow_roots, reached)
    return reached


@cold
@unchecked
def _span(pointer: Any) -> Any:
    """The bytes that can change."""
    if has_kind(bitcast(pointer, Address), FOREIGN):
        python = bitcast(pointer, FOREIGN)._object
        if class_at(python) == c.python_object(random.Random):
            return python + _STATE_AT, _STATE_SIZE
        start, size = span_of_buffer(python)
        return bitcast(start, Address), size
    kind, first, count = items_of(pointer)
    return first, count * kind.stride if kind.stride else kind.size - HEADER


@cold
@unchecked
def _copy_of(pointer: Any) -> Any:
    start, size = _span(pointer)
    copy = allocate_items(Memory, size)
    c.memcpy(offset(copy, DATA_AT), start, size)
    return copy


@cold
@unchecked
def _is_unchanged(pointer: Any, copy: Any) -> Any:
    start, size = _span(pointer)
    return cast(c.memcmp(start, offset(bitcast(copy, Memory), DATA_AT), size), int) == 0


@cold
@unchecked
def _restore(tape: Any, saved: Any) -> None:
    """No barrier is needed, since all that the copies point to is listed with them.

    Two arrays may share bytes, so the copy that was made first is put back last.
    """
    for at in range(saved.count - 1, -1, -1):
        subject, copy = subject_at(saved, at), value_at(saved, at)
        if not _is_unchanged(subject, copy):
            displaced = bitcast(tape.displaced, TABLE)
            if displaced is not saved and entry_of(displaced, bitcast(subject, int)) < 0:
                _displace(tape, displaced, subject)
            start, size = _span(subject)
            c.memcpy(start, offset(bitcast(copy, Memory), DATA_AT), size)


@cold
@unchecked
def _displace(tape: Any, displaced: Any, subject: Any) -> None:
    """Keep what an object holds at the end of the call, and all that it points to then."""
    kind, first, count = items_of(subject)
    enter(displaced, bitcast(subject, int), subject, _copy_of(subject))
    for number in range(count * kind.pointers):
        target = load(pointer_slot(kind, first, number), ANY)
        tape.targets = bitcast(allocate(HELD, value=target, rest=tape.targets), ANY)


@cold
@unchecked
def _move_adjoints(shadow: Any, adjoints: Any) -> None:
    """Fill a shadow from a copy of another, or with zeros. Its pointers and origin stay."""
    kind, first, count = items_of(shadow)
    kept, (start, size) = _copy_of(shadow), _span(shadow)
    if adjoints is None:
        c.memset(start, 0, size)
    else:
        c.memcpy(start, offset(bitcast(adjoints, Memory), DATA_AT), size)
    if has_kind(bitcast(shadow, Address), MEMORY):
        c.memcpy(start, offset(kept, DATA_AT), TANGENTS_AT - DATA_AT)
    for number in range(count * kind.pointers):
        slot = pointer_slot(kind, first, number)
        store(slot, load(offset(kept, DATA_AT + (slot - start)), Address), None, kept)


@outlined
@unchecked
def rewind(tape: Any, checkpoint: Any) -> Any:
    """Go back to the start of a segment, if its tape was dropped, and say whether it was."""
    if checkpoint.objects is None:
        return False
    _rewind(tape, checkpoint)
    return True


@cold
@unchecked
def _rewind(tape: Any, checkpoint: Any) -> None:
    ending, adjoints = bitcast(checkpoint.ending, TABLE), new_table()
    for at in range(ending.count):
        enter(adjoints, at, subject_at(ending, at), _copy_of(subject_at(ending, at)))
        _move_adjoints(subject_at(ending, at), None)
    checkpoint.adjoints = bitcast(adjoints, ANY)
    if tape.displaced is None:
        tape.displaced = bitcast(new_table(), ANY)
    _restore(tape, bitcast(checkpoint.shadows, TABLE))
    _restore(tape, bitcast(checkpoint.objects, TABLE))
    _note_tape(tape, checkpoint)


@cold
@unchecked
def hand_on_adjoints(tape: Any, checkpoint: Any) -> None:
    ending = _shadows_reached(tape, checkpoint.shadows)
    adjoints = bitcast(checkpoint.adjoints, TABLE)
    if ending.count != adjoints.count:
        raise RuntimeError("a loop did something else when its derivative ran it again")
    for at in range(ending.count):
        if _span(subject_at(ending, at))[1] != length(bitcast(value_at(adjoints, at), Memory)):
            raise RuntimeError("a loop did something else when its derivative ran it again")
        _move_adjoints(subject_at(ending, at), value_at(adjoints, at))
    tape.roots = tape.shadow_roots = checkpoint.adjoints = None


@outlined
@unchecked
def put_back(tape: Any) -> None:
    """Leave everything as it was before the tape was walked back."""
    if tape.displaced is not None:
        _restore(tape, bitcast(tape.displaced, TABLE))
        tape.displaced = tape.targets = None
