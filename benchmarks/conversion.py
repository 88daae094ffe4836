"""What it costs to pass each kind of value, by its size. The functions do almost nothing else."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

from benchmarks import harness
from benchmarks.harness import NAMES, Failed, Run, duration, heading, ratio, row


@dataclass(frozen=True)
class Point:
    x: float
    y: float


@dataclass(eq=False, repr=False)
class Node:
    value: int
    next: Node | None = None


def _chain(size: int) -> Node | None:
    head = None
    for value in range(size):
        head = Node(value, head)
    return head


def _array(size: int) -> Any:
    import numpy

    return numpy.arange(float(size))


def _length(items):
    return len(items)


def _last(items):
    return items[-1]


# These walk their argument. Indexing it would read the item in place, and copy nothing.


def _first(items):
    for item in items:
        return item


def _first_point(points):
    for point in points:
        return point.x + point.y


def _first_node(nodes):
    for node in nodes:
        return node.value


def _second_node(head):
    return head.value if head.next is None else head.next.value


def _negate_all(items):
    for at in range(len(items)):
        items[at] = -items[at]
    return abs(items[-1])


def _count_to(size):
    return [number for number in range(size)]


#: For each kind, how to make a value of some size, and the function that is given it.
KINDS = {
    "str": (lambda n: "x" * n, _last),
    "bytes": (lambda n: b"x" * n, _last),
    "array": (_array, _last),
    "tuple of ints": (lambda n: tuple(range(n)), _last),
    "list of ints": (lambda n: list(range(n)), _first),
    "list of floats": (lambda n: [i + 0.5 for i in range(n)], _first),
    "list of strs": (lambda n: list(map(str, range(n))), _first),
    "list of tuples": (lambda n: [(i, i + 0.5) for i in range(n)], _first),
    "list of lists": (lambda n: [[i] for i in range(n)], _first),
    "list of frozen dataclasses": (lambda n: [Point(i + 0.5, 1.0) for i in range(n)], _first_point),
    "list of objects": (lambda n: list(map(Node, range(n))), _first_node),
    "chain of objects": (_chain, _second_node),
    "dict of ints": (lambda n: {i: i for i in range(n)}, _first),
    "set of ints": (lambda n: set(range(n)), _length),
    "list of ints, only indexed": (lambda n: list(range(n)), _last),
    "list of ints, written back": (lambda n: list(range(n)), _negate_all),
    "list of ints, as the result": (lambda n: n, _count_to),
}


def _sizes(run: Run) -> list[int]:
    return [1, 100, 10_000] if run.small else [1, 1_000, 1_000_000]


def _time_kind(contender: str, kind: str, run: Run) -> list[float | None]:
    """The time of a call at each size. It is None where Numba does not take the value."""
    warnings.simplefilter("ignore")  # Numba deprecates plain lists and sets
    make, function = KINDS[kind]
    compiled, times = harness.compiled_by(contender, function), []
    for size in _sizes(run):
        value = make(size)
        try:
            once, result = harness.timed(compiled, value)
        except Exception:
            if contender != "numba":
                raise
            return times + [None] * (len(_sizes(run)) - len(times))
        if result != function(value):
            raise Failed(f"gave a wrong result at size {size}")
        # Numba takes seconds over a million nested items, and has compiled for them by then.
        enough = contender == "numba" and size == _sizes(run)[-1] and once > 1
        times.append(once if enough else harness.seconds_a_call(compiled, (value,), run))
    return times


def conversion(run: Run) -> None:
    """passing each kind of argument at sizes 1, 1,000 and 1,000,000, beside Numba"""
    sizes, contenders = _sizes(run), run.contenders("numba")
    columns = [f"{NAMES[c]}, {size:,}" for c in contenders for size in sizes]
    heading("Conversion", "argument", *columns, "unboxed, an item", "growth")
    for kind in run.selected(KINDS):
        found = [
            run.attempt(f"{kind}, {NAMES[c]}", harness.in_fresh_process, _time_kind, c, kind, run)
            for c in contenders
        ]
        cells = [
            "refused" if times and seconds is None else duration(seconds)
            for times in found
            for seconds in times or [None] * len(sizes)
        ]
        each = [seconds / size for seconds, size in zip(found[0] or [], sizes, strict=False)]
        row(kind, *cells, *([duration(each[2]), ratio(each[2], each[1])] if each else ["", ""]))
    print("\nGrowth is the time for an item at the largest size over that at the middle one.")
