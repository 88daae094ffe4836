"""Nothing leaks and nothing dies early: references, memory, code, and the interpreter itself."""

import contextlib
import gc
import os
import sys
from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from processes import SCRIPTS, python

import unboxed


class Problem(Exception):
    pass


class Span(NamedTuple):
    low: float
    name: str


@dataclass(frozen=True)
class Key:
    name: str


@dataclass
class Bag:
    table: dict
    members: set
    queue: deque
    counts: Counter


@unboxed.python
def in_python(bag, how: int) -> Span:
    if how == 2:
        raise Problem(bag)
    return "not a span" if how == 3 else Span(1.5, "a" * 200)


def busy(bag, array, data, text, how):
    bag.table[Key(text)] = [Span(0.5, text)]
    bag.members ^= {text}
    bag.queue.rotate()
    bag.counts[text] += 1
    data[0] ^= 1
    span = in_python(bag, how)
    if how == 1:
        raise Problem(text, span) from KeyError(text)
    if how == 4:
        return int("٩" * 30)
    if how == 5:
        return np.linalg.inv(array * 0.0)
    return bag, span, np.sort(array)[1:], array.T, lambda: text, f"{span.low:.30e}"


@pytest.mark.thorough
@pytest.mark.parametrize("how", range(7), ids="ok raises python mismatch int numpy load".split())
def test_no_reference_is_gained_or_lost(how, compiled=unboxed.jit(busy)):  # noqa: B008
    def measure():
        for _ in range(300):
            with contextlib.suppress(Problem, TypeError, ValueError, OverflowError):
                compiled(bag, array, data, text, how if how < 6 else 1 << 70)
        gc.collect()
        return [*map(sys.getrefcount, watched)], sys.getallocatedblocks()

    text, array, data = "long " * int(np.int8(50)), np.ones((20, 20)), bytearray(4)
    bag = Bag({Key(text): [Span(0.5, text)]}, {"a"}, deque([text, "b"]), Counter([text]))
    watched = [bag, *vars(bag).values(), text, array, data, array.dtype, Span, Key, Bag, Problem]
    compiled(bag, array, data, text, 0)
    (counts, blocks), (later_counts, later_blocks) = [measure() for _ in range(3)][1:]
    assert later_counts == counts and later_blocks - blocks < 100


@unboxed.python
def megabytes() -> int:
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


class Link:
    def __init__(self, value):
        self.value, self.other = value, self


@pytest.mark.thorough
def test_a_million_calls_that_make_cycles_and_raise_do_not_grow_the_process(monkeypatch):
    def fail(n):
        a, b = Link([n]), Link([n] * (n % 50))
        a.other, b.other = b, a
        raise Problem(a)

    def grown(calls):
        for n in range(calls):
            with contextlib.suppress(Problem):
                compiled(n)
        return megabytes()

    monkeypatch.delenv("UNBOXED_GC_STRESS", raising=False)
    compiled = unboxed.jit(fail)
    assert -grown(10_000) + grown(1_000_000) < 8


def hoard(count, size):
    kept = []
    for at in range(count):
        kept.append(Link([at] * size))
        if at % (count // 8) == 0:
            pin()
    return megabytes()


pins = []


@unboxed.python
def pin() -> None:
    """Memory that outlives the call, and lies among the call's own."""
    pins.append(bytes(20_000))


@pytest.mark.thorough
@pytest.mark.parametrize(("count", "size"), [(1_000_000, 30), (20_000, 2000)])
def test_freed_memory_goes_back_to_the_system(monkeypatch, count, size):
    monkeypatch.delenv("UNBOXED_GC_STRESS", raising=False)
    compiled = unboxed.jit(hoard)
    compiled(8, 1)
    before = megabytes()
    for _ in range(2):  # `malloc` changes its ways once it has freed a large block
        assert compiled(count, size) - before > 200
        assert megabytes() - before < 100


GARBAGE = """
import unboxed

@unboxed.jit
def double(x):
    return 2 * x

class Last:
    def __del__(self):
        print(double(21))

double(1)
last = Last()
"""


@pytest.mark.thorough
def test_code_outlives_the_finalisers_in_its_cycle(tmp_path):
    (tmp_path / "garbage.py").write_text(GARBAGE)
    python("-c", "import garbage", cwd=tmp_path)  # the compiler would hold on to the function
    drop = "import garbage, gc, sys; del sys.modules['garbage'], garbage; gc.collect(); print(0)"
    assert python("-c", drop, cwd=tmp_path) == "42\n0\n"


@pytest.mark.thorough
def test_finalisers_run_and_files_are_flushed_at_exit(tmp_path):
    expected = python(SCRIPTS / "finalisers.py", tmp_path / "plain", UNBOXED_DISABLE=1)
    assert len(expected.splitlines()) == 2
    for start in ("cold", "warm"):
        printed = python(SCRIPTS / "finalisers.py", tmp_path / start, PYTHONMALLOC="debug")
        assert (printed, (tmp_path / start).read_text()) == (expected, "flushed")


SUBINTERPRETER = """
import _testcapi
_testcapi.run_in_subinterp("try: import unboxed\\nexcept ImportError as e: print(e, flush=True)")
"""


@pytest.mark.thorough
def test_a_subinterpreter_is_refused_at_import():
    pytest.importorskip("_testcapi")
    assert "subinterpreter" in python("-c", SUBINTERPRETER)
