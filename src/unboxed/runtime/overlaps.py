"""Decides, as a parallel loop starts, whether two of its turns could use the same memory.

A doubt is a yes, which costs only the threads. `passes.parallel.proof` makes the calls.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.layouts.heap import Stack
from unboxed.passes.parallel.reaches import MOST_TERMS, Claim, Reach, Term
from unboxed.runtime import c
from unboxed.runtime.c import shared
from unboxed.runtime.machine import bitcast, cast, div, llvm, rem
from unboxed.runtime.memory import NULL, scratch
from unboxed.runtime.stacks import WORD, has_room, size_of
from unboxed.types.machine import Address

_FURTHEST = 2.0**60
# Who made a claim, if it is not one turn: perhaps any, or a reach that `reaches_meet` has cleared.
_ANYONE, _CLEARED = -(2**63), -(2**63) + 1
# The size of a stack of claims that memory could not hold.
_LOST = -1


@unchecked
def _item(first: Address, at: int, struct: Any) -> Any:
    return bitcast(first + at * size_of(struct), struct)


@shared
def reaches_meet(first: Address, count: int) -> int:
    """Whether one turn may write what another uses, given all that they reach."""
    for one in range(count):
        write = _item(first, one, Reach)
        for another in range(count if write.is_write else 0):
            other = _item(first, another, Reach)
            if other.is_write and (another > one or (another == one and _is_harmless(write))):
                continue
            if write.owner and other.owner and write.owner != other.owner:
                continue
            if write.first <= write.last and other.first <= other.last and _meet(write, other):
                return 1
    return 0


@unchecked
def _is_harmless(write: Reach) -> Any:
    """Whether its turns store the same value, and never over only a part of what another stored."""
    size, slack = write.alike_size, 0.0
    if size == 0 or rem(write.row, size):
        return False
    for at in range(write.term_count):
        if rem((term := _item(write.terms, at, Term)).step, size):
            slack += llvm("fabs", cast(term.step, float) * cast(term.most, float))
    return slack < cast(size, float)


@unchecked
def _meet(a: Reach, b: Reach) -> Any:
    """With the turn of `a` the earlier, and then the later."""
    least, most = a.first - b.last, a.last - b.first
    if a.row != b.row or a.clock != b.clock:
        may_differ = least != 0 or most != 0 or a.clock != b.clock
        return may_differ and _are_equal(a, b, a.first, a.last, b.first, b.last)
    return _are_equal(a, b, least, min(most, -1), 0, 0) or _are_equal(
        a, b, max(least, 1), most, 0, 0
    )


@outlined
@unchecked
def _are_equal(a: Reach, b: Reach, a_first: int, a_last: int, b_first: int, b_last: int) -> Any:
    """Whether the two can come to one address, in those turns."""
    if a_first > a_last:
        return False
    terms, count = scratch((2 * MOST_TERMS + 2) * size_of(Term)), 0
    gap = b.base + b.row * b_first - a.base - a.row * a_first
    length = llvm("fabs", cast(gap, float))
    for at in range(-2, a.term_count + b.term_count):
        if at < 0:
            step, most = (a.row, a_last - a_first) if at == -1 else (-b.row, b_last - b_first)
        elif at < a.term_count:
            step, most = _item(a.terms, at, Term).step, _item(a.terms, at, Term).most
        else:
            term = _item(b.terms, at - a.term_count, Term)
            step, most = -term.step, term.most
        length += llvm("fabs", cast(step, float) * cast(most, float))
        if step < 0:  # count from the other end
            gap, step = gap - step * most, -step
        if step and most:
            _insert(terms, count, step, most)
            count += 1
    return length > _FURTHEST or _can_sum_to(gap, 0, 0, terms, count)


@unchecked
def _insert(terms: Address, count: int, step: int, most: int) -> None:
    """They are kept with the shortest step first."""
    while count and (longer := _item(terms, count - 1, Term)).step > step:
        moved = _item(terms, count, Term)
        moved.step, moved.most, count = longer.step, longer.most, count - 1
    term = _item(terms, count, Term)
    term.step, term.most = step, most


@outlined
@unchecked
def _can_sum_to(total: int, step: int, length: int, terms: Address, count: int) -> bool:
    """Whether some steps of each term, and of one more that has that length, may make `total`.

    The longest step is tried for each number of times that could work. If those are many, it is
    taken together with the next, as their common divisor, which can only add solutions.
    """
    rest = 0
    for at in range(count):
        rest += _item(terms, at, Term).step * _item(terms, at, Term).most
    if total < 0 or total > length + rest:
        return False
    if count == 0:
        return step == 0 or rem(total, step) == 0
    term = _item(terms, count - 1, Term)
    fewest = div(total - rest + step - 1, step) if step and total > rest else 0
    most = div(min(total, length), step) if step else 0
    if most - fewest > 1:
        divisor = term.step
        while step:
            divisor, step = step, rem(divisor, step)
        return _can_sum_to(total, divisor, length + term.step * term.most, terms, count - 1)
    for times in range(fewest, most + 1):
        if _can_sum_to(total - times * step, term.step, term.step * term.most, terms, count - 1):
            return True
    return False


@shared
def claim(claims: Stack, start: int, end: int, is_write: int, at: int, row: int, span: int) -> None:
    """Note the memory of item `at` of a sequence, of which turn `t` uses `row * t` and up to `span`
    more. If `span` is negative, this is a reach and not an item."""
    user, step = _CLEARED if span < 0 else _ANYONE, llvm("abs", row)
    if 0 <= span < step:
        before = div(at, step) - int(rem(at, step) < 0)
        if at - before * step > span:
            return
        user = before if row > 0 else -before
    # The second half is room for sorting.
    if claims.size == _LOST or not has_room(claims, claims.size + 2 * size_of(Claim) // WORD):
        claims.size = _LOST
    elif start < end:
        made = bitcast(claims.items + claims.size * WORD, Claim)
        made.start, made.end, made.user, made.is_write = start, end, user, is_write
        claims.size += size_of(Claim) // WORD


@shared
def claims_meet(claims: Stack) -> int:
    """Whether something that is written has more than one user. The claims are freed."""
    meet, count = claims.size == _LOST, div(claims.size * WORD, size_of(Claim))
    ordered = NULL if meet else _sorted(claims.items, claims.items + claims.size * WORD, count)
    end = user = is_written = 0
    for at in range(count):
        made = _item(ordered, at, Claim)
        if made.start >= end:
            user, is_written = made.user, 0
        end, is_written = max(end, made.end), is_written | made.is_write
        user = user if user == made.user else _ANYONE
        meet |= user == _ANYONE and is_written != 0
    c.free(claims.items)
    return int(meet)


@unchecked
def _sorted(claims: Address, spare: Address, count: int) -> Any:
    """A list's objects mostly lie in the order that they were made, so this merges runs."""
    while _run_end(claims, 0, count) < count:
        end = 0
        while end < count:
            start, middle = end, _run_end(claims, end, count)
            left, right, end = start, middle, _run_end(claims, middle, count)
            for at in range(start, end):
                if right == end or (left < middle and _is_before(claims, left, right)):
                    taken, left = left, left + 1
                else:
                    taken, right = right, right + 1
                c.memcpy(_item(spare, at, Claim), _item(claims, taken, Claim), size_of(Claim))
        claims, spare = spare, claims
    return claims


@unchecked
def _run_end(claims: Address, start: int, count: int) -> Any:
    end = min(start + 1, count)
    while end < count and _is_before(claims, end - 1, end):
        end += 1
    return end


@unchecked
def _is_before(claims: Address, one: int, another: int) -> Any:
    return _item(claims, one, Claim).start <= _item(claims, another, Claim).start
