"""The programs that the fuzzer once failed on, and that it can see each kind of failure."""

import os
import signal
from pathlib import Path

import pytest

import unboxed
from fuzz.generate import generate
from fuzz.shrink import shrink
from fuzz.trial import Options, Verdict, trial
from fuzz.watch import overflows

SQUARE = """
def main(a):
    return a * a
def calls():
    return [(3,), (2**40,)]
"""


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("regressions/*.py")), ids=lambda path: path.stem
)
def test_regression(path):
    assert trial(path.read_text(), Options(stress=True)) == Verdict("agreed")


def test_programs_depend_only_on_their_seed_and_end_in_cpython():
    sources = [generate(seed) for seed in range(10)]
    assert sources == [generate(seed) for seed in range(10)]
    assert len(set(sources)) == 10
    assert all(overflows(source) for source in sources)


@pytest.mark.parametrize("seed", [32, 113, 183, 816])
def test_an_expression_whose_rules_branch_still_ends(seed):
    assert "def main(" in generate(seed)


def test_overflow_is_excused_only_where_an_int_leaves_64_bits():
    assert overflows(SQUARE) == [False, True]
    assert trial(SQUARE, Options()) == Verdict("agreed")


def overflow(a):
    raise unboxed.IntegerOverflow


@pytest.mark.parametrize(
    ("miscompiled", "summary"),
    [
        (lambda a: a + a, "differs"),
        (overflow, "overflows needlessly"),
        (lambda a: os.kill(os.getpid(), signal.SIGKILL), "crashes with SIGKILL"),
    ],
)
def test_a_faulty_compiler_is_caught(miscompiled, summary, monkeypatch):
    trial(SQUARE, Options())
    monkeypatch.setattr(unboxed, "jit", lambda function: miscompiled)
    assert trial(SQUARE, Options()).summary == summary


def test_shrinking_keeps_only_what_the_failure_needs():
    source = """
def unused(x):
    return x
def main(a, b):
    total = unused(b)
    for i in range(b):
        if i > 2:
            total += (a // 7) * b
    return total
def calls():
    return [(1, 2), (3, 4)]
"""
    shrunk = shrink(source, lambda smaller: "a // 7" in smaller)
    assert shrunk.split("\n\n")[0].splitlines()[0] == "def main(a):"
    assert len(shrunk.split("\n\n")[0].splitlines()) == 2
    assert shrunk.endswith("return [(1,)]\n")
