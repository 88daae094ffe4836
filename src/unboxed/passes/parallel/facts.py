"""What is known of a value in a parallel loop: what it shares, and how it depends on the turn."""

from __future__ import annotations

import enum
from typing import NamedTuple

LONGEST_PATH = 8

#: The fields that lead to a value, with None for an item of a sequence.
Path = tuple[str | None, ...]


class Turn(enum.IntEnum):
    """How a value depends on the turn."""

    FIXED = 0
    COMMON = 1  # it changes, but in the same way in every turn
    OWN = 2  # the loop's own item
    SHIFTED = 3  # that, plus something fixed
    SCALED = 4  # a multiple of that, plus anything: a place in the turn's own row
    APART = 5  # an address or an object that was reached through one of those
    ANY = 6


class Fact(NamedTuple):
    turn: Turn
    is_shared: bool = False
    path: Path = ()
    #: For an inline value that was built here, the facts of its fields.
    parts: tuple[tuple[str, Fact], ...] = ()
    #: Whether one that may be shared may also be the turn's own, to which the path does not lead.
    may_be_own: bool = False

    def part(self, name: str) -> Fact:
        known = dict(self.parts).get(name)
        return known or self._replace(path=(*self.path, name)[:LONGEST_PATH], parts=())

    @property
    def has_shared(self) -> bool:
        return self.is_shared or any(part.has_shared for _, part in self.parts)

    def blurred(self, least: Turn = Turn.ANY) -> Fact:
        """As it is after a choice between paths, at least one of which depends on `least`."""
        turn = self.turn
        if turn in (Turn.OWN, Turn.SHIFTED) or turn <= Turn.COMMON:
            turn = max(turn, least) if turn <= Turn.COMMON else Turn.ANY
        parts = tuple((name, part.blurred(least)) for name, part in self.parts)
        return self._replace(turn=turn, parts=parts)


CONSTANT, PRIVATE = Fact(Turn.FIXED), Fact(Turn.ANY)
UNKNOWN = Fact(Turn.ANY, True)


def join(a: Fact | None, b: Fact | None) -> Fact | None:
    if a is None or b is None or a == b:
        return a or b
    turn = max(a.turn, b.turn) if a.turn == b.turn or max(a.turn, b.turn) <= 1 else Turn.ANY
    if a.is_shared != b.is_shared and (a if a.is_shared else b).turn is Turn.APART:
        turn = Turn.APART  # and no other turn can reach what is private
    shared = [fact.path for fact in (a, b) if fact.is_shared]
    path = shared[0] if shared and shared[0] == shared[-1] else ()
    names = sorted({name for fact in (a, b) for name, _ in fact.parts})
    parts = tuple((name, join(a.part(name), b.part(name)) or PRIVATE) for name in names)
    may_be_own = a.may_be_own or b.may_be_own or a.is_shared != b.is_shared
    return Fact(turn, bool(shared), path, parts, may_be_own)


#: The path of what the code is given. One that does not start so has been lost on the way.
ROOT, GLOBALS = ("root",), ("globals",)


def is_exact(fact: Fact) -> bool:
    """Whether following its path before the loop starts would give the same object."""
    return fact.turn is Turn.FIXED and is_whole(fact.path) and None not in fact.path


def is_whole(path: Path) -> bool:
    return path[:1] in (ROOT, GLOBALS) and len(path) < LONGEST_PATH


def reached(base: Turn, distance: Turn) -> Turn:
    if max(base, distance) <= Turn.COMMON:
        return max(base, distance)
    return Turn.APART if any(Turn.COMMON < t < Turn.ANY for t in (base, distance)) else Turn.ANY


def arithmetic(how: str, a: Turn, b: Turn) -> Turn:
    low, high = sorted((a, b))
    if high <= Turn.COMMON:
        return high
    if how in ("add", "sub") and Turn.SCALED in (a, b):
        return Turn.SCALED
    if low is not Turn.FIXED or high is Turn.ANY or (how == "shl" and b is high):
        return Turn.ANY
    return Turn.SHIFTED if how in ("add", "sub") else Turn.SCALED
