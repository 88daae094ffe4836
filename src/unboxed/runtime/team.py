"""The threads that run a parallel loop.

The calling thread is member 0 of the team, and the others wait between loops. Each member has a run
of the loop's shares, and when that is done, takes from the others' runs. A member that fails stops,
and cancels the shares after its own. Member 0 takes shares in order, so none before it is left out.

There is one team. A loop that finds it busy, as an inner loop does, runs on the calling thread.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, outlined, unchecked
from unboxed.layouts.heap import CANCELLED, INTERRUPTED, RAISED, TOO_DEEP, Context, Process, Stack
from unboxed.runtime import c
from unboxed.runtime.bells import listen, make_bell, ring, silence
from unboxed.runtime.borrowing import begin_borrowing, end_borrowing
from unboxed.runtime.c import call_address, extern, shared
from unboxed.runtime.clock import SECOND
from unboxed.runtime.collector import hold_gil
from unboxed.runtime.contexts import context_or_null, free_context
from unboxed.runtime.machine import bitcast, cast, llvm
from unboxed.runtime.memory import NULL, atomic, atomic_load, load, scratch, store, symbol
from unboxed.runtime.stacks import WORD, has_room, load_int, peek, pop, push_in_room, size_of
from unboxed.runtime.unwinding import find_stack_limit, own_stack_limit, poll_signals, too_deep
from unboxed.threads import MOST_THREADS
from unboxed.types.classes import annotations_of
from unboxed.types.machine import I32, U8, Address, Struct

# What other threads write to follows a `Member`, each part far enough away to be cached apart.
_NEXT_AT, _START_AT, _DONE_AT, _MEMBER_SIZE = 128, 256, 384, 512
# Whether it is running the loop's code, and whether it must not while a signal is handled.
_WORKING_AT, _HELD_AT = 448, 456
_HOLDER_AT = WORD * list(annotations_of(Process)).index("team_holder")
_STACK_SIZE = 16 << 20
_NAP_MICROSECONDS = 100
#: What a loop that may need CPython tells its `lend_gil`: that a member begins, is at a point where
#: it needs no GIL, or has failed, and that the loop has ended.
BEGINS, PAUSES, FAILS, ENDED = range(4)
_ROOM_FOR_A_C_STRUCT, _SET_MASK = 128, 2

_nap = extern("usleep")
_getpid = extern("getpid", I32)
_get_affinity = extern("sched_getaffinity", I32)
_attr_init, _set_stack_size = extern("pthread_attr_init"), extern("pthread_attr_setstacksize")
_create, _join = extern("pthread_create", I32), extern("pthread_join")
_fill_set, _mask_signals = extern("sigfillset"), extern("pthread_sigmask")


class Team(Struct):
    #: The shares from this one on are not wanted. It comes first, so it has the team's address.
    limit: int
    #: The process that the threads are in. After `fork` they are gone, and a new team is made.
    pid: int
    members: Stack
    lock: Address
    # The loop that is running. With no `work`, a member that is called leaves.
    work: Address
    job: Address
    caller: Address
    shares: int
    size: int
    # For `runtime.gil`: its hook, if the loop needs one, and whether it has made the caller let go.
    lend_gil: Address
    has_let_go: int


class Member(Struct):
    team: Team
    context: Context
    number: int
    thread: int
    #: The share in hand, whether it has failed, and how many members' runs have been used up.
    share: int
    has_failed: int
    visited: int
    #: The counter of the run that it is taking from, and where that run ends.
    counter: Address
    end: int
    # For `runtime.gil`: whether it wants or has the GIL, what it was given, and CPython's error.
    wants_gil: int
    gil_state: int
    error: Address


@unchecked
def member_at(team: Team, number: int) -> Any:
    return bitcast(peek(team.members, number), Member)


@unchecked
def _part(member: Member, at: int) -> Any:
    return bitcast(member, Address) + at


@shared
def wants_team(context: Context, shares: int, must_collect: int) -> int:
    """Whether to try `start_team`. If so, `must_collect` makes the next allocation collect."""
    process = bitcast(context.process, Process)
    if shares < 2 or context.member != NULL or atomic_load(_holder(process), int) == _pid():
        return 0
    if _chosen(process) == 1 or (_chosen(process) == 0 and process.threads_by_default == 1):
        return 0
    if must_collect:
        context.cursor = context.limit = NULL
        context.allocated = context.budget
    return 1


@shared
def start_team(
    context: Context, shares: int, work: Address, job: Address, lend_gil: Address
) -> Address:
    """Have the others call `work`. Gives the context for this thread to call it with, or null."""
    process, pid = bitcast(context.process, Process), _pid()
    if atomic("exchange", _holder(process), pid) == pid:
        return NULL  # type: ignore[no-any-return]
    if not (size := _gather(process, pid, shares)):
        atomic("store", _holder(process), 0)
        return NULL  # type: ignore[no-any-return]
    team = bitcast(process.team, Team)
    team.work, team.job, team.caller = work, job, bitcast(context, Address)
    team.shares, team.limit, team.size = shares, shares, size
    team.lend_gil, team.has_let_go = lend_gil, 0
    for number in range(size):
        store(_part(member_at(team, number), _NEXT_AT), number * shares // size)
    for number in range(1, size):
        ring(_part(member_at(team, number), _START_AT))
    first = member_at(team, 0)
    _begin(first)
    find_stack_limit(context)
    first.context.stack_limit = context.stack_limit
    return bitcast(first.context, Address)  # type: ignore[no-any-return]


@unchecked
def _gather(process: Process, pid: int, shares: int) -> Any:
    """How many members there are for a loop. If memory or threads run out, it makes do."""
    if process.team == NULL or bitcast(process.team, Team).pid != pid:
        _new_team(process, pid)
    if process.team == NULL:
        return 0
    team, size = bitcast(process.team, Team), _chosen(process) or process.threads_by_default
    while team.members.size < min(size, shares) and _add_member(team, process):
        pass
    return min(size, shares, team.members.size)


@unchecked
def _pid() -> Any:
    return cast(_getpid(), int)


@unchecked
def _holder(process: Process) -> Any:
    """The word that names the process while the team is busy. A forked child finds it free."""
    return bitcast(process, Address) + _HOLDER_AT


@unchecked
def _chosen(process: Process) -> Any:
    return 0 if process.threads == NULL else load(process.threads, int)


@cold
@unchecked
def _new_team(process: Process, pid: int) -> None:
    """Its stack of members and its lock lie behind it."""
    process.team = c.calloc(1, size_of(Team) + size_of(Stack) + _ROOM_FOR_A_C_STRUCT)
    process.threads_by_default = _default_size()
    if process.team != NULL:
        team, members = bitcast(process.team, Team), process.team + size_of(Team)
        team.pid, team.members, team.lock = pid, bitcast(members, Stack), members + size_of(Stack)


@unchecked
def _default_size() -> Any:
    """As in `threads.get_num_threads`, which a built library does not have."""
    text, count = c.getenv("UNBOXED_NUM_THREADS"), 0
    while text != NULL and ord("0") <= load_int(text, U8) <= ord("9"):
        count, text = min(10 * count + load_int(text, U8) - ord("0"), MOST_THREADS), text + 1
    if count and load_int(text, U8) == 0:
        return count
    cpus, count = scratch(1024), 0
    if cast(_get_affinity(0, 1024, cpus), int) == 0:
        for word in range(1024 // 8):
            count += llvm("ctpop", load(cpus + 8 * word, int))
    return min(max(count, 1), MOST_THREADS)


@cold
@unchecked
def _add_member(team: Team, process: Process) -> Any:
    memory = c.aligned_alloc(_NEXT_AT, _MEMBER_SIZE) if has_room(team.members, 1) else NULL
    heap = NULL if memory == NULL else context_or_null(process, 1, False)
    if heap == NULL:
        c.free(memory)
        return False
    c.memset(memory, 0, _MEMBER_SIZE)
    make_bell(memory + _START_AT)
    make_bell(memory + _DONE_AT)
    member, context = bitcast(memory, Member), bitcast(heap, Context)
    member.team, member.context, member.number = team, context, team.members.size
    context.member, context.check_signals = memory, symbol("unboxed_poll_member")
    if member.number and not _start_thread(member):
        _free_member(member)
        return False
    push_in_room(team.members, memory)
    return True


@unchecked
def _start_thread(member: Member) -> Any:
    attributes, thread = scratch(_ROOM_FOR_A_C_STRUCT), scratch(8)
    every_signal, before = scratch(_ROOM_FOR_A_C_STRUCT), scratch(_ROOM_FOR_A_C_STRUCT)
    _attr_init(attributes)
    _set_stack_size(attributes, _STACK_SIZE)
    _fill_set(every_signal)
    _mask_signals(
        _SET_MASK, every_signal, before
    )  # so that signals go to the program's own threads
    status = cast(_create(thread, attributes, symbol("unboxed_serve"), member), int)
    _mask_signals(_SET_MASK, before, NULL)
    c.pthread_attr_destroy(attributes)
    member.thread = load(thread, int)
    return status == 0


@shared
def serve(member: Member) -> Address:
    """The life of every member but the first."""
    member.context.stack_limit = own_stack_limit()
    while True:
        if listen(_part(member, _START_AT), 3600 * SECOND):
            if member.team.work == NULL:
                return NULL  # type: ignore[no-any-return]
            _begin(member)
            wait_while_held(member)
            call_address(member.team.work, None, member.context, member.team.job)
            atomic("store", _part(member, _WORKING_AT), 0)
            ring(_part(member, _DONE_AT))


@outlined
@unchecked
def _begin(member: Member) -> None:
    context, caller = member.context, bitcast(member.team.caller, Context)
    context.kinds, context.globals, context.traced = caller.kinds, caller.globals, NULL
    member.share = member.has_failed = member.visited = member.end = context.stopped = 0
    begin_borrowing(context, caller, member.team.lock)
    _tell(member, BEGINS)


@unchecked
def _tell(member: Member, event: int) -> None:
    if member.team.lend_gil != NULL:
        call_address(member.team.lend_gil, None, member, event)


@shared
def next_share(context: Context) -> int:
    """The number of a share for this member to run, or -1."""
    member = bitcast(context.member, Member)
    team = member.team
    _tell(member, PAUSES)
    context.stores_in_share = context.stores.size
    while True:
        if member.end:
            member.share = atomic("add", member.counter, 1)
            if member.share < min(member.end, atomic_load(bitcast(team, Address), int)):
                return member.share  # type: ignore[no-any-return]
        if member.visited == team.size:
            return -1
        other = (member.number + member.visited) % team.size
        member.counter = _part(member_at(team, other), _NEXT_AT)
        member.end, member.visited = (other + 1) * team.shares // team.size, member.visited + 1


@shared
def give_up(context: Context) -> None:
    member = bitcast(context.member, Member)
    member.has_failed = 1
    _tell(member, FAILS)
    atomic("min", bitcast(member.team, Address), member.share)


@shared
def poll_member(context: Context) -> int:
    member = bitcast(context.member, Member)
    if member.number == 0:
        _heed_signals(member.team)
    _tell(member, PAUSES)
    if is_held(member):
        wait_while_held(member)
    if member.share >= atomic_load(bitcast(member.team, Address), int):
        context.stopped = CANCELLED
    return int(context.stopped == CANCELLED)


@outlined
@unchecked
def _heed_signals(team: Team) -> None:
    """A handler cannot be shown the copied objects, since other threads may be changing them."""
    caller, limit = bitcast(team.caller, Context), bitcast(team, Address)
    if atomic_load(limit, int) >= 0:
        if team.has_let_go:
            hold_gil(caller)
        caller.hold_team = symbol("unboxed_hold_team")
        if poll_signals(caller):
            atomic("store", limit, -1)
        caller.hold_team = NULL


@shared
def hold_team(caller: Context, is_held: int) -> None:
    """Stop the other members at their next polls, or let them go on."""
    team = bitcast(bitcast(caller.process, Process).team, Team)
    for number in range(1, team.size):
        atomic("store", _part(member_at(team, number), _HELD_AT), is_held)
    for number in range(1, team.size if is_held else 0):
        member = member_at(team, number)
        while atomic_load(_part(member, _WORKING_AT), int) and not member.wants_gil:
            _nap(_NAP_MICROSECONDS)


@unchecked
def is_held(member: Member) -> Any:
    return atomic_load(_part(member, _HELD_AT), int) != 0


@outlined
@unchecked
def wait_while_held(member: Member) -> None:
    atomic("store", _part(member, _WORKING_AT), 1)
    while is_held(member):
        atomic("store", _part(member, _WORKING_AT), 0)
        _nap(_NAP_MICROSECONDS)
        atomic("store", _part(member, _WORKING_AT), 1)


@shared
def finish_team(context: Context) -> int:
    """Wait for the others, and take over what they have made, and the earliest exception."""
    process = bitcast(context.process, Process)
    team = bitcast(process.team, Team)
    patience = SECOND // (50 if team.lend_gil == NULL else 2000)
    for number in range(1, team.size):
        member = member_at(team, number)
        if not silence(_part(member, _START_AT)):  # or it has missed this loop altogether
            while not listen(_part(member, _DONE_AT), patience):
                _heed_signals(team)
                _tell(member_at(team, 0), PAUSES)
    outcome = INTERRUPTED if team.limit < 0 else 0
    for number in range(team.size):
        member = member_at(team, number)
        if member.context.lender != NULL:
            _tell(member, ENDED)
            if member.has_failed and member.share == team.limit:
                _take_error(context, member.context)
                outcome = RAISED
            end_borrowing(member.context, context)
    atomic("store", _holder(process), 0)
    return outcome


@cold
@unchecked
def _take_error(context: Context, failed: Context) -> None:
    context.exception, context.traced, context.trace.size = failed.exception, failed.traced, 0
    for at in range(failed.trace.size if has_room(context.trace, failed.trace.size) else 0):
        push_in_room(context.trace, peek(failed.trace, at))
    if failed.stopped == TOO_DEEP:
        too_deep(context)


@unchecked
def dismiss_team(process: Process) -> None:
    """End the threads, as a built library must before its code is unloaded."""
    team = bitcast(process.team, Team)
    if process.team == NULL or team.pid != _pid():
        return
    team.work = NULL
    while team.members.size:
        member = bitcast(pop(team.members), Member)
        if member.number:
            ring(_part(member, _START_AT))
            _join(member.thread, NULL)
        _free_member(member)
    c.free(team.members.items)
    c.free(team)


@unchecked
def _free_member(member: Member) -> None:
    free_context(member.context)
    c.free(member)
