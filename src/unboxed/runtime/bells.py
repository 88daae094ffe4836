"""How one thread tells another to go on. A listener spins for a moment, and then sleeps.

A bell is two words, for "rung" and "asleep", and then a POSIX semaphore.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.runtime.c import extern
from unboxed.runtime.clock import REAL_CLOCK, SECOND, now
from unboxed.runtime.memory import atomic, atomic_load, scratch, store
from unboxed.types.machine import Address

_ASLEEP_AT, _SEMAPHORE_AT = 8, 16
# Waking a thread takes tens of microseconds, so loops that follow each other should not need to.
_SPIN = SECOND // 5000
_LOOKS_BETWEEN_YIELDS = 500

_sched_yield = extern("sched_yield")
_sem_init, _sem_post = extern("sem_init"), extern("sem_post")
_sem_timedwait = extern("sem_timedwait")


@unchecked
def make_bell(zeroed: Address) -> None:
    _sem_init(zeroed + _SEMAPHORE_AT, 0, 0)


@unchecked
def ring(bell: Address) -> None:
    atomic("store", bell, 1)
    if atomic_load(bell + _ASLEEP_AT, int):
        _sem_post(bell + _SEMAPHORE_AT)


@unchecked
def silence(bell: Address) -> Any:
    """Whether it had rung. Only one caller hears each ring."""
    return atomic_load(bell, int) != 0 and atomic("exchange", bell, 0) != 0


@outlined
@unchecked
def listen(bell: Address, patience: int) -> Any:
    """Whether it has rung, after waiting for at most about `patience` nanoseconds."""
    give_up = 0
    while give_up == 0 or now() < give_up:
        for _ in range(_LOOKS_BETWEEN_YIELDS):
            if silence(bell):
                return True
        give_up = give_up or now() + _SPIN
        _sched_yield()
    atomic("store", bell + _ASLEEP_AT, 1)
    if atomic_load(bell, int) == 0:
        deadline, until = scratch(16), now(REAL_CLOCK) + patience
        store(deadline, until // SECOND)
        store(deadline + 8, until % SECOND)
        _sem_timedwait(bell + _SEMAPHORE_AT, deadline)
    atomic("store", bell + _ASLEEP_AT, 0)
    return silence(bell)
