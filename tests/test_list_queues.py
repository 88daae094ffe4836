"""A list that is used only as a queue has a quick `pop(0)`, and any other is left as it is."""

import pytest
from oracle import agree

from unboxed.syntax.queues import queues_made_in
from unboxed.syntax.source import source_of


def churn(n, start):
    waiting = [(0, "start")]
    seen = []
    if start is not None:
        waiting = start  # which the caller sees
    while waiting and len(seen) < n:
        seen.append((waiting[0], len(waiting), (3, "a") in waiting, (0, "start") not in waiting))
        number, _ = waiting.pop(0)
        waiting.append((number + 1, "a"))
        waiting.extend((number / 2, None) for _ in range(len(seen) % 3 == 0))
    return seen


def drain(n, peeks):
    items: list[int] = list(range(n))
    try:
        while True:
            yield items[0] if peeks else None
            yield items.pop(0)
    except IndexError as error:
        yield str(error)


def drained(n, peeks):
    return list(drain(n, peeks))


def levels(n):
    total, items = 0, None
    for depth in range(n):
        if not items:
            items = sorted(str(k) for k in range(40 * depth + 1))
        while len(items) > depth:
            total += len(items.pop(0))
        items.pop(0) if depth else None
    return total


def aliased(n):
    items = other = [n, n]
    items.pop(0)
    return other


def captured(n):
    items = [n, n]
    size = lambda: len(items)  # noqa: E731
    items.pop(0)
    return size()


def returned(n):
    items = [n, n]
    items.pop(0)
    return items or None


def added_to(n):
    items = [n]
    items += [1]
    return items.pop(0)


def shadowed(n):
    kept = [n, n]
    list = lambda same: same  # noqa: E731
    items = list(kept)
    items.pop(0)
    return kept


def by_a_float(n):
    items = [n]
    return items.pop(0.0)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "function, finds_in, calls",
    [
        (churn, churn, [(0, None), (300, None), (50, [(1, "b")])]),
        (drained, drain, [(n, peeks) for n in (0, 1, 33, 200) for peeks in (False, True)]),
        (levels, levels, [(9,)]),
    ],
)
def test_a_queue(function, finds_in, calls):
    assert queues_made_in(source_of(finds_in))
    agree(function, *calls)


@pytest.mark.thorough
@pytest.mark.parametrize("function", [aliased, captured, returned, added_to, shadowed, by_a_float])
def test_a_list_that_is_more_than_a_queue(function):
    assert not queues_made_in(source_of(function))
    agree(function, (1,))
