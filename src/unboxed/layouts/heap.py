"""What generated code and the runtime agree on: the object header and the records they share.

An object's pointer addresses its first field. The eight bytes before that are its header:

    -8  flags   the collector's mark and watch bits
    -7  width   for a string, log2 of the bytes in a character; for others, PAIRED or GIVEN_AWAY
    -6  kind    16 bits: an index into the program's table of `Kind` records
    -4  hash    for a string, 32 bits, or zero until it is needed
    -2  alias   for others, 16 bits that are not zero while a derivative runs on a copy of it
"""

from __future__ import annotations

import functools
from typing import Any

from unboxed.types import INT, ITEMS, NONE, POINTER, STR, Instance, Scalar, Type, union_of
from unboxed.types.classes import annotations_of
from unboxed.types.machine import U8, Address, Struct

HEADER = 8
FLAGS_AT, WIDTH_AT, KIND_AT, HASH_AT, ALIAS_AT = -8, -7, -6, -4, -2
#: The bytes of a `Memory` follow its length, and run on to the end of a word.
DATA_AT = 8

# One of the two mark bits means "reached" in each cycle. Static data has both, and is never traced.
MARKS = 3
# An old object that is not in the remembered set. Storing a pointer into it must add it there.
WATCHED = 4
# A member of a team marks its own objects with these, and leaves what has one of MARKS alone.
MEMBER_MARKS = 8 | 16

# An object that has, or once had, a twin in Python; and memory that Python will free.
PAIRED, GIVEN_AWAY = 0x40, 0x80

# Objects larger than this get memory of their own, and the rest share blocks.
LARGE = 8192

# How a parallel loop can end, besides well: with the context's exception, or with CPython's.
RAISED, INTERRUPTED = 1, 2
# Why a member of a team has to stop.
CANCELLED, TOO_DEEP = 1, 2

# Each program has a table of its `Kind` records, and one of the 256 narrow one-character strings.
KINDS_SYMBOL = "unboxed.kinds"
CHARACTERS_SYMBOL = "unboxed.characters"
CHARACTER_SIZE = 24


class Stack(Struct):
    """A growable run of addresses in raw memory."""

    items: Address
    size: int
    capacity: int


class Kind(Struct):
    """What the collector knows of a boxed type. For a sequence, the offsets are of one item."""

    size: int
    stride: int
    pointers: int
    offsets: Address


class Frame(Struct):
    """The roots of one suspended call, which follow this record."""

    parent: Address
    roots: int


class Origin(Struct):
    """Where an error passed: the exception that starts there, if any, and the user's frames."""

    exception: Address
    frames: Address


class Process(Struct):
    """What all the calls in a process share."""

    idle_contexts: Address
    stress: int
    contexts: int
    generator_type: Address
    # For `runtime.team`. `threads` points to how many the user has chosen, or is null.
    threads: Address
    threads_by_default: int
    team: Address
    team_holder: int
    # An empty context for the next generator, and one for the next home, or null.
    spare_sparse: Address
    spare_home: Address
    # The frames that an error last passed, as bytes, and their entries for a traceback.
    last_frames: Address
    last_entries: Address


class Home(Struct):
    """The context that holds the instances of a `jit` class, if any are in native memory."""

    context: Address
    running: int
    # How many instances are there, and the thread that last sent one.
    count: int
    thread: int
    # Python's `Home`, the callable that reaches a field, and the code that reaches a number.
    owner: Address
    access: Address
    reach: Address
    # A dict of what the dict of a bare handle holds, by class, and a list of the revived handles.
    blanks: Address
    kept: Address


class Variant(Struct):
    """A compiled program and the calls that it may take.

    `resume` steps a generator that it returns. `home` is where it runs if it uses a `jit` class.
    """

    entry: Address
    count: int
    keywords: Address
    guards: Address
    guards_end: Address
    resume: Address
    home: Address


class Context(Struct):
    """The state of one call from Python, with a heap of its own. Contexts are reused."""

    cursor: Address
    limit: Address
    stack_limit: Address
    countdown: int
    exception: Address
    globals: Address
    kinds: Address
    variant: Address
    callee: Address
    process: Address
    next_idle: Address
    thread: int
    stress: int
    needs_reset: int
    trace: Stack
    traced: Address
    thread_stack_limit: Address
    # The objects that have crossed the boundary: native and Python in turn, and an index to them.
    crossed: Stack
    partners: Stack
    # Pairs before `settled` were equal when Python last ran, and those before `filled` are whole.
    settled: int
    filled: int
    # Whether Python's side of the pairs is the newer, so that nothing may be written back.
    python_leads: int
    sync_work: int
    # Whether other threads may have run since then, and a digest of Python's sides before they did.
    measured: int
    digest: int
    # Since Python last ran: who else may need the GIL, and when a poll first looked, or zero.
    company: int
    holding_since: int
    # Each stand-in for a function, and then the real one.
    stand_ins: Stack
    # A Python dict of objects that must outlive the call's last use of them, or null.
    held: Address
    # For a context that outlives its call: the objects that Python holds, the handle of each if
    # they are generators, and what owns the code.
    pinned: Stack
    handles: Stack
    table: Address
    running: int
    # The collector's own state.
    mark: int
    # An object with any of these bits needs no visit.
    reached: int
    # Whether one of its tables could not grow, so that nothing more can be collected.
    is_stuck: int
    refilled: int
    pruning: int
    kept_chunks: int
    sparse: int
    large_size: int
    allocated: int
    budget: int
    old_size: int
    old_budget: int
    # Where the search for a hole has got to, and how many blocks have marks that are valid.
    block: int
    word: int
    used_blocks: int
    old_large: int
    chunks: Stack
    large: Stack
    spare: Stack
    spare_bytes: int
    foreign: Stack
    remembered: Stack
    grey: Stack
    quarantine: Stack
    # For a member of a team: its record, and why it has to stop, if it does.
    member: Address
    stopped: int
    # The heap that it borrows from, the lock on that, and both ends of each hole that it has.
    lender: Address
    lender_lock: Address
    loans: Stack
    # Where it has stored pointers in shared sequences: a sequence, a first and a last index, in
    # turn. It knows how much of this came before the current share, and before its last collection.
    stores: Stack
    stores_in_share: int
    old_stores: int
    # For `runtime.gil`: what takes the GIL back while it is let go, and what that needs.
    take_gil: Address
    thread_state: Address
    check_with_gil: Address
    next_check: int
    # For the message if reading back fails: the class that did not fit, and a name for its place.
    rejected: Address
    reading: Address
    # For `runtime.signals`: what runs the handlers, the program's part in that, the time before
    # which none may run, whether one has seen the copies, and whether it has changed them.
    check_signals: Address
    report: Address
    quiet_until: int
    has_reported: int
    overruled: int
    # While a team works on the copies, which then cannot be written back: what holds it still.
    hold_team: Address
    # The exception whose handler is running. Only a program that reads `__context__` keeps it.
    handled: Address
    # How many generators are waiting with something to clean up.
    unfinished: int


class Foreign:
    """Owns a reference to a Python object, which is dropped when this is collected."""

    _object: Address


class Failure:
    """An exception whose class is known only when the program runs.

    It is a built-in exception with a message, or one that CPython raised. With no class, it stands
    for the error that is set in CPython's thread state.
    """

    _class: Address
    _message: str
    _error: Foreign | None
    _fatal: int
    #: Its cause and its context, which `lib.chaining` keeps.
    _links: Foreign | None


class Memory:
    """The bytes of an array."""


MEMORY = Instance(Memory).seal({ITEMS: Scalar.by_class[U8]})
FOREIGN = Instance(Foreign).seal({"_object": POINTER})
_MAYBE_FOREIGN = union_of([NONE, FOREIGN])
FAILURE = Instance(Failure).seal(
    {
        "_class": POINTER,
        "_message": STR,
        "_error": _MAYBE_FOREIGN,
        "_fatal": INT,
        "_links": _MAYBE_FOREIGN,
    }
)

# These have the same kind in every program, so that the shared runtime can make and know them.
FIXED_KINDS = (STR, FAILURE, FOREIGN, MEMORY)


@functools.cache
def machine_type(annotation: Any) -> Type:
    """The type that library code means by an annotation on a struct or a C function."""
    if annotation is None:
        return NONE
    if annotation is Address:
        return POINTER
    if annotation in Scalar.by_class:
        return Scalar.by_class[annotation]
    for fixed in FIXED_KINDS:
        if annotation is fixed.cls:
            return fixed
    fields = annotations_of(annotation)
    return Instance(annotation).seal({name: machine_type(held) for name, held in fields.items()})


CONTEXT = machine_type(Context)
